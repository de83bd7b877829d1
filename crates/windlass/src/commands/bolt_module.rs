//! `windlass bolt-module`.

use std::path::PathBuf;

use clap::Args;
use windlass_bolt::{Engine, ModuleOptions, write_module};
use windlass_model::{Failure, Problem};

use crate::app::{App, Exit};
use crate::view::Text;

/// Write a Puppet Bolt module with a task for each API operation
#[derive(Args)]
pub struct BoltModule {
    /// The module's folder, such as modules/kubernetes. In a copy of puppetlabs-kubernetes, its swagger_k8s_* tasks
    /// are replaced
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// The module's name
    #[arg(long, default_value = "kubernetes")]
    name: String,
    /// Add a task for every other current Kubernetes operation, and for each GKE On-Prem method
    #[arg(long)]
    all: bool,
    /// Write only the tasks that match a glob, such as '*_config_map', besides call, plan and apply
    #[arg(long, value_name = "PATTERN")]
    only: Vec<String>,
    /// Embed this windlass executable, built for the targets' platform, in place of the running one
    #[arg(long, value_name = "FILE")]
    binary: Option<PathBuf>,
    /// Run the targets' own windlass, at PATH or found by its name, so that Bolt uploads no binary
    #[arg(long, value_name = "PATH", num_args = 0..=1, require_equals = true, default_missing_value = "windlass")]
    #[arg(conflicts_with = "binary")]
    installed: Option<String>,
}

impl BoltModule {
    pub fn run(self, app: &App) -> Result<Exit, Failure> {
        let engine = match self.installed {
            Some(program) => Engine::Installed(program),
            None => Engine::Embedded(self.binary.map_or_else(std::env::current_exe, Ok).map_err(|error| {
                Problem::error(format!("cannot find the running executable: {error}")).hint("name it with --binary")
            })?),
        };
        let options = ModuleOptions { name: self.name, all: self.all, only: self.only, engine };
        let written = write_module(&self.folder, &options).map_err(Problem::from)?;
        let (folder, name) = (self.folder.display(), &options.name);
        if !self.folder.canonicalize().is_ok_and(|path| path.ends_with(name)) {
            let warning =
                Problem::warning(format!("Bolt finds a module by its folder's name, and {folder} is not named {name}"));
            app.terminal.problems(&[warning.hint(format!("move or link it to modules/{name} in your Bolt project"))]);
        }
        app.terminal.result(&written, |written| {
            let mut text = Text::default();
            text.line(format!("Wrote {} tasks in {folder}.", written.tasks));
            if written.removed > 0 {
                text.line(format!("Files of earlier tasks removed: {}.", written.removed));
            }
            text.line(format!("Try: bolt task show {name}::call"));
            text
        })?;
        Ok(Exit::Success)
    }
}
