//! Leaving out what the server would fill in again.

use std::sync::LazyLock;

use serde_json::Value;
use windlass_model::Address;

use crate::json;
use crate::kinds::{self, GroupKind};

const PROBES: [&str; 3] = ["livenessProbe", "readinessProbe", "startupProbe"];

struct Rule {
    place: &'static str,
    path: Vec<&'static str>,
    default: Value,
}

static RULES: LazyLock<Vec<Rule>> = LazyLock::new(|| table().filter_map(parse).collect());

fn table() -> impl Iterator<Item = &'static str> {
    include_str!("defaults.txt").lines().filter(|line| !line.starts_with('#'))
}

fn parse(line: &'static str) -> Option<Rule> {
    let (place, rest) = line.split_once(' ')?;
    let (path, default) = rest.split_once(' ')?;
    Some(Rule { place, path: path.split('.').collect(), default: serde_json::from_str(default).ok()? })
}

pub(super) fn drop_from(address: &Address, object: &mut Value) {
    if let Some(keys) = kinds::pod_spec_keys(address) {
        json::at_mut(object, keys).into_iter().for_each(drop_from_pod);
        if let ("batch", Some(job)) = (address.group.as_str(), keys.strip_suffix(&["template", "spec"])) {
            json::at_mut(object, job).into_iter().for_each(drop_from_job);
        }
    }
    apply(&GroupKind::of(address).to_string(), object);
    if address.is("", "Service") {
        let ports = json::at_mut(object, &["spec", "ports"]).and_then(Value::as_array_mut).into_iter().flatten();
        ports
            .filter(|port| port["targetPort"] == port["port"])
            .for_each(|port| drop(json::remove(port, &["targetPort"])));
    }
}

fn drop_from_job(spec: &mut Value) {
    apply("job", spec);
    // Only as a pair: `parallelism` with no `completions` makes a work queue.
    if spec["completions"] == 1 && spec["parallelism"] == 1 {
        json::remove(spec, &["completions"]);
        json::remove(spec, &["parallelism"]);
    }
}

fn drop_from_pod(spec: &mut Value) {
    apply("pod", spec);
    if spec["serviceAccount"] == spec["serviceAccountName"] {
        json::remove(spec, &["serviceAccount"]);
    }
    for list in ["initContainers", "containers"] {
        for container in spec.get_mut(list).and_then(Value::as_array_mut).into_iter().flatten() {
            apply("container", container);
            for probe in PROBES {
                container.get_mut(probe).into_iter().for_each(|probe| apply("probe", probe));
            }
            if container["imagePullPolicy"] == default_pull_policy(container["image"].as_str().unwrap_or_default()) {
                json::remove(container, &["imagePullPolicy"]);
            }
        }
    }
}

fn default_pull_policy(image: &str) -> &'static str {
    let (name, digest) = image.split_once('@').unwrap_or((image, ""));
    // A colon before the last slash is a registry's port.
    match name.rsplit('/').next().and_then(|last| last.split_once(':')) {
        Some((_, "latest")) => "Always",
        None if digest.is_empty() => "Always",
        _ => "IfNotPresent",
    }
}

fn apply(place: &str, value: &mut Value) {
    RULES.iter().filter(|rule| rule.place == place).for_each(|rule| remove(value, &rule.path, &rule.default));
}

fn remove(value: &mut Value, path: &[&str], default: &Value) {
    match (path, value) {
        (["*", rest @ ..], Value::Array(list)) => list.iter_mut().for_each(|item| remove(item, rest, default)),
        ([key], Value::Object(map)) if map.get(*key) == Some(default) => drop(map.shift_remove(*key)),
        ([key, rest @ ..], Value::Object(map)) => {
            map.get_mut(*key).into_iter().for_each(|part| remove(part, rest, default))
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_of_the_table_is_a_rule() {
        assert_eq!(RULES.len(), table().count());
    }

    #[test]
    fn the_pull_policy_follows_the_tag() {
        for image in ["web", "web:latest", "registry.example:5000/web", "web:latest@sha256:00"] {
            assert_eq!(default_pull_policy(image), "Always", "{image}");
        }
        for image in ["web:1", "registry.example:5000/web:1", "web@sha256:00"] {
            assert_eq!(default_pull_policy(image), "IfNotPresent", "{image}");
        }
    }
}
