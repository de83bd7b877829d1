//! The example that `init` writes, from nothing to a running app and back.

use super::samples::Sandboxed;

const PODS: &str =
    r#"get pods -n shop -o 'jsonpath={range .items[*]}{.status.phase} {.spec.containers[0].image}{"\n"}{end}'"#;

#[test]
#[ignore = "slow: starts clusters of its own"]
fn one_command_builds_a_site_and_another_leaves_nothing() {
    let site = Sandboxed::new();
    site.run("init").succeeds();
    site.run("apply --sandbox").succeeds().says("9 to create").says("9 created").says("windlass sandbox env vm-site");
    site.run("plan --sandbox --detailed-exitcode").succeeds().says("No changes, 9 unchanged");
    site.run("status --sandbox").succeeds().says("└─ ✓ VmwareCluster/vm-site").says("9 healthy");
    assert_eq!(site.kubectl("vm-site", "get nodes -o name").len(), 3);
    assert_eq!(site.kubectl("vm-site", PODS), ["Running nginx:1.27"; 2]);

    for context in ["", "--context vm-site"] {
        site.run(&format!("call readAppsV1NamespacedDeployment -n shop name=web --sandbox {context}")).succeeds();
    }
    site.run("export Deployment/web -n shop --sandbox").succeeds().never_says("restart-digest").never_says("warning");

    site.edit("windlass.yaml", "workers: 3", "workers: 5").edit("app/web.yaml", "nginx:1.27", "nginx:1.28");
    let planned = site.run("plan --sandbox --detailed-exitcode -o json").exits(2);
    assert_eq!(planned.changes(), ["update VmwareNodePool/vm-site/workers", "update site:Deployment/shop/web"]);
    site.run("apply --sandbox").succeeds().says("config.replicas: 3 → 5");
    assert_eq!(site.kubectl("vm-site", "get nodes -o name").len(), 5);
    windlass_testkit::eventually("the old Pods are gone", || {
        site.kubectl("vm-site", PODS) == ["Running nginx:1.28"; 2]
    });

    site.remove("app/ingress.yaml");
    assert_eq!(site.run("apply --sandbox -o json").succeeds().changes(), ["delete site:Ingress/shop/web"]);
    assert!(site.kubectl("vm-site", "get ingresses -A -o name").is_empty());

    site.run("destroy --sandbox").fails().says("--allow-data-loss");
    site.run("plan --sandbox --detailed-exitcode").succeeds();
    site.run("destroy --sandbox --allow-data-loss").succeeds();
    assert_eq!(site.run("plan --sandbox -o json").succeeds().json()["summary"]["create"], 8);
    assert_eq!(site.run("sandbox status -o json").succeeds().json()["clusters"], serde_json::json!([]));
    assert_eq!(site.run("history --sandbox -o json").succeeds().json().as_array().unwrap().len(), 4);
    assert_eq!(site.run("history -o json").succeeds().json(), serde_json::json!([]));
}
