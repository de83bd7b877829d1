use serde_json::{Value, json};
use windlass_testkit::{cluster_with_nodes, eventually};

/// Creates an object called `it` in a new namespace, and returns its path.
fn create(root: &str, resource: &str, spec: Value) -> String {
    let cluster = cluster_with_nodes();
    let collection = format!("{root}/namespaces/{}/{resource}", cluster.namespace(resource));
    cluster.create(&collection, &json!({"metadata": {"name": "it"}, "spec": spec}));
    format!("{collection}/it")
}

/// Waits until the object has something at `pointer`, and returns that.
fn field(path: &str, pointer: &str) -> Value {
    let read = || cluster_with_nodes().get(path)?.pointer(pointer).cloned();
    eventually(&format!("{path} has {pointer}"), || read().is_some());
    read().unwrap_or_default()
}

fn delete(path: &str) {
    cluster_with_nodes().request("DELETE", path, None).expect("the object is deleted");
}

fn template(restart_policy: &str) -> Value {
    json!({
        "metadata": {"labels": {"app": "it"}},
        "spec": {
            "restartPolicy": restart_policy,
            "initContainers": [{"name": "first", "image": "first:1"}],
            "containers": [{"name": "app", "image": "app:1"}],
        },
    })
}

#[test]
fn a_deployment_becomes_available() {
    let spec = json!({"selector": {"matchLabels": {"app": "it"}}, "template": template("Always")});
    assert_eq!(field(&create("/apis/apps/v1", "deployments", spec), "/status/availableReplicas"), 1);
}

#[test]
fn a_job_completes() {
    let path = create("/apis/batch/v1", "jobs", json!({"template": template("Never")}));
    assert_eq!(field(&path, "/status/succeeded"), 1);
}

#[test]
fn a_deleted_pod_goes_away() {
    let path = create("/api/v1", "pods", template("Always")["spec"].take());
    field(&path, "/status/podIP");
    delete(&path);
    eventually("the Pod is gone", || cluster_with_nodes().get(&path).is_none());
}

#[test]
fn a_pod_that_fits_nowhere_stays_pending() {
    let container = json!({"name": "app", "image": "app:1", "resources": {"requests": {"cpu": "1000"}}});
    let path = create("/api/v1", "pods", json!({"containers": [container]}));
    assert_eq!(field(&path, "/status/conditions/0/reason"), "Unschedulable");
    assert_eq!(field(&path, "/status/phase"), "Pending");
}

#[test]
fn a_claim_binds_and_its_volume_goes_with_it() {
    let spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}});
    let path = create("/api/v1", "persistentvolumeclaims", spec);
    assert_eq!(field(&path, "/status/capacity/storage"), "1Gi");
    let volume = format!("/api/v1/persistentvolumes/{}", field(&path, "/spec/volumeName").as_str().unwrap());
    delete(&path);
    eventually("the volume is gone", || cluster_with_nodes().get(&volume).is_none());
}

#[test]
fn load_balancers_and_ingresses_get_an_address() {
    let address = "/status/loadBalancer/ingress/0/ip";
    let service = json!({"type": "LoadBalancer", "loadBalancerIP": "192.0.2.7", "ports": [{"port": 80}]});
    assert_eq!(field(&create("/api/v1", "services", service), address), "192.0.2.7");
    let ingress = json!({"defaultBackend": {"service": {"name": "it", "port": {"number": 80}}}});
    assert!(field(&create("/apis/networking.k8s.io/v1", "ingresses", ingress), address).is_string());
}
