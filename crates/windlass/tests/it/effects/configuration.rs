//! `stale-config` and `broken-reference`.

use insta::assert_snapshot;
use serde_json::{Value, json};
use windlass_testkit::eventually;

use super::{Stage, deployment, object, service, uids, with};

fn settings(name: &str) -> Value {
    object("v1", "ConfigMap", name, json!({"data": {"a": "1", "b": "1"}}))
}

fn reading(app: &str, source: Value) -> Value {
    with(deployment(app, 1), "MAIN.env", json!([{"name": "A", "valueFrom": source}]))
}

fn key(name: &str, key: &str) -> Value {
    json!({"configMapKeyRef": {"name": name, "key": key}})
}

fn mounting(app: &str, sub_path: Option<&str>) -> Value {
    let workload =
        with(deployment(app, 1), "POD.volumes", json!([{"name": "files", "configMap": {"name": "settings"}}]));
    with(workload, "MAIN.volumeMounts", json!([{"name": "files", "mountPath": "/etc/app", "subPath": sub_path}]))
}

#[test]
fn pods_keep_old_values_only_where_they_read_them_once_and_are_not_restarted() {
    let restart_on = json!({"windlass/restart-on": "Secret/login"});
    let password = json!({"secretKeyRef": {"name": "login", "key": "password"}});
    let mut stage = Stage::new(
        "stale",
        [
            settings("settings"),
            object("v1", "Secret", "login", json!({"stringData": {"user": "amber-heron", "password": "amber-otter"}})),
            reading("by-key", key("settings", "a")),
            reading("other-key", key("settings", "b")),
            with(deployment("whole", 2), "MAIN.envFrom", json!([{"configMapRef": {"name": "settings"}}])),
            mounting("mounted", None),
            mounting("sub-path", Some("a")),
            mounting("other-sub-path", Some("b")),
            reading("secret", password.clone()),
            reading("other-secret", json!({"secretKeyRef": {"name": "login", "key": "user"}})),
            with(reading("rolled", password), "metadata.annotations", restart_on),
        ],
    );
    let [stale, rolled] = ["secret", "rolled"].map(|app| uids(&stage.pods(app)));
    stage.set("ConfigMap/settings", "data.a", "2".into()).set(
        "Secret/login",
        "stringData.password",
        "amber-stoat".into(),
    );
    assert_snapshot!(stage.told(&stage.carry_out(), ""), @r"
    restart: rolled's Pod restarts
    stale-config: by-key's Pod keeps the old values of the ConfigMap settings until restarted
    stale-config: secret's Pod keeps the old values of the Secret login until restarted
    stale-config: sub-path's Pod keeps the old values of the ConfigMap settings until restarted
    stale-config: whole's 2 Pods keep the old values of the ConfigMap settings until restarted
    ");
    eventually("one is restarted", || !uids(&stage.pods("rolled")).contains(&rolled[0]));
    assert_eq!(uids(&stage.pods("secret")), stale);
}

#[test]
fn a_reference_is_broken_only_if_this_plan_breaks_it() {
    let backend = |name: &str| json!({"spec": {"defaultBackend": {"service": {"name": name, "port": {"number": 80}}}}});
    let mut stage = Stage::new(
        "names",
        [
            settings("trimmed"),
            settings("deleted"),
            settings("old-name"),
            service("front"),
            object("networking.k8s.io/v1", "Ingress", "front", backend("front")),
            reading("loses-key", key("trimmed", "a")),
            reading("keeps-key", key("trimmed", "b")),
            reading("follows", key("old-name", "a")),
            reading("was-broken", key("never", "a")),
        ],
    );
    let foreign = with(reading("foreign", key("deleted", "a")), "spec.replicas", 0.into());
    stage.cluster.create(&format!("/apis/apps/v1/namespaces/{}/deployments", stage.namespace), &foreign);
    stage.cluster.create(&format!("/api/v1/namespaces/{}/configmaps", stage.namespace), &settings("by-hand"));
    let claim = |name, class: &str| {
        let spec = json!({"accessModes": ["ReadWriteOnce"], "storageClassName": class, "resources": {"requests": {"storage": "1Gi"}}});
        object("v1", "PersistentVolumeClaim", name, json!({"spec": spec}))
    };
    stage.set("ConfigMap/trimmed", "data", json!({"b": "1"})).remove("ConfigMap/deleted");
    stage.set("Service/front", "spec.ports.0.port", 8080.into()).set(
        "Deployment/was-broken",
        "MAIN.image",
        "app:2".into(),
    );
    stage.remove("ConfigMap/old-name").add(settings("new-name"));
    stage.set("Deployment/follows", "MAIN.env.0.valueFrom", key("new-name", "a"));
    stage.add(reading("misspelt", key("by-hand", "c"))).add(reading("borrows", key("by-hand", "a")));
    stage.add(reading("optional", with(key("never", "a"), "configMapKeyRef.optional", true.into())));
    stage.add(with(deployment("no-account", 1), "POD.serviceAccountName", "nobody".into()));
    stage.add(claim("fast", "no-such-class")).add(claim("usual", "standard"));
    assert_snapshot!(stage.told(&stage.carry_out(), "broken-reference stale-config"), @r"
    broken-reference: the Deployment foreign names the ConfigMap deleted, which will not exist
    broken-reference: the Deployment loses-key names the key a of the ConfigMap trimmed, which will not exist
    broken-reference: the Deployment misspelt names the key c of the ConfigMap by-hand, which will not exist
    broken-reference: the Deployment no-account names the ServiceAccount nobody, which will not exist
    broken-reference: the Ingress front names the port 80 of the Service front, which will not exist
    broken-reference: the PersistentVolumeClaim fast names the StorageClass no-such-class, which will not exist
    ");
    let phase =
        |claim: &str| stage.get("v1", &format!("persistentvolumeclaims/{claim}")).unwrap()["status"]["phase"].clone();
    eventually("the claim of a class that exists is bound", || phase("usual") == "Bound");
    assert_eq!((phase("fast"), stage.get("v1", "configmaps/deleted")), ("Pending".into(), None));
}
