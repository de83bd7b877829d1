//! What a plan or a run comes to, in the shape that is printed as JSON and kept in history.

use std::collections::{BTreeSet, HashMap};

use serde::{Deserialize, Serialize};
use serde_json::Value;
use windlass_engine::{Action, Change, Drift, Effect, EffectKind, Graph, Outcome, Plan, Summary};
use windlass_model::{Address, FieldChange, Masked, Phase, Problem};

use crate::{ReportedSite, SiteName};

/// The result of `plan`, `apply`, `destroy`, `rollback` or `validate`. It holds no secret.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Report {
    /// The stack's name, if it has one.
    pub stack: Option<String>,
    /// Where the run goes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub target: Option<String>,
    /// The run's number in history, once it has begun to write.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<u64>,
    /// The number of the run that took it back, after it had failed.
    #[serde(rename = "rolledBackBy", skip_serializing_if = "Option::is_none")]
    pub rolled_back_by: Option<u64>,
    /// The counts.
    pub summary: Summary,
    /// The entries of `clusters` that the run covers.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sites: Vec<ReportedSite>,
    /// What the controllers will do about the changes, worst first.
    pub effects: Vec<ReportedEffect>,
    /// Everything that changes.
    pub changes: Vec<ReportedChange>,
    /// What people have added by hand, and an apply leaves.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub drift: Vec<ReportedDrift>,
    /// Warnings and errors.
    pub problems: Vec<Problem>,
}

/// One change of a report.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReportedChange {
    /// The resource, with its cluster in front.
    pub address: String,
    /// The entry of `clusters` that the address starts with.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// The address without its cluster. It is empty in a run from history.
    #[serde(skip)]
    pub resource: String,
    /// The site that it belongs to, also for a cluster or a pool.
    #[serde(skip)]
    pub site: Option<String>,
    /// The name or the path of the source that declares it, or that last did.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub source: Option<String>,
    /// What happens.
    pub action: Action,
    /// Why.
    pub reason: String,
    /// The flags that it needs.
    pub needs: Vec<String>,
    /// Why it needs each of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub because: Vec<String>,
    /// The fields that change.
    pub fields: Vec<FieldChange>,
    /// The resource, masked: as it will be, or for a removal as it was.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object: Option<Masked>,
    /// The live resource, masked.
    #[serde(skip)]
    pub before: Option<Masked>,
    /// Why the server could not judge it beforehand.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unchecked: Option<String>,
    /// How it ended, once the run has begun to write.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<Outcome>,
}

/// One effect of a report.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ReportedEffect {
    /// What sort it is.
    pub kind: EffectKind,
    /// The resource that it happens to, with its cluster in front.
    pub address: String,
    /// The entry of `clusters` where it happens.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// The address without its cluster.
    #[serde(skip)]
    pub resource: String,
    /// How many Pods it concerns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub pods: Option<usize>,
    /// One sentence with no full stop, which does not name the site.
    pub message: String,
}

/// One field that a person added.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct ReportedDrift {
    /// The resource, with its cluster in front.
    pub address: String,
    /// The entry of `clusters` that the address starts with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// The address without its cluster.
    #[serde(skip)]
    pub resource: String,
    /// The field.
    #[serde(flatten)]
    pub field: Drift,
}

/// Where a resource belongs.
#[derive(Clone, Default)]
struct Place {
    site: Option<String>,
    source: Option<String>,
}

fn without_cluster(address: &Address) -> String {
    address.clone().on(None).to_string()
}

impl ReportedChange {
    /// Whether someone who approved `other` has seen all that matters of this.
    pub(crate) fn looks_like(&self, other: &Self) -> bool {
        // An autoscaler may have moved a field of the object that the change leaves alone.
        *self == Self { object: self.object.clone(), before: self.before.clone(), ..other.clone() }
    }

    fn new(change: &Change, place: Place, result: Option<Outcome>) -> Self {
        Self {
            address: change.address.to_string(),
            cluster: change.address.cluster.clone(),
            resource: without_cluster(&change.address),
            site: place.site.or_else(|| change.address.cluster.clone()),
            source: place.source,
            before: change.before.clone(),
            object: change.after.clone().or_else(|| change.before.clone()),
            action: change.action,
            reason: change.reason.clone(),
            needs: change.needs.iter().map(|need| need.consent.flag().to_owned()).collect(),
            because: change.needs.iter().map(|need| need.because.clone()).collect(),
            fields: change.fields.clone(),
            unchecked: change.unchecked.clone().filter(|_| result.is_none()),
            result,
        }
    }
}

impl Report {
    /// Whether any problem is an error.
    pub fn failed(&self) -> bool {
        self.problems.iter().any(Problem::is_error)
    }

    /// Takes a plan's changes, in the order in which they would be written, and its drift.
    pub(crate) fn show_plan(&mut self, graph: &Graph, plan: &Plan) {
        let changed = graph.nodes.iter().zip(&plan.nodes).filter(|(_, planned)| planned.decision.change().is_some());
        let declared = changed.map(|(it, _)| (&it.resource.address, (&it.site, it.resource.origin.provenance())));
        let removed = plan.removals.iter().map(|it| (&it.change.address, (&it.site, it.provenance.as_ref())));
        let places: HashMap<_, _> = declared.chain(removed).collect();
        let report = |change: &Change| {
            let place = places
                .get(&change.address)
                .map(|&(site, from)| Place { site: site.clone(), source: from.map(|it| it.source_name().clone()) });
            ReportedChange::new(change, place.unwrap_or_default(), None)
        };
        self.show(plan.changes_in_order(in_order(graph)).map(report).collect(), plan.unchanged());
        let drift = plan.nodes.iter().flat_map(|node| node.drift.iter().map(|field| (&node.resource.address, field)));
        let report = |(address, field): (&Address, &Drift)| ReportedDrift {
            address: address.to_string(),
            cluster: address.cluster.clone(),
            resource: without_cluster(address),
            field: field.clone(),
        };
        self.drift = drift.map(report).collect();
    }

    /// Takes a plan's effects, given the site of each resource.
    pub(crate) fn show_effects(&mut self, mut effects: Vec<Effect>, site_of: impl Fn(&Address) -> Option<String>) {
        effects.sort_by(|a, b| (a.kind, &a.address).cmp(&(b.kind, &b.address)));
        let report = |Effect { kind, address, pods, message }| ReportedEffect {
            kind,
            cluster: site_of(&address),
            address: address.to_string(),
            resource: without_cluster(&address),
            pods,
            message,
        };
        self.effects = effects.into_iter().map(report).collect();
    }

    /// Replaces the plan's changes with what came of them. Those of the sites that were left alone are skipped.
    pub(crate) fn show_results(
        &mut self,
        results: &[(Change, Outcome)],
        unchanged: usize,
        left_alone: &BTreeSet<SiteName>,
    ) {
        let (withheld, tried): (Vec<_>, Vec<_>) = self.changes.drain(..).partition(|it| left_alone.contains(&it.site));
        let withheld = withheld.into_iter().map(|it| ReportedChange { result: Some(Outcome::Skipped), ..it });
        let places: HashMap<_, _> =
            tried.into_iter().map(|it| (it.address, Place { site: it.site, source: it.source })).collect();
        let report = |(change, outcome): &(Change, Outcome)| {
            ReportedChange::new(
                change,
                places.get(&change.address.to_string()).cloned().unwrap_or_default(),
                Some(*outcome),
            )
        };
        self.show(results.iter().map(report).chain(withheld).collect(), unchanged);
    }

    fn show(&mut self, changes: Vec<ReportedChange>, unchanged: usize) {
        self.summary = Summary::new(changes.iter().map(|change| change.action), unchanged);
        self.changes = changes;
    }

    /// The report as history keeps it. The objects are left out, since the run's snapshot has them.
    pub(crate) fn for_history(&self) -> Value {
        let bare = |change: &ReportedChange| ReportedChange { object: None, ..change.clone() };
        serde_json::json!(Self { changes: self.changes.iter().map(bare).collect(), drift: Vec::new(), ..self.clone() })
    }

    /// Adds problems, leaving out those that it has: a file that is read for twenty sites is wrong once.
    pub(crate) fn add(&mut self, problems: impl IntoIterator<Item = Problem>) {
        let key = |problem: &Problem| {
            let place = problem.location.as_ref().map(|at| (at.file.clone(), at.line, at.column));
            (problem.is_error(), problem.message.clone(), place.ok_or_else(|| problem.address.clone()))
        };
        let mut seen: std::collections::HashSet<_> = self.problems.iter().map(key).collect();
        self.problems.extend(problems.into_iter().filter(|problem| seen.insert(key(problem))));
    }
}

/// The nodes by target and step, with clusters before their pools, and hooks in their own order around the rest.
pub(crate) fn in_order(graph: &Graph) -> Vec<usize> {
    let mut nodes = graph.order.sorted();
    nodes.sort_by_key(|&node| {
        let windlass_engine::Node { target, step, .. } = graph.nodes[node];
        let phase = graph.nodes[node].resource.address.phase().unwrap_or(Phase::Alongside);
        let place = (phase == Phase::Alongside).then(|| (step, target.is_cluster().then_some(node)));
        (target, phase, place)
    });
    nodes
}
