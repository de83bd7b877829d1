//! What a plan or a run comes to, in the shape that is printed as JSON and kept in history.

use serde::{Deserialize, Serialize};
use windlass_engine::{Action, Change, FieldChange, Outcome, Phase, Plan, Problem, Summary};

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
    /// The counts.
    pub summary: Summary,
    /// Everything that changes.
    pub changes: Vec<ReportedChange>,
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
    /// Why the server could not judge it beforehand.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unchecked: Option<String>,
    /// How it ended, once the run has begun to write.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub result: Option<Outcome>,
}

impl ReportedChange {
    pub(crate) fn new(change: &Change, result: Option<Outcome>) -> Self {
        Self {
            address: change.address.to_string(),
            cluster: change.address.cluster.clone(),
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

    /// Takes a plan's changes, in the order in which they would be written.
    pub(crate) fn show_plan(&mut self, graph: &windlass_engine::Graph, plan: &Plan) {
        self.show(
            plan.changes_in_order(in_order(graph)).map(|change| ReportedChange::new(change, None)).collect(),
            plan.unchanged(),
        );
    }

    pub(crate) fn show(&mut self, changes: Vec<ReportedChange>, unchanged: usize) {
        self.summary = Summary::new(changes.iter().map(|change| change.action), unchanged);
        self.changes = changes;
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
pub(crate) fn in_order(graph: &windlass_engine::Graph) -> Vec<usize> {
    let mut nodes = graph.order.sorted();
    nodes.sort_by_key(|&node| {
        let windlass_engine::Node { target, step, .. } = graph.nodes[node];
        let phase = graph.nodes[node].resource.address.phase().unwrap_or(Phase::Alongside);
        let place = (phase == Phase::Alongside).then(|| (step, target.is_cluster().then_some(node)));
        (target, phase, place)
    });
    nodes
}
