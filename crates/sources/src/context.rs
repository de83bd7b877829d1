//! What all the sources of one run share.

use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use windlass_model::Problem;
use windlass_stack::{Confinement, LoadOptions, Reading, Root, Strictness, Text};

use crate::decrypt::{decrypt, decrypt_embedded, reveal_identity};
use crate::remote::{Remotes, Update};
use crate::sops::{Mac, Sops};
use crate::text;

/// What to call on seeing that the stack has Kubernetes objects.
pub(crate) type OnObjects = Option<Box<dyn Fn() + Send + Sync>>;

pub(crate) struct Context {
    pub root: Root,
    /// The real paths of files that are known not to be resources.
    pub excluded: Vec<PathBuf>,
    /// The folder for what can be fetched or made again, if the user has one.
    cache: Option<PathBuf>,
    pub sops: Sops,
    pub confinement: Option<Confinement>,
    pub on_objects: OnObjects,
    update: Update,
    remotes: OnceLock<Result<Remotes, Problem>>,
}

impl Context {
    pub fn new(mut root: Root, options: &LoadOptions) -> Self {
        if let Some(bounds) = &options.confinement {
            Arc::make_mut(&mut root.environment).retain(|name, _| bounds.variables.contains(name));
            root.current.clone_from(&bounds.folder);
            root.read_secret = crate::root::vaults(&root.folder, Some(&bounds.folder));
        }
        let excluded = options.var_files.iter().filter_map(|path| path.canonicalize().ok()).collect();
        Self {
            root,
            excluded,
            cache: options.cache.clone(),
            sops: Sops::new(options.confinement.as_ref().is_none_or(|bounds| bounds.allow_commands)),
            confinement: options.confinement.clone(),
            on_objects: None,
            update: Update::Nothing,
            remotes: OnceLock::new(),
        }
    }

    /// The same, for a run that moves some pins.
    pub fn updating(self, update: Update) -> Self {
        Self { update, ..self }
    }

    /// The lock and the cache. They are opened for the first remote source, so a stack with none needs neither.
    pub fn remotes(&self) -> Result<&Remotes, Problem> {
        let open = || Remotes::open(&self.root.folder, self.cache()?, self.update.clone());
        self.remotes.get_or_init(open).as_ref().map_err(Clone::clone)
    }

    /// A warning for each remote source that was fetched with no pin.
    pub fn unpinned(&self) -> Vec<Problem> {
        self.remotes.get().into_iter().flatten().flat_map(Remotes::warnings).collect()
    }

    pub fn cache(&self) -> Result<&Path, Problem> {
        let missing = || Problem::error("there is no folder for windlass's cache").hint("set WINDLASS_HOME to one");
        self.cache.as_deref().ok_or_else(missing)
    }

    /// A text's documents, at the cost of the run's budget.
    pub fn parse(&self, text: Result<Text, Problem>) -> Reading {
        text.map_or_else(Into::into, |text| windlass_stack::parse(text, &self.root.budget))
    }

    /// The documents of a file of variables or values, decrypted.
    pub async fn read_values(&self, path: &Path, name: &str) -> Reading {
        // A `--var-file` is the user's own.
        let is_given = path.canonicalize().is_ok_and(|real| self.excluded.contains(&real));
        let admitted = if is_given { Ok(()) } else { self.admit(path) };
        decrypt(self.parse(admitted.and_then(|()| text::open(path, name))), Mac::Check, self).await
    }

    /// The resources among a text's documents, decrypted and with Lists opened.
    pub async fn resources(&self, name: &str, parsed: Reading, strictness: Strictness, mac: Mac) -> Reading {
        // Keys are never encrypted, so a file of values is skipped with no need to open it.
        let has_kind =
            parsed.documents.iter().any(|it| ["apiVersion", "kind"].iter().any(|key| it.value.get(key).is_some()));
        let parsed = if has_kind { decrypt(parsed, mac, self).await } else { parsed };
        let mut resources = windlass_stack::resources(name, parsed, strictness);
        for resource in &mut resources.documents {
            reveal_identity(resource);
            resources.problems.extend(decrypt_embedded(resource, self).await.err());
        }
        resources
    }
}
