//! Compares our conversions with those of servers that still serve both versions.

use serde_json::{Value, json};
use windlass_kube_convert::successors;
use windlass_testkit::{Cluster, Version};

/// Stores the old form and reads it in the later version. Then stores our conversion instead: the two must be equal.
fn assert_agrees(cluster: &Cluster, collection: &str, later: &str, mut old: Value) {
    let collection = format!("/apis/{collection}");
    let routes = successors(&collection).expect("an old path").routes;
    let route = routes.iter().find(|route| route.to.ends_with(later)).expect("a successor");
    old["metadata"]["name"] = old["metadata"]["name"].as_str().unwrap_or("sample").into();
    let path = format!("{}/{}", route.path, old["metadata"]["name"].as_str().expect("a name"));
    let stored = |collection: &str, object: &Value| {
        cluster.create(collection, object);
        let mut stored = cluster.get(&path).expect("it is stored");
        cluster.request("DELETE", &format!("{path}?propagationPolicy=Background"), None).expect("it is deleted");
        windlass_testkit::eventually("it is gone", || cluster.get(&path).is_none());
        stored["metadata"] = stored["metadata"]["labels"].take();
        stored["status"] = Value::Null;
        stored
    };
    let theirs = stored(&collection, &old);
    let ours = stored(&route.path, &route.convert(old).expect("it converts").object);
    assert_eq!(ours, theirs, "{collection}");
}

fn template() -> Value {
    json!({"metadata": {"labels": {"app": "web"}}, "spec": {"containers": [{"name": "web", "image": "web:1"}]}})
}

#[test]
#[ignore = "slow: starts old servers"]
fn conversions_agree_with_kubernetes_1_17() {
    let cluster = &Cluster::start_without_controllers(Version::V1_17);
    for (version, plurals) in [
        ("extensions/v1beta1", "deployments daemonsets replicasets"),
        ("apps/v1beta1", "deployments statefulsets"),
        ("apps/v1beta2", "deployments daemonsets replicasets statefulsets"),
    ] {
        let mut workload = json!({"spec": {"template": template()}});
        if version == "apps/v1beta2" {
            workload["spec"]["selector"] = json!({"matchLabels": {"app": "web"}});
        }
        for plural in plurals.split(' ') {
            assert_agrees(cluster, &format!("{version}/namespaces/default/{plural}"), "/v1", workload.clone());
        }
    }

    let mut job = template();
    job["spec"]["restartPolicy"] = "Never".into();
    let cron = json!({"spec": {"schedule": "@daily", "jobTemplate": {"spec": {"template": job}}}});
    assert_agrees(cluster, "batch/v2alpha1/namespaces/default/cronjobs", "/v1beta1", cron);

    let policy = json!({"spec": {"podSelector": {}, "egress": [{"ports": [{"port": 53}]}]}});
    assert_agrees(cluster, "extensions/v1beta1/namespaces/default/networkpolicies", "/v1", policy);

    let service = json!({"namespace": "default", "name": "hook"});
    let hooks =
        json!({"webhooks": [{"name": "a.example.com", "sideEffects": "None", "clientConfig": {"service": service}}]});
    for plural in ["mutatingwebhookconfigurations", "validatingwebhookconfigurations"] {
        assert_agrees(cluster, &format!("admissionregistration.k8s.io/v1beta1/{plural}"), "/v1", hooks.clone());
    }

    let subjects = json!([{"kind": "User", "name": "*"}, {"kind": "ServiceAccount", "apiVersion": "v1", "name": "ci"}]);
    let binding = json!({"roleRef": {"kind": "Role", "name": "reader"}, "subjects": subjects});
    assert_agrees(cluster, "rbac.authorization.k8s.io/v1alpha1/namespaces/default/rolebindings", "/v1", binding);

    let class = json!({"spec": {"runtimeHandler": "runsc", "scheduling": {"nodeSelector": {"sandbox": "yes"}}}});
    assert_agrees(cluster, "node.k8s.io/v1alpha1/runtimeclasses", "/v1beta1", class);

    let definition = json!({"metadata": {"name": "cacti.example.com"}, "spec": {
        "group": "example.com", "version": "v1", "names": {"kind": "Cactus", "plural": "cacti"},
        "preserveUnknownFields": false,
        "validation": {"openAPIV3Schema": {"type": "object", "properties": {"size": {"type": "integer"}}}},
        "subresources": {"status": {}},
        "additionalPrinterColumns": [{"name": "Size", "type": "integer", "JSONPath": ".size"}],
        "conversion": {"strategy": "Webhook", "webhookClientConfig": {"service": service}},
    }});
    assert_agrees(cluster, "apiextensions.k8s.io/v1beta1/customresourcedefinitions", "/v1", definition);
    unknown_fields_survive_a_converted_definition(cluster);
}

fn unknown_fields_survive_a_converted_definition(cluster: &Cluster) {
    let arms = json!({"type": "array", "items": {"type": "object", "properties": {"length": {"type": "integer"}}}});
    let old = json!({"metadata": {"name": "ferns.example.org"}, "spec": {
        "group": "example.org", "version": "v1", "scope": "Cluster", "names": {"kind": "Fern", "plural": "ferns"},
        "validation": {"openAPIV3Schema": {"properties": {"spec": {"type": "object", "properties": {"arms": arms}}}}},
    }});
    let route =
        &successors("/apis/apiextensions.k8s.io/v1beta1/customresourcedefinitions").expect("an old path").routes[0];
    cluster.create(&route.path, &route.convert(old).expect("it converts").object);
    let ferns = "/apis/example.org/v1/ferns";
    windlass_testkit::eventually("ferns are served", || cluster.get(ferns).is_some());
    let spec = json!({"colour": "green", "arms": [{"length": 3, "bent": true}]});
    let fern = json!({"apiVersion": "example.org/v1", "kind": "Fern", "metadata": {"name": "a"}, "spec": spec});
    assert_eq!(cluster.create(ferns, &fern)["spec"], spec);
}

#[test]
#[ignore = "slow: starts old servers"]
fn conversions_agree_with_kubernetes_1_21() {
    let cluster = &Cluster::start_without_controllers(Version::V1_21);
    let paths = json!([{"backend": {"serviceName": "b", "servicePort": "http"}}]);
    let ingress =
        json!({"spec": {"backend": {"serviceName": "a", "servicePort": 80}, "rules": [{"http": {"paths": paths}}]}});
    assert_agrees(cluster, "extensions/v1beta1/namespaces/default/ingresses", "/v1", ingress);

    let topology = json!({"kubernetes.io/hostname": "node-1", "topology.kubernetes.io/zone": "a"});
    let slice = json!({"addressType": "IPv4", "endpoints": [{"addresses": ["10.0.0.1"], "nodeName": "node-1", "topology": topology}]});
    assert_agrees(cluster, "discovery.k8s.io/v1beta1/namespaces/default/endpointslices", "/v1", slice);

    let service = json!({"apiVersion": "v1", "kind": "Service", "name": "web"});
    let selector = json!({"matchLabels": {"queue": "a"}});
    let scaler = json!({"spec": {"maxReplicas": 3, "scaleTargetRef": {"kind": "Deployment", "name": "web"}, "metrics": [
        {"type": "Pods", "pods": {"metricName": "a", "selector": selector, "targetAverageValue": "1k"}},
        {"type": "Object", "object": {"metricName": "b", "target": service, "targetValue": "2"}},
        {"type": "External", "external": {"metricName": "c", "metricSelector": selector, "targetAverageValue": "3"}},
        {"type": "External", "external": {"metricName": "d", "targetValue": "4"}},
        {"type": "Resource", "resource": {"name": "memory", "targetAverageValue": "1Gi"}},
        {"type": "Resource", "resource": {"name": "cpu", "targetAverageUtilization": 60}},
    ]}});
    assert_agrees(cluster, "autoscaling/v2beta1/namespaces/default/horizontalpodautoscalers", "/v2beta2", scaler);
}
