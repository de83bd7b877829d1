//! The files that are imported, read as they are written or as kustomize and Helm build them.

use std::cell::OnceCell;
use std::ffi::OsStr;
use std::path::{Component, Path, PathBuf};

use serde_json::{Value, json};
use walkdir::{DirEntry, WalkDir};
use windlass_model::Problem;
use windlass_stack::{CONFIG_FILE, read_text, to_yaml};

use super::objects::{given, is_empty, items, patch_between};
use crate::process::Run;
use crate::programs::Program;
use crate::{Context, blocking, kustomize, read_file};

const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// Pairs the objects that kustomize gives back with those that it was given.
const POSITION: &str = "windlass-import-position";

/// A document as it is written.
pub(super) struct Written {
    pub value: Value,
    pub file: PathBuf,
}

pub(super) struct Repository {
    /// Where the paths in Flux's and Argo CD's objects start.
    pub root: PathBuf,
    /// The root of the git repository.
    pub checkout: PathBuf,
    /// The current folder.
    pub here: PathBuf,
    /// For the programs that it runs.
    context: Context,
    everything: OnceCell<Vec<Written>>,
}

impl Repository {
    pub fn around(path: &Path, context: Context) -> Result<Self, Problem> {
        let here = Path::new(".").canonicalize();
        let here = here.map_err(|error| Problem::error(format!("cannot read the current folder: {error}")))?;
        let root = root_of(path, &here);
        Ok(Self { checkout: root.clone(), root, here, context, everything: OnceCell::new() })
    }

    /// The documents that a program prints.
    pub fn run(&self, program: &Program, arguments: &[&str], folder: &Path) -> Result<Vec<Value>, Problem> {
        let context = &self.context;
        read_text("its output", &output(&blocking::wait(|| program.find(context))??, arguments, folder)?)
    }

    /// A path as the new `windlass.yaml` has it.
    pub fn name(&self, path: &Path) -> String {
        relative(path, &self.here)
    }

    /// Whether a URL is that of one of the repository's remotes, by any protocol.
    pub fn is_cloned_from(&self, url: &str) -> bool {
        let plain = |url: &str| {
            let url = url.rsplit('@').next().unwrap_or(url).rsplit("://").next().unwrap_or(url);
            url.trim().trim_end_matches('/').trim_end_matches(".git").replace(':', "/").to_lowercase()
        };
        let config = std::fs::read_to_string(self.checkout.join(".git/config")).unwrap_or_default();
        config.lines().filter_map(|line| line.trim().strip_prefix("url = ")).any(|remote| plain(remote) == plain(url))
    }

    /// The file whose only document passes a test.
    pub fn file_with(&self, test: impl Fn(&Value) -> bool, near: &Path) -> Option<String> {
        let all = self.everything.get_or_init(|| scan(&self.root, &[""], &mut Vec::new()));
        let alone = all
            .chunk_by(|one, other| one.file == other.file)
            .filter_map(|file| file.first().filter(|_| file.len() == 1));
        let names = alone.filter(|it| test(&it.value)).map(|it| &it.file);
        names.min_by_key(|file| relative(file, near).matches('/').count()).map(|file| self.name(file))
    }

    /// The objects that a source with this `path` and these `components` has.
    pub fn read(&self, path: &Path, components: &[PathBuf]) -> Result<Vec<Value>, Problem> {
        if !path.exists() {
            return Err(Problem::error(format!("there is no {}", self.name(path))));
        }
        let parts = parts(path)?;
        if !components.is_empty() {
            let parts: Vec<_> =
                parts.into_iter().filter(|it| it.is_dir() || objects_in(it).is_ok_and(|it| !it.is_empty())).collect();
            return self.kustomize(|folder| {
                let names = |paths: &[PathBuf]| Vec::from_iter(paths.iter().map(|path| relative(path, folder)));
                Ok(json!({"resources": names(&parts), "components": names(components)}))
            });
        }
        let read = |part: &PathBuf| if part.is_dir() { self.build(part) } else { objects_in(part) };
        Ok(parts.iter().map(read).collect::<Result<Vec<_>, _>>()?.concat())
    }

    /// Changes objects as the settings of a kustomization would. Returns the patch for each that does the same.
    pub fn transform(
        &self,
        objects: &mut [Value],
        mut settings: Value,
        namespace: Option<&str>,
    ) -> Result<Vec<Option<Value>>, Problem> {
        let mut patches = vec![None; objects.len()];
        if let Some(settings) = settings.as_object_mut() {
            settings.retain(|_, value| !is_empty(value));
        }
        if is_empty(&settings) || objects.is_empty() {
            return Ok(patches);
        }
        let numbered = |(position, object): (usize, &Value)| {
            let mut object = object.clone();
            // No transformer looks at these, and a Secret's values must not reach the disk.
            if let Some(map) = object.as_object_mut() {
                map.retain(|key, _| !["data", "stringData", "sops"].contains(&key.as_str()));
            }
            object[POSITION] = position.into();
            to_yaml(&object)
        };
        let text = objects.iter().enumerate().map(numbered).collect::<Vec<_>>().join("---\n");
        settings["resources"] = json!(["objects.yaml"]);
        for mut after in
            self.kustomize(|folder| std::fs::write(folder.join("objects.yaml"), text).map(|()| settings))?
        {
            let Some(map) = after.as_object_mut() else { continue };
            let position = map.shift_remove(POSITION).and_then(|it| it.as_u64()).map_or(usize::MAX, |it| it as usize);
            let Some(object) = objects.get_mut(position) else { continue };
            patches[position] = patch_between(object, &after, namespace);
            super::objects::entries(&after).for_each(|(key, value)| object[key] = value.clone());
        }
        Ok(patches)
    }

    /// Builds a kustomization that is made for the occasion, in an empty folder.
    fn kustomize(&self, make: impl FnOnce(&Path) -> std::io::Result<Value>) -> Result<Vec<Value>, Problem> {
        let write = || {
            let scratch = tempfile::tempdir()?;
            let kustomization = make(&scratch.path().canonicalize()?)?;
            std::fs::write(scratch.path().join(KUSTOMIZATIONS[0]), to_yaml(&kustomization)).map(|()| scratch)
        };
        let scratch = write().map_err(|error| Problem::error(format!("cannot write a temporary file: {error}")))?;
        self.build(scratch.path())
    }

    fn build(&self, folder: &Path) -> Result<Vec<Value>, Problem> {
        let context = &self.context;
        let (program, verb) = blocking::wait(|| kustomize::program(context))??;
        read_text("its output", &output(&program, &[verb, ".", "--load-restrictor=LoadRestrictionsNone"], folder)?)
    }
}

/// What a program prints.
pub(super) fn output(program: &Path, arguments: &[&str], folder: &Path) -> Result<String, Problem> {
    let output = blocking::wait(|| Run::new(program, arguments).folder(folder).output())??;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// The git repository that holds a path. In a copy with no `.git`, the current folder stands for it.
pub(super) fn root_of(path: &Path, here: &Path) -> PathBuf {
    let folder = if path.is_dir() { path } else { path.parent().unwrap_or(path) };
    // An export of a cluster's Applications is often saved outside the repository that they describe.
    let in_git =
        folder.ancestors().chain(here.ancestors().filter(|_| path.is_file())).find(|it| it.join(".git").exists());
    in_git.unwrap_or(if path.starts_with(here) { here } else { folder }).to_owned()
}

pub(super) fn is_kustomization(folder: &Path) -> bool {
    KUSTOMIZATIONS.iter().any(|name| folder.join(name).exists())
}

pub(super) fn is_chart(folder: &Path) -> bool {
    folder.join("Chart.yaml").exists()
}

/// The files and the kustomizations that a source with this path reads.
pub(super) fn parts(path: &Path) -> Result<Vec<PathBuf>, Problem> {
    let (mut parts, mut entries) = (Vec::new(), walk(path));
    while let Some(entry) = entries.next() {
        let entry = entry.map_err(Problem::error)?;
        if entry.file_type().is_dir() && is_kustomization(entry.path()) {
            entries.skip_current_dir();
            parts.push(entry.into_path());
        } else if is_manifest(&entry) {
            parts.push(entry.into_path());
        }
    }
    Ok(parts)
}

/// The objects in a file, with Lists opened.
pub(super) fn objects_in(file: &Path) -> Result<Vec<Value>, Problem> {
    let documents = read_file(file, &mut Vec::new())?.into_iter();
    let objects = documents.flat_map(|it| if it["kind"] == "List" { items(&it["items"]).to_vec() } else { vec![it] });
    Ok(objects.filter(|it| given(&it["apiVersion"]).is_some() && given(&it["kind"]).is_some()).collect())
}

/// The documents of the files below a path that have one of some words. The templates of charts are no YAML yet.
pub(super) fn scan(path: &Path, words: &[&str], problems: &mut Vec<Problem>) -> Vec<Written> {
    let is_template =
        |file: &Path| file.ancestors().any(|it| it.ends_with("templates") && it.parent().is_some_and(is_chart));
    let mut found = Vec::new();
    for file in walk(path).flatten().filter(is_manifest).map(DirEntry::into_path).filter(|file| !is_template(file)) {
        let bytes =
            std::fs::File::open(&file).and_then(|it| windlass_input::read_up_to(it, windlass_input::FILE_BYTES));
        // UTF-16 has a zero beside each of these letters.
        let text = String::from_utf8_lossy(&bytes.unwrap_or_default()).replace('\0', "");
        if !words.iter().any(|word| text.contains(word)) {
            continue;
        }
        match read_file(&file, &mut Vec::new()) {
            Ok(documents) => {
                let open = |it: Value| if it["kind"] == "List" { items(&it["items"]).to_vec() } else { vec![it] };
                found.extend(documents.into_iter().flat_map(open).map(|value| Written { value, file: file.clone() }));
            }
            Err(error) => {
                let message = format!("skipped {}: {}", file.display(), error.message);
                problems.push(Problem::warning(message).at(error.location.map(|at| *at)));
            }
        }
    }
    found
}

/// Everything below a path but hidden folders, by name.
pub(super) fn walk(path: &Path) -> walkdir::FilterEntry<walkdir::IntoIter, fn(&DirEntry) -> bool> {
    WalkDir::new(path).sort_by_file_name().into_iter().filter_entry(|entry| {
        entry.depth() == 0 || !(entry.file_type().is_dir() && entry.file_name().as_encoded_bytes().starts_with(b"."))
    })
}

fn is_manifest(entry: &DirEntry) -> bool {
    let is_known = |extension: &OsStr| ["yaml", "yml", "json"].iter().any(|it| extension.eq_ignore_ascii_case(it));
    let name = entry.file_name();
    (entry.depth() == 0 || entry.path().extension().is_some_and(is_known))
        && name != CONFIG_FILE
        && !name.as_encoded_bytes().starts_with(b"._")
        && entry.path().is_file()
}

/// A path from a folder, with `.` and `..` worked out. Flux and Argo CD take `/apps` for `./apps`.
pub(super) fn joined(folder: &Path, path: &str) -> PathBuf {
    let mut joined = folder.to_owned();
    for part in Path::new(path).components() {
        match part {
            Component::Normal(name) => joined.push(name),
            Component::ParentDir => _ = joined.pop(),
            _ => {}
        }
    }
    joined
}

/// The way from a folder to a path. Both are absolute.
pub(super) fn relative(path: &Path, from: &Path) -> String {
    let shared = path.components().zip(from.components()).take_while(|(one, other)| one == other).count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    let way: PathBuf = up.chain(path.components().skip(shared)).collect();
    if way.as_os_str().is_empty() { ".".into() } else { way.to_string_lossy().into_owned() }
}
