//! What matters of a resource that is created, deleted or run.

use std::collections::HashSet;

use serde_json::Value;

use super::line::{Block, Ink, Line, Role};
use crate::view::text::{clip, some_of};

const MOST_LINES: usize = 8;
const MOST_ON_A_LINE: usize = 12;
const LONGEST_VALUE: usize = 240;

/// One thing to say of a resource.
struct Fact {
    label: &'static str,
    /// The kinds that have it. With none, any kind does, since custom resources borrow these fields.
    kinds: &'static [&'static str],
    /// Where it is. `*` is each item of a list, and `pod` is the Pod spec.
    paths: &'static [&'static str],
    show: fn(&Value) -> Option<String>,
    /// Whether each value has a line of its own.
    is_long: bool,
}

const fn fact(label: &'static str, kinds: &'static [&'static str], paths: &'static [&'static str]) -> Fact {
    Fact { label, kinds, paths, show: scalar, is_long: false }
}

const ROLES: &[&str] = &["Role", "ClusterRole"];
const BINDINGS: &[&str] = &["RoleBinding", "ClusterRoleBinding"];
const WEBHOOKS: &[&str] = &["ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"];
const CRD: &[&str] = &["CustomResourceDefinition"];
const IMAGES: &[&str] = &["pod.initContainers.*.image", "pod.containers.*.image", "spec.image"];
const PORTS: &[&str] = &["spec.ports.*", "pod.containers.*.ports.*", "spec.listeners.*"];
const HOSTS: &[&str] =
    &["spec.rules.*.host", "spec.hostnames.*", "spec.listeners.*.hostname", "spec.dnsNames.*", "spec.externalName"];
const SIZES: &[&str] = &[
    "spec.resources.requests.storage",
    "spec.capacity.storage",
    "spec.volumeClaimTemplates.*.spec.resources.requests.storage",
];

const FACTS: &[Fact] = &[
    fact("version", &[], &["spec.onPremVersion", "spec.bareMetalVersion", "spec.version"]),
    fact("schedule", &[], &["spec.schedule"]),
    fact("replicas", &[], &["spec.replicas", "spec.config.replicas"]),
    fact("min replicas", &[], &["spec.minReplicas", "spec.nodePoolAutoscaling.minReplicas"]),
    fact("max replicas", &[], &["spec.maxReplicas", "spec.nodePoolAutoscaling.maxReplicas"]),
    fact("cpus", &["VmwareNodePool"], &["spec.config.cpus"]),
    fact("memory (MB)", &["VmwareNodePool"], &["spec.config.memoryMb"]),
    fact("machines", &["BareMetalNodePool"], &["spec.nodePoolConfig.nodeConfigs.*.nodeIp"]),
    fact("control plane", &[], &["spec.loadBalancer.vipConfig.controlPlaneVip"]),
    Fact { is_long: true, ..fact("image", &[], IMAGES) },
    fact("type", &["Service", "Secret"], &["spec.type", "type"]),
    Fact { show: port, ..fact("ports", &[], PORTS) },
    fact("addresses", &["Service"], &["spec.loadBalancerIP", "spec.externalIPs.*"]),
    fact("hosts", &[], HOSTS),
    fact("storage", &[], SIZES),
    fact("class", &[], &["spec.storageClassName", "spec.ingressClassName"]),
    fact("provisioner", &["StorageClass"], &["provisioner"]),
    Fact { show: keys, ..fact("keys", &["ConfigMap", "Secret"], &["data", "stringData", "binaryData"]) },
    Fact { show: rule, is_long: true, ..fact("allows", ROLES, &["rules.*"]) },
    Fact { show: named, ..fact("role", BINDINGS, &["roleRef"]) },
    Fact { show: named, is_long: true, ..fact("subject", BINDINGS, &["subjects.*"]) },
    fact("min available", &["PodDisruptionBudget"], &["spec.minAvailable"]),
    fact("max unavailable", &["PodDisruptionBudget"], &["spec.maxUnavailable"]),
    fact("restricts", &["NetworkPolicy"], &["spec.policyTypes.*"]),
    fact("intercepts", WEBHOOKS, &["webhooks.*.rules.*.resources.*"]),
    fact("on failure", WEBHOOKS, &["webhooks.*.failurePolicy"]),
    fact("kind", CRD, &["spec.names.kind"]),
    fact("versions", CRD, &["spec.versions.*.name"]),
];

/// A block for each fact that the resource has.
pub fn essentials(object: &Value) -> Vec<Block> {
    let kind = object["kind"].as_str().unwrap_or_default();
    let template = windlass_catalog::pod_template(object).map(|(_, template)| template);
    let pod = template.or((kind == "Pod").then_some(object)).map_or(&Value::Null, |pod| &pod["spec"]);
    let block = |fact: &Fact| {
        let at = |path: &&str| path.strip_prefix("pod.").map_or_else(|| find(object, path), |path| find(pod, path));
        let mut seen = HashSet::new();
        let values = fact.paths.iter().flat_map(at).filter_map(fact.show).filter(|value| seen.insert(value.clone()));
        let mut values: Vec<_> = values.map(|value| clip(&value, LONGEST_VALUE)).collect();
        if !fact.is_long && !values.is_empty() {
            values = vec![some_of(&values, MOST_ON_A_LINE)];
        }
        let lines: Vec<_> = values.iter().map(|value| Line::field(fact.label).word(Ink::Plain, value)).collect();
        (!lines.is_empty()).then_some(Block { lines, brief: MOST_LINES })
    };
    FACTS.iter().filter(|fact| fact.kinds.is_empty() || fact.kinds.contains(&kind)).filter_map(block).collect()
}

/// All of a resource, as YAML.
pub fn everything(object: &Value, role: Role) -> Block {
    let lines = windlass_stack::to_yaml(object).split_terminator('\n').map(|text| Line::new(role, text)).collect();
    Block { lines, brief: usize::MAX }
}

fn find<'v>(root: &'v Value, path: &str) -> Vec<&'v Value> {
    path.split('.').fold(vec![root], |found, key| match key {
        "*" => found.into_iter().filter_map(Value::as_array).flatten().collect(),
        key => found.into_iter().filter_map(|value| value.get(key)).collect(),
    })
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) if !text.is_empty() => Some(text.clone()),
        Value::Number(number) => Some(number.to_string()),
        _ => None,
    }
}

fn keys(map: &Value) -> Option<String> {
    let keys: Vec<_> = map.as_object()?.keys().collect();
    (!keys.is_empty()).then(|| some_of(&keys, MOST_ON_A_LINE))
}

fn port(port: &Value) -> Option<String> {
    let number = scalar(&port["port"]).or_else(|| scalar(&port["containerPort"]))?;
    let protocol = scalar(&port["protocol"]).filter(|protocol| protocol != "TCP").map(|it| format!("/{it}"));
    let target = scalar(&port["targetPort"]).filter(|target| *target != number).map(|it| format!(" to {it}"));
    let node = scalar(&port["nodePort"]).or_else(|| scalar(&port["hostPort"])).map(|it| format!(" (Node port {it})"));
    Some([Some(number), protocol, target, node].into_iter().flatten().collect())
}

fn rule(rule: &Value) -> Option<String> {
    let list = |path: &str| find(rule, path).into_iter().filter_map(scalar).collect::<Vec<_>>().join(", ");
    let part = |word: &str, path: &str| Some(list(path)).filter(|it| !it.is_empty()).map(|it| format!(" {word} {it}"));
    let parts =
        [("on", "resources.*"), ("on", "nonResourceURLs.*"), ("named", "resourceNames.*"), ("in", "apiGroups.*")];
    Some(list("verbs.*") + &parts.into_iter().filter_map(|(word, path)| part(word, path)).collect::<String>())
}

fn named(reference: &Value) -> Option<String> {
    let namespace = scalar(&reference["namespace"]).map(|namespace| namespace + "/").unwrap_or_default();
    Some(format!("{} {namespace}{}", scalar(&reference["kind"])?, scalar(&reference["name"])?))
}
