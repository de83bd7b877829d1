//! `run`, on swamp definitions and on documents.

use std::time::Duration;

use serde_json::{Value, json};
use windlass_testkit::Fault;

use super::service::{POOL, SLOW, Service, admin, pool};
use crate::harness::Ran;

const MEMBERSHIPS: &str = "projects/acme-edge/locations/global/memberships";

/// A service, and a folder that has no `windlass.yaml`, as a swamp repository does not.
pub fn swamp_service() -> Service {
    let mut service = Service::new(Duration::ZERO);
    service.project.remove("windlass.yaml");
    service.project = service.project.with_env("GCP_PROJECT", "acme-edge");
    service
}

/// One definition for each of the seven models.
fn repository() -> Service {
    let service = swamp_service();
    let define = |model: &str, name: &str, mut arguments: Value| {
        arguments["location"] = "us-west1".into();
        let file = json!({"type": format!("@swamp/gcp/gkeonprem/{model}"), "typeVersion": "2026.04.23.1", "name": name,
            "inputs": {"properties": {"replicas": {"type": "string", "default": "3"}}}, "globalArguments": arguments});
        service.project.write(&format!("models/@swamp/gcp/gkeonprem/{model}/{name}.yaml"), &file.to_string());
    };
    let version = "1.32.100-gke.106";
    let ranges = json!({"podAddressCidrBlocks": ["10.200.0.0/16"], "serviceAddressCidrBlocks": ["10.96.0.0/20"]});
    let machine = |ip: &str| json!({"nodeConfigs": [{"nodeIp": ip}]});
    let membership = |admin: &str| format!("${{{{ data.latest('{admin}', 'current').attributes.fleet.membership }}}}");
    let volume = json!({"path": "/mnt", "storageClass": "local"});
    define("locations", "west", json!({"name": "us-west1"}));
    define(
        "vmwareadminclusters",
        "vm-admin",
        json!({"vmwareAdminClusterId": "vm-admin", "onPremVersion": version, "networkConfig": ranges}),
    );
    define(
        "vmwareclusters",
        "vm-site",
        json!({"vmwareClusterId": "vm-site", "onPremVersion": version, "networkConfig": ranges,
        "adminClusterMembership": membership("vm-admin"), "allowPreflightFailure": "false"}),
    );
    define(
        "vmwareclusters-vmwarenodepools",
        "vm-workers",
        json!({"vmwareNodePoolId": "workers",
        "parent": "projects/acme-edge/locations/us-west1/vmwareClusters/vm-site",
        "config": {"imageType": "cos", "cpus": 4, "replicas": "${{ inputs.replicas }}"}}),
    );
    define(
        "baremetaladminclusters",
        "bm-admin",
        json!({"bareMetalAdminClusterId": "bm-admin", "bareMetalVersion": version}),
    );
    define(
        "baremetalclusters",
        "bm-site",
        json!({"bareMetalClusterId": "bm-site", "bareMetalVersion": version,
        "adminClusterMembership": membership("bm-admin"), "networkConfig": {"islandModeCidr": ranges},
        "controlPlane": {"controlPlaneNodePoolConfig": {"nodePoolConfig": machine("10.30.0.11")}},
        "loadBalancer": {"vipConfig": {"controlPlaneVip": "10.30.0.10"}},
        "storage": {"lvpShareConfig": {"lvpConfig": volume}, "lvpNodeMountsConfig": volume}}),
    );
    define(
        "baremetalclusters-baremetalnodepools",
        "bm-workers",
        json!({"nodePoolConfig": machine("10.30.0.21"),
        "name": "projects/acme-edge/locations/us-west1/bareMetalClusters/bm-site/bareMetalNodePools/workers"}),
    );
    service
}

/// Takes both platforms through every method of swamp's seven models, and checks each one's effect.
pub fn tour(service: &Service) {
    let mut ran = std::collections::BTreeSet::new();
    let mut run = |model: &str, method: &str, input: &str| {
        ran.insert((model.to_owned(), method.to_owned()));
        service.run(&format!("model method run {model} {method} {input} --json")).succeeds().json()["attributes"]
            .clone()
    };
    for method in ["get", "sync"] {
        assert_eq!(run("west", method, "")["locationId"], "us-west1");
    }
    for platform in ["vm", "bm"] {
        let [admin, site, workers] = ["admin", "site", "workers"].map(|model| format!("{platform}-{model}"));
        let enrolments = [
            (&admin, format!("--input membership={MEMBERSHIPS}/{admin}")),
            (&site, format!("--input adminClusterMembership={MEMBERSHIPS}/{admin}")),
            (&workers, String::new()),
        ];
        for model in [&admin, &site, &workers] {
            for method in ["create", "update", "get", "sync"] {
                assert_eq!(run(model, method, "")["state"], "RUNNING", "{model} {method}");
            }
        }
        for model in [&site].into_iter().chain((platform == "bm").then_some(&admin)) {
            assert!(run(model, "query_version_config", "").is_object());
        }
        for (model, _) in enrolments.iter().rev() {
            assert_eq!(run(model, "unenroll", "")["status"], "unenrolled");
        }
        for (model, input) in &enrolments {
            assert_eq!(run(model, "enroll", input)["state"], "RUNNING");
        }
        for model in [&workers, &site] {
            assert_eq!(run(model, "delete", "")["status"], "deleted");
            assert_eq!(run(model, "sync", "")["status"], "not_found");
        }
    }
    assert_eq!(ran.len(), 45);
}

#[test]
fn every_method_of_swamps_models_runs() {
    tour(&repository());
}

#[test]
fn definitions_apply_as_a_stack_which_can_adopt_what_run_made() {
    let mut service = repository();
    service.run("run vm-admin create").succeeds();
    service.project = service.project.with_env("WINDLASS_STACK", "edge");
    assert_eq!(service.converges("--adopt").changes().len(), 6);
    service.run("plan --var replicas=4").succeeds().says("config.replicas: 3 → 4");
}

#[test]
fn each_result_is_a_version_in_the_resources_history() {
    let service = repository();
    for line in [
        "vm-admin create",
        "vm-site create",
        "vm-workers create",
        "vm-workers update replicas=5",
        "vm-site query_version_config",
    ] {
        service.run(&format!("run {line}")).succeeds();
    }
    for name in ["vm-workers", "VmwareNodePool/vm-site/workers"] {
        let states = &service.run(&format!("history {name} -o json")).succeeds().json()["states"];
        let replicas = |index: usize| &states[index]["value"]["config"]["replicas"];
        assert_eq!((&states[0]["version"], replicas(0), replicas(1)), (&json!(2), &json!("5"), &json!("3")));
    }
    service.run("history vm-site -o json").succeeds().says("1.33.0-gke.799");
}

#[test]
fn an_update_finds_its_pool_by_name_and_clears_a_removed_field() {
    let service = Service::new(Duration::ZERO).with_files();
    service.project.write("twin.yaml", &pool("site", "a-twin"));
    service.converges("");
    service.project.edit("pool.yaml", "  displayName: Workers\n", "");
    service.run("run VmwareNodePool/site/workers update").succeeds();
    assert_eq!(
        (&service.writes()[4..], &service.get(POOL)["displayName"]),
        (&["patch workers".to_owned()][..], &json!(null))
    );
    service.run("plan --detailed-exitcode").succeeds();
    service.project.edit("pool.yaml", "replicas", "replicsa");
    service.refuses("run VmwareNodePool/site/workers update").says("did you mean `replicas`?");
}

#[test]
fn an_update_empties_a_pool_only_with_consent() {
    let service = Service::applied();
    service.project.edit("pool.yaml", "replicas: 3", "replicas: 0");
    service.refuses("run VmwareNodePool/site/workers update").says("all of its nodes").says("allowDataLoss=true");
    assert_eq!(service.get(POOL)["config"]["replicas"], "3");
    service.run("run VmwareNodePool/site/workers update allowDataLoss=true").succeeds();
    assert_ne!(service.get(POOL)["config"]["replicas"], "3");
}

#[test]
fn only_what_surely_exists_is_deleted_and_only_what_surely_does_not_is_gone() {
    let service = Service::applied();
    service.refuses("run VmwareCluster/site delete identifier=sight").says("vmwareClusters/sight does not exist");
    service.refuses("run VmwareCluster/site delete identifer=sight").says("did you mean `identifier`?");
    service.refuses("run VmwareCluster/site delete").says("workers");
    service.refuses("run VmwareAdminCluster/admin delete").says("unenroll");
    service.proxy.set_rule(|_| Some(Fault::Status(403)));
    service.refuses("run VmwareCluster/site sync --json").says("\"problems\"").never_says("not_found");
    service.proxy.heal();
    service.project.remove("site.yaml").remove("pool.yaml");
    service.run("run VmwareCluster/site delete force=true").succeeds();
    assert_eq!(service.writes()[3..], ["delete site"]);
}

#[test]
fn a_cut_method_is_picked_up_and_succeeds_only_once_the_cluster_runs() {
    let service = Service::new(SLOW);
    service.project.write("admin.yaml", &admin());
    let child = service.start_until("run VmwareAdminCluster/admin create", "create admin");
    Ran::of(service.project.program("kill").args(["-INT", &child.id().to_string()])).succeeds();
    Ran::from(child.wait_with_output().unwrap()).exits(130).says("still running");
    let mut polls = 0;
    service.proxy.set_rule(move |request| {
        polls += u32::from(request.target.contains("/operations/"));
        (polls == 3).then(|| polls += 1).map(|()| Fault::Unavailable)
    });
    assert_eq!(
        service.run("run VmwareAdminCluster/admin create --json").succeeds().json()["attributes"]["state"],
        "RUNNING"
    );
    assert_eq!(service.writes(), ["create admin"]);
}

#[test]
fn without_waiting_the_operation_is_named() {
    let service = Service::new(Duration::from_secs(600));
    service.project.write("admin.yaml", &admin());
    let result = service.run("run VmwareAdminCluster/admin create waitForReady=false --json").succeeds().json();
    assert!(result["attributes"]["state"] == "PROVISIONING" && result["operation"].is_string(), "{result}");
}

#[test]
fn lists_and_iam_policies_are_offered_too() {
    let service = Service::applied();
    let attributes = |line: &str| service.run(&format!("run {line} --json")).succeeds().json()["attributes"].clone();
    assert_eq!(attributes("VmwareNodePool/site list")["vmwareNodePools"].as_array().unwrap().len(), 1);
    assert!(attributes("Location list")["locations"].as_array().unwrap().len() > 1);
    std::fs::write(
        service.project.scratch("policy.yaml"),
        "bindings: [{role: roles/viewer, members: ['user:a@example.com']}]",
    )
    .unwrap();
    attributes("VmwareCluster/site set_iam_policy policy=@../policy.yaml");
    assert_eq!(attributes("VmwareCluster/site get_iam_policy")["bindings"][0]["role"], "roles/viewer");
    let permission = json!(["gkeonprem.vmwareClusters.get"]);
    assert_eq!(
        attributes(&format!("VmwareCluster/site test_iam_permissions permissions={permission}"))["permissions"],
        permission
    );
}

#[test]
fn a_forced_delete_spares_a_kept_pool() {
    let service = Service::applied();
    service.project.edit("pool.yaml", "name: workers", "annotations: {windlass/keep: 'true'}, name: workers");
    service.converges("");
    service.refuses("run VmwareCluster/site delete force=true").says("VmwareNodePool/site/workers would go with it");
}

#[test]
fn a_delete_that_ended_unseen_is_picked_up_once() {
    let service = Service::new(SLOW);
    service.project.write("admin.yaml", &admin());
    service.run("run VmwareAdminCluster/admin create").succeeds();
    let mut killed = service.start_until("run VmwareAdminCluster/admin unenroll", "unenroll admin");
    let is_poll = |request: &windlass_testkit::ProxiedRequest| request.target.contains("/operations/");
    service.proxy.take_requests();
    windlass_testkit::eventually("it polls", || service.proxy.requests().iter().any(is_poll));
    killed.kill().and_then(|()| killed.wait()).unwrap();
    windlass_testkit::eventually("it is gone", || service.get("vmwareAdminClusters/admin")["error"].is_object());
    service.run("run VmwareAdminCluster/admin unenroll").succeeds().says("unenrolled");
    service.run("run VmwareAdminCluster/admin unenroll").fails().says("does not exist");
}

#[test]
fn history_says_which_input_a_models_name_lacks() {
    let service = repository();
    let file = "models/@swamp/gcp/gkeonprem/vmwareadminclusters/vm-admin.yaml";
    service.project.edit(file, r#"Id":"vm-admin""#, r#"Id":"${{ inputs.id }}""#);
    service.run("run vm-admin create id=first").succeeds();
    service.run("history vm-admin").fails().says("inputs.id");
    service.run("history vm-admin --var id=first").succeeds().says("create");
}
