//! Every way of connecting ends with the server saying who we are.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde_json::{Value, json};
use tempfile::TempDir;
use windlass_kube_client::{Client, ConnectOptions, Environment, Error, Target};
use windlass_testkit::cluster;
use windlass_transport::{Budget, Method, Request};

const EXEC_VERSION: &str = "client.authentication.k8s.io/v1";

/// A folder for a kubeconfig and the files that it names by relative paths.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        folder.write("ca.crt", cluster().ca_pem());
        folder
    }

    fn write(&self, name: &str, text: &str) {
        std::fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn connect(&self, user: Value) -> Client {
        self.connect_with(json!({}), user, ConnectOptions::default())
    }

    fn connect_with(&self, settings: Value, user: Value, flags: ConnectOptions) -> Client {
        let mut entry = json!({"server": cluster().url(), "certificate-authority": "ca.crt"});
        entry.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
        let config = json!({
            "current-context": "c",
            "contexts": [{"name": "c", "context": {"cluster": "c", "user": "u"}}],
            "clusters": [{"name": "c", "cluster": entry}],
            "users": [{"name": "u", "user": user}],
        });
        self.write("config", &config.to_string());
        let options = ConnectOptions { kubeconfig: Some(self.0.path().join("config")), ..flags };
        Target::load_in(&options, &Environment::default()).unwrap().connect(Budget::default()).unwrap()
    }

    /// A user whose plugin notes each run in `runs`, and prints `status-N` on its Nth run.
    fn plugin(&self, statuses: &[Value]) -> Value {
        for (number, status) in (1..).zip(statuses) {
            let credential = json!({"apiVersion": EXEC_VERSION, "kind": "ExecCredential", "status": status});
            self.write(&format!("status-{number}"), &credential.to_string());
        }
        let script = r#"cd "$FOLDER"; echo "$KUBERNETES_EXEC_INFO" >>runs; cat "status-$(($(wc -l <runs)))""#;
        let env = json!([{"name": "FOLDER", "value": self.0.path()}]);
        json!({"exec": {"apiVersion": EXEC_VERSION, "command": "sh", "args": ["-c", script], "env": env, "provideClusterInfo": true}})
    }
}

async fn review(client: &Client) -> Result<Value, Error> {
    let request = Request::new(Method::POST, "/apis/authentication.k8s.io/v1/selfsubjectreviews").json(&json!({}));
    Ok(client.fetch::<Value>(request).await?["status"]["userInfo"].take())
}

async fn who(client: &Client) -> Value {
    review(client).await.unwrap()["username"].take()
}

fn admin_pems() -> (String, String) {
    let (certificate, key) = cluster().client_certificate();
    (std::fs::read_to_string(certificate).unwrap(), std::fs::read_to_string(key).unwrap())
}

#[tokio::test]
async fn with_a_token_or_an_oidc_id_token() {
    let token = cluster().nobody_token();
    for user in [json!({"token": token}), json!({"auth-provider": {"name": "oidc", "config": {"id-token": token}}})] {
        assert_eq!(who(&Folder::new().connect(user)).await, "nobody");
    }
}

#[tokio::test]
async fn with_a_client_certificate_in_files_or_inline() {
    let (folder, (certificate, key)) = (Folder::new(), admin_pems());
    folder.write("me.crt", &certificate);
    folder.write("me.key", &key);
    let [certificate, key] = [certificate, key].map(|pem| BASE64_STANDARD.encode(pem));
    let inline = json!({"client-certificate-data": certificate, "client-key-data": key});
    for user in [json!({"client-certificate": "me.crt", "client-key": "me.key"}), inline] {
        assert_eq!(who(&folder.connect(user)).await, "admin");
    }
}

#[tokio::test]
async fn a_token_file_is_read_again_when_its_token_is_refused() {
    let folder = Folder::new();
    folder.write("token", "stale");
    let client = folder.connect(json!({"tokenFile": "token"}));
    assert_eq!(review(&client).await.unwrap_err().code(), Some(401));
    folder.write("token", &format!("{}\r\n", cluster().nobody_token()));
    assert_eq!(who(&client).await, "nobody");
}

#[tokio::test]
async fn a_plugin_runs_once_for_many_requests_and_learns_of_the_cluster() {
    let folder = Folder::new();
    let client = folder.connect(folder.plugin(&[json!({"token": cluster().nobody_token()})]));
    assert_eq!(futures::future::join_all((0..8).map(|_| who(&client))).await, ["nobody"; 8]);
    let info: Value = serde_json::from_str(&folder.read("runs")).unwrap();
    assert_eq!(info["spec"]["cluster"]["server"], cluster().url());
}

#[tokio::test]
async fn a_plugin_runs_again_on_refusal_and_on_expiry_and_may_give_a_certificate() {
    let (folder, (certificate, key)) = (Folder::new(), admin_pems());
    let client = folder.connect(folder.plugin(&[
        json!({"token": "revoked"}),
        json!({"token": cluster().nobody_token(), "expirationTimestamp": "2001-01-01T00:00:00Z"}),
        json!({"clientCertificateData": certificate, "clientKeyData": key}),
    ]));
    assert_eq!(who(&client).await, "nobody");
    tokio::time::sleep(std::time::Duration::from_millis(1100)).await;
    assert_eq!(who(&client).await, "admin");
}

#[tokio::test]
async fn a_plugin_that_is_missing_or_prints_nonsense_is_explained_without_its_output() {
    let folder = Folder::new();
    let user = json!({"exec": {"apiVersion": EXEC_VERSION, "command": "./login", "installHint": "ask Ops for it"}});
    assert_eq!(review(&folder.connect(user.clone())).await.unwrap_err().hint(), Some("ask Ops for it"));
    std::os::unix::fs::symlink("/bin/echo", folder.0.path().join("login")).unwrap();
    let mut user = user;
    user["exec"]["args"] = json!(["hunter2"]);
    let message = review(&folder.connect(user)).await.unwrap_err().to_string();
    assert!(message.contains("did not print an ExecCredential") && !message.contains("hunter2"), "{message}");
}

#[tokio::test]
async fn impersonation_comes_from_the_file_or_the_flag() {
    let extra = json!({"example.com/ticket": ["7"]});
    let user = json!({"token": cluster().token(), "as": "ana", "as-groups": ["ops"], "as-user-extra": extra});
    let info = review(&Folder::new().connect(user.clone())).await.unwrap();
    assert_eq!((&info["username"], &info["groups"][0], &info["extra"]), (&json!("ana"), &json!("ops"), &extra));
    let flags = ConnectOptions { impersonate: Some("zoë".into()), ..ConnectOptions::default() };
    assert_eq!(who(&Folder::new().connect_with(json!({}), user, flags)).await, "zoë");
}

#[tokio::test]
async fn flags_replace_the_server_the_authority_and_all_credentials() {
    let (certificate, key) = cluster().client_certificate();
    let flags = ConnectOptions {
        server: Some(cluster().url().into()),
        token: Some(cluster().nobody_token().into()),
        certificate_authority: Some(cluster().ca_file()),
        ..ConnectOptions::default()
    };
    let entry = json!({"server": "https://other.invalid", "certificate-authority": "missing"});
    let user = json!({"client-certificate": certificate, "client-key": key});
    assert_eq!(who(&Folder::new().connect_with(entry, user, flags)).await, "nobody");
}

#[tokio::test]
async fn the_servers_certificate_is_checked_unless_the_file_says_not_to() {
    let attempt = async |entry| {
        review(&Folder::new().connect_with(entry, json!({"token": cluster().token()}), ConnectOptions::default())).await
    };
    assert!(attempt(json!({"certificate-authority": ""})).await.is_err());
    assert!(attempt(json!({"tls-server-name": "other.invalid"})).await.is_err());
    attempt(json!({"tls-server-name": "localhost"})).await.unwrap();
    attempt(json!({"certificate-authority": "", "insecure-skip-tls-verify": true})).await.unwrap();
}

#[tokio::test]
async fn with_the_service_account_of_a_pod() {
    let namespace = cluster().namespace("pod");
    let accounts = format!("/api/v1/namespaces/{namespace}/serviceaccounts");
    cluster().create(&accounts, &json!({"metadata": {"name": "deployer"}}));
    let issued = cluster().create(&format!("{accounts}/deployer/token"), &json!({"spec": {}}));
    let folder = Folder::new();
    folder.write("token", issued["status"]["token"].as_str().unwrap());
    folder.write("namespace", &namespace);
    let environment =
        Environment { pod: Some((cluster().url().into(), folder.0.path().into())), ..Environment::default() };
    let target = Target::load_in(&ConnectOptions::default(), &environment).unwrap();
    assert_eq!(target.namespace(), Some(namespace.as_str()));
    let expected = format!("system:serviceaccount:{namespace}:deployer");
    assert_eq!(who(&target.connect(Budget::default()).unwrap()).await, expected);

    folder.write("config", "current-context: c\ncontexts: [{name: c, context: {namespace: ops}}]");
    let environment = Environment { default_kubeconfig: Some(folder.0.path().join("config")), ..environment };
    let target = Target::load_in(&ConnectOptions::default(), &environment).unwrap();
    assert_eq!(target.namespace(), Some("ops"));
    assert_eq!(who(&target.connect(Budget::default()).unwrap()).await, expected);
}
