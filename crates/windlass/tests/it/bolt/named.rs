//! A current task and one in a removed version, in each of the three ways to give a body.

use serde_json::{Value, json};
use windlass_testkit::Version;

use super::caller::{as_hashes, as_old_strings, contains, file, run, server, with};

/// Calls `check` with a way to turn an object into parameters, for each way and each server.
fn in_each_form(check: impl Fn(Version, &dyn Fn(&Value) -> Value)) {
    let body = file("");
    let as_file = |object: &Value| {
        std::fs::write(&body, windlass_stack::to_yaml(object)).expect("written");
        json!({"body": body.path()})
    };
    for version in [Version::V1_17, Version::V1_34] {
        for form in [&as_file as &dyn Fn(&Value) -> Value, &as_old_strings, &as_hashes] {
            check(version, form);
        }
    }
}

#[test]
fn a_node_is_created() {
    in_each_form(|version, form| {
        let cluster = server(version);
        let name = cluster.unique_name("node");
        let metadata = json!({"name": name, "labels": {"site": "shop-1", "rack": "2"}});
        let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "spec": {"unschedulable": true}});
        let reply = run(cluster, "swagger_k8s_create_core_v1_node", form(&node)).unwrap();
        assert!(contains(&reply, &node), "{reply}");
        assert_eq!(cluster.get(&format!("/api/v1/nodes/{name}")), Some(reply));
    });
}

#[test]
fn an_ingress_is_replaced_and_the_reply_is_in_the_servers_version() {
    in_each_form(|version, form| {
        let cluster = server(version);
        let namespace = cluster.namespace("ingress");
        let (served, expected) = match version {
            Version::V1_17 => {
                ("networking.k8s.io/v1beta1", json!({"backend": {"serviceName": "new", "servicePort": 80}}))
            }
            _ => (
                "networking.k8s.io/v1",
                json!({"defaultBackend": {"service": {"name": "new", "port": {"number": 80}}}}),
            ),
        };
        let path = format!("/apis/{served}/namespaces/{namespace}/ingresses");
        cluster.create(&path, &json!({"metadata": {"name": "web"}, "spec": {"rules": [{"host": "example.com"}]}}));

        let ingress = json!({"apiVersion": "networking.k8s.io/v1beta1", "kind": "Ingress", "metadata": {"name": "web"},
            "spec": {"backend": {"serviceName": "new", "servicePort": 80}}});
        let parameters = with(form(&ingress), json!({"name": "web", "namespace": namespace}));
        let reply = run(cluster, "swagger_k8s_replace_networking_v1beta1_namespaced_ingress", parameters).unwrap();
        assert_eq!(reply["apiVersion"], served);
        assert_eq!(reply["_warnings"].is_array(), version == Version::V1_34);
        assert_eq!(cluster.get(&format!("{path}/web")).unwrap()["spec"], expected);
    });
}

#[test]
fn a_removed_version_takes_newer_fields_and_keeps_the_selector_that_it_implied() {
    let cluster = server(Version::V1_34);
    let namespace = cluster.namespace("implied");
    let send = |verb: &str, labels: Value, security: Value| {
        let pod = json!({"containers": [{"name": "a", "image": "a"}], "securityContext": security});
        let body =
            json!({"metadata": {"name": "web"}, "spec": {"template": {"metadata": {"labels": labels}, "spec": pod}}});
        let name = (verb == "replace").then_some("web");
        let task = format!("swagger_k8s_{verb}_extensions_v1beta1_namespaced_deployment");
        run(cluster, &task, json!({"namespace": namespace, "name": name, "body": body}))
    };
    assert!(send("create", json!({"app": "web"}), json!({"quite": "unheard-of"})).is_err());
    send("create", json!({"app": "web"}), json!({"seccompProfile": {"type": "RuntimeDefault"}})).unwrap();
    let replaced = send("replace", json!({"app": "web", "tier": "shop"}), json!({})).unwrap();
    assert_eq!(replaced["spec"]["selector"], json!({"matchLabels": {"app": "web"}}));
}
