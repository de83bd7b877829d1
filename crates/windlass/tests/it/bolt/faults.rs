//! One test for each thing that the original tasks got wrong, and for the rest of the protocol.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;

use serde_json::{Value, json};
use windlass_testkit::{Cluster, Version};

use super::caller::{contains, file, message, run, run_raw, server, with};

const LIST_NODES: &str = "swagger_k8s_list_core_v1_node";
const CREATE: &str = "swagger_k8s_create_core_v1_namespaced_config_map";

fn cluster() -> &'static Cluster {
    server(Version::V1_34)
}

/// Runs tasks in a Namespace of one test's own.
struct Place(String);

impl Place {
    fn new() -> Self {
        Self(cluster().namespace("faults"))
    }

    fn run(&self, task: &str, parameters: Value) -> Result<Value, Value> {
        run(cluster(), task, with(json!({"namespace": self.0}), parameters))
    }

    fn config_maps(&self) -> Vec<Value> {
        let list = cluster().get(&format!("/api/v1/namespaces/{}/configmaps", self.0)).expect("a list");
        list["items"].as_array().expect("items").clone()
    }

    fn with_config_maps(names: &[&str]) -> Self {
        let place = Self::new();
        for name in names {
            place.run(CREATE, json!({"metadata": {"name": name, "labels": {"in": place.0}}})).expect("created");
        }
        place
    }
}

#[test]
fn the_token_authenticates_and_a_refusal_carries_the_apis_status() {
    assert_eq!(run(cluster(), LIST_NODES, json!({})).unwrap()["kind"], "NodeList");
    let refusal = run(cluster(), LIST_NODES, json!({"token": cluster().nobody_token()})).unwrap_err();
    assert!(contains(&refusal["_error"]["details"], &json!({"code": 403, "reason": "Forbidden"})), "{refusal}");
    assert!(refusal["_error"]["msg"].as_str().unwrap().contains("nobody"));
    assert!(!refusal.to_string().contains(cluster().nobody_token()));
}

#[test]
fn a_log_that_never_ends_is_given_up() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        let (mut stream, line) = (listener.accept().unwrap().0, "x".repeat(1000) + "\n");
        BufReader::new(&stream).lines().find(|line| line.as_ref().unwrap().is_empty());
        stream.write_all(b"HTTP/1.1 200 OK\r\n\r\n").unwrap();
        while stream.write_all(line.as_bytes()).is_ok() {}
    });
    let task = "kubernetes::swagger_k8s_read_core_v1_namespaced_pod_log";
    let input = json!({"_task": task, "kube_api": server, "namespace": "shop", "name": "web", "follow": true});
    assert!(message(run_raw(&input)).contains("longer than the limit of 32 MiB"));
}

#[test]
fn tls_is_verified_unless_it_is_turned_off() {
    assert!(message(run(cluster(), LIST_NODES, json!({"ca_file": null}))).contains("certificate"));
    assert!(run(cluster(), LIST_NODES, json!({"ca_file": null, "insecure_skip_tls_verify": true})).is_ok());
    assert!(
        run(cluster(), LIST_NODES, json!({"ca_file": null, "_target": {"insecure_skip_tls_verify": true}})).is_ok()
    );
    assert!(message(run(cluster(), LIST_NODES, json!({"ca_file": "missing.pem"}))).contains("missing.pem"));
}

#[test]
fn a_remote_target_supplies_the_connection_to_its_own_server_alone() {
    let target = json!({"kube_api": cluster().url(), "token": cluster().token(), "ca_file": cluster().ca_file()});
    let input = json!({"_task": format!("other::{LIST_NODES}"), "_target": target});
    assert_eq!(run_raw(&input).unwrap()["kind"], "NodeList");
    let elsewhere = windlass_testkit::FaultProxy::for_cluster(cluster());
    let refusal = run_raw(&with(input, json!({"kube_api": elsewhere.url()}))).unwrap_err();
    assert!(matches!(refusal["_error"]["details"]["code"].as_u64(), Some(401 | 403)), "{refusal}");
}

#[test]
fn a_dry_run_of_a_delete_is_dry_whatever_else_is_given() {
    let place = Place::with_config_maps(&["a"]);
    let manifest = file("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n");
    for dry in [json!({"dry_run": "All"}), json!({"_noop": true})] {
        for more in [
            json!({"metadata": "{'name'=>'a'}"}),
            json!({"body": {"gracePeriodSeconds": 0}}),
            json!({"body": manifest.path()}),
        ] {
            place
                .run(
                    "swagger_k8s_delete_core_v1_namespaced_config_map",
                    with(with(json!({"name": "a"}), dry.clone()), more),
                )
                .unwrap();
            assert_eq!(place.config_maps().len(), 1);
        }
    }
}

#[test]
fn a_noop_is_judged_by_the_server() {
    let refusal = Place::with_config_maps(&["a"]).run(CREATE, json!({"metadata": {"name": "a"}, "_noop": true}));
    assert_eq!(refusal.unwrap_err()["_error"]["details"]["reason"], "AlreadyExists");
}

#[test]
fn lower_cased_keys_reach_the_server_and_secrets_come_back_hidden() {
    let place = Place::new();
    let parameters = json!({"metadata": {"name": "db"}, "stringdata": "{'word'=>'hunter2'}"});
    let mut created = place.run("swagger_k8s_create_core_v1_namespaced_secret", parameters).unwrap();
    assert_eq!(created["_sensitive"].take()["data"]["word"], "aHVudGVyMg==");
    assert_eq!(created["metadata"]["name"], "db");
    let selector = json!({"field_selector": format!("metadata.namespace={};metadata.name=db", place.0)});
    let mut listed = run(cluster(), "swagger_k8s_list_core_v1_secret_for_all_namespaces", selector).unwrap();
    assert_eq!(listed["_sensitive"].take()["items"][0]["data"]["word"], "aHVudGVyMg==");
    assert!(!format!("{created}{listed}").contains("aHVudGVyMg"));
}

#[test]
fn what_a_task_returned_can_be_sent_back_as_a_body() {
    let place = Place::new();
    let secret =
        |verb: &str, parameters| place.run(&format!("swagger_k8s_{verb}_core_v1_namespaced_secret"), parameters);
    let mut body = secret("create", json!({"metadata": {"name": "db"}, "stringdata": {"word": "hunter2"}})).unwrap();
    body["metadata"]["labels"] = json!({"seen": "yes"});
    let replaced = secret("replace", json!({"name": "db", "body": body})).unwrap();
    assert_eq!(replaced["metadata"]["labels"]["seen"], "yes");
    assert_eq!(replaced["_sensitive"]["data"]["word"], "aHVudGVyMg==");

    let item = secret("list", json!({})).unwrap()["items"][0].take();
    secret("delete", json!({"name": "db", "body": item})).unwrap();
    assert_eq!(secret("list", json!({})).unwrap()["items"], json!([]));
}

#[test]
fn every_spelling_of_a_structure_gives_the_same_object_with_its_text_unaltered() {
    let place = Place::new();
    let data = json!({"a": "1,2;3=>\"4\"", "b": "true"});
    let whole = json!({"metadata": {"name": "a"}, "data": data});
    let saved_on_windows = file(&format!("\u{feff}{}", windlass_stack::to_yaml(&whole).replace('\n', "\r\n")));
    let fields = [
        data.clone(),
        data.to_string().into(),
        r#"{'a'=>'1,2;3=>"4"';'b'=>'true'}"#.into(),
        r#"{a: '1,2;3=>"4"', b: "true"}"#.into(),
        windlass_stack::to_yaml(&data).into(),
    ];
    let fields = fields.map(|data| json!({"metadata": {"name": "a"}, "data": data}));
    let bodies =
        [whole.to_string().into(), windlass_stack::to_yaml(&whole).into(), json!(saved_on_windows.path()), whole];
    for parameters in fields.into_iter().chain(bodies.map(|body| json!({"body": body}))) {
        let reply = place.run(CREATE, with(parameters.clone(), json!({"_noop": true})));
        assert_eq!(reply.unwrap()["data"], data, "{parameters}");
    }
}

#[test]
fn parameters_are_laid_over_a_body_with_a_warning() {
    let body = json!({"metadata": {"name": "a", "labels": {"k": "v"}}});
    let reply = Place::new().run(CREATE, json!({"body": body, "metadata": "{'name'=>'b'}"})).unwrap();
    assert!(contains(&reply["metadata"], &json!({"name": "b", "labels": {"k": "v"}})) && reply["_warnings"].is_array());
}

#[test]
fn bad_input_is_named_and_sends_nothing() {
    let place = Place::new();
    let (two, none) = (file("metadata: {name: a}\n---\nmetadata: {name: b}\n"), file(""));
    for (parameters, expected) in [
        (json!({"body": "missing.yaml", "metadata": {"name": "a"}}), "missing.yaml"),
        (json!({"body": two.path()}), "2 documents"),
        (json!({"body": none.path()}), "0 documents"),
        (json!({"metadata": "{'name'=>'a'"}), "`metadata` cannot be read"),
        (json!({"metadata": {"name": "a", "lables": {}}}), "labels"),
        (json!({"metadata": {"name": "a"}, "dryrun": "All"}), "did you mean `dry_run`"),
        (json!({"metadata": {"name": "a"}, "_noop": "yes"}), "true or false"),
        (json!({"metadata": {"name": "a"}, "kube_api": null}), "`kube_api` is missing"),
        (json!({"metadata": {"name": "a"}, "namespace": "a/../b"}), "must not contain"),
    ] {
        let message = message(place.run(CREATE, parameters));
        assert!(message.contains(expected), "{message}");
    }
    assert!(place.config_maps().is_empty());
    assert!(message(run_raw(&json!([]))).contains("not an object"));
}

#[test]
fn a_stale_replace_is_a_conflict_and_one_with_no_body_is_refused() {
    let place = Place::with_config_maps(&["a"]);
    let task = "swagger_k8s_replace_core_v1_namespaced_config_map";
    let stale = with(place.config_maps().remove(0), json!({"data": {"by": "second"}}));
    place.run(task, json!({"name": "a", "data": {"by": "first"}})).unwrap();
    let conflict = place.run(task, json!({"name": "a", "body": stale})).unwrap_err();
    assert!(contains(&conflict["_error"]["details"], &json!({"code": 409, "reason": "Conflict"})), "{conflict}");
    assert!(message(place.run(task, json!({"name": "a"}))).contains("body"));
    assert_eq!(place.config_maps()[0]["data"]["by"], "first");
}

#[test]
fn a_limit_gives_one_page_and_a_token_for_the_next() {
    let place = Place::with_config_maps(&["a", "b"]);
    let task = "swagger_k8s_list_core_v1_config_map_for_all_namespaces";
    let page = json!({"label_selector": format!("in={}", place.0), "limit": "1"});
    let first = run(cluster(), task, page.clone()).unwrap();
    let second = run(cluster(), task, with(page, json!({"continue": first["metadata"]["continue"]}))).unwrap();
    assert_eq!([&first, &second].map(|page| page["items"][0]["metadata"]["name"].as_str()), [Some("a"), Some("b")]);
}

#[test]
fn operations_that_the_original_lacked_have_tasks() {
    let place = Place::with_config_maps(&["a"]);
    let patch = "swagger_k8s_patch_core_v1_namespaced_config_map";
    place.run(patch, json!({"name": "a", "data": {"x": "1"}, "patch_type": "merge"})).unwrap();
    place.run(patch, json!({"name": "a", "body": [{"op": "add", "path": "/data/y", "value": "2"}]})).unwrap();
    let read = place.run("swagger_k8s_read_core_v1_namespaced_config_map", json!({"name": "a"})).unwrap();
    assert_eq!(read["data"], json!({"x": "1", "y": "2"}));
    let watch = json!({"watch": true, "timeout_seconds": 1, "resource_version": "0"});
    let watched = place.run("swagger_k8s_list_core_v1_namespaced_config_map", watch).unwrap();
    assert_eq!(watched["events"][0]["object"]["metadata"]["name"], "a");
}
