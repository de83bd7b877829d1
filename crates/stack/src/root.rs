//! Finds the stack that a path belongs to.

use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use windlass_engine::Problem;

use crate::budget::Budget;
use crate::{CONFIG_FILE, Extent};

/// The mode bits of a folder like /tmp, in which anyone may create a file.
const SHARED_BY_ALL: u32 = 0o1002;

/// A stack's folder, and the part of it that the user asked for.
pub(crate) struct Root {
    pub folder: PathBuf,
    pub config: Option<PathBuf>,
    /// The absolute path that was asked for, or nothing for standard input.
    pub asked: Option<PathBuf>,
    pub extent: Extent,
    /// Shared by everything that is read for this stack.
    pub budget: Arc<Budget>,
    current: PathBuf,
}

impl Root {
    pub fn find(path: &Path) -> Result<Self, Problem> {
        let (current, budget) = (std::env::current_dir().unwrap_or_default(), Arc::default());
        if path == Path::new("-") {
            return Ok(Self {
                folder: current.clone(),
                config: None,
                asked: None,
                extent: Extent::Fragment,
                budget,
                current,
            });
        }
        let typed: PathBuf = current.join(path).components().collect();
        let metadata = typed.metadata().map_err(|error| {
            Problem::error(format!("cannot read {}: {error}", path.display()))
                .hint("give a stack's folder, a file, or `-` for standard input")
        })?;
        // A pipe from the shell's `<(…)` has no real path.
        let real = typed.canonicalize().unwrap_or_else(|_| typed.clone());
        let typed = if typed.components().any(|part| part == Component::ParentDir) { real.clone() } else { typed };

        let mut root = Self {
            folder: typed.clone(),
            config: None,
            asked: Some(typed.clone()),
            extent: Extent::Whole,
            budget,
            current,
        };
        // A link may lead out of a stack or into one, and neither may make a part look like a whole.
        for asked in [Some(&typed), (real != typed).then_some(&real)].into_iter().flatten() {
            for folder in asked.ancestors() {
                if let Some(config) = root.config_in(folder)? {
                    let extent = if asked == folder || *asked == config { Extent::Whole } else { Extent::Narrowed };
                    let mode = folder.metadata().map_or(0, |metadata| metadata.permissions().mode());
                    if extent == Extent::Narrowed && mode & SHARED_BY_ALL == SHARED_BY_ALL {
                        // Its `command` sources would run as whoever reads any file below that folder.
                        return Err(Problem::error(format!(
                            "{} is in a folder where any user can put files",
                            config.display()
                        ))
                        .hint("move the stack to a folder of its own, or remove that file"));
                    }
                    let asked = Some(asked.clone());
                    return Ok(Self { folder: folder.to_owned(), config: Some(config), asked, extent, ..root });
                }
            }
        }
        if !metadata.is_dir() {
            root.folder.pop();
            root.extent = Extent::Fragment;
        }
        Ok(root)
    }

    /// A folder's `windlass.yaml`. A file that was meant to be one is an error, as ignoring it would change the target.
    pub fn config_in(&self, folder: &Path) -> Result<Option<PathBuf>, Problem> {
        let config = folder.join(CONFIG_FILE);
        if config.symlink_metadata().is_ok() {
            return Ok(Some(config));
        }
        let entries = folder.read_dir().into_iter().flatten().flatten();
        match entries.map(|entry| entry.path()).filter(|path| is_near_miss(path)).min() {
            Some(path) => Err(Problem::error(format!("found {}, but no {CONFIG_FILE}", self.name(&path))).hint(
                format!("rename it to {CONFIG_FILE} if it holds the stack's settings, and to something else if not"),
            )),
            None => Ok(None),
        }
    }

    /// A path as the user would name it.
    pub fn name(&self, path: &Path) -> String {
        match path.strip_prefix(&self.current).unwrap_or(path).to_string_lossy() {
            name if name.is_empty() => ".".into(),
            name => name.into(),
        }
    }

    /// A path from the stack's folder, which is the same wherever the command is run.
    pub fn within(&self, path: &Path) -> String {
        match path.strip_prefix(&self.folder).unwrap_or(path).to_string_lossy() {
            name if name.is_empty() => ".".into(),
            name => name.into(),
        }
    }

    /// Whether a file, or a kustomize folder, lies in what was asked for or holds it.
    pub fn selects(&self, path: &Path) -> bool {
        let overlap = |a: &Path, b: &Path| a.starts_with(b) || b.starts_with(a);
        match (&self.asked, self.extent) {
            (Some(asked), Extent::Narrowed) => {
                overlap(path, asked)
                    || matches!((path.canonicalize(), asked.canonicalize()), (Ok(a), Ok(b)) if overlap(&a, &b))
            }
            _ => true,
        }
    }
}

fn is_near_miss(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    let name = name.trim().trim_start_matches('.').trim_end_matches(".txt");
    name.rsplit_once('.').is_some_and(|(stem, extension)| {
        matches!(extension, "yaml" | "yml" | "json")
            && (strsim::osa_distance(stem, "windlass") <= 1 || matches!(stem, "windlass.yaml" | "windlass.yml"))
    })
}
