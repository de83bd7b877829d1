//! Regenerates the catalogue, runs benchmarks, draws the README's picture and builds release archives.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.
#![expect(clippy::print_stdout, reason = "a developer's tool reports on the terminal")]

mod bench;
mod catalog;
mod dist;
mod fuzz;
mod picture;
mod soak;

use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use clap::Parser;

/// The repository.
const ROOT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

/// Chores of windlass's developers.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    Bench(bench::Args),
    Catalog(catalog::Args),
    Dist(dist::Args),
    Fuzz(fuzz::Args),
    Picture(picture::Args),
    Soak(soak::Args),
}

fn main() -> Result<()> {
    match Task::parse() {
        Task::Bench(args) => bench::run(args),
        Task::Catalog(args) => catalog::run(args),
        Task::Dist(args) => dist::run(args),
        Task::Fuzz(args) => fuzz::run(args),
        Task::Picture(args) => picture::run(args),
        Task::Soak(args) => soak::run(args),
    }
}

/// The Cargo that started this program.
fn cargo() -> Command {
    Command::new(std::env::var_os("CARGO").unwrap_or_else(|| "cargo".into()))
}

/// What a command prints, if it succeeds. Its errors go to the terminal.
fn output(command: &mut Command) -> Result<String> {
    let output = command.stderr(Stdio::inherit()).output().with_context(|| format!("cannot run {command:?}"))?;
    ensure!(output.status.success(), "{command:?} failed");
    Ok(String::from_utf8(output.stdout)?)
}
