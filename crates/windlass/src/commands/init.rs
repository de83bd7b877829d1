//! `windlass init`.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;
use serde::Serialize;
use windlass_catalog::Catalog;
use windlass_driver::catalog;
use windlass_model::{Failure, Problem};

use crate::app::{App, Exit};
use crate::view::{Text, quoted_for_shell, style};

macro_rules! template {
    ($($name:literal),*) => { [$(($name, include_str!(concat!("../../template/edge-site/", $name)))),*] };
}

const EDGE_SITE: [(&str, &str); 8] = template![
    "windlass.yaml",
    "clusters/admin.yaml",
    "clusters/site.yaml",
    "clusters/workers.yaml",
    "app/namespace.yaml",
    "app/config.yaml",
    "app/web.yaml",
    "app/ingress.yaml"
];

/// Write an example stack: a cluster with a node pool, and an app on it
#[derive(Args)]
pub struct Init {
    /// The folder to write it in
    #[arg(value_name = "DIR", default_value = ".")]
    folder: PathBuf,
}

#[derive(Serialize)]
struct Written {
    folder: String,
    files: Vec<&'static str>,
}

impl Init {
    pub fn run(self, app: &App) -> Result<Exit, Failure> {
        let paths = EDGE_SITE.map(|(name, _)| self.folder.join(name));
        if let Some(taken) = paths.iter().find(|path| path.symlink_metadata().is_ok()) {
            let problem = Problem::error(format!("{} already exists, so nothing was written", taken.display()));
            return Err(problem.hint("name a folder that is new or empty: `windlass init DIR`").into());
        }
        for (path, (name, text)) in paths.iter().zip(EDGE_SITE) {
            create(path, &(catalog::modeline(Path::new(name)) + text))
                .map_err(|error| Problem::error(format!("cannot write {}: {error}", path.display())))?;
        }
        catalog::write_editor_files(&self.folder, &Catalog::builtin())?;
        let written =
            Written { folder: self.folder.display().to_string(), files: EDGE_SITE.map(|(name, _)| name).into() };
        app.terminal.result(&written, describe)?;
        Ok(Exit::Success)
    }
}

fn create(path: &Path, text: &str) -> std::io::Result<()> {
    path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
    std::fs::File::create_new(path)?.write_all(text.as_bytes())
}

fn describe(Written { folder, files }: &Written) -> Text {
    let mut text = Text::default();
    text.line(format!("Wrote the edge-site example in {folder}:"));
    for file in files {
        text.plain("  ").line(file);
    }
    text.line("\nTry it with no data centre:").plain("  ");
    text.styled(style::ACCENT, format!("windlass apply {} --sandbox", quoted_for_shell(folder))).line("");
    text
}
