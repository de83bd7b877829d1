//! `exposure`: something becomes reachable from outside the cluster.

use std::collections::{BTreeSet, HashMap};
use std::net::IpAddr;

use serde_json::Value;
use windlass_catalog::PodTemplate;
use windlass_engine::EffectKind;
use windlass_engine::effect::listed;

use super::Findings;
use super::world::{Edit, World};
use crate::json::items;
use crate::kinds::SERVICE;
use crate::kinds::references::{Route, routes};

/// The annotations that keep callers from an Ingress.
const INGRESS_GUARDS: [&str; 4] = ["whitelist-source-range", "allowlist-source-range", "auth-url", "auth-type"];

pub(super) fn foresee(world: &World, found: &mut Findings) {
    // A route that moves from one object to another was open already.
    let mut open: HashMap<_, Vec<Route>> = HashMap::new();
    for (id, object) in world.edits().map(|edit| (edit.id, edit.before)).chain(world.unchanged()) {
        routes(id.kind, object)
            .into_iter()
            .for_each(|it| open.entry((id.namespace, it.service.as_str())).or_default().push(it));
    }
    for edit in world.edits().filter(|edit| !edit.is_deleted()) {
        let is_open = |new: &Route| {
            open.get(&(edit.id.namespace, new.service.as_str()))
                .is_some_and(|all| all.iter().any(|old| covers(old, new)))
        };
        let message = match edit.templates() {
            (old, Some(new)) => of_host_ports(edit.id.name, old, new),
            _ if edit.id.kind == SERVICE => of_service(edit),
            _ => of_routes(edit, is_open),
        };
        message.into_iter().for_each(|message| found.add(world, EffectKind::Exposure, edit.id, None, message));
    }
}

fn of_service(Edit { id, before, after, .. }: Edit) -> Option<String> {
    let (old, new) = (&before["spec"], &after["spec"]);
    let doors = |spec: &Value| match spec["type"].as_str() {
        Some("LoadBalancer") => 2,
        Some("NodePort") => 1,
        _ => 0,
    };
    let ports = |spec: &Value| BTreeSet::from_iter(items(&spec["ports"]).iter().map(|it| port(&it["port"], it)));
    let addresses = items(&new["externalIPs"]).iter().filter(|it| !items(&old["externalIPs"]).contains(it));
    let addresses: Vec<_> = addresses.filter_map(Value::as_str).collect();
    let ranges = |service: &'_ Value| -> Vec<String> {
        let annotated =
            service["metadata"]["annotations"]["service.beta.kubernetes.io/load-balancer-source-ranges"].as_str();
        let given = items(&service["spec"]["loadBalancerSourceRanges"]).iter().filter_map(Value::as_str);
        given
            .chain(annotated.into_iter().flat_map(|text| text.split(',')))
            .map(|range| range.trim().to_owned())
            .collect()
    };
    let (had, has) = (ranges(before), ranges(after));
    let wider: Vec<_> = has.iter().filter(|range| !had.iter().any(|old| contains(old, range))).collect();
    let is_limited = doors(new) == 2 && !had.is_empty() && !had.iter().any(|range| range.ends_with("/0"));
    let on = |ports: BTreeSet<String>| {
        if ports.is_empty() { String::new() } else { format!(", on {}", ports_in_words(&ports)) }
    };
    let how = if doors(new) > doors(old) {
        let way = if doors(new) == 2 { "through a load balancer" } else { "at every Node" };
        format!("from outside {way}{}", on(ports(new)))
    } else if !addresses.is_empty() {
        format!("from outside at {}", listed(addresses))
    } else if (doors(new) > 0 || !items(&new["externalIPs"]).is_empty()) && !ports(new).is_subset(&ports(old)) {
        format!("from outside{}", on(&ports(new) - &ports(old)))
    } else if is_limited && has.is_empty() {
        "from any address, as it loses its loadBalancerSourceRanges".to_owned()
    } else if is_limited && !wider.is_empty() {
        format!("from {}", listed(wider))
    } else if doors(new) == 2 && is_internal(before) && !is_internal(after) {
        "from the internet, as its load balancer is no longer internal".to_owned()
    } else {
        return None;
    };
    Some(format!("the Service {} becomes reachable {how}", id.name))
}

fn port(number: &Value, holder: &Value) -> String {
    let number = number.as_str().map_or(number.to_string(), str::to_owned);
    holder["protocol"]
        .as_str()
        .filter(|it| *it != "TCP")
        .map_or(number.clone(), |protocol| format!("{number}/{protocol}"))
}

/// Such as `port 80` or `ports 53/UDP, 80 and 443`.
pub(super) fn ports_in_words<'p>(ports: impl IntoIterator<Item = &'p String>) -> String {
    let mut ports = Vec::from_iter(ports);
    ports.sort_by_key(|port| port.split('/').next().and_then(|number| number.parse::<u16>().ok()));
    format!("port{} {}", if ports.len() == 1 { "" } else { "s" }, listed(&ports))
}

/// Each cloud has its own annotation for it, and each has the word in its key or as its value.
fn is_internal(service: &Value) -> bool {
    let annotations = service["metadata"]["annotations"].as_object().into_iter().flatten();
    annotations.filter(|(key, _)| key.contains("load-balancer")).any(|(key, value)| {
        (key.ends_with("internal") && value != "false")
            || value.as_str().is_some_and(|it| it.eq_ignore_ascii_case("internal"))
    })
}

/// Whether one range of addresses holds another. A lone address is a range too.
pub(super) fn contains(outer: &str, inner: &str) -> bool {
    let parse = |range: &str| {
        let (address, length) =
            range.split_once('/').map_or((range, None), |(address, length)| (address, Some(length)));
        let (bits, width) = match address.parse().ok()? {
            IpAddr::V4(address) => (address.to_bits().into(), 32),
            IpAddr::V6(address) => (address.to_bits(), 128),
        };
        Some((bits, width, length.map_or(Some(0), |length| u32::checked_sub(width, length.parse().ok()?))?))
    };
    let holds = |((outer, width, free), (inner, its_width, its_free)): ((u128, u32, u32), (u128, u32, u32))| {
        width == its_width && its_free <= free && outer.checked_shr(free) == inner.checked_shr(free)
    };
    outer == inner || parse(outer).zip(parse(inner)).is_some_and(holds)
}

fn covers(old: &Route, new: &Route) -> bool {
    let has_host = old.host.is_empty()
        || old.host == new.host
        || old.host.strip_prefix("*.").is_some_and(|domain| new.host.split_once('.').is_some_and(|it| it.1 == domain));
    let rest = new.path.strip_prefix(old.path.trim_end_matches('/')).filter(|it| it.is_empty() || it.starts_with('/'));
    has_host && if old.is_exact { new.is_exact && old.path == new.path } else { rest.is_some() }
}

fn of_routes(Edit { id, before, after, .. }: Edit, is_open: impl Fn(&Route) -> bool) -> Option<String> {
    let all = routes(id.kind, after);
    let new: Vec<_> = all.iter().filter(|route| !is_open(route)).collect();
    if new.is_empty() {
        let guards = |object: &Value| -> BTreeSet<&str> {
            let keys = || object["metadata"]["annotations"].as_object().into_iter().flat_map(|map| map.keys());
            INGRESS_GUARDS.into_iter().filter(|guard| keys().any(|key| key.ends_with(guard))).collect()
        };
        let is_unguarded = !all.is_empty() && !guards(before).is_empty() && guards(after).is_empty();
        return is_unguarded.then(|| {
            format!("the {} {} lets anyone in, as it loses its {}", id.kind.1, id.name, listed(guards(before)))
        });
    }
    let place = |route: &&Route| {
        let host = if route.host.is_empty() { "*" } else { route.host };
        format!("{host}{}", route.path.trim_end_matches('/'))
    };
    let services: BTreeSet<_> = new.iter().map(|route| route.service.as_str().unwrap_or("a resource")).collect();
    let places = listed(new.iter().map(place).collect::<BTreeSet<_>>());
    Some(format!("the {} {} makes {} reachable from outside at {places}", id.kind.1, id.name, listed(services)))
}

fn of_host_ports(workload: &str, old: Option<PodTemplate>, new: PodTemplate) -> Option<String> {
    let opened = |pod: PodTemplate| -> BTreeSet<String> {
        let is_local = |port: &Value| matches!(port["hostIP"].as_str(), Some("127.0.0.1" | "::1"));
        let ports = pod.ports().filter(|port| !is_local(port));
        ports.filter_map(|it| Some(port(&host_port(pod, it)?.into(), it))).collect()
    };
    let ports = &opened(new) - &old.map(opened).unwrap_or_default();
    (!ports.is_empty())
        .then(|| format!("{workload}'s Pods become reachable at their Nodes' addresses, on {}", ports_in_words(&ports)))
}

/// The port of its Node that one of a Pod's ports takes.
pub(super) fn host_port(pod: PodTemplate, port: &Value) -> Option<u64> {
    port[if pod.spec()["hostNetwork"] == true { "containerPort" } else { "hostPort" }].as_u64().filter(|it| *it > 0)
}
