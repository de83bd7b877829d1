//! Updates that delete data, though they delete no object. It does no I/O.

use serde_json::Value;
use windlass_engine::Loss;
use windlass_model::{Address, FieldChange, Step};

use super::rules::VOLUME;
use crate::json;

/// What is lost when these fields of a live object change.
pub(crate) fn loss_by_update(address: &Address, before: &Value, changes: &[FieldChange]) -> Option<Loss> {
    let takes = match (address.group.as_str(), address.kind.as_str()) {
        ("apps", "StatefulSet") => claims_of_dropped_pods(&before["spec"], &changed(before, changes)["spec"]),
        ("", VOLUME) => released_data(before, &changed(before, changes)),
        _ => None,
    }?;
    Some(Loss { takes: vec![takes], only_if_named: false })
}

/// The object once the changes are made, but for those inside lists, which no rule here reads.
fn changed(before: &Value, changes: &[FieldChange]) -> Value {
    let mut after = before.clone();
    for change in changes {
        let keys = change.at.0.iter().map(|step| if let Step::Key(key) = step { Some(key.as_str()) } else { None });
        if let Some(keys) = keys.collect::<Option<Vec<_>>>() {
            json::set(&mut after, &keys, change.after.clone());
        }
    }
    after
}

/// A StatefulSet deletes the claims of the Pods that it no longer has, if its policy says so.
fn claims_of_dropped_pods(before: &Value, after: &Value) -> Option<String> {
    let ordinals = |spec: &Value| {
        let start = spec["ordinals"]["start"].as_u64().unwrap_or(0);
        start..start.saturating_add(spec["replicas"].as_u64().unwrap_or(1))
    };
    let (old, new) = (ordinals(before), ordinals(after));
    let (all, staying) = (old.end - old.start, old.end.min(new.end).saturating_sub(old.start.max(new.start)));
    let deletes = after["persistentVolumeClaimRetentionPolicy"]["whenScaled"] == "Delete";
    (deletes && staying < all && before["volumeClaimTemplates"].is_array())
        .then(|| format!("the claims of {} of its {all} Pods, as its retention policy says", all - staying))
}

/// Only its policy saves a volume whose claim is gone.
fn released_data(before: &Value, after: &Value) -> Option<String> {
    let retains = |volume: &Value| {
        !matches!(volume["spec"]["persistentVolumeReclaimPolicy"].as_str(), Some("Delete" | "Recycle"))
    };
    (before["status"]["phase"] == "Released" && retains(before) && !retains(after))
        .then(|| "its data, which only its reclaim policy saves now that its claim is gone".into())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn loss(address: &Address, before: Value, after: Value) -> Option<Loss> {
        loss_by_update(address, &before, &windlass_model::diff(&before.clone().into(), &after.into()))
    }

    #[test]
    fn only_a_released_volume_is_lost_by_its_policy() {
        let volume =
            |phase, policy| json!({"spec": {"persistentVolumeReclaimPolicy": policy}, "status": {"phase": phase}});
        let loses = |phase, from, to| {
            loss(&Address::new("", VOLUME, None, "disk"), volume(phase, from), volume(phase, to)).is_some()
        };
        assert!(loses("Released", "Retain", "Delete") && loses("Released", "Retain", "Recycle"));
        assert!(!loses("Bound", "Retain", "Delete") && !loses("Released", "Delete", "Retain"));
    }

    #[test]
    fn a_shifted_range_of_ordinals_drops_pods_too() {
        let set = |start, replicas, policy| {
            json!({"spec": {"ordinals": {"start": start}, "replicas": replicas, "volumeClaimTemplates": [{}],
                "persistentVolumeClaimRetentionPolicy": {"whenScaled": policy}}})
        };
        let address = Address::new("apps", "StatefulSet", Some("shop"), "db");
        let takes = |after| loss(&address, set(0, 4, "Retain"), after).map(|loss| loss.takes.concat());
        assert!(takes(set(2, 4, "Delete")).unwrap().contains("2 of its 4 Pods"));
        assert_eq!((takes(set(0, 1, "Retain")), takes(set(0, 5, "Delete"))), (None, None));
    }
}
