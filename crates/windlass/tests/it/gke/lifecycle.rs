//! Creating, changing, replacing and removing by `plan` and `apply`.

use std::time::Duration;

use serde_json::json;

use super::service::{CLUSTER, POOL, SLOW, Service, cluster, document, pool};

#[test]
fn a_site_is_created_in_order_and_destroyed_in_reverse() {
    let service = Service::applied();
    service.refuses("destroy --yes").says("--allow-data-loss");
    service.run("destroy --yes --allow-data-loss").succeeds();
    let expected = ["create admin", "create site", "create workers", "delete workers", "delete site", "unenroll admin"];
    assert_eq!(service.writes(), expected);
}

#[test]
fn an_update_sends_only_what_changed_and_clears_what_left_the_file() {
    let service = Service::applied();
    service.project.edit("pool.yaml", "replicas: 3", "replicas: 5").edit("pool.yaml", "  displayName: Workers\n", "");
    let fields = json!([
        {"path": "config.replicas", "before": 3, "after": 5},
        {"path": "displayName", "before": "Workers", "after": null},
    ]);
    let mut found = service.converges("").json()["changes"][0]["fields"].as_array().unwrap().clone();
    found.sort_by_key(|field| field["path"].to_string());
    assert_eq!(json!(found), fields);

    let patch = service.proxy.requests().into_iter().rfind(|request| request.method == "PATCH").unwrap();
    assert!(patch.target.contains("config.replicas") && !patch.body.contains("ubuntu") && patch.body.contains("etag"));
    let live = service.get(POOL);
    assert_eq!((&live["displayName"], &live["config"]["cpus"]), (&json!(null), &json!("4")));
}

#[test]
fn a_change_made_in_the_console_is_a_conflict_only_on_our_fields() {
    let service = Service::applied();
    service.edit(POOL, "config.cpus", json!(8));
    service.run("plan --detailed-exitcode").succeeds();
    service.edit(POOL, "config.replicas", json!(7));
    service.refuses("apply --yes").says("--force-conflicts=VmwareNodePool/site/workers");
    service.converges("--force-conflicts");
    let config = &service.get(POOL)["config"];
    assert_eq!((&config["replicas"], &config["cpus"]), (&json!("3"), &json!("8")));
}

#[test]
fn an_ignored_field_of_a_pool_survives_an_update() {
    let service = Service::applied();
    service.edit(POOL, "config.replicas", json!(7));
    for (field, name) in [("spec.config.replicas", "Hands"), ("config.replicas", "Crew")] {
        let ignore = format!("ignore: [{{target: VmwareNodePool/*, fields: [{field}]}}]");
        let settings = format!("name: edge\ngoogle: {{project: acme-edge, location: us-west1}}\n{ignore}\n");
        let renamed = super::service::pool("site", "workers").replace("Workers", name);
        service.project.write("windlass.yaml", &settings).write("pool.yaml", &renamed);
        service.converges("");
        let pool = service.get(POOL);
        assert_eq!((&pool["config"]["replicas"], &pool["displayName"]), (&json!("7"), &json!(name)));
    }
}

#[test]
fn a_failed_or_degraded_resource_is_never_unchanged_until_it_is_mended() {
    for (rehearsal, state) in [("deploy", "ERROR"), ("degraded", "DEGRADED")] {
        let service = Service::new(Duration::ZERO).with_files();
        let annotation = format!("  annotations: {{sandbox.windlass/fail: {rehearsal}}}\n");
        service.project.edit("site.yaml", "spec:\n", &format!("spec:\n{annotation}"));
        service.run("apply --yes").fails();
        service.run("plan --detailed-exitcode").exits(2).says(state);
        service.refuses("apply --yes").says(state);
        service.run("status").fails().says(state);
        service.project.edit("site.yaml", &annotation, "");
        service.converges("");
    }
}

#[test]
fn a_failed_preflight_check_stops_the_run_before_any_write() {
    let service = Service::applied();
    service.project.edit("site.yaml", "first", "second");
    service.project.write("other.yaml", &(cluster("other") + "  annotations: {sandbox.windlass/fail: preflight}\n"));
    service.refuses("apply --yes").says("No failure is being rehearsed").says("other.yaml:");
    service.project.edit("other.yaml", "spec:", "options: {skipValidations: [rehearsal]}\nspec:");
    service.converges("");
}

#[test]
fn a_replacement_must_name_the_cluster_and_makes_its_pools_again() {
    let service = Service::applied();
    service
        .post(&format!("{CLUSTER}/vmwareNodePools?vmwareNodePoolId=theirs"), json!({"config": {"imageType": "cos"}}));
    service.project.edit("site.yaml", "10.201.0.0/16", "10.202.0.0/16");
    service.refuses("apply --yes --replace --allow-data-loss").says("VmwareNodePool/site/theirs (not this stack's)");
    let applied = service.converges("--replace=VmwareCluster/site --allow-data-loss");
    assert_eq!(applied.changes().len(), 2);
    assert_eq!(service.writes()[4..], ["delete site", "create site", "create workers"]);
}

#[test]
fn moving_a_cluster_to_another_location_is_a_replacement() {
    let service = Service::applied();
    service.project.edit("site.yaml", "name: site", "name: site, location: us-east4");
    service.project.edit("pool.yaml", "name: workers", "name: workers, location: us-east4");
    service.refuses("apply --yes").says("metadata.location cannot change");
    service.converges("--replace=VmwareCluster/site --allow-data-loss");
    assert_eq!(service.writes()[3..], ["delete site", "create site", "create workers"]);
}

#[test]
fn a_cluster_is_not_deleted_for_the_sake_of_an_admin_cluster_that_does_not_exist() {
    let service = Service::applied();
    service.project.edit("site.yaml", "memberships/admin", "memberships/admni");
    service
        .refuses("apply --yes --replace=VmwareCluster/site --allow-data-loss")
        .says("cannot be found")
        .says("site.yaml:7");
}

#[test]
fn an_admin_cluster_is_never_replaced() {
    let service = Service::applied();
    service.project.edit("admin.yaml", "10.200.0.0/16", "10.210.0.0/16");
    service
        .refuses("apply --yes --replace=VmwareAdminCluster/admin --allow-data-loss")
        .says("cannot delete an admin cluster");
}

#[test]
fn a_cluster_is_deleted_only_by_name_and_not_from_under_a_declared_pool() {
    let service = Service::applied();
    service.project.remove("site.yaml");
    service
        .refuses("apply --yes --allow-data-loss=VmwareCluster/site")
        .says("VmwareNodePool/site/workers still needs it");
    service.project.remove("pool.yaml");
    service.refuses("apply --yes --allow-data-loss").says("--allow-data-loss=VmwareCluster/site");
    service.converges("--allow-data-loss=VmwareCluster/site,VmwareNodePool/site/workers");
    assert_eq!(service.writes()[3..], ["delete workers", "delete site"]);
}

#[test]
fn a_kept_resource_is_released() {
    let service = Service::applied();
    service.project.edit("pool.yaml", "name: workers", "annotations: {windlass/keep: 'true'}, name: workers");
    service.converges("");
    service.project.remove("pool.yaml");
    assert_eq!(service.converges("").changes(), ["release VmwareNodePool/site/workers"]);
    assert_eq!(service.get(POOL)["annotations"]["windlass/stack"], json!(null));
    service.refuses("destroy --yes --allow-data-loss").says("which has `windlass/keep`");
    service.project.edit("site.yaml", "name: site", "annotations: {windlass/keep: true}, name: site");
    service.converges("");
    service.run("plan --destroy").succeeds().says("VmwareCluster/site stays and still uses it");
}

#[test]
fn keep_in_a_file_and_protect_count_for_googles_resources_too() {
    let service = Service::applied();
    service.project.edit("windlass.yaml", "name: edge\n", "name: edge\nprotect: ['Vmware*Pool/*']\n");
    service.refuses("destroy --yes").says("`protect` in windlass.yaml names it");
    service.project.edit("pool.yaml", "name: workers", "annotations: {windlass/keep: 'true'}, name: workers");
    service.refuses("destroy --yes --allow-data-loss").says("which has `windlass/keep`");
}

#[test]
fn one_clusters_operations_queue_while_clusters_run_side_by_side() {
    let service = Service::new(SLOW / 2).with_files();
    service.project.write("more.yaml", &(cluster("other") + &pool("site", "spare") + &pool("other", "own")));
    service.converges("").says("deploy");
    let mut writes = service.writes();
    writes[1..3].sort();
    assert_eq!(writes[1..3], ["create other", "create site"]);
    let pool_requests = service.proxy.requests().into_iter().filter(|it| it.target.contains("vmwareNodePoolId="));
    assert_eq!((pool_requests.count(), writes.len()), (3, 6), "no request was refused for a busy cluster");
    assert!(writes[3..5].contains(&"create own".to_owned()), "{writes:?}");
}

#[test]
fn a_plan_with_no_changes_lists_each_kind_and_each_clusters_pools_once() {
    let service = Service::new(Duration::ZERO).with_files();
    let site = |name: String| cluster(&name) + &["a", "b", "c", "d"].map(|id| pool(&name, id)).concat();
    service.project.write("fleet.yaml", &(0..5).map(|number| site(format!("shop-{number}"))).collect::<String>());
    service.converges("");
    service.proxy.take_requests();
    service.run("apply --yes").succeeds();
    let (kinds, operations, clusters) = (4, 1, 6);
    assert_eq!(service.proxy.requests().len(), kinds + operations + clusters);
}

#[test]
fn pools_are_deleted_wave_by_wave_and_no_further_after_a_failure() {
    let service = Service::new(Duration::ZERO);
    service.project.write("admin.yaml", &super::service::admin());
    for name in ["a", "b", "c"] {
        service.project.write(&format!("{name}.yaml"), &super::service::cluster(name));
    }
    service
        .project
        .write("pools.yaml", &["a", "b", "c"].map(|name| super::service::pool(name, &format!("of-{name}"))).concat());
    service.converges("");

    let entries =
        ["a", "b", "c"].map(|name| format!("  {name}: {{from: VmwareCluster/{name}, context: none}}\n")).concat();
    service.project.edit("windlass.yaml", "google:", &format!("clusters:\n{entries}google:")).remove("pools.yaml");
    let is_refused =
        |request: &windlass_testkit::ProxiedRequest| request.method == "DELETE" && request.target.contains("of-a");
    service.proxy.set_rule(move |request| is_refused(request).then_some(windlass_testkit::Fault::Status(403)));
    service.run("apply --yes --allow-data-loss --stage c --stage a").fails();
    assert_eq!(service.writes()[7..], ["delete of-c"]);
}

#[test]
fn nothing_is_deleted_for_a_successor_that_is_known_to_fail() {
    for (file, right, wrong, complaint) in [
        ("site.yaml", "10.201.0.0/16", "10.96.0.0/16", "overlaps"),
        ("site.yaml", "10.201.0.0/16", "10.201.0.0/33", "cannot be the Pod range"),
        ("windlass.yaml", "us-west1", "us-wset1", "its new location cannot be found"),
        ("pool.yaml", "name: workers", "name: workers, location: us-east4", "does not exist"),
    ] {
        let service = Service::applied();
        service.project.edit(file, right, wrong);
        let consent = "=VmwareCluster/site,VmwareNodePool/site/workers";
        service.refuses(&format!("apply --yes --replace{consent} --allow-data-loss{consent}")).says(complaint);
    }
}

#[test]
fn a_replacement_that_fails_halfway_says_that_the_old_one_is_gone() {
    let service = Service::applied();
    service.project.edit("site.yaml", "10.201.0.0/16", "10.202.0.0/16");
    service.project.edit("site.yaml", "spec:\n", "spec:\n  annotations: {sandbox.windlass/fail: preflight}\n");
    service.run("apply --yes --replace=VmwareCluster/site --allow-data-loss").fails().says("the old one is deleted");
    service.run("history -o json").succeeds().says("the old one is deleted");
}

#[test]
fn a_plan_refuses_a_misspelt_key_that_the_service_would_never_see() {
    let service = Service::applied();
    service.project.edit("site.yaml", "name: site", "name: site, anotations: {windlass/keep: 'true'}");
    service.refuses("plan").says("did you mean `annotations`?");
}

#[test]
fn a_pool_of_a_degraded_cluster_can_be_changed_by_name() {
    let service = Service::applied();
    service.project.edit("site.yaml", "spec:\n", "spec:\n  annotations: {sandbox.windlass/fail: degraded}\n");
    service.run("apply --yes").fails();
    service.project.edit("pool.yaml", "replicas: 3", "replicas: 5");
    service.refuses("apply --yes").says("--target");
    service.run("apply --yes --target VmwareNodePool/site/workers").succeeds().says("DEGRADED");
    assert_eq!(service.get(POOL)["config"]["replicas"], "5");
}

#[test]
fn status_judges_a_pool_that_has_left_the_files() {
    let service = Service::applied();
    service.project.remove("pool.yaml");
    service.run("status").succeeds().says("no longer in the files");
    service
        .project
        .write("pool.yaml", &(pool("site", "workers") + "  annotations: {sandbox.windlass/fail: degraded}\n"));
    service.run("apply --yes").fails();
    service.project.remove("pool.yaml");
    service.run("status").fails().says("DEGRADED");
}

#[test]
fn giving_up_machines_needs_consent() {
    let service = Service::applied();
    service.project.edit("pool.yaml", "replicas: 3", "replicas: 1");
    service.converges("");
    service.project.edit("pool.yaml", "replicas: 1", "replicas: 0");
    service.refuses("apply --yes").says("--allow-data-loss=VmwareNodePool/site/workers");
    service.converges("--allow-data-loss");

    let machines = "nodePoolConfig: {nodeConfigs: [{nodeIp: 10.30.0.11}, {nodeIp: 10.30.0.12}]}";
    let spec = format!("spec: {{controlPlane: {{controlPlaneNodePoolConfig: {{{machines}}}}}}}");
    service.project.write("metal.yaml", &document("BareMetalAdminCluster", "name: metal", &spec));
    service.converges("");
    service.project.edit("metal.yaml", "10.30.0.12", "10.30.0.13");
    service.refuses("apply --yes").says("--allow-data-loss").says("the machine 10.30.0.12");
    service.converges("--allow-data-loss");
}

#[test]
fn what_a_failed_preflight_check_left_is_seen_mended_and_destroyed() {
    let (service, failure) = (Service::applied(), "  annotations: {sandbox.windlass/fail: preflight}\n");
    let file = cluster("other").replace("spec:", "options: {allowPreflightFailure: true}\nspec:");
    let leave_behind = || {
        service.project.write("other.yaml", &format!("{file}{failure}"));
        service.run("apply --yes").fails();
        assert_eq!(service.get("vmwareClusters/other")["error"]["status"], "NOT_FOUND");
        assert_eq!(service.run("plan -o json").says("ERROR").changes(), ["update VmwareCluster/other"]);
    };
    let remove = || {
        service.project.remove("other.yaml");
        assert_eq!(
            service.converges("--allow-data-loss=VmwareCluster/other").changes(),
            ["delete VmwareCluster/other"]
        );
    };
    leave_behind();
    remove();
    leave_behind();
    service.project.edit("other.yaml", failure, "");
    service.converges("");
    remove();
    // The spec is the same, as it is when the cause was on the machines.
    leave_behind();
    service.project.edit("other.yaml", "allowPreflightFailure: true", "skipValidations: [rehearsal]");
    service.converges("");
    assert_eq!(service.get("vmwareClusters/other")["state"], "RUNNING");
}
