//! What every command runs with, and how it ends.

use std::path::PathBuf;
use std::process::ExitCode;
use std::sync::Arc;

use windlass_driver::Session;
use windlass_model::{Failure, Problem};

use crate::commands::Command;
use crate::flags::Globals;
use crate::signals;
use crate::view::Terminal;

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Exit {
    Success = 0,
    Failure = 1,
    /// Only from `--detailed-exitcode`.
    Changes = 2,
    Interrupted = 130,
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}

/// The session and the terminal of one command.
pub struct App {
    pub session: Arc<Session>,
    pub terminal: Arc<Terminal>,
    directory: Option<PathBuf>,
}

impl App {
    pub fn new(globals: Globals) -> Self {
        let terminal = Terminal::new(globals.output, globals.verbose);
        let directory = globals.directory.clone();
        Self { session: Session::new(globals.into_settings(&terminal)), terminal, directory }
    }

    /// Runs the command to its end, or until it is interrupted.
    pub async fn run(&self, command: Command) -> Exit {
        if let Some(directory) = &self.directory
            && let Err(error) = std::env::set_current_dir(directory)
        {
            let problem = Problem::error(format!("cannot work in {}: {error}", directory.display()));
            crate::usage::report(problem.clone());
            return self.fail(problem.into());
        }
        let stop = &self.session.settings.stop;
        signals::listen(stop.clone(), self.terminal.clone(), command.stops_gracefully());
        // A signal is the only way in which the agent is meant to end.
        let is_endless = matches!(command, Command::Serve(_));
        let exit = command.run(self).await.unwrap_or_else(|failure| self.fail(failure));
        self.terminal.clear_progress();
        if stop.is_cancelled() && !is_endless { Exit::Interrupted } else { exit }
    }

    /// Shows why the command failed.
    pub fn fail(&self, failure: Failure) -> Exit {
        self.terminal.clear_progress();
        self.terminal.problems(&failure.0);
        Exit::Failure
    }
}
