//! Refuses to apply `${VAR}` as text where Flux would replace it. Anywhere else it is text, as in a shell script.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use windlass_model::{FieldPath, Part, Problem};
use windlass_stack::{Document, SourceEntry, Stack, has_variable};

use super::{FLUX_SYSTEM, base, is_kind};
use crate::import::objects::{name, text};
use crate::import::repository::{Written, joined, relative, root_of, scan};

/// An error for each source without `substitute` that has `${VAR}` in a folder that Flux builds with `postBuild`.
pub(crate) fn unsubstituted(stack: &Stack, documents: &[Document]) -> Vec<Problem> {
    let here = Path::new(".").canonicalize().unwrap_or_default();
    let mut repositories = BTreeMap::<PathBuf, Vec<(PathBuf, Written)>>::new();
    let (mut problems, source_of, mut seen) = (BTreeMap::new(), stack.source_finder(), HashSet::new());
    // The copies of one source for many sites share their bodies.
    let distinct = documents.iter().filter(|it| seen.insert((it.source, Arc::as_ptr(&it.body))));
    for document in distinct.filter(|document| has_variable(&document.body.value)) {
        let is_plain = |source: &&SourceEntry| !source.substitute && !problems.contains_key(&source.index);
        let Some(source) = source_of(document).map(|it| &stack.sources[it]).filter(is_plain) else { continue };
        let Some(file) = source.path.as_ref().and_then(|_| file_of(stack, document)) else { continue };
        let root =
            root_of(&file, if file.starts_with(&here) && stack.root.starts_with(&here) { &here } else { &stack.root });
        let written = repositories.entry(root.clone()).or_insert_with(|| kustomizations(&root));
        // The files of a Kustomization often lie below the path of another, which does not build them.
        let holders = written.iter().filter(|(path, _)| file.starts_with(path));
        let substitutes = |it: &Written| it.value["spec"]["postBuild"].is_object();
        let nearest = holders.max_by_key(|(path, it)| (path.components().count(), substitutes(it)));
        if let Some((_, found)) = nearest.filter(|(_, it)| substitutes(it)) {
            let message = format!(
                "`${{…}}` would be applied as it stands, where the Kustomization {} in {} has Flux replace it",
                name(&found.value),
                relative(&found.file, &here)
            );
            let hint =
                "give its source `substitute: true` and `vars` in windlass.yaml, which `windlass import` can write";
            let location = document.origin.locate(&FieldPath::keys(["metadata", "name"]), Part::Value);
            problems.insert(source.index, Problem::error(message).hint(hint).at(location));
        }
    }
    problems.into_values().collect()
}

/// A repository's Kustomizations, each with the folder that it builds.
fn kustomizations(root: &Path) -> Vec<(PathBuf, Written)> {
    let written = scan(root, &["kustomize.toolkit.fluxcd.io/"], &mut Vec::new());
    let base = base(&written, root);
    let with_path = |it: Written| (joined(&base, text(&it.value["spec"]["path"])), it);
    // A path that names no folder says nothing of which repository is meant.
    let is_here =
        |(path, it): &(PathBuf, Written)| *path != base || it.value["spec"]["sourceRef"]["name"] == FLUX_SYSTEM;
    written.into_iter().filter(|it| is_kind(&it.value, "Kustomization")).map(with_path).filter(is_here).collect()
}

fn file_of(stack: &Stack, document: &Document) -> Option<PathBuf> {
    stack.root.join(&document.origin.provenance()?.file).canonicalize().ok()
}
