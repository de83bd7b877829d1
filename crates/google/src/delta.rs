//! What stands between one live resource and its file. Nothing here makes a request.

use serde_json::{Map, Value, json};
use windlass_engine::{Condition, Loss, Owner};
use windlass_model::{FieldChange, FieldPath, FieldPattern, Marked, Problem, Step, diff};

use crate::client::items;
use crate::document::{Document, spec_path};
use crate::kind::{ADMIN_MEMBERSHIP, CONTROL_PLANE_ONLY, Tier};
use crate::live::Live;
use crate::machines;
use crate::marks::{self, Marks};
use crate::merge::{mask, merge};
use crate::name::Membership;
use crate::spec::{at, put, take};

/// Input only: it asks a VMware admin cluster to install a version's bundle.
pub(crate) const REQUIRED_BUNDLE: &str = "platformConfig.requiredPlatformVersion";
/// It matters only while an admin cluster is created, so the service may not keep it.
const BOOTSTRAP_MEMBERSHIP: &str = "bootstrapClusterMembership";

/// What a resource's update depends on, besides its own file.
#[derive(Debug, Default)]
pub(crate) struct Situation {
    /// The version of a pool that follows its cluster.
    pub version: Option<String>,
    /// Whether a cluster's upgrades must leave its pools alone, because one is pinned behind it.
    pub holds_pools: bool,
    /// Whether a cluster is only the record that `allowPreflightFailure` left.
    pub is_only_recorded: bool,
    /// The fields that `ignore:` leaves to others.
    pub ignored: Vec<FieldPattern>,
}

/// The differences, and the update that would end them.
#[derive(Debug)]
pub(crate) struct Delta {
    pub owner: Owner,
    /// Whether an enrolment has yet to put our marks on it.
    pub awaits_marks: bool,
    pub fields: Vec<FieldChange>,
    pub conflicts: Vec<String>,
    pub immutable: Vec<String>,
    pub files_changed: bool,
    pub loss: Option<Loss>,
    pub is_only_recorded: bool,
    /// The whole update, which [`Delta::steps`] divides into requests.
    pub patch: Patch,
}

/// The fields of an update, and their new values. A field that the body lacks is cleared.
#[derive(Clone, Debug)]
pub(crate) struct Patch {
    pub mask: Vec<String>,
    pub body: Value,
}

impl Patch {
    fn between(document: Document, before: &Value, after: &Value) -> Self {
        let mask = mask(document.kind, before, after);
        let mut body = json!({});
        for path in mask.iter().filter(|path| !at(after, path).is_null()) {
            put(&mut body, path, at(after, path).clone());
        }
        Self { mask, body }
    }

    /// Takes our marks off, except those that still protect it: that it was enrolled, and which fields are secret.
    pub fn release(live: Live) -> Self {
        let has_secrets = !live.secret_paths(&FieldPath::default()).is_empty();
        Self::annotations(live, |all| all.retain(|key, _| key != marks::STACK && (has_secrets || key != marks::FIELDS)))
    }

    /// Says that it was enrolled, so that no stack that takes it over can delete it.
    pub fn enrolled(live: Live) -> Self {
        Self::annotations(live, |all| drop(all.insert(marks::ENROLLED.into(), "true".into())))
    }

    fn annotations(live: Live, edit: impl FnOnce(&mut Map<String, Value>)) -> Self {
        let mut annotations = live.0["annotations"].as_object().cloned().unwrap_or_default();
        edit(&mut annotations);
        Self { mask: vec!["annotations".into()], body: json!({"annotations": annotations}) }
    }

    pub fn is_empty(&self) -> bool {
        self.mask.is_empty()
    }
}

/// The body of a create request. Without a stack, only the fields are marked, and nobody owns the resource.
pub(crate) fn creation(document: Document, stack: Option<&str>) -> Value {
    let mut body = document.wanted();
    let marks = Marks { spec: tree(document, &body), inherited: Vec::new() };
    mark(&mut body, document, stack, &marks);
    body
}

fn tree(document: Document, wanted: &Value) -> Value {
    let mut tree = marks::tree(wanted, &document.resource.body);
    take(&mut tree, REQUIRED_BUNDLE);
    tree
}

fn mark(body: &mut Value, document: Document, stack: Option<&str>, marks: &Marks) {
    let mut annotate = |key: &str, text: &str| put(body, &format!("annotations.{key}"), text.into());
    if let Some(stack) = stack {
        annotate(marks::STACK, stack);
    }
    if document.enroll().is_some() {
        annotate(marks::ENROLLED, "true");
    }
    annotate(marks::FIELDS, &marks.encode());
}

impl Delta {
    pub fn new(document: Document, live: Live, stack: Option<&str>, situation: &Situation) -> Result<Self, Problem> {
        // A file that describes the whole resource was written from one that exists, so taking that over is an adoption.
        let awaits_marks = live.stack().is_none() && is_enrolment_of(document, live) && !document.is_complete();
        let owner = match live.stack() {
            Some(other) if stack.is_some_and(|stack| stack != other) => {
                Owner::Other(Some(format!("the stack {other:?}")))
            }
            None if stack.is_some() && !awaits_marks => Owner::Other(None),
            _ => Owner::Us,
        };
        let (mut wanted, found) = (document.wanted(), live.marks()?);
        if situation.holds_pools {
            put(&mut wanted, CONTROL_PLANE_ONLY, true.into());
        }
        let (tree, previous) = (tree(document, &wanted), if owner == Owner::Us { &found.spec } else { &Value::Null });
        // Not being in the file, this is not in the tree either: the service changes it too, which is no conflict.
        if let Some((field, version)) = document.kind.version_field.zip(situation.version.as_deref()) {
            put(&mut wanted, field, version.into());
        }
        let before = comparable(document, live, &wanted);
        let mut merged = merge(document.kind.schema(), &before, &wanted, previous);
        merged.leave_to_others(&situation.ignored, &before);
        // Not even `ignore:` may let an upgrade take a pinned pool along.
        if situation.holds_pools {
            put(&mut merged.body, CONTROL_PLANE_ONLY, true.into());
        }
        let fields = field_changes(document, live, &before, &merged.body);

        let body = &document.resource.body;
        let is_known = |path: &FieldPath| !body.has_unknown_at(&FieldPath([&["spec".into()], &path.0[..]].concat()));
        let is_changed =
            |field: &&&str| at(&before, field) != at(&merged.body, field) && !body.has_unknown_at(&spec_path(field));
        let immutable = document.kind.immutable.iter().filter(is_changed).map(|field| (*field).to_owned()).collect();
        // An upgrade that failed has changed the version, and never came to our marks.
        let has_no_mark = situation.version.is_some() || live.condition() == Condition::Unhealthy;
        let is_unmarked =
            |path: &str| path == REQUIRED_BUNDLE || (has_no_mark && Some(path) == document.kind.version_field);
        let conflicts = merged.conflicts.iter().filter(|path| is_known(path)).map(ToString::to_string);
        let conflicts = conflicts.filter(|path| !is_unmarked(path)).collect();
        let is_unrecorded = |field: &FieldChange| body.has_secret_at(&field.at) || is_unmarked(&field.path);
        let files_changed = tree != *previous || fields.iter().any(is_unrecorded);

        let mut after = merged.body;
        let hide = |text: String| body.scrub(&live.with_secrets().scrub(&text));
        let loss = machines::loss(document.kind, &before, &after);
        let loss = loss.map(|loss| Loss { takes: loss.takes.into_iter().map(hide).collect(), ..loss });
        let inherited = inherited_secrets(&found, &owner, &wanted, &after);
        // A reordered file must not cost an operation, so an equal tree keeps its old spelling.
        let spec = if tree == found.spec { found.spec } else { tree };
        mark(&mut after, document, stack, &Marks { spec, inherited });
        let (mut patch, is_only_recorded) = (Patch::between(document, &before, &after), situation.is_only_recorded);
        // Only an update makes the service try again, also when the cause was mended on the machines.
        if patch.is_empty() && is_only_recorded {
            patch = Patch::annotations(live, |_| {});
        }
        Ok(Self { owner, awaits_marks, fields, conflicts, immutable, files_changed, loss, is_only_recorded, patch })
    }
}

/// An earlier owner's secret fields that stay on the resource, with more in them than the file says.
fn inherited_secrets(found: &Marks, owner: &Owner, wanted: &Value, after: &Value) -> Vec<Vec<String>> {
    let theirs = match owner {
        Owner::Us => found.inherited.iter().map(|keys| FieldPath::keys(keys.iter().map(String::as_str))).collect(),
        Owner::Other(_) => marks::secret_paths(&found.secrets(), &FieldPath::default()),
    };
    let key = |step: Step| if let Step::Key(key) = step { Some(key) } else { None };
    let staying = theirs.into_iter().filter(|path| path.get(after).is_some_and(|it| Some(it) != path.get(wanted)));
    staying.map(|path| path.0.into_iter().filter_map(key).collect()).collect()
}

/// Whether the resource is what this file's enroll request makes. That request carries no annotations, so a run that
/// was cut right after it leaves nothing else to go by.
pub(crate) fn is_enrolment_of(document: Document, live: Live) -> bool {
    document.enroll().is_some_and(|enroll| match document.kind.tier {
        Tier::Admin => Membership::same(&enroll["membership"], &live.0["fleet"]["membership"]),
        Tier::User => {
            Membership::same(document.admin_membership(), &live.0[ADMIN_MEMBERSHIP])
                && enroll.get("localName").is_none_or(|name| *name == live.0["localName"])
        }
        Tier::Pool => true,
    })
}

/// The live body, with the fields that the service never returns put in where they have had their effect.
fn comparable(document: Document, live: Live, wanted: &Value) -> Value {
    let mut body = document.kind.settable(live.0);
    take(&mut body, REQUIRED_BUNDLE);
    if let Some(version) = at(wanted, REQUIRED_BUNDLE).as_str().filter(|version| has_bundle(live, version)) {
        put(&mut body, REQUIRED_BUNDLE, version.into());
    }
    if let Some(membership) = wanted.get(BOOTSTRAP_MEMBERSHIP).filter(|_| body.get(BOOTSTRAP_MEMBERSHIP).is_none()) {
        put(&mut body, BOOTSTRAP_MEMBERSHIP, membership.clone());
    }
    body
}

pub(crate) fn has_bundle(admin: Live, version: &str) -> bool {
    let platform = &admin.0["platformConfig"];
    platform["platformVersion"] == version || items(&platform["bundles"]).any(|bundle| bundle["version"] == version)
}

/// Named as Google's reference names them, from the top of the REST body.
fn field_changes(document: Document, live: Live, before: &Value, after: &Value) -> Vec<FieldChange> {
    if before == after {
        return Vec::new();
    }
    let body = &document.resource.body;
    let mut secret = live.secret_paths(&FieldPath::keys(["spec"]));
    secret.extend(document.secret_fields());
    let before = Marked { value: json!({"spec": before}), secret, unknown: Vec::new() };
    let after = Marked { value: json!({"spec": after}), secret: body.secret.clone(), unknown: body.unknown.clone() };
    let mut fields = diff(&before, &after);
    for field in &mut fields {
        field.path = field.path.strip_prefix("spec.").unwrap_or(&field.path).to_owned();
    }
    fields
}

#[cfg(test)]
mod tests;
