use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;

use serde_json::json;
use windlass_testkit::{Cluster, Version, cluster_with_nodes, eventually};

#[test]
#[ignore = "slow: starts old servers"]
fn old_versions_start_and_serve_their_optional_apis() {
    for (version, name, path) in [
        (Version::V1_17, "v1.17.5", "/apis/extensions/v1beta1/deployments"),
        (Version::V1_21, "v1.21.2", "/apis/rbac.authorization.k8s.io/v1alpha1/roles"),
    ] {
        let cluster = Cluster::start(version);
        assert!(cluster.get("/version").unwrap()["gitVersion"].as_str().unwrap().starts_with(name));
        assert!(cluster.get(path).is_some());

        let folder = cluster.kubeconfig().parent().unwrap().to_owned();
        let address = cluster.url().trim_start_matches("https://").to_owned();
        drop(cluster);
        eventually("the server and its files are gone", || {
            std::net::TcpStream::connect(&address).is_err() && !folder.exists()
        });
    }
}

#[tokio::test]
async fn each_credential_has_its_rights() {
    let cluster = cluster_with_nodes();
    let may_list_secrets = |credential: &[&str]| {
        let mut kubectl = cluster.kubectl_command();
        kubectl.env("KUBECONFIG", "/dev/null").args(["get", "secrets", "--server", cluster.url()]);
        kubectl
            .arg("--certificate-authority")
            .arg(cluster.ca_file())
            .args(credential)
            .output()
            .unwrap()
            .status
            .success()
    };
    let (certificate, key) = cluster.client_certificate();
    assert!(may_list_secrets(&["--token", cluster.token()]));
    assert!(may_list_secrets(&[
        "--client-certificate",
        certificate.to_str().unwrap(),
        "--client-key",
        key.to_str().unwrap()
    ]));
    assert!(!may_list_secrets(&["--token", cluster.nobody_token()]));
}

#[test]
fn credentials_and_etcd_are_closed_to_other_users() {
    let cluster = cluster_with_nodes();
    let folder = cluster.kubeconfig().parent().unwrap().to_owned();
    let mode = |name| folder.join(name).metadata().unwrap().permissions().mode() & 0o777;
    assert_eq!([".", "kubeconfig", "tokens.csv", "admin.key"].map(mode), [0o700, 0o600, 0o600, 0o600]);
    assert!(folder.join("etcd.sock:0").exists());
}

#[test]
fn the_audit_log_lists_one_users_writes() {
    let cluster = cluster_with_nodes();
    let (namespace, user, mark) = (cluster.namespace("audit"), cluster.new_admin(), cluster.audit_mark());
    let create = ["create", "configmap", "-n", &namespace, "--token", &user.token];
    cluster.kubectl(&[&create[..], &["rehearsed", "--dry-run=server"]].concat());
    cluster.kubectl(&[&create[..], &["real"]].concat());
    cluster.kubectl(&["create", "configmap", "-n", &namespace, "someone-elses"]);
    let names: Vec<_> = cluster.writes_since(mark, &user.name).into_iter().map(|write| write.name).collect();
    assert_eq!(names, ["real"]);
}

#[test]
fn the_api_server_never_dials_a_webhook() {
    let cluster = cluster_with_nodes();
    let namespace = cluster.namespace("egress");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    listener.set_nonblocking(true).unwrap();
    let webhook = json!({
        "name": "egress.example.com",
        "admissionReviewVersions": ["v1"],
        "sideEffects": "None",
        "clientConfig": {"url": format!("https://{}", listener.local_addr().unwrap())},
        "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": namespace}},
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"], "resources": ["secrets"]}],
    });
    cluster.create(
        "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations",
        &json!({"metadata": {"name": namespace}, "webhooks": [webhook]}),
    );
    let (path, secret) =
        (format!("/api/v1/namespaces/{namespace}/secrets"), json!({"metadata": {"generateName": "s"}}));
    eventually("the webhook is in force", || {
        cluster.request("POST", &path, Some(("application/json", &secret))).is_err()
    });
    assert!(listener.accept().is_err());
}
