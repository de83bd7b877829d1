//! `windlass call`, against a real API server and the GKE On-Prem emulator.

use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;

use serde_json::{Value, json};
use windlass_sandbox::gke::{Emulator, EmulatorSettings};
use windlass_testkit::{Fault, FaultProxy, cluster, eventually};

use crate::harness::Project;

fn add_config_maps(namespace: &str, names: &[&str]) {
    for name in names {
        let object = json!({"metadata": {"name": name, "labels": {"ours": "yes"}}, "data": {"key": "old"}});
        cluster().create(&format!("/api/v1/namespaces/{namespace}/configmaps"), &object);
    }
}

fn names(items: &Value) -> Vec<&str> {
    items.as_array().unwrap().iter().map(|item| item["metadata"]["name"].as_str().unwrap()).collect()
}

#[test]
fn a_call_is_one_request_with_arguments_typed_by_the_schema() {
    let (project, ns) = Project::on(cluster(), "call");
    let proxy = FaultProxy::for_cluster(cluster());
    let project = project.with_env("KUBECONFIG", proxy.kubeconfig(cluster().token()));
    project.write("body.yaml", "metadata: {name: flags}\n");
    let line =
        format!("call create_core_v1_namespaced_config_map -n {ns} body=@body.yaml body.data.n=3 body.immutable=true");
    let printed = project.run(&format!("{line} --print")).succeeds().json();
    assert_eq!(printed["url"], format!("{}/api/v1/namespaces/{ns}/configmaps", proxy.url().replace("http:", "https:")));
    project.run(&format!("{line} dryRn=All")).fails().says("did you mean `dryRun`");
    assert!(proxy.requests().is_empty());
    let made = project.run(&line).succeeds().json();
    assert_eq!((&made["data"]["n"], &made["immutable"]), (&json!("3"), &json!(true)));
    assert_eq!(made["metadata"]["managedFields"][0]["manager"], "windlass-call");
    assert_eq!(proxy.requests().len(), 1);
}

#[test]
fn what_cannot_be_one_plain_request_is_refused_with_a_next_step() {
    let project = Project::new();
    project.run("call connectCoreV1PostNamespacedPodExec").fails().says("kubectl exec");
    project.run("call createCoreV1Nod").fails().says("createCoreV1Node");
    project.run("call deleteCoreV1Namespace name=a/status").fails().says("must not contain `/`");
    project
        .write("two.yaml", "a: 1\n---\nb: 2\n")
        .run("call createCoreV1Node body=@two.yaml")
        .fails()
        .says("2 documents");
}

#[test]
fn the_pages_of_a_list_become_one_document() {
    let (project, ns) = Project::on(cluster(), "pages");
    add_config_maps(&ns, &["a", "b", "c", "d", "e"]);
    let line = format!("call listCoreV1NamespacedConfigMap namespace={ns} labelSelector=ours=yes limit=2");
    let list = project.run(&line).succeeds().json();
    assert_eq!((names(&list["items"]), &list["kind"]), (vec!["a", "b", "c", "d", "e"], &json!("ConfigMapList")));
    let yaml = project.run(&format!("{line} -o yaml")).succeeds().stdout;
    assert_eq!(windlass_stack::read_text("output", &yaml).unwrap()[0]["items"], list["items"]);
    let first = project.run(&format!("{line} --one-page")).succeeds().json();
    assert!(names(&first["items"]) == ["a", "b"] && first["metadata"]["continue"].is_string());
}

#[test]
fn every_type_of_patch_works() {
    let (project, ns) = Project::on(cluster(), "patch");
    add_config_maps(&ns, &["one"]);
    let patch = |rest: &str| project.run(&format!("call patchCoreV1NamespacedConfigMap -n {ns} name=one {rest}"));
    patch("body.data.strategic=1").succeeds();
    patch("body.data.merge=1 --patch-type merge").succeeds();
    patch(r#"body=[{"op":"remove","path":"/data/key"}]"#).succeeds();
    let patched = patch("body.data.apply=1 --patch-type apply").succeeds().json();
    assert_eq!(patched["data"], json!({"apply": "1", "merge": "1", "strategic": "1"}));
}

#[test]
fn a_dry_delete_with_a_body_deletes_nothing() {
    let (project, ns) = Project::on(cluster(), "dry");
    add_config_maps(&ns, &["one"]);
    for dry in ["--dry-run", "dryRun=All"] {
        project
            .run(&format!("call deleteCoreV1NamespacedConfigMap -n {ns} name=one body.gracePeriodSeconds=0 {dry}"))
            .succeeds();
    }
    assert!(cluster().get(&format!("/api/v1/namespaces/{ns}/configmaps/one")).is_some());
}

#[test]
fn a_replace_needs_no_version_but_respects_one() {
    let (project, ns) = Project::on(cluster(), "replace");
    let budget = json!({"metadata": {"name": "web"}, "spec": {"minAvailable": 1}});
    cluster().create(&format!("/apis/policy/v1/namespaces/{ns}/poddisruptionbudgets"), &budget);
    let line = format!(
        "call replacePolicyV1NamespacedPodDisruptionBudget -n {ns} name=web body={budget} body.spec.minAvailable=2"
    );
    assert_eq!(project.run(&line).succeeds().json()["spec"]["minAvailable"], 2);
    project.run(&format!("{line} body.metadata.resourceVersion=1")).fails().says("409 Conflict");
}

#[test]
fn a_removed_version_is_converted_even_for_a_user_with_rights_to_the_new_group_alone() {
    let (project, ns) = Project::on(cluster(), "removed");
    let user = cluster().new_user();
    let rbac = format!("/apis/rbac.authorization.k8s.io/v1/namespaces/{ns}");
    let rule = json!({"apiGroups": ["networking.k8s.io"], "resources": ["ingresses"], "verbs": ["*"]});
    cluster().create(&format!("{rbac}/roles"), &json!({"metadata": {"name": "r"}, "rules": [rule]}));
    let (role, subject) = (json!({"kind": "Role", "name": "r"}), json!({"kind": "User", "name": user.name}));
    cluster().create(
        &format!("{rbac}/rolebindings"),
        &json!({"metadata": {"name": "r"}, "roleRef": role, "subjects": [subject]}),
    );
    project.run("call listPolicyV1beta1PodSecurityPolicy").fails().says("no successor");
    let project = project.with_env("KUBECONFIG", user.kubeconfig);
    eventually("the role takes effect", || {
        project.run(&format!("call listNetworkingV1NamespacedIngress -n {ns}")).code == Some(0)
    });
    let body = "body.metadata.name=web body.spec.backend.serviceName=web body.spec.backend.servicePort=80";
    let made = project
        .run(&format!("call createExtensionsV1beta1NamespacedIngress -n {ns} {body}"))
        .succeeds()
        .says("converted");
    assert_eq!(made.json()["spec"]["defaultBackend"]["service"], json!({"name": "web", "port": {"number": 80}}));
    project.run(&format!("call readExtensionsV1beta1NamespacedIngress -n {ns} name=none")).fails().says("404 NotFound");
}

#[test]
fn a_custom_resource_is_found_in_the_clusters_own_description() {
    let (project, ns) = Project::on(cluster(), "custom");
    let spec = json!({"type": "object", "properties": {"size": {"type": "integer"}}});
    let schema = json!({"openAPIV3Schema": {"type": "object", "properties": {"spec": spec}}});
    let definition = json!({"metadata": {"name": "gizmos.call.example"}, "spec": {
        "group": "call.example", "scope": "Namespaced", "names": {"kind": "Gizmo", "plural": "gizmos"},
        "versions": [{"name": "v1", "served": true, "storage": true, "schema": schema}],
    }});
    cluster().create("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &definition);
    eventually("the kind is described", || cluster().get("/openapi/v3/apis/call.example/v1").is_some());
    let line = format!("call createCallExampleV1NamespacedGizmo -n {ns} body.metadata.name=one");
    project.run(&format!("{line} body.spec.sise=3")).fails().says("`size`");
    assert_eq!(project.run(&format!("{line} body.spec.size=3")).succeeds().json()["spec"]["size"], 3);
    project.run("call listCallExampleV1NamespacedGismo").fails().says("listCallExampleV1NamespacedGizmo");
}

#[test]
fn secret_values_appear_only_when_asked_for() {
    let (project, ns) = Project::on(cluster(), "secret");
    let (plain, encoded) = ("hunter2hunter2", "aHVudGVyMmh1bnRlcjI");
    let copy = "body.metadata.annotations.kubectl.kubernetes.io/last-applied-configuration";
    let create = format!("createCoreV1NamespacedSecret body.stringData.key={plain} {copy}={plain} body.metadata.name");
    for line in [
        &format!("{create}=one --print"),
        &format!("{create}=one"),
        &format!("{create}=two"),
        "listCoreV1NamespacedSecret",
        "listCoreV1NamespacedSecret limit=1",
        "listCoreV1NamespacedSecret watch=true resourceVersion=0 timeoutSeconds=1",
    ] {
        project
            .run(&format!("call {line} -n {ns} -v"))
            .succeeds()
            .says("(secret)")
            .never_says(plain)
            .never_says(encoded);
    }
    project.run(&format!("call readCoreV1NamespacedSecret -n {ns} name=one --show-secrets")).succeeds().says(encoded);
}

#[test]
fn a_watch_prints_events_as_they_come_and_ends_with_its_reader() {
    let (project, ns) = Project::on(cluster(), "watch");
    add_config_maps(&ns, &["a"]);
    let arguments = ["call", "listCoreV1NamespacedConfigMap", "-n", &ns, "watch=true", "labelSelector=ours=yes"];
    let mut child = project.command(&arguments).stdout(Stdio::piped()).spawn().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    for (expected, next) in [("a", "b"), ("b", "c")] {
        let event: Value = serde_json::from_str(&lines.next().unwrap().unwrap()).unwrap();
        assert_eq!(event["object"]["metadata"]["name"], expected);
        add_config_maps(&ns, &[next]);
    }
    drop(lines);
    add_config_maps(&ns, &["d"]);
    assert!(child.wait().unwrap().success());
}

/// No container runs in a test, so a stand-in serves the log.
#[test]
fn a_log_is_text_with_no_escape_codes() {
    let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    let kubelet = std::thread::spawn(move || {
        let (mut socket, _) = listener.accept().unwrap();
        let head: Vec<_> =
            BufReader::new(&socket).lines().map(Result::unwrap).take_while(|it| !it.is_empty()).collect();
        socket.write_all(b"HTTP/1.1 200 OK\r\n\r\n{\"a\": 1}\n\x1b[2Jtwo\n").unwrap();
        head
    });
    let log =
        Project::new().run(&format!("call readCoreV1NamespacedPodLog -n shop name=web follow=true --server {server}"));
    assert_eq!(log.succeeds().stdout, "{\"a\": 1}\n\\u001b[2Jtwo\n");
    assert_eq!(kubelet.join().unwrap()[0], "GET /api/v1/namespaces/shop/pods/web/log?follow=true HTTP/1.1");
}

#[test]
fn a_create_whose_reply_is_lost_is_not_sent_again() {
    let (project, ns) = Project::on(cluster(), "lost");
    let proxy = FaultProxy::for_cluster(cluster());
    proxy.fail_once(Fault::ResetAfter, |_| true);
    let project = project.with_env("KUBECONFIG", proxy.kubeconfig(cluster().token()));
    let line = format!("call createCoreV1NamespacedConfigMap -n {ns} body.metadata.generateName=once-");
    project.run(&line).fails().says("may have been carried out");
    assert_eq!(proxy.requests().len(), 1);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_google_operation_is_followed_and_a_google_list_is_joined() {
    let emulator = Emulator::start(EmulatorSettings {
        operation_time: std::time::Duration::from_millis(100),
        ..EmulatorSettings::default()
    })
    .unwrap();
    let server = emulator.serve(([127, 0, 0, 1], 0).into()).await.unwrap();
    let project = Project::new().with_env("GCP_API_ENDPOINT", server.url()).with_env("GCP_ACCESS_TOKEN", "any");
    let call = |method: &str, rest: &str| {
        let parent = "parent=projects/acme-edge/locations/us-west1";
        project
            .run(&format!("call gkeonprem.projects.locations.vmwareAdminClusters.{method} {parent} {rest}"))
            .succeeds()
            .json()
    };
    for name in ["one", "two", "three"] {
        let membership = format!("body.membership=projects/acme-edge/locations/global/memberships/{name}");
        let operation = call("enroll", &format!("body.vmwareAdminClusterId={name} {membership} --wait"));
        assert_eq!((&operation["done"], &operation["error"]), (&json!(true), &Value::Null));
    }
    let list = call("list", "pageSize=2");
    assert_eq!((list["vmwareAdminClusters"].as_array().unwrap().len(), list.get("nextPageToken")), (3, None));
}

#[test]
fn what_would_widen_or_misdirect_a_delete_is_refused() {
    let project = Project::new();
    let delete = "call deleteCoreV1CollectionNamespacedPod --print namespace=prod";
    project.run(&format!("{delete} -n prod labelSelector=app=web")).succeeds();
    project.run(&format!("{delete} labelSelector=")).fails().says("`labelSelector` is empty");
    project.run(&format!("{delete} -n staging")).fails().says("`namespace` may be given only once");
    project.run(&format!("{delete} --kubeconfig missing")).fails().says("missing");
}

#[test]
fn a_body_file_gets_the_warnings_of_any_other() {
    let project = Project::new();
    project.write("body.yaml", "kind: Secret\nstringData:\n  a: !hunter2\n  b: &hunter2\nkind: Secret\n");
    let ran = project.run("call createCoreV1NamespacedSecret -n a body=@body.yaml --print").succeeds();
    let ran = ran.says("duplicate key `kind`").never_says("hunter2");
    assert_eq!(ran.stderr.matches("this value is empty").count(), 2);
}

#[test]
fn a_patch_that_cannot_be_decoded_shows_none_of_the_secret() {
    let (project, ns) = Project::on(cluster(), "patch");
    let secret = json!({"metadata": {"name": "db"}, "data": {"password": "aHVudGVyMg=="}});
    cluster().create(&format!("/api/v1/namespaces/{ns}/secrets"), &secret);
    for body in [r#"[{"op":"add","path":"/data/user","value":"no-base64!"}]"#, r#"{"data":{"user":"no-base64!"}}"#] {
        let patch = format!("call patchCoreV1NamespacedSecret -n {ns} name=db body={body}");
        project.run(&patch).fails().says("base64").never_says("aHVudGVyMg");
    }
}
