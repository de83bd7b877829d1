//! Finds the stack that a path belongs to.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use windlass_model::Problem;
use windlass_stack::{CONFIG_FILE, Extent, Input, ReadSecret, Root};
use windlass_swamp::{MARKER_FILE, Vaults};

use crate::text;

/// The mode bits of a folder like /tmp, in which anyone may create a file.
const SHARED_BY_ALL: u32 = 0o1002;

/// The root of a folder, a file, or `-` for standard input.
pub(crate) fn find(path: &Path) -> Result<Root, Problem> {
    let current = std::env::current_dir().unwrap_or_default();
    let input = at(&current, current.clone());
    if path == Path::new("-") {
        return Ok(input);
    }
    let typed: PathBuf = current.join(path).components().collect();
    let metadata = typed.metadata().map_err(|error| {
        Problem::error(format!("cannot read {}: {error}", path.display()))
            .hint("give a stack's folder, a file, or `-` for standard input")
    })?;
    // A pipe from the shell's `<(…)` has no real path.
    let real = typed.canonicalize().unwrap_or_else(|_| typed.clone());
    let typed = if typed.components().any(|part| part == Component::ParentDir) { real.clone() } else { typed };

    // A link may lead out of a stack or into one, and neither may make a part look like a whole.
    for asked in [Some(&typed), (real != typed).then_some(&real)].into_iter().flatten() {
        for folder in asked.ancestors() {
            let Some(config) = config_in(folder, &input)? else { continue };
            let extent = if asked == folder || *asked == config { Extent::Whole } else { Extent::Narrowed };
            let mode = folder.metadata().map_or(0, |metadata| metadata.permissions().mode());
            if extent == Extent::Narrowed && mode & SHARED_BY_ALL == SHARED_BY_ALL {
                // Its `command` sources would run as whoever reads any file below that folder.
                let message = format!("{} is in a folder where any user can put files", config.display());
                return Err(Problem::error(message).hint("move the stack to a folder of its own, or remove that file"));
            }
            let (config, asked, default_input) = (Some(config), Some(asked.clone()), Input::Path(folder.to_owned()));
            return Ok(Root { config, asked, extent, default_input, ..at(folder, current) });
        }
    }
    let (folder, extent) = match typed.parent() {
        Some(parent) if !metadata.is_dir() => (parent, Extent::Fragment),
        _ => (&*typed, Extent::Whole),
    };
    // Beside its models, a swamp repository has workflows, vaults and the code of extensions.
    let read = if typed.join(MARKER_FILE).exists() { typed.join("models") } else { typed.clone() };
    Ok(Root { asked: Some(typed.clone()), extent, default_input: Input::Path(read), ..at(folder, current) })
}

/// A root in a folder, which reads standard input.
fn at(folder: &Path, current: PathBuf) -> Root {
    let text_only = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
        Some((name.into_string().ok()?, value.into_string().ok()?))
    };
    let read_secret = vaults(folder, None);
    let (folder, confined) = (folder.to_owned(), folder.to_owned());
    Root {
        folder,
        config: None,
        asked: None,
        extent: Extent::Fragment,
        default_input: Input::Stdin,
        budget: Arc::new(text::budget()),
        current,
        environment: Arc::new(std::env::vars_os().filter_map(text_only).collect::<BTreeMap<_, _>>()),
        repositories: Arc::default(),
        read_file: Arc::new(move |name| text::verbatim(&confined, name)),
        read_secret,
    }
}

/// What `vault.get` reads for a stack in a folder. With a `confinement`, it reads nothing outside that.
pub(crate) fn vaults(folder: &Path, confinement: Option<&Path>) -> ReadSecret {
    let vaults = Vaults::new(&windlass_swamp::repository_folder(folder), confinement);
    Arc::new(move |vault, key, warnings| vaults.get(vault, key, warnings))
}

/// A folder's `windlass.yaml`. A file that was meant to be one is an error, as ignoring it would change the target.
fn config_in(folder: &Path, root: &Root) -> Result<Option<PathBuf>, Problem> {
    let config = folder.join(CONFIG_FILE);
    if config.symlink_metadata().is_ok() {
        return Ok(Some(config));
    }
    let entries = folder.read_dir().into_iter().flatten().flatten();
    match entries.map(|entry| entry.path()).filter(|path| is_near_miss(path)).min() {
        Some(path) => Err(Problem::error(format!("found {}, but no {CONFIG_FILE}", root.name(&path))).hint(format!(
            "rename it to {CONFIG_FILE} if it holds the stack's settings, and to something else if not"
        ))),
        None => Ok(None),
    }
}

/// Whether a file, or a kustomize folder, lies in what was asked for or holds it.
pub(crate) fn selects(root: &Root, path: &Path) -> bool {
    let overlap = |a: &Path, b: &Path| a.starts_with(b) || b.starts_with(a);
    match (&root.asked, root.extent) {
        (Some(asked), Extent::Narrowed) => {
            overlap(path, asked)
                || matches!((path.canonicalize(), asked.canonicalize()), (Ok(a), Ok(b)) if overlap(&a, &b))
        }
        _ => true,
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
