//! Fields that are left to others: those that `ignore:` names, and the built-in rows of it.

use std::sync::LazyLock;

use serde_json::Value;
use windlass_model::{Address, FieldPath, FieldPattern, Step};

use crate::json;
use crate::kinds::{ADMISSION, AGGREGATION, EXTENSIONS, RBAC};
use crate::marks::MANAGER;
use crate::metadata::Metadata;

/// When a row applies.
#[derive(Clone, Copy, PartialEq)]
enum When {
    /// Once the object exists.
    Always,
    /// The file's value is blank, which here means that it is not set. It is never sent.
    Blank,
    /// The file's value is blank, and a controller has filled it in.
    Filled,
    /// The file does not set it.
    Unset,
    /// The role is put together from others.
    Aggregated,
    /// The count is an autoscaler's, or the file has handed it to whoever scaled.
    Scaled,
    /// The live amount is larger, and cannot shrink.
    Grown,
}

const ANY: &str = "*";

/// A group, a kind, a field, and when it is left alone.
const BUILT_IN: &[(&str, &str, &str, When)] = &[
    (ANY, ANY, "spec.replicas", When::Scaled),
    // The server allocates these.
    ("", "Service", "spec.clusterIP", When::Blank),
    ("", "Service", "spec.ports[*].nodePort", When::Blank),
    // Controllers fill these in.
    ("", "ServiceAccount", "secrets", When::Blank),
    (RBAC, "ClusterRole", "rules", When::Aggregated),
    (ADMISSION, ANY, "webhooks[*].clientConfig.caBundle", When::Blank),
    (AGGREGATION, ANY, "spec.caBundle", When::Blank),
    (EXTENSIONS, ANY, "spec.conversion.webhook.clientConfig.caBundle", When::Blank),
    // Some keys must be there from the start, such as a TLS Secret's.
    ("", "Secret", "data.*", When::Filled),
    ("", "ConfigMap", "data.*", When::Filled),
    // Changing these would mean destroying the claim.
    ("", "PersistentVolumeClaim", "spec.volumeName", When::Blank),
    ("", "PersistentVolumeClaim", "spec.volumeName", When::Unset),
    ("", "PersistentVolumeClaim", "spec.storageClassName", When::Unset),
    ("", "PersistentVolumeClaim", "spec.resources.requests.storage", When::Grown),
];

fn built_in(address: &Address) -> impl Iterator<Item = (&FieldPattern, When)> {
    static FIELDS: LazyLock<Vec<FieldPattern>> =
        LazyLock::new(|| BUILT_IN.iter().map(|row| row.2.parse().expect("a built-in row is well formed")).collect());
    let applies =
        |group: &str, kind: &str| [ANY, &address.group].contains(&group) && [ANY, &address.kind].contains(&kind);
    let rows = BUILT_IN.iter().zip(FIELDS.iter());
    rows.filter(move |((group, kind, ..), _)| applies(group, kind)).map(|((.., when), field)| (field, *when))
}

/// `Cg==`, a lone line break, is the customary stand-in for a certificate.
fn is_blank(value: &Value) -> bool {
    json::is_empty(value) || value == "" || value == "Cg==" || value == 0
}

/// Drops from a file what is left to others even at creation.
pub(crate) fn drop_placeholders(file: &mut Value, address: &Address) {
    for (field, when) in built_in(address).filter(|(_, when)| matches!(when, When::Blank | When::Aggregated)) {
        for path in field.find(file) {
            let is_aggregated = when == When::Aggregated && file["aggregationRule"].is_object();
            if is_aggregated || (when == When::Blank && path.get(file).is_some_and(is_blank)) {
                path.remove(file);
            }
        }
    }
}

/// A live object, as the rows judge it.
pub(crate) struct Subject<'a> {
    pub address: &'a Address,
    pub live: &'a Value,
    pub metadata: &'a Metadata,
    pub is_autoscaled: bool,
}

/// Takes the fields that are left to others out of an update: out of the file, so that they are not set, and out of
/// the previous file, so that they are not removed. Returns those that cannot shrink to what the file asks.
pub(crate) fn leave_to_others(
    listed: &[FieldPattern],
    subject: &Subject,
    previous: &mut Value,
    file: &mut Value,
) -> Vec<FieldPath> {
    let (live, mut too_large) = (subject.live, Vec::new());
    for (field, when) in listed.iter().map(|field| (field, When::Always)).chain(built_in(subject.address)) {
        // From the back, so that no removal moves an item that is still to be looked at.
        for path in field.find(live).into_iter().rev() {
            let in_file = path.carried(live, file).filter(|path| path.get(file).is_some());
            let owners = Owners::of(&path, subject);
            if !applies(when, in_file.as_ref().and_then(|path| path.get(file)), &path, &owners, subject) {
                continue;
            }
            too_large.extend((when == When::Grown && owners.us).then(|| path.clone()));
            path.carried(live, previous).and_then(|path| path.remove(previous));
            // An apply removes what only we own, and replaces an atomic list whole. There, silence is not neutral.
            let is_in_list = path.0.iter().any(|step| matches!(step, Step::Index(_)));
            if owners.us || (!owners.others_exactly && (owners.others || (is_in_list && in_file.is_some()))) {
                path.copy(live, file);
            } else if let Some(path) = in_file {
                path.remove(file);
            }
        }
        if when == When::Always {
            field.drop_where_absent(live, file);
        }
    }
    too_large
}

fn applies(when: When, wanted: Option<&Value>, path: &FieldPath, owners: &Owners, subject: &Subject) -> bool {
    let live = subject.live;
    match when {
        When::Always => true,
        When::Blank | When::Aggregated => false,
        When::Filled => wanted.is_some_and(is_blank) && !owners.us && !owners.person,
        When::Unset => wanted.is_none(),
        When::Scaled if wanted.is_none() => subject.is_autoscaled || !owners.us,
        // Until it is first scaled, the file's count is all that there is to go by.
        When::Scaled => subject.is_autoscaled && !owners.us,
        When::Grown => {
            let [wanted, asked, capacity] = [wanted, path.get(live), live.pointer("/status/capacity/storage")]
                .map(|amount| amount.and_then(json::amount));
            wanted.is_some() && wanted < asked && (!owners.us || wanted <= capacity)
        }
    }
}

/// Who has a stake in a field.
#[derive(Default)]
struct Owners {
    us: bool,
    others: bool,
    /// Others own the field itself, and not only a whole that it is part of.
    others_exactly: bool,
    /// One of the others is a person.
    person: bool,
}

impl Owners {
    fn of(path: &FieldPath, Subject { live, metadata, .. }: &Subject) -> Self {
        let mut owners = Self::default();
        for entry in &metadata.managed_fields {
            let fields = entry.fields();
            if !fields.touches(path, live) {
                continue;
            }
            if entry.manager == MANAGER {
                owners.us = true;
            } else {
                owners.others = true;
                owners.others_exactly |= fields.lists(path, live);
                owners.person |= entry.is_by_hand();
            }
        }
        owners
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// The file that is sent, given the fields that each manager owns.
    fn sent(kind: &str, listed: &[&str], mut live: Value, owners: Value, mut file: Value, autoscaled: bool) -> Value {
        let entry = |(manager, fields): (&String, &Value)| json!({"manager": manager, "fieldsV1": fields});
        live["metadata"]["managedFields"] = owners.as_object().unwrap().iter().map(entry).collect();
        let (address, metadata) = (Address::new("", kind, None, "a"), Metadata::of(&live));
        let subject = Subject { address: &address, live: &live, metadata: &metadata, is_autoscaled: autoscaled };
        let listed: Vec<_> = listed.iter().map(|field| field.parse().unwrap()).collect();
        leave_to_others(&listed, &subject, &mut file.clone(), &mut file);
        file
    }

    #[test]
    fn a_count_that_leaves_the_file_stays_only_under_an_autoscaler() {
        let (live, ours) = (json!({"spec": {"replicas": 4}}), json!({"windlass": {"f:spec": {"f:replicas": {}}}}));
        let silent = json!({"spec": {}});
        assert_eq!(sent("Deployment", &[], live.clone(), ours.clone(), silent.clone(), true), live);
        assert_eq!(sent("Deployment", &[], live, ours, silent.clone(), false), silent);
    }

    #[test]
    fn a_blank_key_is_left_to_a_controller_but_not_to_a_person() {
        let (live, file) = (json!({"data": {"key": "eA=="}}), json!({"data": {"key": ""}}));
        for (manager, expected) in [("operator", json!({"data": {}})), ("kubectl-edit", file.clone())] {
            let owners = json!({manager: {"f:data": {"f:key": {}}}});
            assert_eq!(sent("Secret", &[], live.clone(), owners, file.clone(), false), expected);
        }
    }

    #[test]
    fn inside_an_atomic_list_the_live_value_is_sent() {
        let rules = |weight: u8, host: &str| json!({"spec": {"rules": [{"name": "a", "weight": weight, "to": host}]}});
        let owners = json!({"flagger": {"f:spec": {"f:rules": {}}}});
        assert_eq!(
            sent("Route", &["spec.rules[*].weight"], rules(20, "x"), owners, rules(100, "y"), false),
            rules(20, "y")
        );
    }

    #[test]
    fn an_ignored_field_is_set_in_a_new_item_and_not_put_back_in_an_old_one() {
        let file = json!({"items": [{"name": "old", "size": 1}, {"name": "new", "size": 1}]});
        assert_eq!(
            sent("Widget", &["items[*].size"], json!({"items": [{"name": "old"}]}), json!({}), file, false),
            json!({"items": [{"name": "old"}, {"name": "new", "size": 1}]})
        );
    }
}
