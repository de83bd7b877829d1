//! Regenerates the catalogue, runs benchmarks and builds release archives.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.
#![expect(clippy::print_stdout, reason = "a developer's tool reports on the terminal")]

mod bench;
mod catalog;
mod dist;

use clap::Parser;

/// Chores of windlass's developers.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    Bench(bench::Args),
    Catalog(catalog::Args),
    Dist(dist::Args),
}

fn main() -> anyhow::Result<()> {
    match Task::parse() {
        Task::Bench(args) => bench::run(args),
        Task::Catalog(args) => catalog::run(args),
        Task::Dist(args) => dist::run(args),
    }
}
