//! A plan shows every change, and nothing that is not one.

use serde_json::{Value, json};
use windlass_testkit::eventually;

use super::lab::*;

#[test]
fn an_unchanged_stack_costs_one_list_per_kind_and_no_write() {
    let lab = Lab::new();
    let spaces: Vec<_> = (0..3).map(|n| format!("{}-{n}", lab.name)).collect();
    let mut objects: Vec<_> = spaces.iter().map(|name| namespace(name)).collect();
    for (space, name) in spaces.iter().flat_map(|space| ["one", "two"].map(|name| (space, name))) {
        let app =
            [config_map(name, json!({"a": "b"})), secret(name, json!({"a": space})), service(name), deployment(name)];
        objects.extend(app.iter().map(|object| with(object, "/metadata/namespace", space.as_str())));
    }
    let (_, first) = lab.declare(&objects).audited("apply --yes --no-wait");
    let dry_runs = first.iter().filter(|request| request.uri.contains("dryRun"));
    assert_eq!(dry_runs.filter(|request| request.resource != "namespaces").count(), 4, "one for each shape");

    let (ran, requests) = lab.audited("apply --yes --no-wait");
    ran.succeeds();
    // One for each kind, and one more for the Deployments, whose status has moved.
    assert!(requests.iter().filter(|request| request.verb == "list").count() <= 6, "{requests:#?}");
    assert!(requests.len() <= 12 && requests.iter().all(|it| it.verb == "list" || it.verb == "get"), "{requests:#?}");
}

#[test]
fn respelt_amounts_and_empty_values_are_no_change() {
    let lab = Lab::new();
    let sized =
        |cpu: Value| with(&deployment("web"), &format!("{CONTAINER}/resources"), json!({"requests": {"cpu": cpu}}));
    let mut web = sized(json!(0.5));
    web["spec"]["template"]["spec"]["affinity"] = Value::Null;
    lab.declare([&with(&web, &format!("{POD}/tolerations"), json!([]))]).apply("");
    lab.is_settled();
    lab.declare([&sized(json!("500m"))]).is_settled();
    // The apply only renews the receipt, so that the next plan needs no dry-run.
    assert!(
        writes(lab.audited("apply --yes --no-wait").1)
            .iter()
            .all(|write| write.name.starts_with("windlass-") || write.resource == "leases")
    );
    assert!(lab.audited("plan").1.iter().all(|request| request.verb != "patch"));
    assert_eq!(
        paths(&lab.declare([&sized(json!(0.6))]).plan()),
        ["spec.template.spec.containers[main].resources.requests.cpu"]
    );
}

#[test]
fn a_field_that_leaves_the_file_leaves_the_object() {
    let lab = Lab::new();
    let web = deployment("web");
    let fuller = with(&with(&web, "/metadata/labels/tier", "web"), &format!("{POD}/serviceAccountName"), "operator");
    lab.declare([&fuller]).apply("");
    lab.declare([&web]).plan().says("metadata.labels.tier").says("serviceAccountName");
    lab.apply("");
    let live = lab.live(&web);
    assert_eq!(live["metadata"]["labels"].get("tier"), None);
    assert!(!live["spec"].to_string().contains("operator"));
    lab.is_settled();
}

#[test]
fn the_deprecated_account_field_can_be_changed() {
    let lab = Lab::new();
    for account in ["first", "second"] {
        let web = with(&deployment("web"), &format!("{POD}/serviceAccount"), account);
        lab.declare([&web]).apply("");
        assert_eq!(lab.live(&web).pointer(POD).unwrap()["serviceAccountName"], account);
    }
}

#[test]
fn a_defaulted_rolling_update_does_not_block_another_strategy() {
    let lab = Lab::new();
    let kinds = [
        ("Deployment", "strategy", "Recreate"),
        ("StatefulSet", "updateStrategy", "OnDelete"),
        ("DaemonSet", "updateStrategy", "OnDelete"),
    ];
    let before = kinds.map(|(kind, ..)| workload(kind, "web"));
    lab.declare(&before).apply("");
    let after = kinds.map(|(kind, field, name)| with(&workload(kind, "web"), &format!("/spec/{field}/type"), name));
    lab.declare(&after).apply("");
    for (object, (_, field, name)) in after.iter().zip(kinds) {
        assert_eq!(lab.live(object)["spec"][field], json!({"type": name}));
    }
    lab.is_settled();
}

#[test]
fn an_outside_edit_is_named_and_needs_consent() {
    let lab = Lab::new();
    let web = deployment("web");
    lab.declare([&web]).apply("");
    lab.meddle(&web, json!([{"op": "replace", "path": format!("{CONTAINER}/image"), "value": "app:hotfix"}]));
    assert_eq!(lab.plan().json()["changes"][0]["reason"], "changed by ana");
    lab.refused("").says("--force-conflicts").says("containers[main].image");
    lab.apply("--force-conflicts");
    assert_eq!(lab.live(&web).pointer(CONTAINER).unwrap()["image"], "app:1");
}

#[test]
fn an_outside_edit_that_cannot_stand_beside_the_files_value_is_undone_whole() {
    let lab = Lab::new();
    let web = with(&deployment("web"), &format!("{CONTAINER}/env"), json!([{"name": "MODE", "value": "live"}]));
    lab.declare([&web, &service("web")]).apply("");
    let variable = json!({"name": "MODE", "valueFrom": {"configMapKeyRef": {"name": "notes", "key": "mode"}}});
    lab.meddle(&web, json!([{"op": "replace", "path": format!("{CONTAINER}/env/0"), "value": variable}]));
    lab.meddle(&service("web"), json!([{"op": "replace", "path": "/spec/ports/0/port", "value": 81}]));
    assert_eq!(lab.refused("").output().matches("needs --force-conflicts: ana changed").count(), 4);
    lab.apply("--force-conflicts");
    assert_eq!(lab.live(&web).pointer(CONTAINER).unwrap()["env"], json!([{"name": "MODE", "value": "live"}]));
    assert_eq!(lab.live(&service("web"))["spec"]["ports"], json!([{"port": 80, "protocol": "TCP", "targetPort": 80}]));
    lab.is_settled();
}

#[test]
fn what_the_file_leaves_to_others_survives_an_update() {
    let lab = Lab::new();
    let web = deployment("web");
    lab.declare([&web]).apply("");
    lab.scale(&web, 0);
    lab.is_settled();
    lab.declare([&with(&web, &format!("{CONTAINER}/image"), "app:2")]).apply("");
    assert_eq!(lab.live(&web)["spec"]["replicas"], 0);
}

#[test]
fn the_stacks_own_autoscaler_is_not_fought() {
    let lab = Lab::new();
    let web = with(&deployment("web"), "/spec/replicas", 3);
    let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"});
    let scaler = object(
        "autoscaling/v2",
        "HorizontalPodAutoscaler",
        "web",
        json!({"spec": {"scaleTargetRef": target, "maxReplicas": 9}}),
    );
    lab.declare([&web]).apply("");
    lab.declare([&deployment("web"), &scaler]).apply("");
    assert_eq!(lab.live(&web)["spec"]["replicas"], 3);
    lab.scale(&web, 5);
    lab.declare([&web, &scaler]).is_settled();
    lab.declare([&web]).refused("").says("spec.replicas");
}

#[test]
fn an_aggregated_role_keeps_the_rules_that_its_controller_gave_it() {
    let lab = Lab::new();
    let role = |name: String, rest| object("rbac.authorization.k8s.io/v1", "ClusterRole", &name, rest);
    let selector = json!({"clusterRoleSelectors": [{"matchLabels": {"part": lab.name}}]});
    let whole = role(lab.name.clone(), json!({"aggregationRule": selector, "rules": []}));
    let part = role(
        format!("{}-pods", lab.name),
        json!({"rules": [{"apiGroups": [""], "resources": ["pods"], "verbs": ["get"]}]}),
    );
    lab.declare([&whole, &with(&part, "/metadata/labels/part", lab.name.as_str())]).apply("");
    eventually("the rules are aggregated", || lab.live(&whole)["rules"][0]["resources"][0] == "pods");
    lab.is_settled();
}

#[test]
fn a_port_that_the_server_will_allocate_is_unknown() {
    let lab = Lab::new();
    lab.declare([&service("web")]).apply("");
    lab.declare([&with(&service("web"), "/spec/type", "NodePort")]).plan().says("(known after apply)");
}

#[test]
fn an_object_that_a_finalizer_holds_is_created_once_it_has_gone() {
    let lab = Lab::new();
    let notes = config_map("notes", json!({"a": "b"}));
    lab.declare([&notes]).apply("");
    lab.meddle(&notes, json!({"metadata": {"finalizers": ["example.com/hold"]}}));
    lab.delete(&notes);
    assert_eq!(lab.plan().changes(), [format!("create ConfigMap/{}/notes", lab.name)]);
    lab.run("apply --yes --timeout 300ms").fails().says("example.com/hold");
    lab.meddle(&notes, json!({"metadata": {"finalizers": null}}));
    lab.apply("");
    lab.is_settled();
}

#[test]
fn an_object_that_moves_to_another_version_is_updated_in_place() {
    let lab = Lab::new();
    let spec =
        json!({"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"}, "maxReplicas": 4});
    let old = object("autoscaling/v1", "HorizontalPodAutoscaler", "web", json!({"spec": spec}));
    lab.declare([&old]).apply("");
    let uid = lab.live(&old)["metadata"]["uid"].clone();
    let removed = with(&with(&old, "/apiVersion", "autoscaling/v2beta2"), "/spec/maxReplicas", 8);
    lab.declare([&removed]).apply("").says("converted to autoscaling/v2");
    assert_eq!((&lab.live(&old)["metadata"]["uid"], &lab.live(&old)["spec"]["maxReplicas"]), (&uid, &json!(8)));
    lab.is_settled();
}

#[test]
fn a_network_policy_covers_egress_only_while_it_has_such_rules() {
    let lab = Lab::new();
    let policy = object("networking.k8s.io/v1", "NetworkPolicy", "walls", json!({"spec": {"podSelector": {}}}));
    let path = format!("/apis/networking.k8s.io/v1/namespaces/{}/networkpolicies/walls", lab.name);
    for (egress, types) in [(json!([{}]), json!(["Ingress", "Egress"])), (Value::Null, json!(["Ingress"]))] {
        lab.declare([&with(&policy, "/spec/egress", egress)]).apply("");
        assert_eq!(lab.cluster.get(&path).unwrap()["spec"]["policyTypes"], types);
        lab.is_settled();
    }
}

#[test]
fn a_node_port_of_zero_is_left_to_the_server() {
    let lab = Lab::new();
    let ports = json!([{"name": "a", "port": 53, "nodePort": 0}, {"name": "b", "port": 53, "protocol": "UDP"}]);
    lab.declare([&with(&with(&service("dns"), "/spec/ports", ports), "/spec/type", "NodePort")]).apply("");
    lab.is_settled();
}

#[test]
fn a_map_that_is_emptied_stays_a_map() {
    let lab = Lab::new();
    let labels = json!({"type": "object", "additionalProperties": {"type": "string"}});
    let definition = widgets(&lab.name, json!({"selector": {"type": "object", "properties": {"labels": labels}}}));
    let declare = |selector: Value, context: Value| {
        let web = with(&deployment("web"), &format!("{CONTAINER}/securityContext"), context);
        let one = widget(&lab.name, "one", json!({"selector": selector}));
        lab.declare([&definition, &one, &web]).apply("");
        lab.is_settled();
        assert_eq!(lab.live(&one)["spec"], one["spec"]);
    };
    declare(json!({"labels": {"a": "b"}}), json!({"runAsUser": 1}));
    declare(json!({}), json!({}));
    declare(json!({"labels": {"a": "c"}}), json!({"runAsUser": 2}));
}

#[test]
fn a_null_in_a_custom_object_is_dropped_unless_its_schema_allows_it() {
    let lab = Lab::new();
    let list = json!({"type": "array", "items": {"type": "string"}});
    let definition = widgets(&lab.name, json!({"arms": list, "legs": list, "tail": with(&list, "/nullable", true)}));
    for legs in ["two", "four"] {
        let one = widget(&lab.name, "one", json!({"arms": null, "legs": [legs], "tail": null}));
        lab.declare([&definition, &one]).apply("");
        lab.is_settled();
        assert_eq!(lab.live(&one)["spec"], json!({"legs": [legs], "tail": null}));
    }
}

#[test]
fn a_field_of_spec_gives_way_to_the_one_that_excludes_it() {
    let lab = Lab::new();
    let budget = object("policy/v1", "PodDisruptionBudget", "web", json!({"spec": {"minAvailable": 1}}));
    let web = with(&service("web"), "/spec/type", "ClusterIP");
    lab.declare([&budget, &web]).apply("");
    lab.meddle(&budget, json!({"spec": {"minAvailable": null, "maxUnavailable": 1}}));
    lab.meddle(&web, json!({"spec": {"type": "LoadBalancer", "loadBalancerSourceRanges": ["10.0.0.0/8"]}}));
    lab.refused("").says("--force-conflicts");
    lab.apply("--force-conflicts");
    lab.is_settled();
    assert_eq!(lab.live(&budget)["spec"], budget["spec"]);
}
