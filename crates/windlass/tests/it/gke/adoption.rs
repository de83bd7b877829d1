//! `export`, and taking over what it printed.

use serde_json::{Value, json};

use super::service::{CLUSTER, Service, VERSION, cluster};
use crate::harness::Project;

/// Checks that the stack's files adopt this many resources with no changed field.
#[track_caller]
pub fn adopts_unchanged(service: &Service, count: usize) {
    service.refuses("apply --yes").says("--adopt");
    let report = service.converges("--adopt").json();
    let changes = report["changes"].as_array().unwrap();
    let is_bare = |change: &Value| change["action"] == "adopt" && change["fields"] == json!([]);
    assert!(changes.len() == count && changes.iter().all(is_bare), "{report:#}");
}

#[test]
fn an_exported_site_is_adopted_with_no_change() {
    let service = Service::applied();
    service.edit(CLUSTER, "description", json!("costs ${{ 1 + 1 }}: yes"));
    let exported =
        service.run("export VmwareAdminCluster/admin vmwarecluster/site VmwareNodePool/site/workers").succeeds();
    let exported =
        ["windlass/", "gke.io/", "etag", "state:", "uid:"].into_iter().fold(exported, |ran, text| ran.never_says(text));
    service.project.remove("admin.yaml").remove("pool.yaml").write("site.yaml", &exported.stdout);
    service.project.edit("windlass.yaml", "name: edge", "name: successor");
    service.run("plan").succeeds().says(r#"the stack "edge""#);
    adopts_unchanged(&service, 3);
}

#[test]
fn adopting_what_another_tool_made_says_what_removal_would_do_and_export_makes_it_safe() {
    let service = Service::new(std::time::Duration::ZERO).with_files();
    service.project.remove("site.yaml").remove("pool.yaml");
    service.converges("");
    let ranges = json!({"podAddressCidrBlocks": ["10.201.0.0/16"], "serviceAddressCidrBlocks": ["10.96.0.0/20"]});
    let admin = "projects/acme-edge/locations/global/memberships/admin";
    let body = json!({"adminClusterMembership": admin, "onPremVersion": VERSION, "networkConfig": ranges});
    service.post("vmwareClusters?vmwareClusterId=site", body);
    service
        .post(&format!("{CLUSTER}/vmwareNodePools?vmwareNodePoolId=workers"), json!({"config": {"imageType": "cos"}}));
    service.project.write("site.yaml", &cluster("site"));
    service.run("plan").succeeds().says("removing its file would delete it, though `gkectl`");

    service.project.write("site.yaml", &service.run("export VmwareCluster/site").succeeds().stdout);
    service.run("plan").succeeds().says("removing its file would unenroll it").never_says("warning");
    adopts_unchanged(&service, 2);
    service.project.remove("site.yaml");
    assert_eq!(
        service.converges("").changes(),
        ["unenroll VmwareNodePool/site/workers", "unenroll VmwareCluster/site"]
    );
}

#[test]
fn export_finds_the_location_and_refuses_a_name_that_does_not_exist() {
    let service = Service::applied();
    service.project.remove("windlass.yaml");
    let documents = service.run("export VmwareCluster/site --project acme-edge -o json").succeeds().json();
    assert_eq!(
        (&documents[0]["metadata"]["location"], &documents[1]["metadata"]["parent"]),
        (&json!("us-west1"), &json!("site"))
    );
    service.run("export VmwareCluster/sight --project acme-edge").fails().says("does not exist");
    service.run("export VmwareCluster/site").fails().says("--project");
}

#[test]
fn an_exported_namespace_is_adopted_with_no_change() {
    let cluster = windlass_testkit::cluster();
    let (project, name) = Project::on(cluster, "export");
    cluster.kubectl(&["-n", &name, "create", "deployment", "web", "--image=web:1"]);
    cluster.kubectl(&["-n", &name, "create", "configmap", "flags", "--from-literal=on=yes"]);
    project.write("all.yaml", &project.run(&format!("export Namespace/{name}")).succeeds().never_says("status").stdout);
    let report = project.run("apply --yes --adopt --no-wait -o json").succeeds().json();
    let fields: Vec<_> = report["changes"].as_array().unwrap().iter().map(|change| change["fields"].clone()).collect();
    assert_eq!(fields, [json!([]), json!([]), json!([])]);
    project.run("plan --detailed-exitcode").succeeds();
}
