use serde_json::{Value, json};
use windlass_kube_convert::{Error, canonical_group, convert, old_version};

fn latest(api_version: &str, kind: &str, mut object: Value) -> Result<Value, Error> {
    object["apiVersion"] = api_version.into();
    object["kind"] = kind.into();
    Ok(convert(&object, |api, kind| old_version(api, kind).is_none())?.expect("an old version").object)
}

fn workload() -> Value {
    json!({"spec": {"template": {"metadata": {"labels": {"app": "web"}}}}})
}

#[test]
fn a_served_or_unknown_version_is_left_alone() {
    let old = json!({"apiVersion": "batch/v1beta1", "kind": "CronJob"});
    assert_eq!(convert(&old, |_, _| true), Ok(None));
    assert_eq!(convert(&json!({"apiVersion": "example.com/v1beta1", "kind": "CronJob"}), |_, _| false), Ok(None));
}

#[test]
fn conversion_stops_at_the_first_served_version() {
    let old = json!({"apiVersion": "extensions/v1beta1", "kind": "Ingress", "spec": {"backend": {"serviceName": "a"}}});
    let new = convert(&old, |api, _| api.starts_with("networking")).unwrap().unwrap();
    assert_eq!((new.to, &new.object["spec"]), ("networking.k8s.io/v1beta1", &old["spec"]));
    assert!(matches!(convert(&old, |_, _| false), Err(Error::NotServed { .. })));
}

#[test]
fn a_kind_with_no_successor_says_what_replaced_it() {
    let error = latest("extensions/v1beta1", "PodSecurityPolicy", json!({})).unwrap_err();
    assert_eq!(error.to_string(), "PodSecurityPolicy was removed in Kubernetes 1.25 and has no successor");
    assert!(error.hint().contains("Pod Security Admission"));
}

#[test]
fn identity_follows_a_kind_across_groups() {
    assert_eq!(canonical_group("extensions", "Ingress"), "networking.k8s.io");
    assert_eq!(canonical_group("extensions", "Deployment"), "apps");
    assert_eq!(canonical_group("example.com", "Deployment"), "example.com");
}

#[test]
fn workloads_keep_their_old_defaults() {
    let new = latest("extensions/v1beta1", "Deployment", workload()).unwrap();
    assert_eq!(new["spec"]["selector"], json!({"matchLabels": {"app": "web"}}));
    assert_eq!(new["metadata"]["labels"], json!({"app": "web"}));
    assert_eq!(new["spec"]["strategy"], json!({"rollingUpdate": {"maxSurge": 1, "maxUnavailable": 1}}));
    assert_eq!(new["spec"]["progressDeadlineSeconds"], i32::MAX);
    assert_eq!(latest("apps/v1beta1", "Deployment", workload()).unwrap()["spec"]["revisionHistoryLimit"], 2);
    for (api, kind) in [("extensions/v1beta1", "DaemonSet"), ("apps/v1beta1", "StatefulSet")] {
        assert_eq!(latest(api, kind, workload()).unwrap()["spec"]["updateStrategy"]["type"], "OnDelete");
    }
}

#[test]
fn what_the_file_sets_wins_over_a_default() {
    let old = json!({"spec": {"strategy": {"type": "Recreate"}, "revisionHistoryLimit": 0}});
    let new = latest("extensions/v1beta1", "Deployment", old).unwrap();
    assert_eq!(new["spec"]["strategy"], json!({"type": "Recreate"}));
    assert_eq!(new["spec"]["revisionHistoryLimit"], 0);
}

#[test]
fn ingress_backends_name_their_port_by_number_or_name() {
    let paths = json!([{"path": "/", "backend": {"serviceName": "b", "servicePort": "http"}}]);
    let old =
        json!({"spec": {"backend": {"serviceName": "a", "servicePort": 80}, "rules": [{"http": {"paths": paths}}]}});
    let path = json!({"path": "/", "pathType": "ImplementationSpecific", "backend": {"service": {"name": "b", "port": {"name": "http"}}}});
    assert_eq!(
        latest("extensions/v1beta1", "Ingress", old).unwrap()["spec"],
        json!({"defaultBackend": {"service": {"name": "a", "port": {"number": 80}}}, "rules": [{"http": {"paths": [path]}}]})
    );
}

#[test]
fn an_empty_budget_selector_still_matches_nothing() {
    for selector in [json!({}), json!({"matchLabels": {}})] {
        let new = latest("policy/v1beta1", "PodDisruptionBudget", json!({"spec": {"selector": selector}})).unwrap();
        assert_eq!(new["spec"], json!({}));
    }
}

#[test]
fn an_autoscaler_follows_its_workload_and_keeps_its_metrics() {
    let old = json!({"spec": {
        "scaleTargetRef": {"apiVersion": "extensions/v1beta1", "kind": "Deployment", "name": "web"},
        "metrics": [{"type": "Resource", "resource": {"name": "cpu", "targetAverageUtilization": 60}}],
    }});
    let new = latest("autoscaling/v2beta1", "HorizontalPodAutoscaler", old).unwrap();
    assert_eq!(new["spec"]["scaleTargetRef"]["apiVersion"], "apps/v1");
    assert_eq!(
        new["spec"]["metrics"][0]["resource"]["target"],
        json!({"type": "Utilization", "averageUtilization": 60})
    );
}

#[test]
fn a_definition_keeps_unknown_fields_at_every_depth() {
    let schema = json!({"properties": {"metadata": {"type": "object"}, "spec": {"type": "object"}}});
    let old =
        json!({"spec": {"version": "v1", "validation": {"openAPIV3Schema": schema}, "subresources": {"status": {}}}});
    let new = latest("apiextensions.k8s.io/v1beta1", "CustomResourceDefinition", old).unwrap();
    let spec = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true,
        "properties": {"metadata": {"type": "object"}, "spec": spec}});
    let version = json!({"name": "v1", "served": true, "storage": true,
        "schema": {"openAPIV3Schema": schema}, "subresources": {"status": {}}});
    assert_eq!(new["spec"], json!({"scope": "Namespaced", "versions": [version]}));
}

#[test]
fn renamed_fields_move() {
    let cases = [
        (
            "authorization.k8s.io/v1beta1",
            "SubjectAccessReview",
            json!({"spec": {"group": ["a"]}}),
            "/spec/groups",
            json!(["a"]),
        ),
        (
            "node.k8s.io/v1alpha1",
            "RuntimeClass",
            json!({"spec": {"runtimeHandler": "runsc"}}),
            "/handler",
            json!("runsc"),
        ),
        (
            "flowcontrol.apiserver.k8s.io/v1beta1",
            "PriorityLevelConfiguration",
            json!({"spec": {"limited": {"assuredConcurrencyShares": 0}}}),
            "/spec/limited",
            json!({"nominalConcurrencyShares": 30}),
        ),
        (
            "discovery.k8s.io/v1beta1",
            "EndpointSlice",
            json!({"endpoints": [{"topology": {"kubernetes.io/hostname": "n", "topology.kubernetes.io/zone": "z"}}]}),
            "/endpoints/0",
            json!({"nodeName": "n", "zone": "z"}),
        ),
        (
            "resource.k8s.io/v1alpha3",
            "ResourceSlice",
            json!({"spec": {"devices": [{"name": "gpu", "basic": {"capacity": {"memory": "8Gi"}}}]}}),
            "/spec/devices/0",
            json!({"name": "gpu", "capacity": {"memory": {"value": "8Gi"}}}),
        ),
        (
            "resource.k8s.io/v1beta1",
            "ResourceClaim",
            json!({"spec": {"devices": {"requests": [{"name": "a", "deviceClassName": "gpu"}]}}}),
            "/spec/devices/requests/0",
            json!({"name": "a", "exactly": {"deviceClassName": "gpu"}}),
        ),
    ];
    for (api, kind, old, pointer, expected) in cases {
        assert_eq!(latest(api, kind, old).unwrap().pointer(pointer), Some(&expected), "{kind}");
    }
}

#[test]
fn a_meaning_that_is_now_forbidden_is_refused_at_its_field() {
    let untyped = json!({"spec": {"validation": {"openAPIV3Schema": {"properties": {"size": {"minimum": 1}}}}}});
    let cases = [
        (
            "admissionregistration.k8s.io/v1beta1",
            "MutatingWebhookConfiguration",
            json!({"webhooks": [{}]}),
            "webhooks[0].sideEffects",
        ),
        ("certificates.k8s.io/v1beta1", "CertificateSigningRequest", json!({}), "spec.signerName"),
        (
            "apiextensions.k8s.io/v1beta1",
            "CustomResourceDefinition",
            untyped,
            "spec.validation.openAPIV3Schema.properties.size",
        ),
        ("apps/v1beta1", "Deployment", json!({"spec": {"rollbackTo": {"revision": 1}}}), "spec.rollbackTo"),
        ("events.k8s.io/v1beta1", "Event", json!({}), "eventTime"),
    ];
    for (api, kind, old, field) in cases {
        assert_eq!(latest(api, kind, old).unwrap_err().field(), Some(field));
    }
}
