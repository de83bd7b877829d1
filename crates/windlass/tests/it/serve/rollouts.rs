//! A fleet in the sandbox, followed through a bad commit, a kill and a person's rollback.

use super::rig::*;
use crate::harness::Project;

const SITES: [&str; 2] = ["canary", "shop"];
const CONFIG: &str = "name: shops
clusters: {canary: {context: canary, labels: {ring: canary}}, shop: {context: shop}}
sources: [{path: app, cluster: '*'}]
rollout: {stages: [{clusters: ring=canary}], on-failure: rollback}
";

struct Fleet(Project);

impl Fleet {
    fn release(&self, image: &str, annotations: &str) -> String {
        let web = format!(
            "{{apiVersion: apps/v1, kind: Deployment, metadata: {{name: web}}, spec: {{selector: {{matchLabels: {{a: b}}}}, \
            template: {{metadata: {{labels: {{a: b}}, annotations: {{{annotations}}}}}, \
            spec: {{containers: [{{name: main, image: '{image}'}}]}}}}}}}}"
        );
        commit(self.0.write("app/web.yaml", &web), image)
    }

    fn kubectl(&self, site: &str, arguments: &str) -> String {
        let windlass = env!("CARGO_BIN_EXE_windlass");
        let kubectl = windlass_testkit::kubectl_path();
        let script = format!(r#"eval "$({windlass} sandbox env {site})" && {} {arguments}"#, kubectl.display());
        crate::harness::Ran::of(self.0.program("sh").args(["-c", &script])).succeeds().stdout
    }

    fn images(&self) -> [String; 2] {
        SITES.map(|site| self.kubectl(site, "get deployment web -o 'jsonpath={..image}'"))
    }

    /// The version of each ConfigMap, Secret and Lease, and of each Deployment's spec.
    fn versions(&self) -> [String; 2] {
        let query = "get configmaps,secrets,leases -o 'jsonpath={.items[*].metadata.resourceVersion}'";
        let spec = "get deployment web -o 'jsonpath={.metadata.generation}'";
        SITES.map(|site| self.kubectl(site, query) + " " + &self.kubectl(site, spec))
    }

    /// An agent with an empty store, as a new Pod has.
    fn agent(&self, store: &str) -> Agent {
        Agent::following(&self.0, &format!("--sandbox --interval 200ms --timeout 6s --state ../{store}.db"))
    }
}

impl Drop for Fleet {
    fn drop(&mut self) {
        self.0.run("sandbox down");
    }
}

#[test]
#[ignore = "starts two clusters of its own"]
fn a_bad_commit_stays_rolled_back_and_so_does_a_persons_rollback() {
    let fleet = Fleet(Project::new().with_env("WINDLASS_SANDBOX_BIN", windlass_testkit::sandbox_bin()));
    fleet.0.write("windlass.yaml", CONFIG).write("app/a.yaml", &config_map("a", "one"));
    let good = fleet.release("app:1", "");
    let mut agent = fleet.agent("first");
    assert_eq!(agent.until_it_tells_of(&good), "run 1 made 4 changes");
    assert_eq!(fleet.images(), ["app:1"; 2]);

    fleet.kubectl("shop", "delete configmap a");
    agent.until_it_says("run 2 made 1 change");
    assert_eq!(fleet.kubectl("shop", "get configmap a -o 'jsonpath={.data.value}'"), "one");

    let bad = fleet.release("app:2", "sandbox.windlass/fail: crash");
    assert_eq!(agent.until_it_tells_of(&bad), "run 3 failed, and run 4 rolled it back");
    assert_eq!(fleet.images(), ["app:1"; 2]);
    assert_eq!(fleet.kubectl("shop", "get deployment web -o 'jsonpath={.metadata.generation}'"), "1");
    let before = fleet.versions();
    agent.goes_round(2);
    drop(agent);
    let mut agent = fleet.agent("second");
    agent.goes_round(3);
    assert_eq!(fleet.versions(), before, "{}", agent.output());
    assert_eq!(agent.metric("in_sync"), 0.0);

    let next = fleet.release("app:3", "");
    assert!(agent.until_it_tells_of(&next).ends_with("made 2 changes"), "{}", agent.output());
    assert_eq!(fleet.images(), ["app:3"; 2]);
    let metrics = agent.get("/metrics");
    assert_eq!(metrics.lines().filter(|it| it.starts_with("windlass_site_info") && it.contains(&next)).count(), 2);

    fleet.0.run("rollback --sandbox --yes --state ../empty.db").succeeds();
    let before = fleet.versions();
    agent.goes_round(3);
    assert_eq!((fleet.images(), fleet.versions()), (["app:1"; 2].map(String::from), before), "{}", agent.output());

    // This time the agent dies while the canary is being waited for.
    let worse = fleet.release("app:4", "sandbox.windlass/fail: crash");
    agent.until("the canary is changed", |_| fleet.images()[0] == "app:4");
    drop(agent);
    let mut agent = fleet.agent("third");
    assert!(agent.until_it_tells_of(&worse).ends_with("rolled it back"), "{}", agent.output());
    assert_eq!(fleet.images(), ["app:1"; 2]);
}
