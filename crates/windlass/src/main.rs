//! The `windlass` command: one file per command, and text and JSON views of what the driver returns.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.

mod app;
mod commands;
mod flags;
mod serve;
mod signals;
mod task;
mod usage;
mod view;
mod writing;

use std::process::ExitCode;

use clap::Parser;

use crate::app::{App, Exit};
use crate::commands::Cli;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    std::panic::set_hook(Box::new(view::report_panic));
    if windlass_bolt::is_task() {
        return task::run().into();
    }
    Cli::try_parse().map_or_else(usage::explain, run).into()
}

fn run(cli: Cli) -> Exit {
    let app = App::new(cli.globals);
    let runtime = match tokio::runtime::Runtime::new() {
        Ok(runtime) => runtime,
        Err(error) => return app.fail(windlass_model::Problem::error(format!("cannot start: {error}")).into()),
    };
    let exit = runtime.block_on(app.run(cli.command));
    // A prompt may still be waiting for a line that will never come.
    runtime.shutdown_background();
    exit
}
