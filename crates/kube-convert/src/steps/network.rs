//! Ingresses and EndpointSlices.

use serde_json::Value;

use super::Findings;
use super::edit::{fill, get_mut, is_unset, items, relocate, take};

pub fn ingress(object: &mut Value, findings: &mut Findings) {
    findings.rename(object, "spec.backend", "spec.defaultBackend");
    if let Some(default) = get_mut(object, "spec.defaultBackend") {
        backend(default, findings);
    }
    for path in items(object, "spec.rules").flat_map(|rule| items(rule, "http.paths")) {
        findings.keep_default(path, "pathType", "ImplementationSpecific");
        if let Some(target) = path.get_mut("backend") {
            backend(target, findings);
        }
    }
}

fn backend(backend: &mut Value, findings: &mut Findings) {
    findings.rename(backend, "serviceName", "service.name");
    let port = if backend["servicePort"].is_string() { "service.port.name" } else { "service.port.number" };
    findings.rename(backend, "servicePort", port);
}

pub fn endpoint_slice(object: &mut Value, findings: &mut Findings) {
    if object["addressType"] == "IP" {
        let hint = "use IPv4 or IPv6, with one EndpointSlice for each";
        findings.refuse("addressType", "the addressType IP no longer exists", hint);
    }
    for endpoint in items(object, "endpoints") {
        let Some(topology) = endpoint.get_mut("topology").and_then(Value::as_object_mut) else { continue };
        let known = [("kubernetes.io/hostname", "nodeName"), ("topology.kubernetes.io/zone", "zone")];
        for (label, field, value) in known.map(|(label, field)| (label, field, topology.shift_remove(label))) {
            if value.is_some_and(|value| fill(endpoint, field, value)) {
                findings.note(format!("the topology key {label} is now {field}"));
            }
        }
        if is_unset(&endpoint["topology"]) {
            take(endpoint, "topology");
        } else if relocate(endpoint, "topology", "deprecatedTopology") {
            findings.note("other topology keys are now in deprecatedTopology, which the server ignores");
        }
    }
}
