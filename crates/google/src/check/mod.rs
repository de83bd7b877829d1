//! Everything that can be found wrong in the files with no request.

mod addresses;
mod envelope;
mod network;

use std::collections::HashMap;

use serde_json::Value;
use windlass_catalog::{Fault, Node};
use windlass_engine::{Decision, PlannedNode};
use windlass_model::{Address, Code, FieldPath, Part, Problem, Resource, Severity};

use crate::document::{Document, spec_path};
use crate::kind::{ADMIN_MEMBERSHIP, Tier};
use crate::marks::BOOKKEEPING;
use crate::name::Membership;
use crate::support;
use crate::version::Version;

/// Checks each GKE On-Prem document, and each cluster together with its pools. Unknown values are skipped.
pub fn check(resources: &[&Resource]) -> Vec<Problem> {
    check_all(resources, false)
}

/// The same for the documents of a plan. What is wrong in a `spec` is an error only where the service cannot judge the
/// change, since it may know better.
pub fn check_planned(nodes: &[&PlannedNode]) -> Vec<Problem> {
    let covered: Vec<_> = nodes.iter().filter(|node| !matches!(node.decision, Decision::Excluded)).collect();
    let changes: HashMap<_, _> = covered.iter().map(|node| (&node.resource.address, node.decision.change())).collect();
    let change = |address: &Address| changes.get(address).copied();
    let exists = |resource: &Resource| !change(&resource.address).flatten().is_some_and(|it| it.action.makes_new());
    let weigh = |problem: Problem| {
        let is_unchecked = change(problem.address.as_deref()?)?.is_some_and(|change| change.unchecked.is_some());
        Some(if is_unchecked { problem } else { Problem { severity: Severity::Warning, ..problem } })
    };
    let mut problems = check_envelopes(covered.iter().map(|node| &*node.resource));
    let all: Vec<_> = nodes.iter().map(|node| &*node.resource).collect();
    problems.extend(check_specs(&all, exists).into_iter().filter_map(weigh));
    problems
}

/// `is_partial` lets any `spec` leave out required fields, as that of an enrolled resource may.
pub(crate) fn check_all(resources: &[&Resource], is_partial: bool) -> Vec<Problem> {
    [check_envelopes(resources.iter().copied()), check_specs(resources, |_| is_partial)].concat()
}

fn check_envelopes<'r>(resources: impl Iterator<Item = &'r Resource>) -> Vec<Problem> {
    let mut problems = Vec::new();
    for document in resources.filter_map(Document::of) {
        envelope::check(&mut Problems { document, problems: &mut problems });
    }
    problems
}

fn check_specs(resources: &[&Resource], is_partial: impl Fn(&Resource) -> bool) -> Vec<Problem> {
    let documents: Vec<_> = resources.iter().filter_map(|resource| Document::of(resource)).collect();
    let mut pools: HashMap<_, Vec<_>> = HashMap::new();
    for (parent, pool) in documents.iter().filter_map(|pool| Some((pool.parent_address()?, *pool))) {
        pools.entry(parent).or_default().push(pool);
    }
    let mut problems = Vec::new();
    for document in documents {
        let mut report = Problems { document, problems: &mut problems };
        check_spec(&mut report, is_partial(document.resource) || document.enroll().is_some());
        let pools = pools.get(&document.resource.address).map_or(&[][..], Vec::as_slice);
        network::check(&mut report, pools);
        for pool in pools {
            check_place(&mut Problems { document: *pool, problems: &mut problems }, document);
        }
    }
    problems
}

/// Collects the problems of one document.
struct Problems<'a> {
    document: Document<'a>,
    problems: &'a mut Vec<Problem>,
}

impl Problems<'_> {
    fn add(&mut self, path: &FieldPath, part: Part, problem: Problem) {
        self.problems.push(self.document.resource.locate(problem, path, part));
    }

    fn error(&mut self, path: &FieldPath, message: impl std::fmt::Display, hint: impl std::fmt::Display) {
        self.add(path, Part::Value, Problem::error(message).hint(hint));
    }

    /// Checks the value at `root` against a schema. `excused` picks the required fields that may be left out.
    fn schema(&mut self, root: &FieldPath, node: Node, value: &Value, excused: impl Fn(&FieldPath) -> bool) {
        for finding in node.check(value) {
            let path = FieldPath(root.0.iter().cloned().chain(finding.path.0).collect());
            let is_unknown = self.document.resource.body.unknown.iter().any(|mark| mark.covers(&path));
            let (problem, part) = match finding.fault {
                Fault::UnknownField => (Problem::error(finding.message).code(Code::UnknownField), Part::Key),
                _ if is_unknown => continue,
                Fault::Missing if excused(&path) => continue,
                Fault::Missing => (Problem::error(finding.message), Part::Key),
                Fault::ReadOnly => (Problem::warning(finding.message), Part::Key),
                _ => (Problem::error(finding.message), Part::Value),
            };
            let explain = || format!("`windlass explain {}` describes the fields", self.document.kind.name);
            self.add(&path, part, problem.code(Code::InvalidValue).hint(finding.suggestion.unwrap_or_else(explain)));
        }
    }
}

fn check_spec(report: &mut Problems, is_partial: bool) {
    let document = report.document;
    let kind = document.kind;
    let nothing = Value::Object(Default::default());
    let spec = Some(document.spec()).filter(|spec| !spec.is_null()).unwrap_or(&nothing);
    report.schema(&FieldPath::keys(["spec"]), kind.schema(), spec, |_| is_partial);

    for key in BOOKKEEPING.into_iter().filter(|key| spec["annotations"].get(key).is_some()) {
        let problem = Problem::error(format!("the annotation `{key}` is set by windlass")).hint("remove it");
        report.add(&spec_path("annotations").join(key), Part::Key, problem);
    }
    if let (Some(field), Some(text)) = (kind.version_field, document.version())
        && !text.is_empty()
        && Version::parse(text).is_none()
    {
        report.error(&spec_path(field), format!("`{text}` is not a version"), "write it in full, like 1.33.200-gke.70");
    }
    if !is_partial {
        if let Some((warning, field)) = support::of_creation(document) {
            report.add(&spec_path(field), Part::Value, warning);
        }
        if let Some(warning) = support::of_name(document) {
            report.add(&FieldPath::keys(["metadata", "name"]), Part::Value, warning);
        }
    }
    let memberships = [
        spec_path(ADMIN_MEMBERSHIP),
        spec_path("bootstrapClusterMembership"),
        FieldPath::keys(["enroll", ADMIN_MEMBERSHIP]),
        FieldPath::keys(["enroll", "membership"]),
    ];
    for path in memberships {
        if document.known(&path).is_some_and(|value| value.is_string() && Membership::of(value).is_none()) {
            let hint = "write projects/PROJECT/locations/REGION/memberships/NAME";
            report.error(&path, format!("`{path}` is not the full name of a fleet membership"), hint);
        }
    }
    if kind.tier == Tier::Pool {
        let bound = |key| document.known(&spec_path("nodePoolAutoscaling").join(key)).and_then(Value::as_u64);
        if bound("minReplicas").zip(bound("maxReplicas")).is_some_and(|(least, most)| least > most) {
            let path = spec_path("nodePoolAutoscaling.minReplicas");
            report.error(&path, "`minReplicas` is more than `maxReplicas`", "lower it, or raise `maxReplicas`");
        }
    }
}

fn check_place(pool: &mut Problems, cluster: Document) {
    let (own, wanted) = (pool.document.defaults(), cluster.defaults());
    for (key, own, wanted) in [("project", own.project, wanted.project), ("location", own.location, wanted.location)] {
        if let Some(wanted) = wanted.filter(|wanted| own.as_ref().is_some_and(|own| own != wanted)) {
            let message = format!("a pool must be in the same {key} as its cluster");
            pool.error(&FieldPath::keys(["metadata", key]), message, format!("set `metadata.{key}: {wanted}`"));
        }
    }
}
