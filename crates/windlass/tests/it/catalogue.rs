//! `explain` and `api`.

use serde_json::{Value, json};
use windlass_testkit::{cluster, eventually};

use crate::harness::Project;

const TILLS: &str = "\
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: tills.catalogue.example.com}
spec:
  group: catalogue.example.com
  scope: Namespaced
  names: {kind: Till, plural: tills}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          spec:
            type: object
            properties:
              lanes: {type: integer, minimum: 1, description: How many queues it serves.}
              mode: {type: string, enum: [open, shut]}
";

const TILL: &str = "apiVersion: catalogue.example.com/v1\nkind: Till\nmetadata: {name: a}\nspec: {lane: 2}\n";

fn named<'v>(list: &'v Value, name: &str) -> &'v Value {
    list.as_array().unwrap().iter().find(|entry| entry["name"] == name).unwrap_or_else(|| panic!("no {name} in {list}"))
}

#[test]
fn explain_shows_a_field_by_any_name_of_its_kind() {
    for kind in ["Deployment", "deployments", "deploy", "Deployment.apps"] {
        Project::new().run(&format!("explain {kind}.spec.strategy")).succeeds().says("one of Recreate, RollingUpdate");
    }
    let container = Project::new().run("explain Pod.spec.containers -o json").succeeds().json();
    assert_eq!((&container["type"], &container["required"]), (&json!("[]Container"), &json!(true)));
    assert_eq!(named(&container["fields"], "name")["required"], true);
}

#[test]
fn explain_picks_the_version_that_the_minor_serves() {
    let version = |line| Project::new().run(line).succeeds().json()["apiVersion"].clone();
    assert_eq!(version("explain CronJob -o json"), "batch/v1");
    assert_eq!(version("explain CronJob -o json --kube-version 1.20"), "batch/v1beta1");
    assert_eq!(version("explain Event -o json"), "v1");
    assert_eq!(version("explain Event.events.k8s.io.note -o json"), "events.k8s.io/v1");
}

#[test]
fn explain_covers_google_kinds_operations_and_types_that_contain_themselves() {
    let project = Project::new();
    for path in ["VmwareNodePool.config.replicas", "VmwareNodePool.spec.config.replicas"] {
        project.run(&format!("explain {path}")).succeeds().says("spec.config.replicas  integer");
    }
    project.run("explain swagger_k8s_create_core_v1_node").succeeds().says("POST /api/v1/nodes").says("dryRun");
    project.run("explain crd --recursive").succeeds().says("openAPIV3Schema");
}

#[test]
fn a_wrong_name_gets_the_nearest_right_one() {
    let project = Project::new();
    project.run("explain Deploymnet").fails().says("did you mean `Deployment`?");
    project.run("explain Pod.spec.contaners").fails().says("did you mean `containers`?");
    project.run("explain createCoreV1Nod").fails().says("did you mean `createCoreV1Node`?");
}

#[test]
fn the_cluster_explains_what_only_it_knows() {
    let project = Project::new().with_env("KUBECONFIG", cluster().kubeconfig());
    cluster().kubectl_with_input(&["apply", "-f", "-"], TILLS);
    eventually("the kind is published", || {
        project.run("explain Till.spec.lanes --live").stdout.contains("How many queues")
    });
    project.run("explain Till --kube-version 1.34").fails();
}

#[test]
fn list_finds_operations_by_every_word() {
    let found = Project::new().run("api list patch ingress status -o json").succeeds().json();
    let brief = |entry: &Value| (entry["id"].as_str().unwrap().to_owned(), entry["served"] == true);
    let expected = [
        ("patchNetworkingV1NamespacedIngressStatus".to_owned(), true),
        ("patchExtensionsV1beta1NamespacedIngressStatus".to_owned(), false),
        ("patchNetworkingV1beta1NamespacedIngressStatus".to_owned(), false),
    ];
    assert_eq!(found.as_array().unwrap().iter().map(brief).collect::<Vec<_>>(), expected);
}

#[test]
fn an_added_definition_checks_objects_until_it_is_removed() {
    let project = Project::new();
    project.write("till.yaml", TILL);
    project.run("validate").succeeds().says("no schema");
    project.run_with_input("api add -", TILLS).succeeds().says("Added tills.catalogue.example.com");
    project.run("validate").fails().says("did you mean `lanes`?");
    project.run("api list till").succeeds().says("createCatalogueExampleComV1NamespacedTill");
    project.run_with_input("api add -", TILLS).succeeds().says("Replaced");
    project.run("api remove tills.catalogue.example.com").succeeds();
    project.run("validate").succeeds().says("no schema");
}

#[test]
fn a_file_that_describes_nothing_adds_nothing() {
    let project = Project::new();
    project.run_with_input("api add -", TILL).fails().says("holds no CustomResourceDefinition");
    project
        .run_with_input("api add -", &format!("{TILLS}---\nkind: CustomResourceDefinition\n"))
        .fails()
        .says("spec.group");
    assert!(!project.home().exists());
}

#[test]
fn the_first_stored_format_opens_and_a_later_one_is_named() {
    let project = Project::new();
    let stored = project.home().join("apis/shelves-v1.json");
    std::fs::create_dir_all(stored.parent().unwrap()).unwrap();
    std::fs::write(&stored, include_str!("../fixtures/added-api-1.json")).unwrap();
    project
        .run("call shelves.shelves.get name=shelves/a --print")
        .succeeds()
        .says("https://shelves.googleapis.com/v1/shelves/a");

    std::fs::write(&stored, r#"{"format": 2}"#).unwrap();
    project.run("api list").fails().says("newer windlass");
    project.run("api remove shelves-v1").succeeds();
}

#[test]
fn diff_names_what_a_minor_stops_serving() {
    let differences = Project::new().run("api diff 1.25 1.26 -o json").succeeds().json();
    assert_eq!(named(&differences["kinds"], "autoscaling/v2beta2 HorizontalPodAutoscaler")["change"], "removed");
    assert_eq!(named(&differences["kinds"], "flowcontrol.apiserver.k8s.io/v1beta3 FlowSchema")["change"], "added");
    Project::new().run("api diff 1.21 1.34").succeeds().says("+ v1 Pod.spec.hostUsers  boolean");
}

#[test]
fn diff_compares_two_documents_field_by_field() {
    let project = Project::new();
    project
        .write("old.yaml", TILLS)
        .write("new.yaml", &TILLS.replace("shut]}", "busy]}\n              code: {type: string}"));
    project.edit("new.yaml", "type: integer, minimum: 1", "type: string");
    let expected = "\
Fields
  + catalogue.example.com/v1 Till.spec.code  string
  ~ catalogue.example.com/v1 Till.spec.lanes  integer → string
  ~ catalogue.example.com/v1 Till.spec.mode  no longer allows `shut`; now allows `busy`

1 added, 0 removed, 2 changed
";
    assert_eq!(project.run("api diff old.yaml new.yaml").succeeds().stdout, expected);
}

#[test]
fn init_points_each_file_at_a_schema_whose_references_resolve() {
    fn check_references(value: &Value, root: &Value) {
        if let Some(target) = value["$ref"].as_str() {
            assert!(root.pointer(&target[1..]).is_some_and(Value::is_object), "{target}");
        }
        let children =
            value.as_object().into_iter().flat_map(|map| map.values()).chain(value.as_array().into_iter().flatten());
        children.for_each(|child| check_references(child, root));
    }
    let project = Project::new();
    project.run("init").succeeds();
    for (file, field) in
        [("windlass.yaml", "depends-on"), ("app/web.yaml", "imagePullPolicy"), ("clusters/site.yaml", "onPremVersion")]
    {
        let text = std::fs::read_to_string(project.path(file)).unwrap();
        let link = text.lines().next().unwrap().strip_prefix("# yaml-language-server: $schema=").unwrap();
        let schema = std::fs::read_to_string(project.path(file).with_file_name(link)).unwrap();
        assert!(schema.contains(field), "{file}");
        let schema = serde_json::from_str(&schema).unwrap();
        check_references(&schema, &schema);
    }
    project.run("validate").succeeds().never_says("warning");
}

#[test]
fn the_schema_of_the_settings_has_the_keys_that_are_read() {
    let project = Project::new();
    let schema = project.run("api schema windlass.yaml").succeeds().json();
    for (pointer, file) in [
        ("", "zzzzzz: 1"),
        ("/properties/google", "google: {zzzzzz: 1}"),
        ("/properties/clusters/additionalProperties", "clusters: {a: {zzzzzz: 1}}"),
        ("/properties/sources/items", "sources: [{zzzzzz: 1}]"),
    ] {
        let keys: Vec<_> =
            schema.pointer(pointer).unwrap()["properties"].as_object().unwrap().keys().cloned().collect();
        project
            .write("windlass.yaml", file)
            .run("validate")
            .fails()
            .says(&format!("the keys here are {}\n", keys.join(", ")));
    }
}
