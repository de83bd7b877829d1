//! One update as the requests that carry it out.
//!
//! A version travels alone: the service refuses a pool's version beside anything else, and gcloud upgrades clusters
//! the same way. Our marks never run ahead of the version, so a run that is cut between two requests leaves no
//! conflict, and the next one sends what is left.

use serde_json::{Value, json};
use windlass_engine::Condition;
use windlass_model::Problem;

use crate::delta::{Delta, Patch};
use crate::kind::{Kind, LOAD_BALANCER};
use crate::live::Live;
use crate::marks;
use crate::spec::{at, put};
use crate::version::Version;

/// What one request is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Part {
    /// How the upgrade treats pools.
    Policy,
    /// A bundle that the upgrade may need.
    Bundle,
    Version,
    /// All other fields, with our marks.
    Fields,
    /// Our marks alone.
    Marks,
}

#[derive(Debug)]
pub(crate) struct Step {
    pub part: Part,
    pub patch: Patch,
    /// Whether the service could refuse it until the earlier steps are done, so that it cannot be checked beforehand.
    pub rests_on_earlier: bool,
}

impl Part {
    fn of(kind: &Kind, path: &str) -> Self {
        match path.split('.').next() {
            Some("upgradePolicy") => Self::Policy,
            Some("platformConfig") => Self::Bundle,
            field if field == kind.version_field => Self::Version,
            _ => Self::Fields,
        }
    }
}

impl Delta {
    /// The requests that would end the differences, in order.
    pub fn steps(&self, kind: &Kind, live: Live) -> Vec<Step> {
        let step = |part, patch| Step { part, patch, rests_on_earlier: false };
        let only = |part| self.patch.only(|path| Part::of(kind, path) == part);
        let field = kind.version_field.unwrap_or_default();
        if self.patch.is_empty() {
            return Vec::new();
        }
        // What was never deployed has nothing to upgrade.
        if only(Part::Version).is_empty() || self.is_only_recorded {
            let is_marks = self.fields.is_empty() && !self.is_only_recorded;
            return vec![step(if is_marks { Part::Marks } else { Part::Fields }, self.patch.clone())];
        }
        let mut steps = Vec::from([Part::Policy, Part::Bundle, Part::Version].map(|part| step(part, only(part))));
        let mut rest = only(Part::Fields);
        let has_fields = self.fields.iter().any(|changed| Part::of(kind, &changed.path) == Part::Fields);
        let [from, to] = [live.0, &self.patch.body].map(|body| Version::parse(body[field].as_str()?));
        // A repair must come before an upgrade, and a pool must stop balancing load before it can go back.
        let is_mending = live.condition() == Condition::Unhealthy;
        if has_fields && (is_mending || to < from) {
            keep_version_mark(&mut rest, field, live);
            steps.insert(2, step(Part::Fields, rest));
        } else {
            steps.push(step(if has_fields { Part::Fields } else { Part::Marks }, rest));
        }
        steps.retain(|step| !step.patch.is_empty());
        let are_linked = is_mending
            || self.fields.iter().any(|changed| changed.path == LOAD_BALANCER)
            || steps.iter().any(|step| step.part == Part::Bundle);
        steps.iter_mut().skip(1).for_each(|step| step.rests_on_earlier = are_linked);
        steps
    }
}

impl Patch {
    fn only(&self, is_wanted: impl Fn(&str) -> bool) -> Self {
        let mask: Vec<_> = self.mask.iter().filter(|path| is_wanted(path)).cloned().collect();
        let mut body = json!({});
        for path in mask.iter().filter(|path| !at(&self.body, path).is_null()) {
            put(&mut body, path, at(&self.body, path).clone());
        }
        Self { mask, body }
    }
}

/// Makes the patch's marks say of the version what the live ones do.
fn keep_version_mark(patch: &mut Patch, field: &str, live: Live) {
    let Ok(mut new) = Live(&patch.body).marks() else { return };
    let Value::Object(tree) = &mut new.spec else { return };
    match live.marks().unwrap_or_default().spec.get(field) {
        Some(old) => tree.insert(field.into(), old.clone()),
        None => tree.shift_remove(field),
    };
    patch.body["annotations"][marks::FIELDS] = new.encode().into();
}

/// The steps that the service has carried out, so that none is sent for ever.
#[derive(Default)]
pub(crate) struct StepsDone(pub Vec<Part>);

impl StepsDone {
    /// The first of the steps that are left, unless it is the last and was carried out to no effect.
    pub fn next(&self, mut left: Vec<Step>) -> Result<Option<Step>, Problem> {
        match &left[..] {
            [first, ..] if !self.0.contains(&first.part) => Ok(Some(left.remove(0))),
            [] | [_] => Ok(None),
            // Going on without the policy would upgrade the pools that it is there to hold.
            [first, ..] => Err(Problem::error(format!(
                "the service accepted {} but did not keep it, so the rest was not sent",
                first.patch.mask.join(", ")
            ))
            .hint("the next plan shows what it has instead")),
        }
    }
}
