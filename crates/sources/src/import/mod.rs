//! `import`: a `windlass.yaml` that does what Flux's objects, Argo CD's Applications or a helmfile do.
//!
//! Each tool's module reads the `repository` as that tool would, and adds sources and notes to a `draft`. No key is
//! needed, and nothing is decrypted.

mod argo;
mod draft;
mod flux;
mod helmfile;
mod objects;
mod repository;

use std::path::{Path, PathBuf};

use serde::Serialize;
use serde_json::Value;
use windlass_model::{Failure, Problem};
use windlass_stack::LoadOptions;

use self::draft::Draft;
pub(crate) use self::flux::unsubstituted;
use self::repository::Repository;
use crate::{Context, root};

/// What an import gives.
#[derive(Debug, Serialize)]
pub struct Imported {
    /// The `windlass.yaml`, whose paths start from the current folder.
    pub config: Value,
    /// How many Kustomizations, HelmReleases, Applications or releases were found.
    pub found: usize,
    /// How many of those were carried over in full.
    pub complete: usize,
    /// How many have a source that lacks something.
    pub partial: usize,
    /// What was not carried over, and what to check.
    pub problems: Vec<Problem>,
}

/// Converts what lies at or below a path. It blocks, and may run kustomize, Helm and helmfile.
pub fn import(path: &Path, cache: Option<PathBuf>) -> Result<Imported, Failure> {
    let unreadable = |error| Problem::error(format!("cannot read {}: {error}", path.display()));
    let start = path.canonicalize().map_err(unreadable)?;
    let context = Context::new(root::find(Path::new("-"))?, &LoadOptions { cache, ..LoadOptions::default() });
    let mut repository = Repository::around(&start, context)?;
    let mut draft = Draft::default();
    if let Some(helmfile) = helmfile::at(&start) {
        helmfile::import(&helmfile, &repository, &mut draft)?;
    } else {
        let written = repository::scan(&start, &[".fluxcd.io/", "argoproj.io/"], &mut draft.problems);
        argo::import(&start, &written, &repository, &mut draft);
        repository.root = flux::base(&written, &repository.checkout);
        flux::import(&start, &written, &repository, &mut draft);
    }
    let mut imported = draft.finish(&repository.here);
    if objects::is_empty(&imported.config["sources"]) {
        let hint = "give a helmfile, or a folder with Flux's Kustomizations or HelmReleases or Argo CD's Applications";
        imported.problems.push(Problem::error(format!("there is nothing to import in {}", path.display())).hint(hint));
        return Err(Failure(imported.problems));
    }
    Ok(imported)
}
