//! Each program's command line. Paths are relative to the control plane's folder, which keeps sockets' names short.

use serde_json::{Value, json};

use super::credentials::SYSTEM_USER;
use super::{Options, Purpose};

/// etcd listens only on sockets in the private folder. It insists on a port in their names.
pub(super) const ETCD_SOCKET: &str = "etcd.sock:0";
pub(super) const PEER_SOCKET: &str = "peer.sock:0";
/// A socket that does not exist. Users meet its name in the error of `kubectl logs`.
const DEAD_END: &str = "no-container-runs-in-the-sandbox";

fn flags(text: &str) -> Vec<String> {
    text.split_whitespace().map(str::to_owned).collect()
}

pub(super) fn etcd(options: &Options) -> Vec<String> {
    let mut all = flags(&format!(
        "--data-dir=etcd --listen-client-urls=unix://{ETCD_SOCKET} --advertise-client-urls=unix://{ETCD_SOCKET}
         --listen-peer-urls=unix://{PEER_SOCKET} --initial-advertise-peer-urls=unix://{PEER_SOCKET}
         --initial-cluster=default=unix://{PEER_SOCKET} --enable-grpc-gateway=false --heartbeat-interval=200
         --logger=zap --log-level=warn"
    ));
    if options.purpose == Purpose::Test {
        // This etcd cannot report progress on request, and without reports the watch cache never learns that it is
        // up to date, so a watch with no resource version times out.
        all.extend(flags("--unsafe-no-fsync --experimental-watch-progress-notify-interval=1s"));
    }
    all
}

pub(super) fn api_server(options: &Options, minor: u32, port: u16) -> Vec<String> {
    let mut all = flags(&format!(
        "--etcd-servers=unix://{ETCD_SOCKET} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port}
         --cert-dir=. --tls-cert-file=server.crt --tls-private-key-file=server.key --client-ca-file=ca.crt
         --token-auth-file=tokens.csv --authorization-mode=RBAC --service-account-key-file=accounts.pub
         --service-account-signing-key-file=accounts.key --service-account-issuer=https://kubernetes.default.svc
         --service-cluster-ip-range=10.96.0.0/16 --endpoint-reconciler-type=none --allow-privileged --profiling=false
         --egress-selector-config-file=egress.json"
    ));
    // No lifecycle controller runs that would lift a new Node's `not-ready` taint.
    let mut disabled = vec!["TaintNodesByCondition"];
    // No webhook's container runs in the sandbox, and before 1.18 the egress selector does not cover every call.
    if options.purpose == Purpose::Sandbox || minor < 18 {
        disabled.extend(["MutatingAdmissionWebhook", "ValidatingAdmissionWebhook"]);
    }
    if options.purpose == Purpose::Sandbox {
        // A cluster this small starts sooner and idles more quietly without these.
        all.extend(flags("--watch-cache=false --enable-priority-and-fairness=false"));
    } else {
        disabled.push("ServiceAccount");
        all.extend(flags("--audit-policy-file=audit-policy.json --audit-log-path=audit.log --audit-log-maxsize=10000"));
    }
    all.push(format!("--disable-admission-plugins={}", disabled.join(",")));
    if minor < 20 {
        all.extend(flags("--insecure-port=0 --enable-aggregator-routing"));
    }
    if minor < 22 {
        all.push(format!("--runtime-config={}", every_old_api(minor)));
    }
    all
}

fn every_old_api(minor: u32) -> String {
    let mut served = String::from("api/all=true");
    if minor < 18 {
        for resource in [
            "deployments",
            "daemonsets",
            "replicasets",
            "networkpolicies",
            "podsecuritypolicies",
            "replicationcontrollers",
        ] {
            served.push_str(&format!(",extensions/v1beta1/{resource}=true"));
        }
    }
    served
}

/// Without the Node lifecycle controller, simulated Nodes need no heartbeat, and survive a suspended laptop.
/// The one that attaches volumes has nothing to attach, and would wake ten times a second.
pub(super) fn controller_manager(minor: u32) -> Vec<String> {
    let own = flags(
        "--controllers=*,-nodelifecycle,-attachdetach --service-account-private-key-file=accounts.key
         --root-ca-file=ca.crt",
    );
    [scheduler(minor), own].concat()
}

pub(super) fn scheduler(minor: u32) -> Vec<String> {
    let mut all = flags(
        "--kubeconfig=system.kubeconfig --secure-port=0 --leader-elect=false --kube-api-qps=200 --kube-api-burst=400",
    );
    if minor < 22 {
        all.push("--port=0".into());
    }
    all
}

/// Sends every call to a webhook, an APIService or a Node into a dead end.
pub(super) fn egress(minor: u32, url: &str) -> Value {
    let (version, control_plane, connection) = if minor < 18 {
        // This version knows no sockets. The API server itself stands in as a proxy that refuses everything.
        let proxy = json!({"url": url, "caBundle": "ca.crt", "clientCert": "server.crt", "clientKey": "server.key"});
        ("v1alpha1", "master", json!({"type": "http-connect", "httpConnect": proxy}))
    } else {
        let name = if minor < 20 { "master" } else { "controlplane" };
        ("v1beta1", name, json!({"proxyProtocol": "HTTPConnect", "transport": {"uds": {"udsName": DEAD_END}}}))
    };
    json!({
        "apiVersion": format!("apiserver.k8s.io/{version}"),
        "kind": "EgressSelectorConfiguration",
        "egressSelections": [
            {"name": "cluster", "connection": connection},
            {"name": control_plane, "connection": connection},
        ],
    })
}

/// Records every request but the control plane's own.
pub(super) fn audit_policy() -> Value {
    json!({
        "apiVersion": "audit.k8s.io/v1",
        "kind": "Policy",
        "omitStages": ["RequestReceived"],
        "rules": [{"level": "None", "users": [SYSTEM_USER, "system:apiserver"]}, {"level": "Metadata"}],
    })
}
