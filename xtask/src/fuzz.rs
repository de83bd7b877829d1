//! `cargo xtask fuzz`. The fuzzer is a package of its own, so that the other chores need not build the whole product.

use std::ffi::OsString;

use anyhow::{Result, ensure};

/// Fuzz the parsers, for ten minutes unless --time says otherwise
#[derive(clap::Args)]
#[command(disable_help_flag = true)]
pub struct Args {
    #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

pub fn run(Args { arguments }: Args) -> Result<()> {
    // Not a release build, which would let arithmetic overflow pass.
    let status =
        crate::cargo().args(["run", "--quiet", "--package", "windlass-fuzz", "--"]).args(arguments).status()?;
    ensure!(status.success(), "fuzzing failed");
    Ok(())
}
