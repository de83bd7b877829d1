use proptest::prelude::*;
use serde_json::json;
use windlass_catalog::{ArgumentError, Arguments, Catalog, Request};

const GET_CLUSTER: &str = "gkeonprem.projects.locations.vmwareClusters.get";

fn build(operation: &str, arguments: &[&str]) -> Result<Request, ArgumentError> {
    Catalog::builtin().operation(operation).unwrap().request(&Arguments::parse(arguments)?)
}

#[test]
fn a_selector_cannot_add_a_parameter() {
    let request = build("listCoreV1NamespacedPod", &["namespace=a", "label_selector=x=1&watch=true#"]).unwrap();
    assert_eq!(request.path_and_query(), "/api/v1/namespaces/a/pods?labelSelector=x%3D1%26watch%3Dtrue%23");
}

#[test]
fn a_name_cannot_change_the_route() {
    for name in ["name=", "name=.", "name=..", "name=a/status"] {
        assert!(matches!(build("readCoreV1Node", &[name]), Err(ArgumentError::Invalid { .. })), "{name}");
    }
    for name in
        ["name=projects/p/locations/../vmwareClusters/c", "name=projects/p/locations/l/vmwareClusters/c/x", "name=c"]
    {
        assert!(matches!(build(GET_CLUSTER, &[name]), Err(ArgumentError::Invalid { .. })), "{name}");
    }
}

#[test]
fn fields_are_typed_by_the_schema() {
    let fields = [
        "namespace=a",
        "body.spec.replicas=3",
        "body.metadata.name=007",
        "body.metadata.labels.app.kubernetes.io/name=true",
        "body.spec.template.spec.containers[0].ports.0.containerPort=80",
    ];
    let expected = json!({
        "apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": {"name": "007", "labels": {"app.kubernetes.io/name": "true"}},
        "spec": {"replicas": 3, "template": {"spec": {"containers": [{"ports": [{"containerPort": 80}]}]}}},
    });
    assert_eq!(build("createAppsV1NamespacedDeployment", &fields).unwrap().body, Some(expected));
}

#[test]
fn a_patch_gets_the_content_type_that_fits_its_body() {
    let content_type = |body| build("patchCoreV1Node", &["name=a", body]).unwrap().content_type.unwrap();
    assert_eq!(content_type("body.spec.unschedulable=true"), "application/strategic-merge-patch+json");
    assert_eq!(content_type(r#"body={"spec": {"$patch": "replace"}}"#), "application/strategic-merge-patch+json");
    assert_eq!(content_type(r#"body=[{"op": "remove", "path": "/spec"}]"#), "application/json-patch+json");
}

#[test]
fn wrong_arguments_say_what_is_right() {
    let refusal = |operation, arguments| {
        let error = build(operation, arguments).unwrap_err();
        format!("{error}; {}", error.hint())
    };
    assert_eq!(refusal("listCoreV1Node", &["limt=1"]), "unknown parameter `limt`; did you mean `limit`?");
    assert_eq!(refusal("createCoreV1Node", &["spec.x=1"]), "unknown parameter `spec.x`; did you mean `body.spec.x`?");
    assert_eq!(refusal("readCoreV1NamespacedPod", &[]), "missing `name`, `namespace`; add `name=… namespace=…`");
    assert!(refusal("listCoreV1Node", &["limit=null"]).starts_with("`limit` must be an integer"));
    assert!(refusal("listCoreV1Node", &["limit=1", "limit=2"]).contains("only once"));
    assert!(refusal("createCoreV1Node", &["body.spec.tants=[]"]).contains("did you mean `taints`?"));
    assert!(refusal("createCoreV1Node", &["body.spec.taints[99999999999].key=a"]).contains("skips an item"));
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_name_is_refused_or_routed_back_unchanged(text in "[a/.:%?#& é\\\\]{0,6}(:getIamPolicy)?") {
        let catalog = Catalog::builtin();
        for (id, name) in [("readCoreV1Node", text.clone()), (GET_CLUSTER, format!("projects/p/locations/l/vmwareClusters/{text}"))] {
            let operation = catalog.operation(id).unwrap();
            if let Ok(request) = build(id, &[&format!("name={name}")]) {
                let route = operation.api.route(request.method, &request.path_and_query()).unwrap();
                prop_assert_eq!((route.operation.id.as_str(), &route.parameters["name"]), (id, &name));
            }
        }
    }

    #[test]
    fn any_field_path_gives_a_body_or_an_error(path in r#"(spec|taints|labels|metadata|[.\[\]"0é]){0,8}"#) {
        if let Ok(request) = build("createCoreV1Node", &[&format!("body.{path}=1")]) {
            prop_assert!(request.body.unwrap().is_object());
        }
    }
}
