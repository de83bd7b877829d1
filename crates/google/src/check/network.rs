//! The network mistakes that the service only reports after a quarter of an hour.

use std::net::IpAddr;

use ipnet::IpNet;
use serde_json::Value;
use windlass_model::{FieldPath, Part, Problem};

use super::Problems;
use super::addresses::{Form, Span};
use crate::client::items;
use crate::document::{Document, spec_path};
use crate::kind::Tier;
use crate::operation::integer;

/// What an address is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Role {
    Pods,
    Services,
    BalancerPool,
    IngressVip,
    ControlPlaneVip,
    ControlPlaneNode,
    Node,
}

/// Where addresses are, on any kind. `*` stands for each item of a list.
const FIELDS: [(&str, Role, Form); 13] = [
    ("networkConfig.podAddressCidrBlocks.*", Role::Pods, Form::Cidr),
    ("networkConfig.islandModeCidr.podAddressCidrBlocks.*", Role::Pods, Form::Cidr),
    ("networkConfig.serviceAddressCidrBlocks.*", Role::Services, Form::Cidr),
    ("networkConfig.islandModeCidr.serviceAddressCidrBlocks.*", Role::Services, Form::Cidr),
    ("loadBalancer.metalLbConfig.addressPools.*.addresses.*", Role::BalancerPool, Form::CidrOrRange),
    ("loadBalancer.bgpLbConfig.addressPools.*.addresses.*", Role::BalancerPool, Form::CidrOrRange),
    ("loadBalancer.vipConfig.controlPlaneVip", Role::ControlPlaneVip, Form::Address),
    ("loadBalancer.vipConfig.ingressVip", Role::IngressVip, Form::Address),
    ("networkConfig.controlPlaneV2Config.controlPlaneIpBlock.ips.*.ip", Role::ControlPlaneNode, Form::AddressOrCidr),
    ("networkConfig.haControlPlaneConfig.controlPlaneIpBlock.ips.*.ip", Role::ControlPlaneNode, Form::AddressOrCidr),
    (
        "controlPlane.controlPlaneNodePoolConfig.nodePoolConfig.nodeConfigs.*.nodeIp",
        Role::ControlPlaneNode,
        Form::Address,
    ),
    ("networkConfig.staticIpConfig.ipBlocks.*.ips.*.ip", Role::Node, Form::AddressOrCidr),
    ("nodePoolConfig.nodeConfigs.*.nodeIp", Role::Node, Form::Address),
];

/// The blocks that have a gateway and a netmask beside their addresses.
const IP_BLOCKS: [&str; 3] = [
    "networkConfig.controlPlaneV2Config.controlPlaneIpBlock",
    "networkConfig.haControlPlaneConfig.controlPlaneIpBlock",
    "networkConfig.staticIpConfig.ipBlocks.*",
];

impl Role {
    fn name(self) -> &'static str {
        match self {
            Self::Pods => "the Pod range",
            Self::Services => "the Service range",
            Self::BalancerPool => "the load balancer's range",
            Self::IngressVip => "the ingress address",
            Self::ControlPlaneVip => "the control plane's virtual address",
            Self::ControlPlaneNode => "the control plane node",
            Self::Node => "the node address",
        }
    }

    /// The ingress address belongs in a pool, and a manual load balancer may serve both on one address.
    fn may_share_with(self, other: Self) -> bool {
        let pair = [self, other];
        pair.contains(&Self::IngressVip)
            && (pair.contains(&Self::BalancerPool) || pair.contains(&Self::ControlPlaneVip))
    }
}

/// One address or range in a file.
struct Use<'a> {
    document: Document<'a>,
    path: FieldPath,
    role: Role,
    form: Form,
    text: &'a str,
    /// `None` if it is malformed, secret or not known yet.
    span: Option<Span>,
}

/// Checks one document's addresses. A cluster is checked together with its pools.
pub(super) fn check(report: &mut Problems, pools: &[Document]) {
    let own = uses(report.document);
    for found in own.iter().filter(|it| it.span.is_none() && !it.text.is_empty()) {
        report.error(
            &found.path,
            format!("`{}` cannot be {}", found.text, found.role.name()),
            format!("write {}", found.form.description()),
        );
    }
    if report.document.kind.tier == Tier::Pool {
        return;
    }
    check_hosts(report);
    check_ingress(report, &own);
    check_supply(report, &own, pools);
    let of_pools: Vec<_> = pools.iter().flat_map(|pool| uses(*pool)).collect();
    report.problems.extend(overlaps(own.iter().chain(&of_pools)));
}

fn uses(document: Document<'_>) -> Vec<Use<'_>> {
    let mut found = Vec::new();
    for (pattern, role, form) in FIELDS {
        for path in expand(document, pattern) {
            let text = document.known(&path).and_then(Value::as_str).unwrap_or_default();
            found.push(Use { document, path, role, form, text, span: Span::parse(text, form) });
        }
    }
    found
}

/// The paths that match. One that leads into an unknown value stands for whatever will be there.
fn expand(document: Document, pattern: &str) -> Vec<FieldPath> {
    let body = &document.resource.body;
    let step = |path: FieldPath, key: &str| match path.get(&body.value) {
        _ if body.unknown.contains(&path) => vec![path],
        Some(Value::Array(items)) if key == "*" => (0..items.len()).map(|index| path.join(index)).collect(),
        Some(Value::Object(fields)) if fields.get(key).is_some_and(|it| !it.is_null()) => vec![path.join(key)],
        _ => Vec::new(),
    };
    pattern
        .split('.')
        .fold(vec![FieldPath::keys(["spec"])], |paths, key| paths.into_iter().flat_map(|it| step(it, key)).collect())
}

/// The spans with a role; `None` if there are none, or if any cannot be read.
fn spans(uses: &[Use], role: Role) -> Option<Vec<Span>> {
    let spans: Option<Vec<_>> = uses.iter().filter(|it| it.role == role).map(|it| it.span).collect();
    spans.filter(|spans| !spans.is_empty())
}

/// Sweeps the spans in order, and reports each one at most once.
fn overlaps<'a>(uses: impl Iterator<Item = &'a Use<'a>>) -> Vec<Problem> {
    let mut sorted: Vec<_> = uses.enumerate().filter_map(|(order, it)| Some((it.span?, order, it))).collect();
    sorted.sort_by_key(|(span, order, _)| (span.first, *order));
    let mut open: Vec<(Span, usize, &Use)> = Vec::new();
    let mut reported = std::collections::BTreeMap::new();
    for (span, order, this) in sorted {
        open.retain(|(earlier, ..)| earlier.overlaps(span));
        if let Some((_, other_order, other)) = open.iter().find(|(.., other)| !this.role.may_share_with(other.role)) {
            // A wrong range covers many right addresses, so the range is the one to point at.
            let is_range = |it: &Use| matches!(it.role, Role::Pods | Role::Services | Role::BalancerPool);
            let ((key, culprit), victim) = if is_range(other) && !is_range(this) {
                ((*other_order, *other), this)
            } else {
                ((order, this), *other)
            };
            reported.entry(key).or_insert_with(|| {
                let message =
                    format!("{} {} overlaps {} {}", culprit.role.name(), culprit.text, victim.role.name(), victim.text);
                let problem = Problem::error(message).hint(format!("change it, or `{}`", victim.path));
                culprit.document.resource.locate(problem, &culprit.path, Part::Value)
            });
        }
        open.push((span, order, this));
    }
    reported.into_values().collect()
}

/// What each machine is told about its network.
fn check_hosts(report: &mut Problems) {
    let document = report.document;
    let mut address = |path: &FieldPath| {
        let text = document.known(path)?.as_str().filter(|text| !text.is_empty())?;
        let parsed = text.parse::<IpAddr>().ok();
        if parsed.is_none() {
            report.error(path, format!("`{text}` is not an address"), format!("write {}", Form::Address.description()));
        }
        parsed
    };
    expand(document, "networkConfig.hostConfig.dnsServers.*").iter().for_each(|server| _ = address(server));
    let subnet = |block: FieldPath| {
        let (gateway, netmask) = (address(&block.join("gateway")), address(&block.join("netmask")));
        Some((IpNet::with_netmask(gateway?, netmask?).ok()?, block))
    };
    let subnets: Vec<_> = IP_BLOCKS.iter().flat_map(|pattern| expand(document, pattern)).filter_map(subnet).collect();
    for (subnet, block) in subnets {
        let ips = document.known(&block.join("ips")).into_iter().flat_map(items);
        let mut spans = ips.filter_map(|ip| Span::parse(ip["ip"].as_str()?, Form::AddressOrCidr));
        if let Some(stray) = spans.find(|span| !subnet.contains(&span.first)) {
            let message = format!("the gateway is in {}, and the machine {} is not", subnet.trunc(), stray.first);
            report.error(&block.join("gateway"), message, "check the gateway, the netmask and the address");
        }
    }
}

fn check_ingress(report: &mut Problems, uses: &[Use]) {
    let Some(pools) = spans(uses, Role::BalancerPool) else { return };
    let is_outside = |vip: &&Use| vip.span.is_some_and(|span| !pools.iter().any(|pool| pool.overlaps(span)));
    for vip in uses.iter().filter(|it| it.role == Role::IngressVip).filter(is_outside) {
        let ranges: Vec<_> = uses.iter().filter(|it| it.role == Role::BalancerPool).map(|it| it.text).collect();
        let message = format!("the ingress address {} is in none of the load balancer's address pools", vip.text);
        report.error(
            &vip.path,
            message,
            format!("choose one in {}, or add {}/32 to a pool", ranges.join(" or "), vip.text),
        );
    }
}

/// On VMware, machines take their addresses from static blocks.
fn check_supply(report: &mut Problems, uses: &[Use], pools: &[Document]) {
    let count = |document: Document, field: &str| document.known(&spec_path(field)).and_then(integer).unwrap_or(0);
    let supply =
        |role| spans(uses, role).map(|spans| spans.iter().map(|span| span.size()).fold(0, u64::saturating_add));
    let replicas = count(report.document, "controlPlaneNode.replicas");
    if let Some(addresses) = supply(Role::ControlPlaneNode).filter(|addresses| *addresses < replicas) {
        let message = format!("the control plane has {replicas} nodes, but only {addresses} static addresses");
        report.error(&spec_path("controlPlaneNode.replicas"), message, "add addresses to its `controlPlaneIpBlock`");
    }
    let largest =
        |pool: &Document| count(*pool, "config.replicas").max(count(*pool, "nodePoolAutoscaling.maxReplicas"));
    let nodes = pools.iter().map(largest).fold(0, u64::saturating_add);
    if let Some(addresses) = supply(Role::Node).filter(|addresses| *addresses < nodes) {
        let sizes: Vec<_> =
            pools.iter().map(|pool| format!("{} {}", pool.resource.address.name, largest(pool))).collect();
        let message = format!(
            "its pools can have {nodes} nodes ({}), but it has only {addresses} static addresses",
            sizes.join(", ")
        );
        let hint = format!("add at least {}, and one more for upgrades, or make the pools smaller", nodes - addresses);
        report.add(&spec_path("networkConfig.staticIpConfig.ipBlocks"), Part::Key, Problem::error(message).hint(hint));
    }
}
