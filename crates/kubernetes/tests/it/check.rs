//! The offline checks, held against what a real server says of the same objects.

use std::sync::Arc;

use serde_json::{Value, json};
use windlass_catalog::{Catalog, Gvk};
use windlass_kubernetes::check;
use windlass_model::{Address, FieldPath, Origin, Problem, Resource};
use windlass_testkit::{cluster, eventually};

fn resource(object: Value) -> Resource {
    let text = |pointer| object.pointer(pointer).and_then(Value::as_str).unwrap_or_default();
    let gvk = Gvk::new(text("/apiVersion"), text("/kind"));
    let address = Address::new(&gvk.group, &gvk.kind, None, text("/metadata/name"));
    Resource { address, body: Arc::new(object.into()), origin: Origin::default() }
}

fn problems(objects: &[Value], version: &str) -> Vec<String> {
    let resources: Vec<_> = objects.iter().cloned().map(resource).collect();
    let found = check::stack(&resources.iter().collect::<Vec<_>>(), &Catalog::builtin(), version.parse().ok());
    found
        .iter()
        .map(|it| format!("{:?}: {} [{}]", it.severity, it.message, it.hint.as_deref().unwrap_or_default()))
        .collect()
}

fn object(api_version: &str, kind: &str, mut rest: Value) -> Value {
    rest["apiVersion"] = api_version.into();
    rest["kind"] = kind.into();
    rest["metadata"] = json!({"name": "probe"});
    rest
}

fn template() -> Value {
    json!({"metadata": {"labels": {"app": "a"}}, "spec": {"containers": [{"name": "c", "image": "i"}]}})
}

fn workload(kind: &str) -> Value {
    object("apps/v1", kind, json!({"spec": {"selector": {"matchLabels": {"app": "a"}}, "template": template()}}))
}

fn definition() -> Value {
    let spec = json!({"type": "object", "required": ["mode"], "properties": {
        "mode": {"type": "string", "default": "open", "enum": ["open", "shut"]},
        "lanes": {"type": "integer", "format": "int32", "minimum": 1},
        "code": {"type": "string", "pattern": "^[A-Z]+$", "maxLength": 3},
        "label": {"type": "string", "pattern": r"^[\w-.]+$"},
        "opened": {"type": "string", "format": "date-time"},
        "tags": {"type": "array", "items": {"type": "string"}, "x-kubernetes-list-type": "set"},
        "bare": {"type": "object"},
        "extra": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
    }});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "tills.check.example.com"},
        "spec": {"group": "check.example.com", "scope": "Namespaced", "names": {"kind": "Till", "plural": "tills"},
                 "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}]},
    })
}

/// A valid object of each kind that `verdicts.txt` names.
fn sample(kind: &str) -> Value {
    let rbac = "rbac.authorization.k8s.io/v1";
    match kind {
        "Deployment" | "StatefulSet" => workload(kind),
        "Pod" => object("v1", kind, json!({"spec": template()["spec"]})),
        "Service" => object("v1", kind, json!({"spec": {"ports": [{"port": 80}]}})),
        "CronJob" => {
            let mut template = template();
            template["spec"]["restartPolicy"] = "Never".into();
            object(
                "batch/v1",
                kind,
                json!({"spec": {"schedule": "@daily", "jobTemplate": {"spec": {"template": template}}}}),
            )
        }
        "NetworkPolicy" => object("networking.k8s.io/v1", kind, json!({"spec": {}})),
        "PriorityClass" => object("scheduling.k8s.io/v1", kind, json!({})),
        "RoleBinding" => object(rbac, kind, json!({"roleRef": {"kind": "Role", "name": "r"}})),
        "Ingress" => object("networking.k8s.io/v1", kind, json!({"spec": {"rules": [{"host": "a"}]}})),
        "HorizontalPodAutoscaler" => {
            let target = json!({"apiVersion": "apps/v1", "kind": "Deployment", "name": "a"});
            object("autoscaling/v2", kind, json!({"spec": {"maxReplicas": 2, "scaleTargetRef": target}}))
        }
        "PodDisruptionBudget" => object("policy/v1", kind, json!({})),
        "Till" => object("check.example.com/v1", kind, json!({"spec": {}})),
        _ => object("v1", kind, json!({})),
    }
}

#[test]
fn an_error_is_exactly_what_the_server_refuses() {
    cluster().create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &definition());
    let catalog = check::with_definitions(Catalog::builtin(), [&resource(definition())]);
    eventually("the definition is served", || cluster().refusal(&catalog, &sample("Till")).is_none());

    let mut disagreements = Vec::new();
    for case in include_str!("verdicts.txt").lines().filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let [expected, kind, pointer, value] = case.splitn(4, ' ').collect::<Vec<_>>()[..] else { panic!("{case}") };
        let mut object = sample(kind);
        let place = pointer.split('.').fold(&mut object, |value, step| match step.parse::<usize>() {
            Ok(index) => &mut value[index],
            Err(_) => &mut value[step],
        });
        *place = serde_json::from_str(value).expect(case);
        let server = cluster().refusal(&catalog, &object);
        let ours = check::object(&resource(object), &catalog);
        if [server.is_some(), ours.iter().any(Problem::is_error)] != [expected == "refused"; 2] {
            disagreements.push(format!("{case}\n  server: {server:?}\n  check: {ours:?}"));
        }
    }
    assert!(disagreements.is_empty(), "{}", disagreements.join("\n"));
}

#[test]
fn a_removed_version_is_converted_or_refused() {
    let mut old = workload("Deployment");
    old["apiVersion"] = "extensions/v1beta1".into();
    // This field is newer than the version, and conversion carries it over.
    old["spec"]["template"]["spec"]["hostUsers"] = true.into();
    let found = problems(&[old], "1.34");
    assert!(
        found.len() == 1 && found[0].starts_with("Warning") && found[0].contains("converted to apps/v1"),
        "{found:?}"
    );

    let preset = [object("settings.k8s.io/v1alpha1", "PodPreset", json!({}))];
    assert!(problems(&preset, "1.19")[0].starts_with("Warning: Kubernetes 1.19 does not serve"));
    assert!(problems(&preset, "1.20")[0].starts_with("Error"));
}

#[test]
fn a_version_from_the_future_names_the_one_to_use() {
    let expected =
        "Error: Kubernetes 1.20 does not serve batch/v1 CronJob, which came with 1.21 [1.20 has it as `batch/v1beta1`]";
    assert_eq!(problems(&[sample("CronJob")], "1.20"), [expected]);
}

#[test]
fn an_unknown_kind_is_an_error_only_where_all_kinds_are_known() {
    let first = |api_version, kind| problems(&[definition(), object(api_version, kind, json!({}))], "1.34").join("\n");
    assert_eq!(
        first("apps/v1", "Deploymnet"),
        "Error: unknown kind `Deploymnet` in `apps/v1` [did you mean `Deployment`?]"
    );
    assert_eq!(first("v1", "Deployment"), "Error: `v1` has no kind Deployment [did you mean `apps/v1`?]");
    assert!(first("check.example.com/v2", "Till").starts_with("Error"));
    assert!(first("serving.knative.dev/v1", "Service").starts_with("Warning: there is no schema"));
}

#[test]
fn a_server_newer_than_the_schema_may_have_new_fields() {
    let mut pod = [sample("Pod")];
    pod[0]["spec"]["somethingNew"] = true.into();
    assert!(problems(&pod, "1.34")[0].starts_with("Error") && problems(&pod, "1.36")[0].starts_with("Warning"));
}

#[test]
fn a_field_that_was_dropped_passes_on_minors_that_may_still_have_it() {
    let mut pod = [sample("Pod")];
    pod[0]["metadata"]["clusterName"] = "a".into();
    assert_eq!([problems(&pod, "1.22").len(), problems(&pod, "1.34").len()], [0, 1]);
}

#[test]
fn a_claim_template_is_judged_only_where_the_server_does_so() {
    let mut set = [workload("StatefulSet")];
    set[0]["spec"]["serviceName"] = "a".into();
    set[0]["spec"]["volumeClaimTemplates"] = json!([{"metadata": {"name": "data"}, "spec": {}}]);
    assert_eq!([problems(&set, "1.33").len(), problems(&set, "1.34").len()], [0, 1]);
}

#[test]
fn values_that_are_not_known_yet_are_not_judged() {
    let mut deployment = resource(workload("Deployment"));
    for path in [&["spec", "replicas"][..], &["spec", "replica"], &["spec", "template", "metadata", "labels", "app"]] {
        *path.iter().fold(&mut Arc::make_mut(&mut deployment.body).value, |value, key| &mut value[key]) =
            "${{ ref(\"A/b\") }}".into();
        Arc::make_mut(&mut deployment.body).unknown.push(FieldPath::keys(path.iter().copied()));
    }
    let found = check::object(&deployment, &Catalog::builtin());
    assert_eq!(found.iter().map(|problem| problem.message.as_str()).collect::<Vec<_>>(), ["unknown field `replica`"]);
}
