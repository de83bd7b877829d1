//! The kubeconfig format, and the merging of several files.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use secrecy::SecretString;
use serde::de::{DeserializeOwned, IntoDeserializer};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::ConfigError;

/// What pasting and editing leave behind. The parser's own account of a fault could quote a credential.
const SLIPS: [(&str, &str); 4] = [
    ("\n```", "it has a Markdown fence (```)"),
    ("\n//", "it has a `//` comment, where YAML needs `#`"),
    ("\u{a0}", "it has a no-break space where a space may belong"),
    ("\n\t", "it is indented with tabs"),
];

/// Several files as one. The first file to define a name, or a current context, wins.
#[derive(Default)]
pub(super) struct Kubeconfig {
    pub current_context: Option<String>,
    pub contexts: BTreeMap<String, Context>,
    pub clusters: BTreeMap<String, Cluster>,
    pub users: BTreeMap<String, User>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
struct File {
    #[serde(deserialize_with = "unless_empty")]
    current_context: Option<String>,
    contexts: Option<Vec<Entry>>,
    clusters: Option<Vec<Entry>>,
    users: Option<Vec<Entry>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Entry {
    name: String,
    context: Option<Context>,
    cluster: Option<Cluster>,
    user: Option<User>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct Context {
    #[serde(deserialize_with = "unless_empty")]
    pub cluster: Option<String>,
    #[serde(deserialize_with = "unless_empty")]
    pub user: Option<String>,
    #[serde(deserialize_with = "unless_empty")]
    pub namespace: Option<String>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct Cluster {
    pub server: String,
    #[serde(deserialize_with = "unless_empty")]
    pub certificate_authority: Option<PathBuf>,
    #[serde(deserialize_with = "unless_empty")]
    pub certificate_authority_data: Option<String>,
    pub insecure_skip_tls_verify: Option<bool>,
    #[serde(deserialize_with = "unless_empty")]
    pub tls_server_name: Option<String>,
    #[serde(deserialize_with = "unless_empty")]
    pub proxy_url: Option<String>,
    pub extensions: Option<Vec<Value>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct User {
    #[serde(deserialize_with = "unless_empty")]
    pub client_certificate: Option<PathBuf>,
    #[serde(deserialize_with = "unless_empty")]
    pub client_certificate_data: Option<String>,
    #[serde(deserialize_with = "unless_empty")]
    pub client_key: Option<PathBuf>,
    #[serde(deserialize_with = "unless_empty")]
    pub client_key_data: Option<SecretString>,
    #[serde(deserialize_with = "unless_empty")]
    pub token: Option<SecretString>,
    #[serde(rename = "tokenFile", deserialize_with = "unless_empty")]
    pub token_file: Option<PathBuf>,
    #[serde(deserialize_with = "unless_empty")]
    pub username: Option<String>,
    #[serde(deserialize_with = "unless_empty")]
    pub password: Option<SecretString>,
    pub exec: Option<Exec>,
    pub auth_provider: Option<AuthProvider>,
    #[serde(flatten)]
    pub impersonation: Impersonation,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "kebab-case")]
pub(super) struct Impersonation {
    #[serde(rename = "as", deserialize_with = "unless_empty")]
    pub user: Option<String>,
    #[serde(deserialize_with = "unless_empty")]
    pub as_uid: Option<String>,
    pub as_groups: Option<Vec<String>>,
    pub as_user_extra: Option<BTreeMap<String, Vec<String>>>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Exec {
    pub api_version: String,
    pub command: PathBuf,
    pub args: Option<Vec<String>>,
    pub env: Option<Vec<Variable>>,
    pub install_hint: Option<String>,
    pub provide_cluster_info: Option<bool>,
    #[serde(deserialize_with = "interactive_mode")]
    pub interactive_mode: Option<Interactive>,
}

#[derive(Clone, Deserialize)]
pub(super) struct Variable {
    pub name: String,
    pub value: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, Deserialize)]
pub(super) enum Interactive {
    Never,
    IfAvailable,
    Always,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub(super) struct AuthProvider {
    pub name: String,
    pub config: Option<BTreeMap<String, Option<SecretString>>>,
    /// The file that holds it, and the name of its user there.
    #[serde(skip)]
    pub origin: (PathBuf, String),
}

/// kubectl writes a setting that has no value as an empty string.
fn unless_empty<'de, D: Deserializer<'de>, T: From<String>>(deserializer: D) -> Result<Option<T>, D::Error> {
    Ok(Option::<String>::deserialize(deserializer)?.filter(|text| !text.is_empty()).map(T::from))
}

fn interactive_mode<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Interactive>, D::Error> {
    unless_empty::<_, String>(deserializer)?.map(|mode| Interactive::deserialize(mode.into_deserializer())).transpose()
}

impl Kubeconfig {
    /// Reads `paths` in order. Missing files are skipped unless they are `required`.
    pub fn merge(paths: &[PathBuf], required: bool) -> Result<Self, ConfigError> {
        let mut merged = Self::default();
        for path in paths {
            merged.add(read("kubeconfig", path, required)?, path)?;
        }
        Ok(merged)
    }

    /// Whether a context exists only to set a namespace.
    pub fn names_no_cluster(&self, context: &str) -> bool {
        self.contexts.get(context).is_some_and(|context| context.cluster.is_none() && context.user.is_none())
    }

    pub fn context_names(&self) -> Vec<String> {
        self.contexts.keys().cloned().collect()
    }

    fn add(&mut self, file: File, path: &Path) -> Result<(), ConfigError> {
        for (role, entries) in [("context", &file.contexts), ("cluster", &file.clusters), ("user", &file.users)] {
            let mut names = HashSet::new();
            if let Some(entry) = entries.iter().flatten().find(|entry| !names.insert(&entry.name)) {
                return Err(ConfigError::Duplicate { path: path.to_owned(), role, name: entry.name.clone() });
            }
        }
        let folder = path.parent().unwrap_or(path);
        let anchor = |path: &mut PathBuf| *path = folder.join(&*path);
        self.current_context = self.current_context.take().or(file.current_context);
        for entry in file.contexts.into_iter().flatten() {
            self.contexts.entry(entry.name).or_insert(entry.context.unwrap_or_default());
        }
        for entry in file.clusters.into_iter().flatten() {
            let mut cluster = entry.cluster.unwrap_or_default();
            cluster.certificate_authority.iter_mut().for_each(anchor);
            self.clusters.entry(entry.name).or_insert(cluster);
        }
        for entry in file.users.into_iter().flatten() {
            let mut user = entry.user.unwrap_or_default();
            [&mut user.client_certificate, &mut user.client_key, &mut user.token_file]
                .into_iter()
                .flatten()
                .for_each(anchor);
            // A bare command is looked for on the PATH instead.
            let commands = user.exec.iter_mut().map(|exec| &mut exec.command);
            commands.filter(|command| command.components().count() > 1).for_each(anchor);
            if let Some(provider) = &mut user.auth_provider {
                provider.origin = (path.to_owned(), entry.name.clone());
            }
            self.users.entry(entry.name).or_insert(user);
        }
        Ok(())
    }
}

/// Reads one of kubectl's files. One that is empty, or missing and not `required`, sets nothing.
pub(super) fn read<T: DeserializeOwned + Default>(
    role: &'static str,
    path: &Path,
    required: bool,
) -> Result<T, ConfigError> {
    let text = match windlass_input::read_text(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound && !required => return Ok(T::default()),
        text => text.map_err(|error| ConfigError::unreadable(role, path, &error))?,
    };
    let options = serde_saphyr::options! { duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins };
    let parsed = serde_saphyr::from_str_with_options::<Option<T>>(first_document(&text), options);
    parsed.map(Option::unwrap_or_default).map_err(|error| ConfigError::Malformed {
        role,
        path: path.to_owned(),
        position: error.location().map(|at| (at.line(), at.column())),
        slip: SLIPS.iter().find(|(sign, _)| format!("\n{text}").contains(sign)).map(|(_, slip)| *slip),
    })
}

/// kubectl reads no further than this, so what follows need not even be YAML.
fn first_document(text: &str) -> &str {
    let (mut end, mut has_begun) = (0, false);
    for line in text.split_inclusive('\n') {
        if has_begun && matches!(line.split([' ', '\t', '\r', '\n']).next(), Some("---" | "...")) {
            break;
        }
        has_begun |= !line.trim().is_empty() && !line.trim_start().starts_with(['#', '%']);
        end += line.len();
    }
    &text[..end]
}
