use proptest::prelude::*;
use serde_json::{Value, json};
use windlass_catalog::{Api, Arguments, Catalog, ImportError};

use crate::checks::faults;

fn definition(scope: &str) -> Value {
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "spec": {"group": "shop.example.com", "scope": scope, "names": {"kind": "Till", "plural": "tills"}, "versions": [
            {"name": "v0", "served": false},
            {"name": "v1", "served": true, "subresources": {"status": {}}, "schema": {"openAPIV3Schema": {
                "type": "object", "properties": {"spec": {"type": "object", "required": ["mode"], "properties": {
                    "mode": {"type": "string", "default": "open", "description": "How it runs."},
                    "lanes": {"type": "integer", "minimum": 1},
                    "code": {"type": "string", "pattern": "^[A-Z]+$"},
                    "port": {"x-kubernetes-int-or-string": true},
                    "extra": {"type": "object", "x-kubernetes-preserve-unknown-fields": true},
                    "child": {"type": "object", "x-kubernetes-embedded-resource": true},
                }}},
            }}},
        ]},
    })
}

#[test]
fn a_definition_checks_its_objects() {
    let mut catalog = Catalog::builtin();
    catalog.add(Api::import(&definition("Namespaced")).unwrap());
    let schema = catalog.kind("shop.example.com/v1", "Till").unwrap().schema();
    let object = json!({"kind": "Till", "metadata": {"lables": {}}, "spec": {
        "lanes": 0, "code": "a", "port": "http", "extra": {"any": 1}, "child": {"kind": "Pod", "metadata": {"name": 1}},
    }});
    let expected = [
        "metadata.lables UnknownField",
        "spec.lanes OutOfBounds",
        "spec.code OutOfBounds",
        "spec.child.metadata.name WrongType",
    ];
    assert_eq!(faults(schema.check(&object)), expected);
    assert_eq!(schema.walk(&["spec".into(), "mode".into()]).unwrap().description(), Some("How it runs."));
    assert!(catalog.kind("shop.example.com/v0", "Till").is_none());
}

#[test]
fn a_definition_has_the_operations_that_a_server_gives_it() {
    let api = Api::import(&definition("Namespaced")).unwrap();
    let arguments = Arguments::parse(["namespace=a", "name=b", "body.spec.lanes=2"]).unwrap();
    let request = api.operation("patchShopExampleComV1NamespacedTill").unwrap().request(&arguments).unwrap();
    assert_eq!(request.path, "/apis/shop.example.com/v1/namespaces/a/tills/b");
    assert_eq!(
        (request.body.unwrap(), request.content_type.unwrap()),
        (json!({"spec": {"lanes": 2}}), "application/merge-patch+json".into())
    );
    assert!(api.operation("readShopExampleComV1NamespacedTillStatus").is_some());
    assert!(api.operation("readShopExampleComV1NamespacedTillScale").is_none());

    let api = Api::import(&definition("Cluster")).unwrap();
    assert_eq!(api.operation("listShopExampleComV1Till").unwrap().path, "/apis/shop.example.com/v1/tills");
    assert!(api.operations().all(|operation| !operation.id.contains("Namespace")));
}

#[test]
fn a_beta_definition_keeps_unknown_fields() {
    let api = Api::import(&json!({
        "apiVersion": "apiextensions.k8s.io/v1beta1", "kind": "CustomResourceDefinition",
        "spec": {"group": "a.io", "version": "v1", "names": {"kind": "A", "plural": "as"},
                 "validation": {"openAPIV3Schema": {"properties": {"size": {"type": "integer"}}}}},
    }));
    let findings = api.unwrap().kind("a.io/v1", "A").unwrap().schema().check(&json!({"size": "x", "other": 1}));
    assert_eq!(faults(findings), ["size WrongType"]);
}

#[test]
fn references_that_loop_or_lead_nowhere_accept_anything() {
    let definitions = json!({"A": {"$ref": "#/definitions/A"}, "B": {"$ref": "#/definitions/C"}, "L": {"type": "array", "items": {"$ref": "#/definitions/L"}}});
    let api = Api::import(&json!({"swagger": "2.0", "definitions": definitions})).unwrap();
    for name in ["A", "B", "L"] {
        assert_eq!(api.schema(name).unwrap().check(&json!([[]])), []);
        assert!(api.schema(name).unwrap().type_name().ends_with("any"));
    }
}

#[test]
fn other_documents_are_refused() {
    assert_eq!(Api::import(&json!({"kind": "Pod"})).unwrap_err(), ImportError::Unrecognised);
    let error = Api::import(&json!({"kind": "CustomResourceDefinition"})).unwrap_err();
    assert_eq!(error.to_string(), "the CustomResourceDefinition has no valid `spec.group`");
}

fn any_schema() -> impl Strategy<Value = Value> {
    let word =
        "type|object|array|string|items|properties|\\$ref|allOf|enum|required|additionalProperties|pattern|A|\\(";
    prop_oneof![word.prop_map(Value::from), any::<bool>().prop_map(Value::from), any::<i8>().prop_map(Value::from)]
        .prop_recursive(5, 48, 4, move |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..3).prop_map(Value::from),
                prop::collection::vec((word, inner), 0..5).prop_map(Value::from_iter),
            ]
        })
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_schema_imports_and_judges_any_value(schema in any_schema(), value in any_schema()) {
        let api = Api::import(&json!({"swagger": "2.0", "definitions": {"A": schema}, "paths": {"/a": {"get": schema}}})).unwrap();
        prop_assert!(api.schema("A").unwrap().check(&value).iter().all(|finding| !finding.message.is_empty()));
    }
}
