//! The quick check: telling from a list alone that an object is unchanged. It never says that one has changed.

use serde_json::Value;
use windlass_engine::FieldPath;

use crate::desired::Desired;
use crate::field_set::FieldSet;
use crate::marks::{APPLIED, PART_OF};
use crate::metadata::Metadata;
use crate::survey::Listed;

/// Fields that name an object, and that nobody owns.
const IDENTITY: [&[&str]; 4] = [&["apiVersion"], &["kind"], &["metadata", "name"], &["metadata", "namespace"]];

pub(super) fn is_unchanged(desired: &Desired, listed: &Listed, id: &str) -> bool {
    let metadata = &listed.metadata;
    if metadata.is_terminating() || !desired.body.unknown.is_empty() || !has_current_mark(desired, metadata) {
        return false;
    }
    let Some(mut ours) = metadata.owned_by(id) else { return false };
    let document = &desired.body.value;
    // With no hash, only the values themselves can tell.
    let has_same_values = |live| is_subset(document, live) && owns_nothing_else(&ours, document);
    if desired.mark.hash.is_none() && !listed.object.as_ref().is_some_and(has_same_values) {
        return false;
    }
    IDENTITY.iter().for_each(|keys| ours.insert(keys));
    let rivals = |path: &FieldPath| {
        metadata.managed_fields.iter().any(|entry| !entry.is_ours() && entry.fields().touches(path, document))
    };
    ours.holds_all(document, &rivals)
}

pub(super) fn has_current_mark(desired: &Desired, live: &Metadata) -> bool {
    !live.has_unfinished_write() && live.mark().is_some_and(|mark| desired.mark.is_current_in(&mark, live.generation))
}

fn is_subset(part: &Value, whole: &Value) -> bool {
    match part {
        Value::Object(map) => map.iter().all(|(key, value)| is_subset(value, &whole[key])),
        _ => part == whole,
    }
}

/// A field that we own and the file lacks is one that an apply would remove.
fn owns_nothing_else(ours: &FieldSet, document: &Value) -> bool {
    let mut rest = ours.without(&ours.within(document));
    rest.remove(&["metadata", "labels", PART_OF]);
    rest.remove(&["metadata", "annotations", APPLIED]);
    rest.is_empty()
}
