//! One of a source's `patches`.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use serde_json::Value;
use windlass_model::{FieldPath, Location, Marked, Problem};

use super::{Seals, Target, json_patch, merge, schema_of};
use crate::limits::{DOCUMENT_VALUES, NESTING};
use crate::yaml::nesting;

/// A strategic merge patch, which is a map, or a JSON patch, which is a list.
pub(crate) struct Patch {
    body: Marked,
    pub(super) target: Target,
    /// Whether the patch itself names its one object.
    is_for_one: bool,
    location: Option<Location>,
    was_tried: AtomicBool,
    has_matched: AtomicBool,
}

impl Patch {
    pub fn new(
        mut body: Marked,
        target: Option<Target>,
        options: &Value,
        location: Option<Location>,
    ) -> Result<Self, String> {
        match &body.value {
            Value::Array(operations) => operations.iter().try_for_each(json_patch::check)?,
            Value::Object(_) => {}
            _ => return Err("a patch must be a map to merge, or a list of JSON patch operations".into()),
        }
        let is_for_one = target.is_none();
        let target = target.or_else(|| Target::named_by(&body.value));
        let target = target.ok_or("this patch needs a `target`, or its own `kind` and `metadata.name`")?;
        // In a merge patch these only say which object is meant, and beside a `target` they are mere filling.
        for (keys, option) in [
            (&["apiVersion"][..], ""),
            (&["kind"][..], "allowKindChange"),
            (&["metadata", "name"][..], "allowNameChange"),
            (&["metadata", "namespace"][..], ""),
        ] {
            if options[option] != true {
                FieldPath::keys(keys.iter().copied()).remove(&mut body.value);
            }
        }
        Ok(Self { body, target, is_for_one, location, was_tried: false.into(), has_matched: false.into() })
    }

    pub(super) fn value(&self) -> &Value {
        &self.body.value
    }

    /// Changes the object if it is one of the patch's. One that is deleted becomes null.
    pub(super) fn apply(&self, object: &mut Value, namespace: Option<&str>, seals: &mut Seals) -> Result<(), Problem> {
        self.was_tried.store(true, Relaxed);
        if !self.target.matches(object, namespace, seals) {
            return Ok(());
        }
        self.has_matched.store(true, Relaxed);
        let name = format!("{}/{}", seals.text(&object["kind"]), seals.text(&object["metadata"]["name"]));
        let result = match seals.seal(self.body.clone()) {
            Value::Array(operations) => operations.iter().try_for_each(|operation| {
                json_patch::apply(object, operation, seals)?;
                // Each `copy` can double the object.
                let is_too_large = operation.get("from").is_some() && size(object) > DOCUMENT_VALUES;
                if is_too_large || nesting(object) > NESTING { Err("the result is too large".into()) } else { Ok(()) }
            }),
            patch => {
                let schema = schema_of(object, seals);
                merge::merge(object.take(), &patch, schema, seals).map(|merged| *object = merged)
            }
        };
        result.map_err(|cause| {
            Problem::error(format!("this patch does not fit {name}: {cause}"))
                .hint("correct the patch or narrow its `target`; `windlass render` shows the objects")
                .at(self.location.clone())
        })
    }
}

fn size(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(size).sum(),
        Value::Object(map) => map.values().map(size).sum(),
        _ => 0,
    }
}

/// Reports the patches that changed nothing on any cluster. As in kustomize, that is an error if one names its object.
pub(crate) fn unmatched_patches(patches: &[&Patch]) -> Vec<Problem> {
    let is_unmatched = |patch: &&&Patch| {
        let is_copy = |other: &Patch| other.location == patch.location && other.value() == patch.value();
        patch.was_tried.load(Relaxed) && !patches.iter().any(|it| it.has_matched.load(Relaxed) && is_copy(it))
    };
    let report = |patch: &&Patch| {
        let message = "this patch matches no object of its source";
        let problem = if patch.is_for_one { Problem::error(message) } else { Problem::warning(message) };
        problem.hint("check the kind and the name; `windlass render` shows the objects").at(patch.location.clone())
    };
    patches.iter().filter(|patch| !patch.has_matched.load(Relaxed)).filter(is_unmatched).map(report).collect()
}
