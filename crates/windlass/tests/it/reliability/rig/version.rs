//! The versions of the stack: an enrolled admin cluster, a user cluster, two pools, and objects.

use std::collections::BTreeSet;
use std::path::Path;

use serde_json::{Value, json};

/// What the files say.
#[derive(Clone, Copy, Debug, Default)]
pub struct Version {
    /// Changes a field of nearly everything, and the names of one pool and one ConfigMap.
    pub edition: u64,
    /// Changes a field of the RoleBinding that cannot change.
    pub role: u64,
    /// Changes a field of the user cluster that cannot change.
    pub network: u8,
    /// How many more ConfigMaps there are.
    pub filler: u64,
}

impl Version {
    pub fn edition(edition: u64) -> Self {
        Self { edition, ..Self::default() }
    }

    /// Writes the files of the stack `name`, whose namespace has the same name.
    pub(super) fn write(self, folder: &Path, name: &str, declares_home: bool) {
        let config = json!({
            "name": name,
            "namespace": name,
            "vars": {"edition": self.edition, "role": self.role_name(), "pods": self.pod_range()},
            "google": {"project": "acme", "location": "us-west1"},
            "clusters": {"site": {"from": "VmwareCluster/site", "context": "test"}},
            "sources": [{"path": "clusters.yaml"}, {"path": "app", "expand": true}],
        });
        let labels = json!({"edition": format!("e{}", self.edition)});
        let filler = |n| json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": format!("filler-{n}"), "labels": labels}});
        let home = declares_home.then(|| json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name}}));
        let more: String = (0..self.filler).map(filler).chain(home).map(|object| format!("---\n{object}\n")).collect();
        std::fs::create_dir_all(folder.join("app")).unwrap();
        std::fs::write(folder.join("windlass.yaml"), config.to_string()).unwrap();
        std::fs::write(folder.join("clusters.yaml"), include_str!("clusters.yaml")).unwrap();
        std::fs::write(folder.join("app/objects.yaml"), include_str!("objects.yaml").to_owned() + &more).unwrap();
    }

    /// What must be live once it is applied, as [`describe`] puts it.
    pub fn expected(self) -> BTreeSet<String> {
        let Self { edition, filler, .. } = self;
        let fixed = [
            "vmwareAdminClusters/admin".to_owned(),
            format!("vmwareClusters/site edition {edition} {}", self.pod_range()),
            format!("vmwareNodePools/workers edition {edition}"),
            format!("vmwareNodePools/only-{edition} edition {edition}"),
            format!("configmaps/settings e{edition}"),
            format!("configmaps/only-{edition} e{edition}"),
            format!("secrets/login e{edition}"),
            format!("rolebindings/staff e{edition} {}", self.role_name()),
            format!("deployments/web e{edition}"),
            "configmaps/windlass".to_owned(),
            "configmaps/windlass.receipts".to_owned(),
            "configmaps/windlass.files".to_owned(),
            "leases/windlass".to_owned(),
        ];
        fixed.into_iter().chain((0..filler).map(|n| format!("configmaps/filler-{n} e{edition}"))).collect()
    }

    fn role_name(self) -> String {
        format!("role-{}", self.role)
    }

    fn pod_range(self) -> String {
        format!("10.{}.0.0/16", 100 + self.network)
    }
}

/// A live resource in one line, with the fields in which versions differ.
pub(super) fn describe(collection: &str, name: &str, live: &Value) -> String {
    let pointers = [
        "/description",
        "/displayName",
        "/networkConfig/podAddressCidrBlocks/0",
        "/metadata/labels/edition",
        "/roleRef/name",
    ];
    let fields = pointers.into_iter().filter(|_| collection != "vmwareAdminClusters");
    let fields = fields.filter_map(|pointer| live.pointer(pointer)?.as_str());
    fields.fold(format!("{collection}/{name}"), |line, field| format!("{line} {field}"))
}
