//! The resources of a file, or of all the files below a folder.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use rayon::prelude::*;
use windlass_model::Problem;
use windlass_stack::{Batch, Gap, Parsed, Reading, Source, Strictness};

use crate::kustomize::Target;
use crate::root::selects;
use crate::sops::Mac;
use crate::walk::{self, Found};
use crate::{Context, kustomize, text};

/// Whether there is surely nothing at a path. A broken link is something.
pub(crate) fn is_missing(path: &Path) -> bool {
    path.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound)
}

/// What was found, after the work that needs no other program.
enum Opened {
    File { path: PathBuf, parsed: Reading, gap: Option<Gap>, strictness: Strictness, is_empty: bool },
    Kustomization(PathBuf),
}

/// A batch for each file and each kustomization, in order of name.
pub(crate) async fn read(path: &Path, source: &Source, context: &Context) -> Vec<Batch> {
    let root = &context.root;
    if let Err(problem) = context.admit(path) {
        return vec![Batch { reading: problem.into(), ..Batch::default() }];
    }
    if !source.components.is_empty() {
        return vec![match Target::with_components(path, source, context) {
            Ok(target) => build(target, context).await,
            Err(problem) => Batch { reading: problem.into(), ..Batch::default() },
        }];
    }
    let found = walk::find(path, root, &context.excluded).into_par_iter();
    let opened: Vec<_> = found.map(|found| root.budget.check().and(found).map(|it| open(it, context))).collect();
    let mut batches = Vec::with_capacity(opened.len());
    for opened in opened {
        batches.push(match opened {
            Ok(Opened::File { path, parsed, gap, strictness, is_empty }) => {
                let name = root.name(&path);
                let reading = if gap == Some(Gap::Comments) {
                    Reading::default()
                } else if is_empty && strictness == Strictness::Optional {
                    Problem::warning(format!("{name} is empty"))
                        .hint("check that it was written in full, or remove it")
                        .into()
                } else {
                    context.resources(&name, parsed, strictness, Mac::Check).await
                };
                let gap = gap.filter(|_| reading.documents.is_empty());
                Batch { reading, selected: selects(root, &path), path: Some(path), gap }
            }
            Ok(Opened::Kustomization(folder)) if kustomize::is_unnamed_component(&folder, path) => {
                let skipped =
                    Problem::warning(format!("{} is a kustomize component, and is skipped", root.name(&folder)));
                Batch {
                    reading: skipped.hint("to apply it, list it in a source's `components`").into(),
                    ..Batch::default()
                }
            }
            Ok(Opened::Kustomization(folder)) => build(Target::new(folder, source), context).await,
            Err(problem) => Batch { reading: problem.into(), ..Batch::default() },
        });
    }
    batches
}

async fn build(target: Target, context: &Context) -> Batch {
    let reading = kustomize::build(&target, context).await;
    Batch { reading, selected: selects(&context.root, &target.folder), path: Some(target.folder), gap: None }
}

fn open(found: Found, context: &Context) -> Opened {
    let (path, strictness) = match found {
        Found::File(path, strictness) => (path, strictness),
        Found::Kustomization(folder) => return Opened::Kustomization(folder),
    };
    let text = text::open(&path, &context.root.name(&path));
    let gap = text.as_ref().ok().map(|text| Gap::of(&text.content));
    let is_empty = text.as_ref().is_ok_and(|text| text.content.is_empty());
    let parsed = if gap == Some(Gap::Comments) { Reading::default() } else { context.parse(text) };
    if let Some(tell) = context.on_objects.as_ref().filter(|_| parsed.documents.iter().any(is_object)) {
        tell();
    }
    Opened::File { path, parsed, gap, strictness, is_empty }
}

fn is_object(Parsed { value, .. }: &Parsed) -> bool {
    value["kind"].is_string() && value["apiVersion"].as_str().is_some_and(|version| !version.starts_with("gkeonprem."))
}
