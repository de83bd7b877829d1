//! `exposure`.

use insta::assert_snapshot;
use serde_json::{Value, json};
use windlass_testkit::eventually;

use super::{Stage, deployment, object, service, with};

fn ingress(name: &str, routes: &[(&str, &str)]) -> Value {
    let backend = json!({"service": {"name": "inner", "port": {"number": 80}}});
    let rule = |(host, path): &(&str, &str)| json!({"host": host, "http": {"paths": [{"path": path, "pathType": "Prefix", "backend": backend}]}});
    object(
        "networking.k8s.io/v1",
        "Ingress",
        name,
        json!({"spec": {"rules": Value::from_iter(routes.iter().map(rule))}}),
    )
}

fn policy(name: &str, app: &str) -> Value {
    object(
        "networking.k8s.io/v1",
        "NetworkPolicy",
        name,
        json!({"spec": {"podSelector": {"matchLabels": {"app": app}}}}),
    )
}

#[test]
fn a_service_is_exposed_when_it_gets_an_outside_address() {
    let (closed, shop) = (with(service("closed"), "spec.type", "NodePort".into()), ("shop.example.com", "/"));
    let mut stage = Stage::new("doors", [service("web"), service("inner"), closed, ingress("shop", &[shop])]);
    stage.set("Service/web", "spec.type", "LoadBalancer".into()).set("Service/closed", "spec.type", "ClusterIP".into());
    stage.add(with(service("debug"), "spec.type", "NodePort".into())).add(service("private"));
    stage.remove("Ingress/shop").add(ingress("renamed", &[shop, ("shop.example.com", "/cart")]));
    stage.add(ingress("admin", &[("admin.example.com", "/")]));
    let effects = stage.carry_out();
    assert_snapshot!(stage.told(&effects, "exposure"), @r"
    exposure: the Ingress admin makes inner reachable from outside at admin.example.com
    exposure: the Service debug becomes reachable from outside at every Node, on port 80
    exposure: the Service web becomes reachable from outside through a load balancer, on port 80
    ");
    for name in ["web", "inner", "closed", "debug", "private"] {
        let live = stage.get("v1", &format!("services/{name}")).unwrap();
        assert_eq!(live["spec"]["ports"][0]["nodePort"].is_number(), effects.pods("exposure", name) > 0, "{name}");
    }
    eventually("it has an address", || {
        stage.get("v1", "services/web").unwrap()["status"]["loadBalancer"]["ingress"].is_array()
    });
}

#[test]
fn pods_are_exposed_when_no_policy_guards_them_any_more() {
    let apps = ["bare", "twice", "opened", "friendly"];
    let by_label = with(policy("by-tier", ""), "spec.podSelector.matchLabels", json!({"tier": "db"}));
    let relabelled = with(deployment("relabelled", 1), "spec.template.metadata.labels.tier", "db".into());
    let others = [policy("second", "twice"), policy("unused", "none"), by_label, relabelled];
    let mut stage =
        Stage::new("guards", apps.into_iter().flat_map(|app| [deployment(app, 1), policy(app, app)]).chain(others));
    stage.remove("NetworkPolicy/bare").remove("NetworkPolicy/twice").remove("NetworkPolicy/unused");
    stage.set("NetworkPolicy/opened", "spec.ingress", json!([{}]));
    stage.set("NetworkPolicy/friendly", "spec.ingress", json!([{"from": [{"podSelector": {}}]}]));
    stage.set("Deployment/relabelled", "spec.template.metadata.labels.tier", "cache".into());
    assert_snapshot!(stage.told(&stage.plan(), "exposure"), @r"
    exposure: the Pods of relabelled lose their NetworkPolicy, and accept traffic from anywhere
    exposure: the Pods of bare lose their NetworkPolicy, and accept traffic from anywhere
    exposure: the Pods of opened now accept all traffic from anywhere
    ");
}
