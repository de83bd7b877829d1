//! The rules, on objects as a server would list them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::{Value, json};
use windlass_engine::Purpose;
use windlass_model::{Address, Origin, Resource, Selector};

use super::census::{Census, Object};
use super::closure::{Deletion, Doomed, Wishes};
use super::order::{Leaving, Step, order, own_rights};
use super::rules;
use super::verdict::{Occasion, Ruling, Verdict};
use crate::json;
use crate::marks::PART_OF;
use crate::metadata::Metadata;

/// An object whose UID is its name.
fn object(address: &str, mut body: Value) -> Object {
    let address: Address = address.parse::<Selector>().unwrap().into();
    json::set(&mut body, &["metadata", "uid"], address.name.as_str());
    Object { address, metadata: Metadata::of(&body), body }
}

fn owned(address: &str, owners: &[(&str, &str)]) -> Object {
    let owners: Vec<_> =
        owners.iter().map(|(kind, uid)| json!({"apiVersion": "v1", "kind": kind, "uid": uid})).collect();
    object(address, json!({"metadata": {"ownerReferences": owners}}))
}

fn edited(Object { address, mut body, .. }: Object, keys: &[&str], value: Value) -> Object {
    json::set(&mut body, keys, value);
    Object { address, metadata: Metadata::of(&body), body }
}

/// With keys of ours and of someone else's.
fn with_keys(object: Object, ours: &[&str], theirs: &[&str]) -> Object {
    let data = |keys: &[&str]| Value::from_iter(keys.iter().map(|key| (format!("f:{key}"), json!({}))));
    let label = json!({"f:labels": {format!("f:{PART_OF}"): {}}});
    let mut entries = vec![json!({"manager": "ana", "operation": "Update", "fieldsV1": {"f:data": data(theirs)}})];
    if !ours.is_empty() {
        entries.push(json!({"manager": "windlass", "operation": "Apply", "fieldsV1": {"f:data": data(ours), "f:metadata": label}}));
    }
    edited(
        edited(object, &["metadata", "managedFields"], entries.into()),
        &["metadata", "labels", PART_OF],
        "id".into(),
    )
}

fn census(objects: &[Object]) -> Census {
    let mut census = Census::default();
    objects.iter().cloned().for_each(|object| census.add(object));
    census
}

/// The verdict on pruning the first object, while the files still have those named in `declared`.
fn prune(objects: &[Object], declared: &[&str]) -> Verdict {
    let resource = |Object { address, .. }: &Object| {
        (
            address.clone(),
            Arc::new(Resource {
                address: address.clone(),
                body: Arc::new(json!({}).into()),
                origin: Origin::default(),
            }),
        )
    };
    let declared: HashMap<_, _> =
        objects.iter().filter(|it| declared.contains(&&*it.address.name)).map(resource).collect();
    let (doomed, protect): (Doomed, _) = (objects[..1].iter().collect(), ["Backup/*".parse().unwrap()]);
    let inventory = Address::new("", "ConfigMap", Some("home"), "windlass-shop");
    let wishes = Wishes {
        id: "id",
        inventory,
        purpose: Purpose::Converge,
        declared: &declared,
        protect: &protect,
        doomed: &doomed,
    };
    let deletion = Deletion { root: &objects[0], defines: None, hands_over: false };
    Verdict::new(&deletion, Occasion::Prune, &census(objects), &[], &wishes)
}

fn takes(objects: &[Object]) -> Option<String> {
    prune(objects, &[]).loss.map(|loss| loss.takes.join("; "))
}

fn database() -> Object {
    object("Database.db.example/shop/sales", json!({}))
}

fn tidy_set(owner: &str) -> Object {
    let spec = json!({"persistentVolumeClaimRetentionPolicy": {"whenDeleted": "Delete"}, "volumeClaimTemplates": [{"metadata": {"name": "data"}}]});
    edited(owned("StatefulSet.apps/shop/db", &[("Database", owner)]), &["spec"], spec)
}

#[test]
fn data_is_found_through_any_chain_of_owners_and_policies() {
    let claim = |name: &str| object(&format!("PersistentVolumeClaim/shop/{name}"), json!({}));
    let found = takes(&[database(), tidy_set("sales"), claim("data-db-0"), claim("data-db-old")]);
    assert_eq!(found.unwrap(), "the claims that it owns: PersistentVolumeClaim/shop/data-db-0");
    for address in
        ["Namespace/tenant", "VolumeSnapshot.snapshot.storage.k8s.io/shop/nightly", "Backup.db.example/shop/full"]
    {
        let chain = [
            database(),
            owned("Shard.db.example/shop/one", &[("Database", "sales")]),
            owned(address, &[("Shard", "one")]),
        ];
        assert!(takes(&chain).unwrap().contains(address), "{address}");
    }
}

#[test]
fn nothing_is_at_stake_in_what_has_another_owner_or_dies_with_any_pod() {
    let shared = owned("PersistentVolumeClaim/shop/shared", &[("Database", "sales"), ("Database", "stock")]);
    assert_eq!(takes(&[database(), object("Database.db.example/shop/stock", json!({})), shared]), None);
    let scratch = owned("PersistentVolumeClaim/shop/scratch", &[("Pod", "worker")]);
    assert_eq!(takes(&[database(), owned("Pod/shop/worker", &[("Database", "sales")]), scratch]), None);
}

#[test]
fn a_circle_of_owners_ends() {
    let circle = [
        owned("A.x/shop/a", &[("B", "b")]),
        owned("B.x/shop/b", &[("A", "a"), ("C", "c")]),
        owned("C.x/shop/c", &[("B", "b")]),
    ];
    assert_eq!(takes(&circle), None);
}

#[test]
fn keys_that_others_wrote_are_data_unless_a_controller_writes_them_again() {
    let ours = |address, theirs: &[&str]| with_keys(object(address, json!({})), &["a"], theirs);
    assert_eq!(takes(&[ours("ConfigMap/shop/dns", &["a", "zone"])]).unwrap(), "the keys that someone else wrote: zone");
    assert_eq!(takes(&[ours("Secret/shop/key", &["a"])]), None);
    let token = ["metadata", "annotations", "kubernetes.io/service-account.name"];
    assert_eq!(takes(&[edited(ours("Secret/shop/token", &["token"]), &token, "ci".into())]), None);
    let generated = |address| with_keys(owned(address, &[("Database", "sales")]), &[], &["password"]);
    assert_eq!(takes(&[database(), generated("Secret/shop/admin")]).unwrap(), "what it owns: Secret/shop/admin");
    assert_eq!(takes(&[database(), generated("ConfigMap/shop/settings")]), None);
}

#[test]
fn what_is_to_stay_is_detached_from_an_owner_and_blocks_a_policy() {
    let verdict =
        prune(&[database(), owned("PersistentVolumeClaim/shop/ledger", &[("Database", "sales")])], &["ledger"]);
    assert!(matches!(verdict.ruling, Ruling::Delete) && verdict.loss.is_none());
    assert_eq!(verdict.detach, [(Address::new("", rules::CLAIM, Some("shop"), "ledger"), "sales".into())]);
    let claim = object("PersistentVolumeClaim/shop/data-db-0", json!({}));
    assert!(matches!(prune(&[tidy_set("sales"), claim], &["data-db-0"]).ruling, Ruling::Refuse(_)));
}

#[test]
fn each_tools_mark_keeps_an_object_and_its_namespace() {
    for (map, key, value, keeps) in [
        ("annotations", "helm.sh/resource-policy", "keep", true),
        ("labels", "kustomize.toolkit.fluxcd.io/prune", "disabled", true),
        ("annotations", "argocd.argoproj.io/sync-options", "Replace=true, Delete=false", true),
        ("annotations", "argocd.argoproj.io/sync-options", "Replace=true", false),
    ] {
        let marked = object("Secret/shop/key", json!({"metadata": {map: {key: value}}}));
        let ruling = prune(&[object("Namespace/shop", json!({})), marked], &[]).ruling;
        assert_eq!(matches!(ruling, Ruling::Release(_)), keeps, "{value}");
    }
}

#[test]
fn a_volume_cannot_go_before_its_claim() {
    let volume = object("PersistentVolume/disk", json!({"spec": {"claimRef": {"uid": "left"}}}));
    let verdict = prune(&[volume.clone(), object("PersistentVolumeClaim/shop/left", json!({}))], &[]);
    assert!(matches!(verdict.ruling, Ruling::Refuse(problem) if problem.message.contains("shop/left")));
    assert!(matches!(prune(&[volume], &[]).ruling, Ruling::Delete));
}

#[test]
fn only_what_still_runs_and_cannot_do_without_is_a_user() {
    let spec =
        |optional| json!({"containers": [{"envFrom": [{"configMapRef": {"name": "knobs", "optional": optional}}]}]});
    let job = |name, conditions: Value| {
        object(name, json!({"spec": {"template": {"spec": spec(false)}}, "status": {"conditions": conditions}}))
    };
    let census = census(&[
        object("Pod/shop/running", json!({"spec": spec(false)})),
        object("Pod/shop/easy", json!({"spec": spec(true)})),
        object("Pod/shop/ended", json!({"spec": spec(false), "status": {"phase": "Succeeded"}})),
        job("Job.batch/shop/waiting", json!([])),
        job("Job.batch/shop/done", json!([{"type": "Complete", "status": "True"}])),
    ]);
    let users = rules::users(&Address::new("", "ConfigMap", Some("shop"), "knobs"), &census);
    assert_eq!(users.iter().map(|user| &user.address.name).collect::<Vec<_>>(), ["waiting", "running"]);
}

#[test]
fn the_runs_rights_are_the_bindings_that_name_it_with_their_roles_and_its_account() {
    let binding = |name: &str, subject: Value| {
        let body = json!({"subjects": [subject], "roleRef": {"kind": "Role", "name": format!("{name}-role")}});
        object(&format!("RoleBinding.rbac.authorization.k8s.io/shop/{name}"), body)
    };
    let objects = [
        binding("mine", json!({"kind": "ServiceAccount", "namespace": "ci", "name": "deployer"})),
        binding("theirs", json!({"kind": "Group", "name": "staff"})),
        object("Role.rbac.authorization.k8s.io/shop/mine-role", json!({})),
        object("Role.rbac.authorization.k8s.io/shop/theirs-role", json!({})),
        object("ServiceAccount/ci/deployer", json!({})),
        object("Namespace/ci", json!({})),
    ];
    let own = own_rights(
        &objects.each_ref(),
        &json!({"username": "system:serviceaccount:ci:deployer", "groups": ["robots"]}),
    );
    assert_eq!(objects.each_ref().map(|it| own.contains(&it.address)), [true, false, true, false, true, true]);
}

#[test]
fn an_operator_outlives_its_objects_its_crd_and_a_namespace_that_holds_some() {
    let objects = [
        object("Deployment.apps/ops/operator", json!({})),
        object("Service/shop/web", json!({"metadata": {"finalizers": ["example.com/dns"]}})),
        object("CustomResourceDefinition.apiextensions.k8s.io/lanes.example", json!({})),
        object("Namespace/shop", json!({})),
    ];
    let leaving = |object| Leaving { object, defines: None, holds_operated: false, depends_on: Vec::new() };
    let mut all = objects.each_ref().map(leaving);
    all[0].depends_on = vec!["CustomResourceDefinition/lanes.example".parse().unwrap()];
    all[3].holds_operated = true;
    let places = order(&all, &census(&objects), &crate::kinds::namespace_address("home"), &HashSet::new());
    let steps: Vec<_> = places.iter().map(|(step, _)| *step).collect();
    assert_eq!(steps, [Step::Workload, Step::Operated, Step::Definition, Step::Namespace]);
    let outlived = |at: usize| places[at].1.outlives.iter().map(|it| it.name.as_str()).collect::<Vec<_>>();
    assert_eq!([outlived(0), outlived(2), outlived(3)], [vec!["shop"], vec![], vec!["web"]]);
}
