//! `windlass completions`.

use clap::{Args, CommandFactory};
use clap_complete::Shell;
use windlass_model::Failure;

use super::Cli;
use crate::app::{App, Exit};

/// Print shell completions
#[derive(Args)]
pub struct Completions {
    /// The shell
    shell: Shell,
}

impl Completions {
    pub fn run(self, app: &App) -> Result<Exit, Failure> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "windlass", &mut script);
        app.terminal.print(&String::from_utf8_lossy(&script).as_ref().into())?;
        Ok(Exit::Success)
    }
}
