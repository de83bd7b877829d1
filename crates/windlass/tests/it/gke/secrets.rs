//! Fields of clusters and pools that come from `secret()`.

use super::service::{CLUSTER, PLACE, Service};

#[test]
fn a_secret_field_reaches_the_service_and_nothing_else() {
    let mut service = Service::applied();
    service.project = service.project.with_env("NOTE", "hunter2-marker");
    service.project.edit("site.yaml", "first", "${{ secret(env.NOTE) }}");
    service.converges("-v").never_says("hunter2");
    assert_eq!(service.get(CLUSTER)["description"], "hunter2-marker");
    assert!(service.get(CLUSTER)["annotations"]["windlass/fields"].as_str().unwrap().contains(r#""description":"*""#));
    service.run("export VmwareCluster/site").succeeds().says("secret(env.DESCRIPTION)").never_says("hunter2");
    let clusters = "call gkeonprem.projects.locations.vmwareClusters";
    let calls = [format!("{clusters}.get name={PLACE}/{CLUSTER}"), format!("{clusters}.list parent={PLACE}")];
    let others = ["run VmwareCluster/site get", "run VmwareCluster/site list", "history VmwareCluster/site -o json"];
    for line in calls.iter().map(String::as_str).chain(others) {
        service.run(line).succeeds().says("(secret)").never_says("hunter2");
    }
    service.project.edit("site.yaml", "  description: ${{ secret(env.NOTE) }}\n", "");
    service.converges("").never_says("hunter2");
}

#[test]
fn a_secret_in_a_list_is_exported_as_one_variable_even_after_a_release() {
    let mut service = Service::applied();
    service.project = service.project.with_env("CONFIG_TAINTS_0_VALUE", "hunter2-marker");
    let taints = "taints: [{key: till, value: '${{ secret(env.CONFIG_TAINTS_0_VALUE) }}', effect: NO_SCHEDULE}]";
    service.project.edit("pool.yaml", "taints: []", taints);
    service.project.edit("pool.yaml", "name: workers", "annotations: {windlass/keep: 'true'}, name: workers");
    service.converges("");
    service.project.remove("pool.yaml");
    service.converges("");
    let exported = service.run("export VmwareNodePool/site/workers").succeeds().never_says("hunter2").says("till");
    service.project.write("pool.yaml", &exported.stdout);
    super::adoption::adopts_unchanged(&service, 1);
}

#[test]
fn a_secret_field_that_an_adopting_stack_leaves_out_stays_hidden() {
    let mut service = Service::applied();
    service.project = service.project.with_env("NOTE", "hunter2-marker");
    service.project.edit("site.yaml", "first", "${{ secret(env.NOTE) }}");
    service.converges("");
    service.project.edit("site.yaml", "  description: ${{ secret(env.NOTE) }}\n", "");
    service.project.edit("windlass.yaml", "name: edge", "name: successor");
    service.converges("--adopt").never_says("hunter2");
    service.project.edit("site.yaml", "vmTrackingEnabled: false", "vmTrackingEnabled: true");
    service.converges("");
    assert_eq!(service.get(CLUSTER)["description"], "hunter2-marker");
    for line in ["export VmwareCluster/site", "run VmwareCluster/site get"] {
        service.run(line).succeeds().never_says("hunter2");
    }
    service.project.edit("site.yaml", "spec:\n", "spec:\n  description: plain\n");
    service.converges("").never_says("hunter2");
}

#[test]
fn a_password_in_a_url_is_masked_and_the_mask_is_never_sent() {
    let service = Service::applied();
    service.project.edit("site.yaml", "first", "http://ops:hunter2@proxy");
    service.converges("").never_says("hunter2");
    let call = "call gkeonprem.projects.locations.vmwareClusters";
    for line in
        ["export VmwareCluster/site", "run VmwareCluster/site get", &format!("{call}.get name={PLACE}/{CLUSTER}")]
    {
        service.run(line).succeeds().says("ops:(secret)@proxy").never_says("hunter2");
    }
    service.project.edit("site.yaml", "hunter2", "(secret)");
    let patch = format!("{call}.patch name={PLACE}/{CLUSTER} updateMask=description body.description=(secret)");
    for line in ["apply --yes", "run VmwareCluster/site update", &patch] {
        service.run(line).fails().says("holds the mask");
    }
    assert_eq!(service.get(CLUSTER)["description"], "http://ops:hunter2@proxy");
}
