//! Fields that people have added by hand. No file has them, so no comparison with a file would show them.

use std::sync::LazyLock;

use serde_json::Value;
use windlass_engine::Drift;
use windlass_model::{FieldChange, FieldPath, KEEP, diff};

use super::live::Live;
use crate::desired::Desired;
use crate::field_set::FieldSet;
use crate::json;
use crate::marks::LAST_APPLIED;
use crate::metadata::Metadata;

/// What people set in the ordinary course of things.
const NOT_DRIFT: &[&[&str]] = &[
    // `kubectl scale`. If the file has a count, another one is a change.
    &["spec", "replicas"],
    // `kubectl rollout restart`. Taking it away would restart the Pods again.
    &["spec", "template", "metadata", "annotations", "kubectl.kubernetes.io/restartedAt"],
    // kubectl's own records.
    &["metadata", "annotations", LAST_APPLIED],
    &["metadata", "annotations", "kubernetes.io/change-cause"],
    &["status"],
    // These guard against a deletion, or say when one is due.
    &["metadata", "annotations", KEEP],
    &["metadata", "annotations", "helm.sh/resource-policy"],
    &["metadata", "finalizers"],
    &["metadata", "ownerReferences"],
];

/// One field that a person added.
pub(crate) struct Addition {
    /// Its place in the live object.
    pub at: FieldPath,
    by: String,
}

/// The fields that only people own in one of the stack's objects, with each one's manager.
fn owned_by_people(metadata: &Metadata) -> impl Iterator<Item = (&String, FieldSet)> {
    static ORDINARY: LazyLock<FieldSet> = LazyLock::new(|| {
        let mut fields = FieldSet::default();
        NOT_DRIFT.iter().for_each(|keys| fields.insert(keys));
        fields
    });
    let by_hand = metadata.managed_fields.iter().filter(|entry| entry.is_by_hand());
    by_hand.filter_map(|entry| {
        let fields = entry.fields().without(&metadata.our_entry()?.fields()).without(&ORDINARY);
        (!fields.is_empty()).then_some((&entry.manager, fields))
    })
}

/// Whether an object is worth reading whole. For nearly all, the list of their kind says that it is not.
pub(super) fn is_possible(metadata: &Metadata) -> bool {
    owned_by_people(metadata).next().is_some()
}

/// What people have added to one of the stack's objects, less what `ignore` names.
pub(crate) fn additions(desired: &Desired, live: &Live) -> Vec<Addition> {
    let (object, file) = (&live.object, &desired.body.value);
    let mut additions: Vec<Addition> = Vec::new();
    for (manager, fields) in owned_by_people(&live.metadata).filter(|_| live.ours.is_some()) {
        let ignored: Vec<_> = desired.ignored.iter().flat_map(|pattern| pattern.find(object)).collect();
        let everyone = FieldSet::of_everyone(object);
        for at in fields.places(object) {
            let value = at.get(&live.shown.value).filter(|value| !json::is_empty(value));
            let is_declared = at.carried(object, file).is_some_and(|path| path.get(file).is_some());
            let is_accounted_for = ignored.iter().chain(additions.iter().map(|it| &it.at)).any(|it| it.overlaps(&at));
            // Whoever put the first key into a map still owns the map when that key is gone.
            let is_filled_by_others = || {
                let mut keys = value.and_then(Value::as_object).into_iter().flat_map(|map| map.keys());
                keys.any(|key| {
                    everyone.lists(&at.join(key.as_str()), object) && !fields.lists(&at.join(key.as_str()), object)
                })
            };
            if value.is_some() && !is_declared && !is_accounted_for && !is_filled_by_others() {
                additions.push(Addition { at, by: manager.clone() });
            }
        }
    }
    additions
}

/// The additions that some changes leave in place, as a plan shows them.
pub(super) fn left_by(changes: &[FieldChange], additions: &[Addition], live: &Live) -> Vec<Drift> {
    let show = |addition: &Addition| {
        let mut without = live.shown.clone();
        addition.at.remove(&mut without.value);
        let fields = diff(&without, &live.shown).into_iter();
        let by = addition.by.clone();
        fields.map(move |field| Drift { path: field.path, value: field.after, by: by.clone() })
    };
    additions.iter().filter(|it| !changes.iter().any(|change| change.at.overlaps(&it.at))).flat_map(show).collect()
}
