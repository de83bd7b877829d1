//! The checks that run as an operation's first stage. Their failures end the operation; they do not refuse the request.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::json;

use super::addresses::{Use, balancer_ranges, network_ranges, overlap, own_hosts, static_hosts};
use super::fields::Fields;
use super::kinds::Role;
use super::operation::typed;
use super::rehearsal::{self, Rehearsal};
use super::resource::Resource;
use super::state::State;
use super::status::Status;

/// A cluster and its pools as they would be after the request.
struct Proposal<'a> {
    subject: &'a Resource,
    cluster: &'a Resource,
    pools: Vec<&'a Resource>,
}

struct Check {
    name: &'static str,
    description: &'static str,
    /// Gives the reason for each failure.
    run: fn(&Proposal) -> Vec<String>,
}

const CHECKS: [Check; 6] = [
    Check { name: "cidr-ranges", description: "Pod and Service ranges overlap nothing", run: ranges_are_apart },
    Check { name: "ingress-vip", description: "The ingress VIP is in an address pool", run: ingress_is_in_a_pool },
    Check { name: "unique-addresses", description: "No address has two uses", run: addresses_are_unique },
    Check { name: "static-addresses", description: "Every node has an address", run: addresses_suffice },
    Check { name: "address-pools", description: "Address pools do not overlap", run: pools_are_apart },
    Check { name: "rehearsal", description: "No failure is being rehearsed", run: nothing_is_rehearsed },
];

/// One mistake in a range can put thousands of addresses in the wrong.
const MOST_REASONS: usize = 10;

pub(super) const CHECK_COUNT: usize = CHECKS.len();

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub(super) enum Scenario {
    Create,
    Update,
}

/// A `ValidationCheckResult`.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct FailedCheck {
    state: String,
    category: String,
    description: String,
    reason: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct ValidationCheck {
    pub scenario: Scenario,
    pub failures: Vec<FailedCheck>,
}

impl ValidationCheck {
    pub fn failed_checks(&self) -> usize {
        self.failures.iter().map(|failure| &failure.category).collect::<BTreeSet<_>>().len()
    }

    pub fn to_status(&self) -> Status {
        Status::precondition(format!("{} of {CHECK_COUNT} preflight checks failed", self.failed_checks()))
            .with_detail(typed("ValidationCheckStatus", json!({"result": self.failures})))
    }
}

/// Runs every check but those named in `skipped`, where `all` names them all.
pub(super) fn run(state: &State, subject: &Resource, scenario: Scenario, skipped: &[&str]) -> ValidationCheck {
    let is_pool = subject.kind.role == Role::Pool;
    let cluster = state.owner(subject).filter(|_| is_pool).unwrap_or(subject);
    let others = state.pools(&cluster.name).filter(|pool| pool.name != subject.name);
    let proposal = Proposal { subject, cluster, pools: others.chain(is_pool.then_some(subject)).collect() };
    let checks = CHECKS.iter().filter(|check| !skipped.contains(&check.name) && !skipped.contains(&"all"));
    let failures = checks.flat_map(|check| {
        (check.run)(&proposal).into_iter().take(MOST_REASONS).map(|reason| FailedCheck {
            state: "STATE_FAILURE".to_owned(),
            category: check.name.to_owned(),
            description: check.description.to_owned(),
            reason,
        })
    });
    ValidationCheck { scenario, failures: failures.collect() }
}

impl Proposal<'_> {
    /// The addresses of machines and of the control plane.
    fn fixed_addresses(&self) -> Vec<Use> {
        let vip = self.cluster.spec.at("loadBalancer.vipConfig.controlPlaneVip").as_str();
        let workers =
            self.pools.iter().flat_map(|pool| own_hosts(pool)).chain(static_hosts(self.cluster).into_iter().flatten());
        let control_plane = own_hosts(self.cluster).into_iter().map(|host| ("the control plane address", host.address));
        let vip = vip.map(|vip| ("the control plane VIP", vip.to_owned()));
        vip.into_iter().chain(control_plane).chain(workers.map(|host| ("the node address", host.address))).collect()
    }
}

fn clashes<'a>(these: &'a [Use], those: &'a [Use]) -> impl Iterator<Item = String> {
    these.iter().flat_map(move |(what, range)| {
        let clashing = those.iter().filter(move |(_, other)| overlap(range, other));
        clashing.map(move |(other_use, other)| format!("{what} {range} overlaps {other_use} {other}"))
    })
}

fn clashes_among(uses: &[Use]) -> impl Iterator<Item = String> {
    (1..uses.len()).flat_map(|index| clashes(&uses[index - 1..index], &uses[index..]))
}

fn ranges_are_apart(proposal: &Proposal) -> Vec<String> {
    let (ranges, others) =
        (network_ranges(proposal.cluster), [proposal.fixed_addresses(), balancer_ranges(proposal.cluster)].concat());
    clashes_among(&ranges).chain(clashes(&ranges, &others)).take(MOST_REASONS).collect()
}

fn pools_are_apart(proposal: &Proposal) -> Vec<String> {
    let (ranges, fixed) = (balancer_ranges(proposal.cluster), proposal.fixed_addresses());
    clashes_among(&ranges).chain(clashes(&ranges, &fixed)).take(MOST_REASONS).collect()
}

fn ingress_is_in_a_pool(proposal: &Proposal) -> Vec<String> {
    let (vip, ranges) =
        (proposal.cluster.spec.text("loadBalancer.vipConfig.ingressVip"), balancer_ranges(proposal.cluster));
    if vip.is_empty() || ranges.is_empty() || ranges.iter().any(|(_, range)| overlap(vip, range)) {
        return Vec::new();
    }
    vec![format!("the ingress VIP {vip} is in none of the load balancer's address pools")]
}

fn addresses_are_unique(proposal: &Proposal) -> Vec<String> {
    let mut seen = BTreeSet::new();
    let repeated = proposal.fixed_addresses().into_iter().filter(|(_, address)| !seen.insert(address.clone()));
    repeated.map(|(what, address)| format!("{what} {address} is already in use in this cluster")).collect()
}

fn addresses_suffice(proposal: &Proposal) -> Vec<String> {
    let largest = |pool: &&Resource| {
        let limit = usize::try_from(pool.spec.integer("nodePoolAutoscaling.maxReplicas")).unwrap_or_default();
        pool.machine_count().max(limit)
    };
    let control_plane = Some(own_hosts(proposal.cluster).len()).filter(|addresses| *addresses > 0);
    let workers = static_hosts(proposal.cluster).map(|hosts| hosts.len());
    let needs = [
        ("the control plane has", proposal.cluster.machine_count(), control_plane),
        ("the node pools can have", proposal.pools.iter().map(largest).sum(), workers),
    ];
    let shortage = |(who, nodes, addresses): (&str, usize, Option<usize>)| {
        let addresses = addresses.filter(|addresses| *addresses < nodes)?;
        Some(format!("{who} {nodes} nodes, and only {addresses} static addresses"))
    };
    needs.into_iter().filter_map(shortage).collect()
}

fn nothing_is_rehearsed(proposal: &Proposal) -> Vec<String> {
    let rehearsed = Rehearsal::asked_by(&proposal.subject.spec) == Ok(Some(Rehearsal::Preflight));
    rehearsed.then(|| rehearsal::explain("this check failed")).into_iter().collect()
}
