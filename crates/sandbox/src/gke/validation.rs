//! Rules about a resource's fields that its schema does not state. Breaking one refuses the request.

use std::net::IpAddr;
use std::ops::RangeInclusive;

use ipnet::IpNet;
use serde_json::Value;

use super::addresses::{self, parse_range};
use super::fields::Fields;
use super::kinds::Kind;
use super::message;
use super::name::Name;
use super::resource::Resource;
use super::status::Status;

const LARGEST_ANNOTATIONS: usize = 256 * 1024;

/// The preflight checks compare every range with every other.
const MOST_RANGES: usize = 256;

const BOUNDS: [(&str, RangeInclusive<i64>); 10] = [
    ("config.replicas", 0..=1000),
    ("config.cpus", 1..=768),
    ("config.memoryMb", 1..=1 << 24),
    ("config.bootDiskSizeGb", 1..=1 << 16),
    ("controlPlaneNode.cpus", 1..=768),
    ("controlPlaneNode.memory", 1..=1 << 24),
    ("nodePoolAutoscaling.minReplicas", 0..=1000),
    ("nodePoolAutoscaling.maxReplicas", 1..=1000),
    ("nodeConfig.maxPodsPerNode", 32..=250),
    ("loadBalancer.portConfig.controlPlaneLoadBalancerPort", 1..=65535),
];

/// Messages, each with the fields of which it may have only one.
const CHOICES: [(&str, &[&str]); 2] = [
    ("networkConfig", &["dhcpIpConfig", "staticIpConfig"]),
    ("loadBalancer", &["f5Config", "manualLbConfig", "metalLbConfig", "bgpLbConfig"]),
];

/// Checks a resource as it would be after the request.
pub(super) fn check(resource: &Resource) -> Result<(), Status> {
    let spec = &resource.spec;
    message::check_required(resource.kind.schema, spec)?;
    check_formats(spec, "", "")?;
    check_annotations(spec)?;
    if addresses::network_ranges(resource).len() + addresses::balancer_ranges(resource).len() > MOST_RANGES {
        return Err(Status::invalid("body", format!("a cluster may have at most {MOST_RANGES} address ranges")));
    }
    for (path, bounds) in &BOUNDS {
        if spec.has(path) && !bounds.contains(&spec.integer(path)) {
            return Err(Status::invalid(path, format!("must be from {} to {}", bounds.start(), bounds.end())));
        }
    }
    for (path, choices) in CHOICES {
        let chosen: Vec<_> = choices.iter().copied().filter(|choice| spec.at(path).has(choice)).collect();
        if chosen.len() > 1 {
            return Err(Status::invalid(path, format!("only one of {} may be set", chosen.join(" and "))));
        }
    }
    if spec.has("controlPlaneNode") && ![1, 3].contains(&spec.integer("controlPlaneNode.replicas")) {
        return Err(Status::invalid("controlPlaneNode.replicas", "must be 1 or 3"));
    }
    if spec.integer("nodePoolAutoscaling.minReplicas") > spec.integer("nodePoolAutoscaling.maxReplicas") {
        return Err(Status::invalid("nodePoolAutoscaling.minReplicas", "must not be above maxReplicas"));
    }
    Ok(())
}

pub(super) fn check_id(kind: &Kind, id: &str) -> Result<(), Status> {
    let allowed = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    if is_word(id, kind.longest_id, allowed) {
        return Ok(());
    }
    let rule = format!("1 to {} lower-case letters, digits and inner hyphens", kind.longest_id);
    Err(Status::invalid(&kind.id_parameter(), format!("{id:?} is not {rule}")))
}

pub(super) fn check_immutable(before: &Resource, after: &Resource) -> Result<(), Status> {
    let same = |path: &str| match (before.spec.at(path), after.spec.at(path)) {
        (Value::String(before), Value::String(after)) => Name::new(before).is(after),
        (before, after) => before == after,
    };
    match before.kind.immutable.iter().find(|path| !same(path)) {
        Some(path) => Err(Status::invalid(path, "the field cannot be changed after creation")),
        None => Ok(()),
    }
}

/// A field's name tells its format, at whatever depth it is.
pub(super) fn check_formats(value: &Value, field: &str, path: &str) -> Result<(), Status> {
    match value {
        Value::Object(_) if field == "annotations" || field == "labels" => Ok(()),
        Value::Object(fields) => {
            fields.iter().try_for_each(|(field, value)| check_formats(value, field, &message::join(path, field)))
        }
        Value::Array(items) => items
            .iter()
            .enumerate()
            .try_for_each(|(index, item)| check_formats(item, field, &format!("{path}[{index}]"))),
        Value::String(text) => {
            let (valid, format) = match field {
                "podAddressCidrBlocks" | "serviceAddressCidrBlocks" => (text.parse::<IpNet>().is_ok(), "a CIDR range"),
                "controlPlaneVip" | "ingressVip" | "addonsVip" | "nodeIp" | "gateway" | "netmask" | "ipAddress" => {
                    (text.parse::<IpAddr>().is_ok(), "an IP address")
                }
                "ip" | "addresses" => (parse_range(text).is_some(), "an IP address or a range of them"),
                "membership" | "adminClusterMembership" | "bootstrapClusterMembership" => {
                    (Name::new(text).is_membership(), "of the form projects/P/locations/L/memberships/M")
                }
                _ => return Ok(()),
            };
            if valid { Ok(()) } else { Err(Status::invalid(path, format!("{text:?} is not {format}"))) }
        }
        _ => Ok(()),
    }
}

/// The service holds annotations to Kubernetes' rules.
fn check_annotations(spec: &Value) -> Result<(), Status> {
    let in_name = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    let in_prefix = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || b"-.".contains(&byte);
    let is_key = |key: &str| match key.split_once('/') {
        Some((prefix, name)) => is_word(prefix, 253, in_prefix) && is_word(name, 63, in_name),
        None => is_word(key, 63, in_name),
    };
    if let Some((key, _)) = spec.entries("annotations").find(|(key, _)| !is_key(key)) {
        return Err(Status::invalid("annotations", format!("{key:?} is not a valid Kubernetes annotation key")));
    }
    if spec.entries("annotations").map(|(key, value)| key.len() + value.len()).sum::<usize>() > LARGEST_ANNOTATIONS {
        return Err(Status::invalid("annotations", format!("together they exceed {LARGEST_ANNOTATIONS} bytes")));
    }
    Ok(())
}

fn is_word(text: &str, longest: usize, allowed: impl Fn(u8) -> bool) -> bool {
    let alphanumeric = |character: char| character.is_ascii_alphanumeric();
    text.len() <= longest && text.starts_with(alphanumeric) && text.ends_with(alphanumeric) && text.bytes().all(allowed)
}
