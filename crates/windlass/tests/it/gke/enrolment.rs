//! Clusters that exist on the premises and are only registered with the API.

use std::time::Duration;

use serde_json::json;

use super::service::{CLUSTER, Service, document, enrolled_admin};

const ADMIN: &str = "projects/acme-edge/locations/global/memberships/admin";

#[test]
fn what_was_once_enrolled_is_unenrolled_and_never_deleted() {
    let service = Service::new(Duration::ZERO);
    let site = document(
        "VmwareCluster",
        "name: site",
        "enroll: {adminClusterMembership: projects/acme-edge/locations/global/memberships/admin}\nspec: {description: ours}",
    );
    service.project.write("admin.yaml", &enrolled_admin()).write("site.yaml", &site);
    service.project.write("pool.yaml", &document("VmwareNodePool", "name: workers, parent: site", "enroll:"));
    service.converges("");
    assert_eq!(service.get(CLUSTER)["description"], "ours");
    service.refuses("run VmwareCluster/site delete force=true").says("was enrolled").says("`unenroll`");

    let exported = service.run("export VmwareCluster/site").succeeds().says("enroll:").stdout;
    let without_enroll = exported.lines().filter(|line| !line.starts_with("enroll:")).collect::<Vec<_>>().join("\n");
    service
        .project
        .remove("pool.yaml")
        .write("site.yaml", &without_enroll.replacen("\n  adminClusterMembership:", "\n#", 1));
    service.converges("");
    service.project.remove("site.yaml");
    assert_eq!(
        service.converges("").changes(),
        ["unenroll VmwareNodePool/site/workers", "unenroll VmwareCluster/site"]
    );
    assert!(!service.writes().iter().any(|write| write.starts_with("delete")));
}

#[test]
fn what_run_enrolled_is_not_deleted_by_a_stack_that_takes_it_over() {
    let service = Service::new(Duration::ZERO);
    service.project.write("admin.yaml", &enrolled_admin());
    service.converges("");
    service.run(&format!("run VmwareCluster/site enroll adminClusterMembership={ADMIN}")).succeeds();
    service.project.write("site.yaml", &document("VmwareCluster", "name: site", "spec: {description: ours}"));
    service.converges("--adopt");
    let pools = format!("{CLUSTER}/vmwareNodePools?vmwareNodePoolId=theirs");
    service.post(&pools, json!({"config": {"imageType": "cos"}}));
    service.project.remove("site.yaml");
    let applied = service.converges("").says("also unenrolls VmwareNodePool/site/theirs");
    assert_eq!(applied.changes(), ["unenroll VmwareCluster/site"]);
}

#[test]
fn an_edit_of_the_enroll_request_is_said_to_have_no_effect() {
    let service = Service::new(Duration::ZERO);
    service.project.write("admin.yaml", &enrolled_admin());
    service.converges("").never_says("warning");
    service.project.edit("admin.yaml", "memberships/admin", "memberships/other");
    service.run("plan").succeeds().says("`enroll` changes nothing");
}
