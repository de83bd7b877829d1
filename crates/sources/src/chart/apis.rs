//! What a chart's `.Capabilities` holds: a cluster's version and its kinds.

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::{Value, json};
use windlass_catalog::{Availability, Catalog, KubeVersion};
use windlass_kube_client::Client;

/// A cluster's version and the kinds that it serves.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Capabilities {
    version: String,
    /// By `apiVersion`, and then by kind.
    apis: BTreeMap<String, BTreeMap<String, Collection>>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
struct Collection {
    plural: String,
    namespaced: bool,
}

impl Capabilities {
    /// Those of a live cluster.
    pub async fn discover(client: &Client) -> Result<Self, windlass_kube_client::Error> {
        let (version, discovery) = tokio::try_join!(client.version(), client.discovery())?;
        let mut this = Self { version: version.git_version, apis: BTreeMap::new() };
        for api in discovery.resources() {
            this.add(&api.api_version(), &api.kind, &api.plural, api.namespaced);
        }
        // What a chart makes for an API must not be pruned while that API's server restarts.
        for failure in discovery.failures() {
            this.apis.entry(format!("{}/{}", failure.group, failure.version)).or_default();
        }
        Ok(this)
    }

    /// Those of a new cluster of some version.
    pub fn built_in(version: KubeVersion) -> Self {
        let mut this = Self { version: format!("v1.{}.0", version.minor()), apis: BTreeMap::new() };
        let catalog = Catalog::builtin().for_version(version);
        for (gvk, _) in version.kinds().filter(|(_, availability)| *availability == Availability::Served) {
            let api_version = gvk.api_version();
            match catalog.kind(&api_version, &gvk.kind) {
                Some(kind) => this.add(&api_version, &gvk.kind, &kind.plural, kind.namespaced),
                None => this.assume(&api_version, &gvk.kind),
            }
        }
        this
    }

    /// Adds what these objects define, of which any that is no CRD is passed over.
    pub(super) fn with_crds<'a>(mut self, objects: impl IntoIterator<Item = &'a Value>) -> Self {
        for crd in objects.into_iter().filter(|object| object["kind"] == "CustomResourceDefinition") {
            let spec = &crd["spec"];
            let [group, kind, plural] = [&spec["group"], &spec["names"]["kind"], &spec["names"]["plural"]]
                .map(|it| it.as_str().unwrap_or_default());
            let served = spec["versions"].as_array().into_iter().flatten().filter(|version| version["served"] != false);
            for version in served.map(|version| &version["name"]).chain([&spec["version"]]).filter_map(Value::as_str) {
                self.add(&format!("{group}/{version}"), kind, plural, spec["scope"] != "Cluster");
            }
        }
        self
    }

    /// Adds a kind of which only the name is known.
    pub(super) fn assume(&mut self, api_version: &str, kind: &str) {
        self.add(api_version, kind, &format!("{}s", kind.to_lowercase()), true);
    }

    fn add(&mut self, api_version: &str, kind: &str, plural: &str, namespaced: bool) {
        let kinds = self.apis.entry(api_version.to_owned()).or_default();
        kinds.entry(kind.to_owned()).or_insert_with(|| Collection { plural: plural.to_owned(), namespaced });
    }

    /// The path of an object in the API. A removed `apiVersion` is read in one that its group still has.
    pub(super) fn path(&self, api_version: &str, kind: &str, namespace: &str, name: &str) -> Option<String> {
        let related = self.apis.iter().filter(|(other, _)| split(other).0 == split(api_version).0);
        let mut versions = self.apis.get_key_value(api_version).into_iter().chain(related);
        let (api_version, collection) = versions.find_map(|(version, kinds)| Some((version, kinds.get(kind)?)))?;
        let api = windlass_kube_client::ApiResource::new(api_version, kind, &collection.plural, collection.namespaced);
        api.object(collection.namespaced.then_some(namespace), name).path().ok()
    }

    /// The reply to `/version`.
    pub(super) fn version_info(&self) -> Value {
        json!({"major": "1", "minor": self.version.split('.').nth(1), "gitVersion": self.version})
    }

    /// The reply to `/api` or `/apis` in its aggregated form, which saves Helm a request for each group.
    pub(super) fn groups(&self, core: bool) -> Value {
        let names: BTreeSet<_> =
            self.apis.keys().map(|it| split(it).0).filter(|name| name.is_empty() == core).collect();
        let version = |(api_version, kinds): (&String, &BTreeMap<String, Collection>)| {
            let (group, version) = split(api_version);
            let resource = |(kind, Collection { plural, namespaced }): (&String, &Collection)| {
                json!({
                    "resource": plural,
                    "singularResource": kind.to_lowercase(),
                    "responseKind": {"group": group, "version": version, "kind": kind},
                    "scope": if *namespaced { "Namespaced" } else { "Cluster" },
                    "verbs": ["get", "list"],
                })
            };
            json!({"version": version, "resources": Value::from_iter(kinds.iter().map(resource))})
        };
        let group = |name: &str| {
            let versions = self.apis.iter().filter(|(api_version, _)| split(api_version).0 == name).map(version);
            json!({"metadata": {"name": name}, "versions": Value::from_iter(versions)})
        };
        let items = Value::from_iter(names.into_iter().map(group));
        json!({"apiVersion": "apidiscovery.k8s.io/v2", "kind": "APIGroupDiscoveryList", "items": items})
    }

    /// The reply to the path of one `apiVersion`. It is empty for an unknown one, so that a `lookup` finds nothing.
    pub(super) fn resources(&self, api_version: &str) -> Value {
        let resource = |(kind, collection): (&String, &Collection)| json!({"name": collection.plural, "kind": kind, "namespaced": collection.namespaced, "verbs": ["get", "list"]});
        let resources = Value::from_iter(self.apis.get(api_version).into_iter().flatten().map(resource));
        json!({"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": api_version, "resources": resources})
    }
}

fn split(api_version: &str) -> (&str, &str) {
    api_version.split_once('/').unwrap_or(("", api_version))
}
