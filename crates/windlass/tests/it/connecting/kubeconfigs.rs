//! Kubeconfigs as tools and people write them.

use std::sync::atomic::{AtomicUsize, Ordering};

use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine as _};
use serde_json::{Value, json};

use super::front::Front;
use super::{both_connect, kubectl, project, windlass};
use crate::harness::Project;

fn secure(front: &Front, user: Value) -> Project {
    project(json!({"server": front.url("https"), "certificate-authority": front.authority()}), user)
}

/// A user whose plugin leaves the file `ran` behind.
fn plugin(status: Value) -> Value {
    let version = "client.authentication.k8s.io/v1beta1";
    let credential = json!({"apiVersion": version, "kind": "ExecCredential", "status": status});
    json!({"exec": {"apiVersion": version, "command": "sh", "args": ["-c", format!("touch ran; echo '{credential}'")]}})
}

#[test]
fn empty_settings_later_documents_and_an_expiry_of_never_are_accepted() {
    let front = Front::start();
    let mut user = plugin(json!({"token": "lasting", "expirationTimestamp": "9999-12-31T23:59:59Z"}));
    user["exec"]["env"] = json!([{"name": "UNSET"}, {"name": "NULL", "value": null}]);
    user["exec"]["interactiveMode"] = "".into();
    let project = secure(&front, user);
    let config = std::fs::read_to_string(project.path("config")).unwrap();
    for rest in ["", "---\n", "--- # next\ncurrent-context: other\n"] {
        project.write("config", &format!("# mine\n---\n{config}\n{rest}"));
        both_connect(&project, "");
        front.both_sent(&["bearer lasting"]);
    }
}

#[test]
fn a_token_stands_in_for_a_missing_user_and_a_name_given_twice_is_refused() {
    let front = Front::start();
    let project = secure(&front, json!({"username": "ana", "password": "pw"}));
    both_connect(&project, "");
    front.both_sent(&[&"Basic YW5hOnB3".to_lowercase()]);

    project.edit("config", r#""user":"u""#, r#""user":"gone""#);
    windlass(&project, "").fails().says("names the user `gone`");
    both_connect(&project, "--token given");
    front.both_sent(&["bearer given"]);

    project.edit("config", r#""users":["#, r#""users":[{"name":"u","user":{}},"#);
    kubectl(&project, "--token given").fails();
    windlass(&project, "--token given").fails().says("defines the user `u` twice");
}

#[test]
fn plain_http_gets_no_credentials_and_runs_no_plugin() {
    let front = Front::start();
    for server in [front.url("http"), front.address.replace("127.0.0.1", "localhost")] {
        for user in [json!({"token": "private"}), plugin(json!({"token": "private"}))] {
            let project = project(json!({"server": server}), user);
            both_connect(&project, "");
            assert!(front.take().iter().all(|request| request.starts_with("get /") && !request.contains("private")));
            assert!(!project.path("ran").exists());
        }
    }
}

/// kubectl has had this policy since 1.35, which is later than the one that the tests run.
#[test]
fn a_plugin_that_the_kuberc_denies_is_not_run() {
    let front = Front::start();
    for (policy, is_allowed) in [
        ("credentialPluginPolicy: DenyAll", false),
        ("credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [{name: other}, {command: /no/sh}]", false),
        ("credentialPluginAllowlist: [{name: other}]", false),
        ("credentialPluginPolicy: denyall", false),
        ("credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [{name: other}, {command: sh}]", true),
        ("credentialPluginPolicy: ''\naliases: []", true),
    ] {
        let project = secure(&front, plugin(json!({"token": "t"})));
        project.write("../user/.kube/kuberc", &format!("kind: Preference\n{policy}\n"));
        let ran = windlass(&project, "");
        assert_eq!(project.path("ran").exists(), is_allowed, "{policy}: {}", ran.output());
        if !is_allowed {
            ran.fails().says("kuberc");
            windlass(&project.with_env("KUBERC", "off"), "").succeeds();
        }
    }
}

#[test]
fn an_expired_id_token_is_refreshed_and_kubectl_goes_on_with_the_new_refresh_token() {
    let jwt = |expiry: i64| format!("a.{}.c", BASE64_URL_SAFE_NO_PAD.encode(json!({"exp": expiry}).to_string()));
    let (expired, current) = (jwt(1), jwt(4_000_000_000));
    let (issued, id_token) = (AtomicUsize::new(0), current.clone());
    // An issuer that takes each refresh token once, and the client's secret only in the form.
    let issuer = Front::answering(move |request| {
        let host = request.lines().find_map(|line| line.strip_prefix("host: ")).unwrap();
        let valid = format!("refresh_token=r{}", issued.load(Ordering::SeqCst));
        if request.contains("get /dex/.well-known/openid-configuration") {
            (200, json!({"token_endpoint": format!("https://{host}/dex/token")}).to_string())
        } else if request.contains(&valid) && request.contains("client_secret=s") {
            let next = format!("r{}", issued.fetch_add(1, Ordering::SeqCst) + 1);
            (200, json!({"access_token": "a", "id_token": id_token, "refresh_token": next}).to_string())
        } else {
            (400, json!({"error": "invalid_grant"}).to_string())
        }
    });
    let config = json!({
        "idp-issuer-url": issuer.url("https") + "/dex", "idp-certificate-authority": issuer.authority(),
        "client-id": "c", "client-secret": "s", "id-token": expired, "refresh-token": "r0",
    });
    let front = Front::start();
    let project = secure(&front, json!({"auth-provider": {"name": "oidc", "config": config}}));
    for client in [windlass, kubectl, windlass] {
        client(&project, "").succeeds();
        assert!(!issuer.take().is_empty());
        front.take();
        both_connect(&project, "");
        front.both_sent(&[&current.to_lowercase()]);
        assert_eq!(issuer.take(), [""; 0]);
        project.edit("config", &current, &expired);
    }
    project.edit("config", "r3", "revoked");
    windlass(&project, "").fails().says("cannot refresh").says("400").never_says("revoked");
}
