//! Comparing a file with a live object when the server cannot be asked, or has refused the update.

use serde_json::{Map, Value, json};
use windlass_engine::{FieldChange, Marked, diff};

use super::conflicts::Conflicts;
use super::handover::Handover;
use super::live::Live;
use super::predict::leave_replicas_to_autoscaler;
use crate::desired::Desired;
use crate::field_set::FieldSet;
use crate::json::{self, items};
use crate::kinds::AMOUNT_MAPS;

/// The differences in the fields that the file sets or used to set. Defaults and others' fields are left out.
pub(super) fn estimate(desired: &Desired, live: &Live, is_autoscaled: bool) -> (Vec<FieldChange>, Conflicts) {
    let mut after = desired.body.clone();
    if is_autoscaled {
        leave_replicas_to_autoscaler(&mut after.value, live);
    }
    let handover = Handover::of(live);
    let mut before =
        Marked { value: project(&live.shown.value, &after.value, live.ours.as_ref(), ""), ..live.shown.clone() };
    json::set(&mut before.value, &["apiVersion"], after.value["apiVersion"].clone());
    let fields = diff(&before, &after);
    let conflicts = Conflicts::likely(&fields, live, &after.value, &handover);
    (fields, conflicts)
}

/// The part of `live` that concerns the file, in the file's spelling where the two mean the same. Items keep their
/// positions, so that the marks of `live` hold for the result.
fn project(live: &Value, wanted: &Value, ours: Option<&FieldSet>, name: &str) -> Value {
    match (live, wanted) {
        (Value::Object(live), Value::Object(wanted)) => {
            // A map of text that we own whole, such as a selector, has no defaults in it.
            let is_all_ours = ours.is_some_and(FieldSet::is_empty) && live.values().all(Value::is_string);
            let mut kept = Map::new();
            for (key, part) in live {
                let below = ours.and_then(|ours| if ours.is_empty() { Some(ours) } else { ours.field(key) });
                let is_owned = is_all_ours || ours.is_some_and(|ours| ours.field(key).is_some());
                let part = match wanted.get(key) {
                    Some(wanted) if AMOUNT_MAPS.contains(&name) && is_same_amount(part, wanted) => wanted.clone(),
                    Some(wanted) => project(part, wanted, below, key),
                    // Others have a stake in these too, which our own marks make ours.
                    None if name == "metadata" && part.is_object() => match project(part, &json!({}), below, key) {
                        ours if json::is_empty(&ours) => continue,
                        ours => ours,
                    },
                    None if is_owned => part.clone(),
                    None => continue,
                };
                kept.insert(key.clone(), part);
            }
            let dropped = wanted.iter().filter(|(key, value)| !live.contains_key(*key) && is_zero(value));
            kept.extend(dropped.map(|(key, value)| (key.clone(), value.clone())));
            kept.into()
        }
        (Value::Array(live), Value::Array(_)) => {
            let owned =
                ours.map(|ours| if ours.is_empty() { vec![Some(ours); live.len()] } else { ours.match_items(live) });
            let project_item = |(index, item): (usize, &Value)| {
                let counterpart = match item.get("name") {
                    Some(name) => items(wanted).iter().find(|other| other["name"] == *name),
                    None => wanted.get(index),
                };
                let ours = owned.as_ref().and_then(|owned| owned[index]);
                counterpart.map_or_else(|| item.clone(), |wanted| project(item, wanted, ours, ""))
            };
            live.iter().enumerate().map(project_item).collect()
        }
        _ => live.clone(),
    }
}

/// The server leaves most such values out.
fn is_zero(value: &Value) -> bool {
    json::is_empty(value) || value == ""
}

fn is_same_amount(one: &Value, other: &Value) -> bool {
    amount(one).zip(amount(other)).is_some_and(|(one, other)| (one - other).abs() <= one.abs() * 1e-12)
}

fn amount(value: &Value) -> Option<f64> {
    let Some(text) = value.as_str() else { return value.as_f64() };
    let (number, unit) = text.split_at(text.trim_end_matches(char::is_alphabetic).len());
    let (base, unit) = unit.strip_suffix('i').map_or((1000_f64, unit), |unit| (1024.0, unit));
    let power = ["n", "u", "m", "", "k", "M", "G", "T", "P", "E"]
        .iter()
        .zip(-3..)
        .find(|(known, _)| unit.replace('K', "k") == **known)?
        .1;
    Some(number.parse::<f64>().ok()? * base.powi(power))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn defaults_and_respelt_amounts_are_no_difference_but_a_dropped_field_is() {
        let live = json!({"default": 1, "dropped": 2, "requests": {"cpu": "500m", "memory": "1Gi", "disk": "1G"}});
        let wanted = json!({"args": [], "requests": {"cpu": 0.5, "memory": "1024Mi", "disk": "1Gi"}});
        let ours = serde_json::from_value(json!({"f:dropped": {}})).unwrap();
        let changes = diff(&project(&live, &wanted, Some(&ours), "").into(), &wanted.into());
        assert_eq!(changes.iter().map(|change| &change.path).collect::<Vec<_>>(), ["requests.disk", "dropped"]);
    }

    #[test]
    fn other_peoples_labels_are_not_taken_for_ours() {
        let live = json!({"metadata": {"labels": {"ours": "1", "theirs": "2"}, "annotations": {"theirs": "3"}}});
        let ours = json!({"f:metadata": {"f:labels": {"f:ours": {}}, "f:annotations": {"f:windlass/applied": {}}}});
        let kept = project(&live, &json!({"metadata": {}}), Some(&serde_json::from_value(ours).unwrap()), "");
        assert_eq!(kept, json!({"metadata": {"labels": {"ours": "1"}}}));
    }
}
