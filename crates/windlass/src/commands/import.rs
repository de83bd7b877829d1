//! `windlass import`.

use std::path::PathBuf;

use clap::Args;
use windlass_driver::Home;
use windlass_model::Failure;

use crate::app::{App, Exit};
use crate::view::Format;

/// Print a windlass.yaml that does what Flux, Argo CD or helmfile does
#[derive(Args)]
#[command(after_help = "Save it in the current folder: windlass import clusters/staging >windlass.yaml\n\
    What it could not carry over is listed on standard error. It needs no cluster and no key.")]
pub struct Import {
    /// A helmfile, or a folder or file with Flux's Kustomizations and HelmReleases or Argo CD's Applications
    path: PathBuf,
}

impl Import {
    pub fn run(self, app: &App) -> Result<Exit, Failure> {
        let cache = Home::find().ok().map(|home| home.cache().to_owned());
        let imported = windlass_sources::import(&self.path, cache)?;
        app.terminal.problems(&imported.problems);
        if app.terminal.format == Format::Json {
            app.terminal.data(&imported)?;
            return Ok(Exit::Success);
        }
        app.terminal.print(&windlass_stack::to_yaml(&imported.config).as_str().into())?;
        let (found, complete, partial) = (imported.found, imported.complete, imported.partial);
        let lost = found - complete - partial;
        app.terminal
            .note(format!("Carried over {complete} of {found} in full, {partial} in part, and {lost} not at all."));
        Ok(Exit::Success)
    }
}
