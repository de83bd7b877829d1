//! Which proxy is used, and which names a server is asked for.

use serde_json::json;

use super::front::Front;
use super::{both_connect, kubectl, project, windlass};

/// An address that is not loopback by name, and so gets the environment's proxy, but that never leaves this machine.
const UNSPECIFIED: &str = "0.0.0.0";

#[test]
fn no_proxy_exempts_the_same_servers_and_the_tls_name_goes_only_in_the_handshake() {
    let front = Front::start();
    let host = front.address.replace("127.0.0.1", UNSPECIFIED);
    let cluster = json!({
        "server": format!("https://{host}"),
        "tls-server-name": "api.corp.test",
        "certificate-authority": front.authority(),
    });
    for (list, is_exempt) in [("", false), ("*", true), (&host, true), ("0.0.0.0:1", false), ("a, 0.0.0.0/8", true)] {
        let project = project(cluster.clone(), json!({"token": "t"}));
        both_connect(&project.with_env("HTTPS_PROXY", &front.address).with_env("NO_PROXY", list), "");
        let start = if is_exempt { "sni: api.corp.test".to_owned() } else { format!("connect {host}") };
        let requests = front.take();
        assert!(
            requests.len() == 2 && requests.iter().all(|request| request.starts_with(&start)),
            "{list}: {requests:#?}"
        );
        assert!(
            requests
                .iter()
                .all(|request| request.contains("sni: api.corp.test") && !request.contains("host: api.corp.test"))
        );
    }
}

#[test]
fn a_proxy_gets_its_login_whether_it_tunnels_or_forwards() {
    let front = Front::start();
    for (scheme, first_line) in [("https", "connect api.corp.test:443"), ("http", "get http://api.corp.test/version")] {
        let cluster = json!({
            "server": format!("{scheme}://api.corp.test"),
            "proxy-url": format!("http://ana:p%40ss@{}", front.address),
            "certificate-authority": front.authority(),
        });
        both_connect(&project(cluster, json!({"token": "t"})), "");
        front.both_sent(&[first_line, &"proxy-authorization: Basic YW5hOnBAc3M=".to_lowercase()]);
    }
}

#[test]
fn a_proxy_that_is_down_or_of_an_unknown_kind_is_blamed_and_never_bypassed() {
    let front = Front::start();
    for (proxy, words) in [
        ("http://ana:hunter2@127.0.0.1:1", "the proxy http://127.0.0.1:1 failed"),
        ("ftp://127.0.0.1:1", "must be an http, https or socks5 URL"),
        ("localhost:1", "must be an http, https or socks5 URL"),
    ] {
        let cluster =
            json!({"server": front.url("https"), "proxy-url": proxy, "certificate-authority": front.authority()});
        let project = project(cluster, json!({"token": "t"}));
        kubectl(&project, "").fails();
        windlass(&project, "").fails().says(words).never_says("hunter2");
    }
    assert_eq!(front.take(), [""; 0]);
}
