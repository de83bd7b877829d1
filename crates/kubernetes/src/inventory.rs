//! The stack's ApplySet parent: a ConfigMap that says where to look for what the stack owns. It is a stored format.

use std::collections::{BTreeMap, BTreeSet};

use base64::Engine as _;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};
use tokio::sync::Mutex;
use windlass_kube_client::{ApiResource, Client, DeleteOptions, ObjectRef, WriteOptions};
use windlass_model::{Address, Problem};

use crate::hooks::Releases;
use crate::kinds::GroupKind;
use crate::rejection::{failed, is_conflict};
use crate::revision::History;
use crate::write::{ATTEMPTS, MUST_NOT_EXIST};

pub(crate) const ID: &str = "applyset.kubernetes.io/id";
const TOOLING: &str = "applyset.kubernetes.io/tooling";
const KINDS: &str = "applyset.kubernetes.io/contains-group-kinds";
const NAMESPACES: &str = "applyset.kubernetes.io/additional-namespaces";
const FORMAT: &str = "1";

/// What an inventory says.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Contents {
    pub kinds: BTreeSet<GroupKind>,
    /// The namespaces other than the inventory's own.
    pub namespaces: BTreeSet<String>,
    /// The stack's entries of `clusters`.
    pub clusters: Vec<String>,
    /// The one of them that this cluster is.
    pub entry: Option<String>,
    /// The hash of each Job that was started and that the server removes once it has finished, by [`job_key`].
    pub jobs: BTreeMap<String, String>,
    /// The sources that have hooks.
    pub releases: Releases,
    /// The index of the revisions.
    pub history: History,
}

pub(crate) fn job_key(address: &Address) -> String {
    format!("{}/{}", address.scope.as_deref().unwrap_or_default(), address.name)
}

struct Stored {
    contents: Contents,
    resource_version: String,
}

pub(crate) struct Inventory {
    pub client: Client,
    api: ApiResource,
    pub name: String,
    namespace: String,
    /// The value of each member's label.
    pub id: String,
    stored: Mutex<Option<Stored>>,
}

impl Inventory {
    pub fn new(client: Client, stack: &str, namespace: &str) -> Self {
        let name = Self::name_for(stack);
        let api = ApiResource::new("v1", "ConfigMap", "configmaps", true);
        Self { client, api, id: id_of(&name, namespace), name, namespace: namespace.into(), stored: Mutex::default() }
    }

    pub fn name_for(stack: &str) -> String {
        format!("windlass-{stack}")
    }

    pub fn is_at(&self, address: &Address) -> bool {
        address.is("", "ConfigMap") && address.name == self.name && address.scope.as_ref() == Some(&self.namespace)
    }

    /// Reads it from the server. `None` if the stack has none.
    pub async fn load(&self) -> Result<Option<Contents>, Problem> {
        let mut stored = self.stored.lock().await;
        *stored = self.fetch().await?;
        Ok(stored.as_ref().map(|stored| stored.contents.clone()))
    }

    /// What it said when it was last read or written.
    pub async fn last_seen(&self) -> Contents {
        self.stored.lock().await.as_ref().map(|stored| stored.contents.clone()).unwrap_or_default()
    }

    /// Changes it, or creates it. Nothing is sent if the edit changes nothing.
    pub async fn edit(&self, edit: impl Fn(&mut Contents)) -> Result<(), Problem> {
        let mut stored = self.stored.lock().await;
        let mut attempt = 0;
        loop {
            let mut contents = stored.as_ref().map(|stored| stored.contents.clone()).unwrap_or_default();
            edit(&mut contents);
            contents.namespaces.remove(&self.namespace);
            if stored.as_ref().is_some_and(|stored| stored.contents == contents) {
                return Ok(());
            }
            let expected = stored.as_ref().map_or(MUST_NOT_EXIST, |stored| &stored.resource_version);
            let options = WriteOptions { force: true, ..WriteOptions::default() };
            attempt += 1;
            match self.client.apply(self.object(), &self.document(&contents, expected), options).await {
                Ok(written) => {
                    *stored = Some(Stored { contents, resource_version: resource_version(&written.object) });
                    return Ok(());
                }
                Err(error) if is_conflict(&error) && attempt < ATTEMPTS => *stored = self.fetch().await?,
                Err(error) => return Err(failed(format!("cannot write {self}"), &error)),
            }
        }
    }

    /// Deletes it, unless another run has written it since.
    pub async fn delete(&self) -> Result<(), Problem> {
        let Some(stored) = self.stored.lock().await.take() else { return Ok(()) };
        let options = DeleteOptions { resource_version: Some(&stored.resource_version), ..DeleteOptions::default() };
        match self.client.delete(self.object(), options).await {
            Err(error) if !is_conflict(&error) => Err(failed(format!("cannot delete {self}"), &error)),
            _ => Ok(()),
        }
    }

    fn object(&self) -> ObjectRef<'_> {
        self.api.object(Some(&self.namespace), &self.name)
    }

    async fn fetch(&self) -> Result<Option<Stored>, Problem> {
        let object = self.client.get::<Value>(self.object()).await;
        let Some(object) = object.map_err(|error| failed(format!("cannot read {self}"), &error))? else {
            return Ok(None);
        };
        let contents =
            parse(&object, &self.id).map_err(|(fault, hint)| Problem::error(format!("{self} {fault}")).hint(hint))?;
        Ok(Some(Stored { contents, resource_version: resource_version(&object) }))
    }

    fn document(&self, contents: &Contents, resource_version: &str) -> Value {
        let kinds: BTreeSet<_> = contents.kinds.iter().map(GroupKind::to_string).collect();
        let joined = |names: &BTreeSet<String>| names.iter().map(String::as_str).collect::<Vec<_>>().join(",");
        json!({
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": {
                "name": self.name,
                "namespace": self.namespace,
                "resourceVersion": resource_version,
                "labels": {ID: self.id},
                "annotations": {
                    TOOLING: concat!("windlass/v", env!("CARGO_PKG_VERSION")),
                    KINDS: joined(&kinds),
                    NAMESPACES: joined(&contents.namespaces),
                },
            },
            "data": {
                "format": FORMAT,
                "clusters": json!(contents.clusters).to_string(),
                "entry": contents.entry.as_deref().unwrap_or_default(),
                "jobs": json!(contents.jobs).to_string(),
                "releases": json!(contents.releases).to_string(),
                "revisions": contents.history.to_text(),
            },
        })
    }
}

impl std::fmt::Display for Inventory {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "the stack's inventory, ConfigMap/{}/{}", self.namespace, self.name)
    }
}

fn resource_version(object: &Value) -> String {
    object["metadata"]["resourceVersion"].as_str().unwrap_or_default().to_owned()
}

pub(crate) fn id_of(name: &str, namespace: &str) -> String {
    let hash = ring::digest::digest(&ring::digest::SHA256, format!("{name}.{namespace}.ConfigMap.").as_bytes());
    format!("applyset-{}-v1", URL_SAFE_NO_PAD.encode(hash))
}

/// Whether windlass wrote the parent of an ApplySet.
pub(crate) fn is_ours(object: &Value) -> bool {
    object["metadata"]["annotations"][TOOLING].as_str().is_some_and(|tool| tool.starts_with("windlass/"))
}

/// On failure, says what is wrong with it and what to do.
pub(crate) fn parse(object: &Value, id: &str) -> Result<Contents, (String, &'static str)> {
    const RENAME: &str = "give the stack another name or namespace";
    let annotation = |key: &str| object["metadata"]["annotations"][key].as_str().unwrap_or_default();
    match annotation(TOOLING).split('/').next().unwrap_or_default() {
        "windlass" if object["metadata"]["labels"][ID] == id => {}
        "windlass" | "" => return Err(("is some other ConfigMap of that name".into(), RENAME)),
        tool => return Err((format!("is the parent of an ApplySet that {tool} manages"), RENAME)),
    }
    let data = |key: &str| object["data"][key].as_str().unwrap_or_default();
    if data("format").parse::<u32>().is_ok() && data("format") != FORMAT {
        return Err((format!("is in format {}, from a newer windlass", data("format")), "upgrade windlass"));
    }
    const DAMAGED: (&str, &str) = ("is damaged", "delete it, and the next apply writes it again");
    let damaged = |_| (DAMAGED.0.to_owned(), DAMAGED.1);
    let history = History::parse(object["data"]["revisions"].as_str().unwrap_or("{}")).map_err(|is_newer| {
        let (fault, hint) =
            if is_newer { ("has revisions from a newer windlass", "upgrade windlass") } else { DAMAGED };
        (fault.to_owned(), hint)
    })?;
    let list = |key| annotation(key).split(',').filter(|item| !item.is_empty());
    Ok(Contents {
        kinds: list(KINDS).map(GroupKind::parse).collect(),
        namespaces: list(NAMESPACES).map(str::to_owned).collect(),
        clusters: serde_json::from_str(data("clusters")).map_err(damaged)?,
        entry: Some(data("entry").to_owned()).filter(|entry| !entry.is_empty()),
        jobs: serde_json::from_str(data("jobs")).map_err(damaged)?,
        // The first release did not write this key.
        releases: serde_json::from_str(object["data"]["releases"].as_str().unwrap_or("{}")).map_err(damaged)?,
        history,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_format() -> Value {
        json!({
            "metadata": {
                "labels": {ID: "id"},
                "annotations": {TOOLING: "windlass/v0.1.0", KINDS: "Deployment.apps,Secret", NAMESPACES: "shop"},
            },
            "data": {"format": "1", "clusters": r#"["lab"]"#, "entry": "lab", "jobs": r#"{"shop/migrate":"abc"}"#},
        })
    }

    #[test]
    fn the_first_format_is_read() {
        let expected = Contents {
            kinds: [GroupKind::parse("Deployment.apps"), GroupKind::parse("Secret")].into(),
            namespaces: ["shop".into()].into(),
            clusters: vec!["lab".into()],
            entry: Some("lab".into()),
            jobs: [("shop/migrate".into(), "abc".into())].into(),
            releases: Releases::new(),
            history: History::default(),
        };
        assert_eq!(parse(&first_format(), "id"), Ok(expected));
    }

    #[test]
    fn what_is_not_ours_to_read_is_refused() {
        for (pointer, value, says) in [
            ("/data/format", "2", "newer windlass"),
            ("/data/jobs", "{", "damaged"),
            ("/metadata/annotations/applyset.kubernetes.io~1tooling", "kubectl/v1.34.3", "kubectl manages"),
            ("/metadata/labels/applyset.kubernetes.io~1id", "other", "some other ConfigMap"),
        ] {
            let mut object = first_format();
            *object.pointer_mut(pointer).unwrap() = value.into();
            assert!(parse(&object, "id").unwrap_err().0.contains(says), "{says}");
        }
    }
}
