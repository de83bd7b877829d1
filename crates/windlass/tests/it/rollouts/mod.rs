//! Stages, revisions and rollbacks, on two sites with simulated Nodes.

mod revisions;
mod stages;

use std::ops::Deref;
use std::sync::LazyLock;

use serde_json::{Value, json};
use windlass_testkit::{Cluster, cluster_with_nodes, second_cluster_with_nodes};

use crate::harness::{Project, Ran};
use crate::stack::samples::{config_map, deployment};

const CANARY: usize = 0;
const SHOP: usize = 1;
const CRASH: &str = "annotations: {sandbox.windlass/fail: crash}, labels";

static SITES: LazyLock<[&Cluster; 2]> = LazyLock::new(|| [cluster_with_nodes(), second_cluster_with_nodes()]);

/// A stack with the sites `canary` and `shop`, each with a ConfigMap `a`.
struct Fleet {
    project: Project,
    name: String,
}

impl Fleet {
    fn new(prefix: &str, rollout: &str) -> Self {
        let (project, name) = Project::on(SITES[CANARY], prefix);
        SITES[SHOP].create("/api/v1/namespaces", &json!({"metadata": {"name": name}}));
        let context = |name: &str, url: &str, site: &Cluster| {
            json!({
                "clusters": [{"name": name, "cluster": {"server": url, "certificate-authority": site.ca_file()}}],
                "users": [{"name": name, "user": {"token": site.token()}}],
                "contexts": [{"name": name, "context": {"cluster": name, "user": name}}],
            })
        };
        let [canary, shop] = *SITES;
        let files =
            [("canary", canary.url(), canary), ("shop", shop.url(), shop), ("down", "https://127.0.0.1:1", shop)];
        let files = files.map(|(name, url, site)| {
            project.write(&format!("../{name}"), &context(name, url, site).to_string()).scratch(name)
        });
        let project = project.with_env("KUBECONFIG", std::env::join_paths(files).unwrap());
        let clusters = "clusters:\n  canary: {context: canary, labels: {ring: canary}}\n  shop: {context: shop}";
        let sources = "sources: [{name: app, path: app, cluster: '*', expand: true}]";
        project.edit(
            "windlass.yaml",
            "namespace:",
            &format!("{clusters}\n{sources}\nrollout: {{{rollout}}}\nnamespace:"),
        );
        project.write("app/a.yaml", &config_map("a", "one"));
        Self { project, name }
    }

    /// Adds the Deployment `web`, and applies.
    fn running(self) -> Self {
        self.write("app/web.yaml", &deployment("web", "")).run("apply --yes").succeeds();
        self
    }

    /// Runs a command as a new CI runner would.
    fn run_afresh(&self, line: &str) -> Ran {
        _ = std::fs::remove_dir_all(self.home());
        self.run(line)
    }

    fn live(&self, site: usize, kind: &str, name: &str) -> Value {
        SITES[site].get(&self.url(kind, name)).unwrap_or_default()
    }

    fn url(&self, kind: &str, name: &str) -> String {
        format!(
            "{}/namespaces/{}/{kind}/{name}",
            if kind == "deployments" { "/apis/apps/v1" } else { "/api/v1" },
            self.name
        )
    }

    fn values(&self) -> [Value; 2] {
        [CANARY, SHOP].map(|site| self.live(site, "configmaps", "a")["data"]["value"].take())
    }

    fn images(&self) -> [Value; 2] {
        [CANARY, SHOP].map(|site| {
            self.live(site, "deployments", "web")["spec"]["template"]["spec"]["containers"][0]["image"].take()
        })
    }

    /// Makes `web` crash at one site, as nobody's release did.
    fn break_web(&self, site: usize) {
        let patch = json!({"spec": {"template": {"metadata": {"annotations": {"sandbox.windlass/fail": "crash"}}}}});
        SITES[site].patch(&self.url("deployments", "web"), &patch);
    }
}

impl Deref for Fleet {
    type Target = Project;

    fn deref(&self) -> &Project {
        &self.project
    }
}

/// Each site of a JSON report, as `name state`, and with its reason if it has one.
fn sites(ran: &Ran) -> Vec<String> {
    let words = |site: &Value| {
        ["name", "state", "reason"].iter().filter_map(|key| site[key].as_str()).collect::<Vec<_>>().join(" ")
    };
    ran.json()["sites"].as_array().unwrap().iter().map(words).collect()
}
