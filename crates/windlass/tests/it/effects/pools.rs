//! `drain`, and Pods that lose their Nodes, in a sandbox that makes the cluster.

use insta::assert_snapshot;
use windlass_testkit::{eventually, kubectl_path, sandbox_bin};

use super::Effects;
use crate::harness::{Project, Ran, repository};

struct Sandbox(Project);

impl Drop for Sandbox {
    fn drop(&mut self) {
        self.0.run("sandbox down");
    }
}

impl Sandbox {
    fn kubectl(&self, line: &str) -> Ran {
        let exports = self.0.run("sandbox env vm-site").succeeds().stdout;
        let mut shell = self.0.program("sh");
        Ran::of(
            shell.args(["-c", r#"eval "$0"; exec "$@""#, &exports]).arg(kubectl_path()).args(line.split_whitespace()),
        )
    }
}

#[test]
#[ignore = "starts a sandbox of its own"]
fn a_pool_that_shrinks_names_its_pods_and_the_budget_that_would_block_it() {
    let sandbox = Sandbox(Project::new().with_env("WINDLASS_SANDBOX_BIN", sandbox_bin()));
    let project = sandbox.0.copy_from(&repository("examples/edge-site"));
    let effects = |flags: &str| Effects::of(project, &format!("--sandbox {flags}")).lines("unschedulable drain outage");
    let budget = "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: web, namespace: shop},
        spec: {minAvailable: 2, selector: {matchLabels: {app: web}}}}";
    project.write("app/budget.yaml", budget).edit("app/web.yaml", "cpu: 100m", "cpu: 3000m");
    project.run("sandbox up --operation-time 10ms").succeeds();
    assert_snapshot!(effects("--var workers=1"), @"unschedulable: 1 of web's 2 new Pods fits no Node: each needs 3 CPUs free, and there is room for 1");
    assert_eq!(effects(""), "");
    project.run("apply --sandbox --yes").succeeds();

    assert_eq!(effects("--var workers=4"), "");
    assert_snapshot!(effects("--var workers=2"), @"drain: the pool workers loses 1 of its 3 Nodes, which between them run 2 Pods; the disruption budget shop/web would block this");
    let pod = sandbox.kubectl("get pods -n shop -o jsonpath={.items[0].metadata.name}").succeeds().stdout;
    project.write(
        "../eviction.json",
        &format!(r#"{{"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {{"name": "{pod}"}}}}"#),
    );
    let evict = || {
        sandbox.kubectl(&format!(
            "create --raw /api/v1/namespaces/shop/pods/{pod}/eviction?dryRun=All -f ../eviction.json"
        ))
    };
    evict().fails().says("disruption budget");

    project.edit("app/budget.yaml", "minAvailable: 2", "minAvailable: 1").run("apply --sandbox --yes").succeeds();
    eventually("the budget allows an eviction", || evict().code == Some(0));
    assert_snapshot!(effects("--var workers=1"), @r"
    unschedulable: 1 of web's 2 evicted Pods fits no Node: each needs 3 CPUs free, and there is room for 1
    drain: the pool workers loses 2 of its 3 Nodes, which between them run 2 Pods
    ");
    project.run("apply --sandbox --yes --no-wait --var workers=1").succeeds();
    let reasons = "get pods -n shop -o jsonpath={.items[*].status.conditions[*].reason}";
    eventually("one Pod finds no Node", || sandbox.kubectl(reasons).stdout.matches("Unschedulable").count() == 1);
}
