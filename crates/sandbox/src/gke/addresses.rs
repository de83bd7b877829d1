//! The addresses that a cluster's and a pool's fields hold.

use std::net::{IpAddr, Ipv4Addr};
use std::ops::RangeInclusive;

use ipnet::IpNet;
use serde_json::Value;

use super::fields::Fields;
use super::kinds::Machines;
use super::resource::Resource;

/// More than any cluster has machines, and few enough that a huge range costs nothing.
const MOST_HOSTS: usize = 5000;

pub(super) type Range = RangeInclusive<IpAddr>;

/// Reads `10.0.0.1`, `10.0.0.0/24` or `10.0.0.1-10.0.0.9`.
pub(super) fn parse_range(text: &str) -> Option<Range> {
    if let Ok(network) = text.parse::<IpNet>() {
        return Some(network.network()..=network.broadcast());
    }
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let (first, last): (IpAddr, IpAddr) = (first.trim().parse().ok()?, last.trim().parse().ok()?);
    (first <= last && first.is_ipv4() == last.is_ipv4()).then_some(first..=last)
}

pub(super) fn overlap(a: &str, b: &str) -> bool {
    parse_range(a).zip(parse_range(b)).is_some_and(|(a, b)| a.start() <= b.end() && b.start() <= a.end())
}

pub(super) fn ipv4(range: Range) -> Option<RangeInclusive<Ipv4Addr>> {
    match range.into_inner() {
        (IpAddr::V4(first), IpAddr::V4(last)) => Some(first..=last),
        _ => None,
    }
}

/// One machine's fixed address.
pub(super) struct Host {
    pub address: String,
    pub hostname: Option<String>,
}

/// The hosts of a `VmwareIpBlock`, whose entries are addresses or CIDR ranges.
fn block_hosts(block: &Value) -> impl Iterator<Item = Host> {
    block.list("ips").iter().flat_map(|entry| {
        let range = parse_range(entry.text("ip")).and_then(ipv4);
        let single = range.as_ref().is_some_and(|range| range.start() == range.end());
        let hostname = entry["hostname"].as_str().filter(|_| single);
        let hosts = range.into_iter().flatten();
        hosts.map(move |address| Host { address: address.to_string(), hostname: hostname.map(str::to_owned) })
    })
}

/// The fixed addresses of a cluster's control plane, or of a bare metal pool.
pub(super) fn own_hosts(resource: &Resource) -> Vec<Host> {
    match resource.kind.machines {
        Machines::Virtual { ip_block: None, .. } => Vec::new(),
        Machines::Virtual { ip_block: Some(block), .. } => {
            block_hosts(resource.spec.at(block)).take(MOST_HOSTS).collect()
        }
        Machines::Physical { config } => {
            let nodes = resource.spec.at(config).list("nodeConfigs").iter();
            nodes.map(|node| Host { address: node.text("nodeIp").to_owned(), hostname: None }).collect()
        }
    }
}

/// The addresses that a VMware cluster keeps for its workers, or `None` where they come from DHCP.
pub(super) fn static_hosts(cluster: &Resource) -> Option<Vec<Host>> {
    let config = cluster.spec.at("networkConfig.staticIpConfig");
    config.is_object().then(|| config.list("ipBlocks").iter().flat_map(block_hosts).take(MOST_HOSTS).collect())
}

/// The pools that a cluster's own load balancer takes addresses from.
pub(super) fn load_balancer_pools(cluster: &Resource) -> impl Iterator<Item = &Value> {
    let balancer = cluster.spec.at("loadBalancer");
    balancer.list("metalLbConfig.addressPools").iter().chain(balancer.list("bgpLbConfig.addressPools"))
}

/// Something that takes up addresses: what it is, and its address or range.
pub(super) type Use = (&'static str, String);

pub(super) fn network_ranges(cluster: &Resource) -> Vec<Use> {
    let ranges = cluster.spec.at(cluster.kind.platform.ranges);
    let pods = ranges.texts("podAddressCidrBlocks").map(|range| ("the Pod range", range.to_owned()));
    pods.chain(ranges.texts("serviceAddressCidrBlocks").map(|range| ("the Service range", range.to_owned()))).collect()
}

pub(super) fn balancer_ranges(cluster: &Resource) -> Vec<Use> {
    let ranges = load_balancer_pools(cluster).flat_map(|pool| pool.texts("addresses"));
    ranges.map(|range| ("the load balancer range", range.to_owned())).collect()
}
