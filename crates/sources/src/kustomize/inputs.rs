//! Finds the files that a build will read, and fetches the remote ones through the lock.

use std::collections::{BTreeMap, HashSet};
use std::path::{Component, Path, PathBuf};

use serde_json::{Value, json};
use windlass_model::Problem;
use windlass_stack::{read_text, to_yaml};

use super::Target;
use super::address::Address;
use crate::confinement::clean;
use crate::sops::EncryptedFile;
use crate::walk::kustomization_in;
use crate::{Context, fetched, text};

/// Fields whose items are files, folders or remote addresses. kustomize ignores the case of a field's name.
const RESOURCES: [&str; 3] = ["resources", "bases", "components"];
/// Fields whose items configure a generator or a transformer, which may name files in turn.
const PLUGINS: [&str; 3] = ["generators", "transformers", "validators"];
/// Fields with the names of files somewhere in them.
const FILES: [&str; 9] = [
    "configmapgenerator",
    "configurations",
    "crds",
    "openapi",
    "patches",
    "patchesjson6902",
    "patchesstrategicmerge",
    "replacements",
    "secretgenerator",
];

/// What kustomize is to find at a path.
pub(super) enum Input {
    /// The content of this file.
    File(PathBuf),
    /// A kustomization that was changed.
    Text(String),
    /// The plaintext of this.
    Encrypted(EncryptedFile),
    /// A link to another input, or to a folder of them.
    Link(PathBuf),
}

/// All that one build reads.
pub(crate) struct Inputs {
    /// The real path of the folder to build.
    pub(super) folder: PathBuf,
    pub(super) entries: BTreeMap<PathBuf, Input>,
    /// Whether a kustomization comes from a repository, or is one that `serve` follows, and so must read nothing else.
    pub(super) is_confined: bool,
}

impl Inputs {
    pub async fn gather(target: &Target, context: &Context) -> Result<Self, Problem> {
        let folder = target.folder.canonicalize().unwrap_or_else(|_| target.folder.clone());
        let mut inputs =
            Self { folder: folder.clone(), entries: BTreeMap::new(), is_confined: context.confinement.is_some() };
        let (mut pending, mut visited) = (vec![folder], HashSet::new());
        while let Some(folder) = pending.pop() {
            if visited.insert(folder.clone()) {
                pending.extend(inputs.add_kustomization(&folder, target, context).await?);
            }
        }
        Ok(inputs)
    }

    pub(super) fn needs_mirror(&self) -> bool {
        self.entries.values().any(|input| matches!(input, Input::Text(_) | Input::Encrypted(_)))
    }

    /// Adds a folder's kustomization and its files, and returns the folders that it names.
    async fn add_kustomization(
        &mut self,
        folder: &Path,
        target: &Target,
        context: &Context,
    ) -> Result<Vec<PathBuf>, Problem> {
        let (file, repository) = (kustomization_in(folder), context.root.repository_of(folder));
        self.is_confined |= repository.is_some();
        let written = match &file {
            Some(file) => context.parse(text::open(file, &context.root.name(file))).into_values(&mut Vec::new())?,
            None => Vec::new(),
        };
        let written = written.into_iter().next().filter(Value::is_object).unwrap_or_else(|| json!({}));
        let mut kustomization = written.clone();
        if folder == self.folder {
            extend(&mut kustomization, "resources", &target.resources, &target.folder);
            extend(&mut kustomization, "components", &target.components, folder);
        }

        let mut folders = Vec::new();
        for (field, value) in kustomization.as_object_mut().into_iter().flatten() {
            let field = field.to_lowercase();
            let (is_resource, is_plugin) = (RESOURCES.contains(&field.as_str()), PLUGINS.contains(&field.as_str()));
            if FILES.contains(&field.as_str()) {
                self.add_files_named_in(value, folder, context);
            }
            let Some(items) = value.as_array_mut().filter(|_| is_resource || is_plugin) else { continue };
            for item in items {
                let Some(name) = item.as_str().map(str::to_owned) else { continue };
                let path = clean(&folder.join(&name));
                if let Some(address) = Address::parse(&name).filter(|_| !path.exists() && !name.contains('\n')) {
                    let (local, base) = self.add_remote(address, folder, target, context).await?;
                    *item = relative(&local, folder).into();
                    folders.extend(base);
                    continue;
                }
                context.admit(&path)?;
                if path.is_dir() {
                    let real = self.resolve(&path);
                    if repository.as_ref().is_some_and(|repository| !real.starts_with(repository)) {
                        return Err(leaves_repository(&name, folder, context));
                    }
                    folders.push(real);
                } else {
                    self.add_file(&path, folder, context);
                    // A confined kustomize reads no file above the kustomization's folder.
                    if context.confinement.is_some() && is_resource && path.is_file() && !path.starts_with(folder) {
                        *item = relative(&self.add_copy(&path, folder), folder).into();
                    }
                    if is_plugin {
                        let settings = read_text("", &windlass_input::read_text(&path).unwrap_or(name));
                        self.add_files_named_in(&settings.unwrap_or_default().into(), folder, context);
                    }
                }
            }
        }
        match file {
            Some(file) if kustomization == written => self.entries.insert(file.clone(), Input::File(file)),
            None if kustomization == written => None,
            _ => {
                let file = file.unwrap_or_else(|| folder.join("kustomization.yaml"));
                self.entries.insert(file, Input::Text(to_yaml(&kustomization)))
            }
        };
        Ok(folders)
    }

    /// Fetches something. Returns the path that stands for it, and that path again if it is a folder to look into.
    async fn add_remote(
        &mut self,
        address: Address,
        folder: &Path,
        target: &Target,
        context: &Context,
    ) -> Result<(PathBuf, Option<PathBuf>), Problem> {
        let source = target.source.as_deref();
        let content = match address {
            Address::File(url) => context.remotes()?.url(&url, source).await?.path,
            Address::Folder { repository, reference, path } => {
                if repository.starts_with("file:") && context.root.repository_of(folder).is_some() {
                    return Err(leaves_repository(&repository, folder, context));
                }
                let checkout = fetched::check_out(&repository, reference.as_deref(), source, context).await?;
                let inner = checkout.join(&path);
                match inner.canonicalize().ok().filter(|real| real.starts_with(&checkout)) {
                    Some(real) if real.is_dir() => return Ok((real.clone(), Some(real))),
                    Some(real) => real,
                    None => {
                        return Err(Problem::error(format!("there is no {}", context.root.name(&inner)))
                            .hint(format!("correct the address in {}", context.root.name(folder))));
                    }
                }
            }
        };
        Ok((self.add_copy(&content, folder), None))
    }

    /// Has kustomize find a file from elsewhere in a folder, and returns its path there.
    fn add_copy(&mut self, file: &Path, folder: &Path) -> PathBuf {
        let local = folder.join(format!("remote-{}.windlass.yaml", self.entries.len()));
        self.entries.insert(local.clone(), input_of(file));
        local
    }

    /// Takes any text that is a file's name, alone or after `KEY=`, for one. That needs no list of each field's parts.
    fn add_files_named_in(&mut self, value: &Value, folder: &Path, context: &Context) {
        match value {
            Value::Array(items) => items.iter().for_each(|item| self.add_files_named_in(item, folder, context)),
            Value::Object(map) => {
                let fields = map.iter().filter(|(field, _)| *field != "literals");
                fields.for_each(|(_, item)| self.add_files_named_in(item, folder, context));
            }
            Value::String(text) => {
                let name = text.split_once('=').map_or(text.as_str(), |(_, name)| name);
                self.add_file(&clean(&folder.join(name)), folder, context);
            }
            _ => {}
        }
    }

    fn add_file(&mut self, path: &Path, folder: &Path, context: &Context) {
        let may_be_read = context.root.repository_of(folder).is_none_or(|repository| path.starts_with(repository));
        if may_be_read && context.admit(path).is_ok() && path.is_file() {
            let real = self.resolve(path);
            self.entries.entry(real).or_insert_with_key(|real| input_of(real));
        }
    }

    /// The real path, from which kustomize goes on. A link on the way is noted.
    fn resolve(&mut self, path: &Path) -> PathBuf {
        let real = path.canonicalize().unwrap_or_else(|_| path.to_owned());
        if real != path {
            self.entries.insert(path.to_owned(), Input::Link(real.clone()));
        }
        real
    }
}

fn input_of(file: &Path) -> Input {
    let encrypted = windlass_input::read_text(file).ok().and_then(|text| EncryptedFile::recognise(file, &text));
    encrypted.map_or_else(|| Input::File(file.to_owned()), Input::Encrypted)
}

fn leaves_repository(name: &str, folder: &Path, context: &Context) -> Problem {
    Problem::error(format!("the kustomization in {} names `{name}`, outside its repository", context.root.name(folder)))
        .hint("what is fetched may not read this machine's files")
}

/// Adds paths to one of a kustomization's lists, unless it has them.
fn extend(kustomization: &mut Value, field: &str, paths: &[PathBuf], folder: &Path) {
    let mut items = kustomization[field].as_array().cloned().unwrap_or_default();
    for path in paths {
        if !items.iter().filter_map(Value::as_str).any(|name| clean(&folder.join(name)) == *path) {
            items.push(relative(path, folder).into());
            kustomization[field] = items.clone().into();
        }
    }
}

/// kustomize takes no absolute path of a folder.
fn relative(path: &Path, from: &Path) -> String {
    let shared = path.components().zip(from.components()).take_while(|(a, b)| a == b).count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    format!("./{}", up.chain(path.components().skip(shared)).collect::<PathBuf>().display())
}
