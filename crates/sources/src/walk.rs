//! Finds the files below a source's path. Whatever cannot be read is an error, because what is missed gets pruned.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};
use windlass_model::Problem;
use windlass_stack::{CONFIG_FILE, Root, Strictness};

const EXTENSIONS: [&str; 3] = ["yaml", "yml", "json"];
const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

pub(super) enum Found {
    File(PathBuf, Strictness),
    Kustomization(PathBuf),
}

/// What there is to read at a path, in order of name.
pub(super) fn find(path: &Path, root: &Root, excluded: &[PathBuf]) -> Vec<Result<Found, Problem>> {
    if path.metadata().is_ok_and(|metadata| !metadata.is_dir()) {
        return vec![Ok(match path.parent().filter(|_| KUSTOMIZATIONS.iter().any(|name| path.ends_with(name))) {
            Some(folder) => Found::Kustomization(folder.to_owned()),
            None => Found::File(path.to_owned(), Strictness::Required),
        })];
    }
    let mut found = Vec::new();
    // Links can lead to one folder by billions of paths, and a second reading could only find duplicates.
    let mut visited = HashSet::new();
    let mut is_repeat = |folder: &DirEntry| folder.metadata().is_ok_and(|it| !visited.insert((it.dev(), it.ino())));
    let mut entries = WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter();
    while let Some(entry) = entries.next() {
        match entry {
            Ok(entry) if entry.file_type().is_dir() => {
                let is_skipped = (entry.depth() > 0 && is_hidden(entry.path())) || is_repeat(&entry);
                let special = if is_skipped { None } else { special_folder(entry.path(), root) };
                if is_skipped || special.is_some() {
                    entries.skip_current_dir();
                }
                found.extend(special);
            }
            Ok(entry) => found.extend(file(entry, root, excluded)),
            Err(error) => {
                let at = error.path().unwrap_or(path);
                if error.depth() == 0 || !is_hidden(at) || is_manifest(at) {
                    let cause =
                        error.io_error().map_or("it links to a folder that holds it".into(), ToString::to_string);
                    let message = format!("cannot read {}: {cause}", root.name(at));
                    found.push(Err(
                        Problem::error(message).hint("check the path, its permissions and any link on the way")
                    ));
                }
            }
        }
    }
    found
}

/// A folder's kustomization, under any of its names.
pub(super) fn kustomization_in(folder: &Path) -> Option<PathBuf> {
    KUSTOMIZATIONS.iter().map(|name| folder.join(name)).find(|file| file.exists())
}

/// A folder whose files are not to be read one by one.
fn special_folder(folder: &Path, root: &Root) -> Option<Result<Found, Problem>> {
    let refuse = |what: &str, hint: &str| Some(Err(Problem::error(format!("{} {what}", root.name(folder))).hint(hint)));
    if kustomization_in(folder).is_some() {
        Some(Ok(Found::Kustomization(folder.to_owned())))
    } else if folder.join("Chart.yaml").exists() && folder.join("templates").is_dir() {
        refuse("is a Helm chart", "list `sources` in windlass.yaml, with `chart: FOLDER` for the chart")
    } else if folder != root.folder && folder.join(CONFIG_FILE).exists() && root.repository_of(folder).is_none() {
        refuse(
            "is another stack, with its own windlass.yaml",
            "run windlass on that folder, or list `sources` that leave it out",
        )
    } else {
        None
    }
}

fn file(entry: DirEntry, root: &Root, excluded: &[PathBuf]) -> Option<Result<Found, Problem>> {
    let is_excluded = || !excluded.is_empty() && entry.path().canonicalize().is_ok_and(|real| excluded.contains(&real));
    if !is_manifest(entry.path()) || entry.file_name() == CONFIG_FILE || is_excluded() {
        return None;
    }
    if !entry.file_type().is_file() {
        let message = format!("{} is not a regular file", root.name(entry.path()));
        return Some(Err(Problem::error(message).hint("move it out of the stack")));
    }
    let strictness = if is_hidden(entry.path()) { Strictness::Quiet } else { Strictness::Optional };
    Some(Ok(Found::File(entry.into_path(), strictness)))
}

fn name_starts_with(path: &Path, prefix: &str) -> bool {
    path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(prefix.as_bytes()))
}

fn is_hidden(path: &Path) -> bool {
    name_starts_with(path, ".")
}

fn is_manifest(path: &Path) -> bool {
    let is_known = |extension: &OsStr| EXTENSIONS.iter().any(|known| extension.eq_ignore_ascii_case(known));
    // macOS keeps a file's attributes in `._NAME`, and Emacs locks one with `.#NAME`.
    path.extension().is_some_and(is_known) && !name_starts_with(path, "._") && !name_starts_with(path, ".#")
}
