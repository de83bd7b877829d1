//! The reasons to refuse a deletion, to ask for it or to put it off: one small function for each. None does I/O.

use std::collections::BTreeSet;
use std::sync::Arc;

use serde_json::Value;
use windlass_engine::Loss;
use windlass_model::{Address, FieldChange, FieldPath, Origin, Resource};

use super::census::{Census, Object, Unlisted};
use super::closure::{Closure, Edge, Member, Wishes, claim_of, deletes_its_claims, volume_of};
use crate::json::items;
use crate::kinds::{self, EXTENSIONS};
use crate::order::named_objects;

pub(super) const CLAIM: &str = "PersistentVolumeClaim";
pub(super) const VOLUME: &str = "PersistentVolume";

/// The kinds that stand for something which no file holds.
pub(super) const DATA_KINDS: [(&str, &str); 8] = [
    ("", CLAIM),
    ("", VOLUME),
    ("", "Namespace"),
    (EXTENSIONS, "CustomResourceDefinition"),
    ("snapshot.storage.k8s.io", "VolumeSnapshot"),
    ("snapshot.storage.k8s.io", "VolumeSnapshotContent"),
    ("groupsnapshot.storage.k8s.io", "VolumeGroupSnapshot"),
    ("groupsnapshot.storage.k8s.io", "VolumeGroupSnapshotContent"),
];

/// The finalizers that the control plane sees to. Any other needs a controller that the stack may be running.
const OWN_FINALIZERS: [&str; 5] = [
    "foregroundDeletion",
    "orphan",
    "kubernetes.io/pvc-protection",
    "kubernetes.io/pv-protection",
    "batch.kubernetes.io/job-tracking",
];

const KEY_MAPS: [&str; 3] = ["data", "binaryData", "stringData"];

/// How many things a phrase names.
const NAMED: usize = 5;

/// The members that are marked to be kept, and that go by this edge all the same.
pub(super) fn kept<'c>(closure: &Closure<'c>, edge: Edge, wishes: &Wishes) -> Vec<&'c Address> {
    let is_kept = |it: &&Member| it.edge == edge && wishes.keeps(it.object) && !it.object.metadata.is_terminating();
    closure.members.iter().filter(is_kept).map(|member| &member.object.address).collect()
}

/// The members that are still in the files, and that go by this edge all the same.
pub(super) fn declared<'c>(closure: &Closure<'c>, edge: Edge, wishes: &Wishes) -> Vec<&'c Address> {
    let by_edge = closure.members.iter().filter(|member| member.edge == edge);
    by_edge.map(|member| &member.object.address).filter(|address| wishes.declares(address)).collect()
}

/// The claim that stays bound to a volume. The volume's deletion would hang on it, and could not be taken back.
pub(super) fn leftover_claim<'c>(volume: &Object, census: &'c Census, wishes: &Wishes) -> Option<&'c Address> {
    claim_of(volume, census).filter(|claim| !wishes.dooms(claim, census)).map(|claim| &claim.address)
}

/// What a deletion loses that the files could not put back.
#[derive(Default)]
pub(super) struct Data<'c> {
    pub loss: Option<Loss>,
    /// The objects that the loss is about, to tell later whether there are more.
    pub objects: Vec<&'c Object>,
}

/// `unread` names the kinds that could not be listed in a Namespace or for a CRD.
pub(super) fn data<'c>(closure: &Closure<'c>, census: &Census, unread: &[String], wishes: &Wishes) -> Data<'c> {
    let root = closure.root;
    let by = |edges: &[Edge], counts: &dyn Fn(&Object) -> bool| -> Vec<&'c Object> {
        let members = closure.members.iter().filter(|member| edges.contains(&member.edge));
        members.map(|member| member.object).filter(|object| counts(object)).collect()
    };
    let is_precious = |object: &Object| {
        is_data(object, wishes) || wishes.protect.iter().any(|it| it.matches_in_any_scope(&object.address))
    };
    let is_foreign = |object: &Object| {
        let counts = kinds::is_definition(&root.address) || is_precious(object) || !is_furniture(object);
        let is_spent_hook = object.metadata.is_hook_of(wishes.id) && !is_precious(object);
        counts && !is_spent_hook && !wishes.owns(object) && !is_bookkeeping(&object.address, wishes)
    };
    let foreign = by(&[Edge::Inside], &is_foreign);
    let own = by(&[Edge::Inside], &|object| wishes.owns(object) && is_precious(object));
    // A volume is told of with its claim.
    let owned =
        by(&[Edge::Owned, Edge::Retention], &|object| is_precious(object) && claim_of(object, census).is_none());
    let (claims, others): (Vec<_>, Vec<_>) = owned.iter().copied().partition(|it| it.address.is("", CLAIM));

    let mut takes = Vec::from_iter(own_data(root, census, wishes));
    let mut tell = |lead: &str, objects: &[&Object]| {
        takes.extend(
            (!objects.is_empty()).then(|| format!("{lead} {}", in_words(objects.iter().map(|it| &it.address)))),
        );
    };
    match foreign.len() {
        1 => tell("1 object that is not this stack's:", &foreign),
        count => tell(&format!("{count} objects that are not this stack's:"), &foreign),
    }
    tell("this stack's", &own);
    tell("the claims that it owns:", &claims);
    tell("what it owns:", &others);
    let will_have_claims = |set: &Object| deletes_its_claims(set) && set.body["spec"]["replicas"] != 0;
    if claims.is_empty() && !is_holder(&root.address) && closure.objects().any(will_have_claims) {
        takes.push("its Pods' claims, as its retention policy says".into());
    }
    let unseen: Vec<_> = unread.iter().cloned().chain(unseen_kinds(root, census)).collect();
    if !unseen.is_empty() {
        takes.push(format!("whatever there is of kinds that could not be listed ({})", first_few(unseen)));
    }
    let loss = (is_data(root, wishes) || !takes.is_empty()).then_some(Loss { takes, only_if_named: false });
    Data { loss, objects: [foreign, own, owned].concat() }
}

pub(super) fn is_holder(address: &Address) -> bool {
    kinds::is_namespace(address) || kinds::is_definition(address)
}

fn is_data(object: &Object, wishes: &Wishes) -> bool {
    let Object { address, metadata, .. } = object;
    // An ephemeral volume's claim is lost whenever its Pod is.
    let is_ephemeral = address.is("", CLAIM) && metadata.owner_references.iter().any(|owner| owner.kind == "Pod");
    (DATA_KINDS.contains(&(&address.group, &address.kind)) && !is_ephemeral)
        || !keys_of_others(object, wishes).is_empty()
}

/// The keys of a Secret or a ConfigMap that windlass did not write, unless a controller or the files write them again.
fn keys_of_others(Object { address, metadata, body }: &Object, wishes: &Wishes) -> Vec<String> {
    let is_made_again = match (address.group.as_str(), address.kind.as_str()) {
        ("", "Secret") => metadata.token_for().is_some(),
        ("", "ConfigMap") => metadata.is_made_by_a_controller(),
        _ => true,
    };
    if is_made_again {
        return Vec::new();
    }
    let keys = |are_ours: bool| {
        let entries = metadata.managed_fields.iter().filter(move |it| (it.is_ours() || it.is_our_patch()) == are_ours);
        entries.flat_map(|entry| {
            let fields = serde_json::to_value(entry.fields()).unwrap_or_default();
            let maps = KEY_MAPS.map(|map| fields[format!("f:{map}")].as_object().cloned());
            maps.into_iter().flatten().flatten().filter_map(|(key, _)| key.strip_prefix("f:").map(str::to_owned))
        })
    };
    let ours: BTreeSet<_> = keys(true).collect();
    let file = wishes.declared.get(address).filter(|_| wishes.declares(address)).map(|it| &it.body.value);
    // An empty value is only a placeholder.
    let is_in_file = |key: &str| {
        file.is_some_and(|file| KEY_MAPS.iter().any(|map| file[map][key].as_str().is_some_and(|it| !it.is_empty())))
    };
    // Some keys have no manager, so only the object itself tells of them.
    let present = KEY_MAPS.iter().filter_map(|map| body[map].as_object()).flat_map(|map| map.keys().cloned());
    let theirs: BTreeSet<_> =
        keys(false).chain(present).filter(|key| !ours.contains(key) && !is_in_file(key)).collect();
    theirs.into_iter().collect()
}

/// What the deleted object itself holds.
fn own_data(root: &Object, census: &Census, wishes: &Wishes) -> Option<String> {
    let keys = keys_of_others(root, wishes);
    if !keys.is_empty() {
        return Some(format!("the keys that someone else wrote: {}", first_few(keys)));
    }
    let volume = if root.address.is("", VOLUME) { Some(root) } else { volume_of(root, census) };
    let Some(Object { address, body, .. }) = volume else {
        let name = root.body["spec"]["volumeName"].as_str().filter(|_| root.address.is("", CLAIM))?;
        return Some(format!("the data in the volume {name}"));
    };
    let (name, size) = (&address.name, body["spec"]["capacity"]["storage"].as_str()?);
    Some(match body["spec"]["persistentVolumeReclaimPolicy"].as_str()? {
        "Retain" => format!("the link to the data in the volume {name} ({size}), whose storage is retained"),
        _ => format!("the data in the volume {name} ({size})"),
    })
}

/// The kinds of data that could not be searched for what the object owns. A user who may not list a kind is asked
/// only where owning claims is usual, or every deletion of theirs would need consent.
fn unseen_kinds(root: &Object, census: &Census) -> Vec<String> {
    let may_own_claims = !kinds::is_built_in(&root.address);
    let matters = |it: &&Unlisted| match it.kind.kind.as_str() {
        CLAIM => may_own_claims || !it.is_forbidden,
        "StatefulSet" => root.address.is("apps", "StatefulSet"),
        _ => false,
    };
    census.unlisted.iter().filter(matters).map(|it| it.kind.kind.clone()).collect()
}

/// Whether an object in a namespace is there only because the namespace, or something else in it, is.
fn is_furniture(Object { address, metadata, .. }: &Object) -> bool {
    matches!(
        (address.kind.as_str(), address.name.as_str()),
        ("ServiceAccount", "default") | ("ConfigMap", "kube-root-ca.crt")
    ) || metadata.is_made_by_a_controller()
}

fn is_bookkeeping(address: &Address, Wishes { inventory, .. }: &Wishes) -> bool {
    let Some(rest) = address.name.strip_prefix(&inventory.name).filter(|_| address.group.is_empty()) else {
        return false;
    };
    // The old values of Secrets are kept in each one's own Namespace.
    (address.kind == "Secret" && rest.starts_with(".secrets."))
        || (address.scope == inventory.scope && (rest.is_empty() || rest.starts_with('.')))
}

/// Whether some controller has to act before the object can go.
pub(super) fn has_foreign_finalizer(object: &Object) -> bool {
    object.metadata.finalizers.iter().any(|finalizer| !OWN_FINALIZERS.contains(&finalizer.as_str()))
}

/// Whether a Pod can name an object of this kind, and fails without it.
pub(super) fn may_be_in_use(address: &Address) -> bool {
    match (address.group.as_str(), address.kind.as_str()) {
        ("", "ConfigMap" | "Secret" | CLAIM) => true,
        // Its controller makes it again, and every Pod that names no other has it.
        ("", "ServiceAccount") => address.name != "default",
        _ => false,
    }
}

/// The live Pods and unfinished Jobs that cannot do without an object, Jobs first.
pub(super) fn users<'c>(needed: &Address, census: &'c Census) -> Vec<&'c Object> {
    let is_running = |Object { address, body, .. }: &&Object| {
        let is_end = |it: &Value| (it["type"] == "Complete" || it["type"] == "Failed") && it["status"] == "True";
        let has_ended = matches!(body["status"]["phase"].as_str(), Some("Succeeded" | "Failed"))
            || items(&body["status"]["conditions"]).iter().any(is_end);
        kinds::runs_once(address) && !has_ended
    };
    let needed = needed.clone().on(None);
    let needs_it = |Object { address, body, .. }: &&Object| {
        let mut body = serde_json::json!({"spec": body["spec"]});
        drop_optional(&mut body);
        named_objects(&Resource { address: address.clone(), body: Arc::new(body.into()), origin: Origin::default() })
            .contains(&needed)
    };
    let mentions_it = |user: &&Object| mentions(&user.body["spec"], &needed.name);
    let mut users: Vec<_> = census.objects().filter(is_running).filter(mentions_it).filter(needs_it).collect();
    users.sort_by_key(|user| &user.address);
    users
}

/// A cheap first sieve, as every orphan meets every Pod.
fn mentions(value: &Value, name: &str) -> bool {
    match value {
        Value::Object(map) => map.values().any(|value| mentions(value, name)),
        Value::Array(items) => items.iter().any(|value| mentions(value, name)),
        other => other == name,
    }
}

fn drop_optional(value: &mut Value) {
    match value {
        Value::Object(map) if map.get("optional") == Some(&Value::Bool(true)) => map.clear(),
        Value::Object(map) => map.values_mut().for_each(drop_optional),
        Value::Array(items) => items.iter_mut().for_each(drop_optional),
        _ => {}
    }
}

/// Whether the successor of a StatefulSet can adopt its Pods as they are, given the fields that change.
pub(super) fn hands_over(address: &Address, before: &Value, after: &Value, changes: &[FieldChange]) -> bool {
    let touches = |key: &str| changes.iter().any(|change| change.at.overlaps(&FieldPath::keys(["spec", key])));
    // A Pod has one volume for each claim template, and its volumes cannot change.
    let claims = |set: &Value| -> Vec<Value> {
        items(&set["spec"]["volumeClaimTemplates"]).iter().map(|claim| claim["metadata"]["name"].clone()).collect()
    };
    address.is("apps", "StatefulSet") && !touches("selector") && !touches("template") && claims(before) == claims(after)
}

/// The first few of some addresses, claims first.
pub(super) fn in_words<'a>(addresses: impl IntoIterator<Item = &'a Address>) -> String {
    let mut addresses: Vec<_> = addresses.into_iter().collect();
    addresses.sort_by_key(|address| (address.kind != CLAIM, *address));
    first_few(addresses.into_iter().map(|address| address.clone().on(None).to_string()).collect())
}

fn first_few(names: Vec<String>) -> String {
    match names.len().checked_sub(NAMED) {
        Some(more @ 1..) => format!("{} and {more} more", names[..NAMED].join(", ")),
        _ => names.join(", "),
    }
}
