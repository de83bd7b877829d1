use std::sync::Arc;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use windlass_model::{Address, Origin, Resource};

use super::*;
use crate::GROUP;

fn resource(kind: &str, spec: Value) -> Resource {
    let body = Arc::new(json!({"spec": spec}).into());
    Resource { address: Address::new(GROUP, kind, None, "a"), body, origin: Origin::default() }
}

/// Creates from one file, lets `edit` play the server or the console, and compares with another file.
fn compare(created: &Resource, edit: impl FnOnce(&mut Value), now: &Resource) -> Delta {
    let mut live = creation(Document::of(created).unwrap(), Some("s"));
    edit(&mut live);
    Delta::new(Document::of(now).unwrap(), Live(&live), Some("s"), &Situation::default()).unwrap()
}

fn lines(delta: &Delta) -> Vec<String> {
    delta.fields.iter().map(|field| format!("{}: {} -> {}", field.path, field.before, field.after)).collect()
}

fn with_pools(pools: Value) -> Resource {
    resource("VmwareCluster", json!({"loadBalancer": {"metalLbConfig": {"addressPools": pools}}}))
}

const POOLS: &str = "loadBalancer.metalLbConfig.addressPools";

#[test]
fn omitted_defaults_filled_fields_and_respelt_values_are_no_change() {
    let file = resource(
        "VmwareCluster",
        json!({
            "adminClusterMembership": "projects/acme/locations/global/memberships/a",
            "autoRepairConfig": {"enabled": false},
            "authorization": {"adminUsers": []},
            "controlPlaneNode": {"cpus": 4, "replicas": 0},
            "loadBalancer": {"metalLbConfig": {"addressPools": [{"pool": "p", "manualAssign": false}]}},
        }),
    );
    let as_served = |live: &mut Value| {
        take(live, "autoRepairConfig");
        take(live, "authorization");
        put(live, "adminClusterMembership", json!("projects/12/locations/global/memberships/a"));
        put(live, "controlPlaneNode", json!({"cpus": "4", "memory": "8192"}));
        put(live, POOLS, json!([{"pool": "p", "avoidBuggyIps": true}]));
        live["annotations"]["onprem.cluster.gke.io/x"] = json!("y");
    };
    let delta = compare(&file, as_served, &file);
    assert!(delta.patch.is_empty() && delta.fields.is_empty(), "{delta:?}");
}

#[test]
fn a_removed_field_is_cleared_and_its_neighbours_stay() {
    let created = resource("VmwareNodePool", json!({"displayName": "x", "config": {"labels": {"a": "", "b": "1"}}}));
    let now = resource("VmwareNodePool", json!({"config": {"labels": {"b": "1"}}}));
    let delta = compare(&created, |live| put(live, "config.labels.theirs", json!("2")), &now);
    assert_eq!(lines(&delta), [r#"config.labels.a: "" -> null"#, r#"displayName: "x" -> null"#]);
    assert_eq!(delta.patch.mask, ["config.labels", "annotations", "displayName"]);
    assert_eq!(delta.patch.body["config"], json!({"labels": {"b": "1", "theirs": "2"}}));
    assert!(delta.conflicts.is_empty());
}

#[test]
fn a_field_removed_from_a_list_item_is_cleared() {
    let created = with_pools(json!([{"pool": "p", "manualAssign": true}]));
    let filled =
        |live: &mut Value| put(live, POOLS, json!([{"pool": "p", "manualAssign": true, "avoidBuggyIps": true}]));
    let delta = compare(&created, filled, &with_pools(json!([{"pool": "q"}, {"pool": "p"}])));
    assert_eq!(*at(&delta.patch.body, POOLS), json!([{"pool": "q"}, {"pool": "p", "avoidBuggyIps": true}]));
    assert!(delta.conflicts.is_empty());
}

#[test]
fn an_outside_edit_is_a_conflict_unless_the_file_agrees_with_it() {
    let with_replicas = |count: u8| resource("VmwareNodePool", json!({"config": {"replicas": count}}));
    let scale = |live: &mut Value| put(live, "config.replicas", json!("5"));
    let delta = compare(&with_replicas(0), scale, &with_replicas(0));
    assert_eq!((lines(&delta), delta.files_changed), (vec!["config.replicas: 5 -> 0".to_owned()], false));
    assert_eq!(delta.conflicts, ["config.replicas"]);
    assert_eq!(compare(&with_replicas(0), scale, &with_replicas(5)).patch.mask, ["annotations"]);

    let file = with_pools(json!([{"pool": "p"}]));
    let delta = compare(&file, |live| put(live, POOLS, json!([{"pool": "p"}, {"pool": "q"}])), &file);
    assert_eq!(delta.conflicts, [POOLS]);
}

#[test]
fn a_secret_stays_hidden_after_it_leaves_the_file() {
    let mut created = resource("BareMetalCluster", json!({"proxy": {"uri": "http://a:hunter2@proxy"}}));
    Arc::make_mut(&mut created.body).secret.push(spec_path("proxy.uri"));
    let delta = compare(&created, |_| {}, &resource("BareMetalCluster", json!({})));
    assert_eq!(lines(&delta), [r#"proxy.uri: "(secret)" -> null"#]);
}

#[test]
fn a_required_bundle_is_a_change_until_it_is_installed() {
    let file = resource("VmwareAdminCluster", json!({"platformConfig": {"requiredPlatformVersion": "2"}}));
    let with_bundle = |version: &'static str| {
        move |live: &mut Value| live["platformConfig"] = json!({"bundles": [{"version": version}]})
    };
    let delta = compare(&file, with_bundle("1"), &file);
    assert_eq!((delta.patch.mask, delta.conflicts), (vec![REQUIRED_BUNDLE.to_owned()], vec![]));
    assert!(compare(&file, with_bundle("2"), &file).patch.is_empty());
}

#[test]
fn masks_stop_where_gclouds_do() {
    let changed = |kind: &str, path: &str| {
        let [old, new] = [json!(["a"]), json!(["b"])].map(|value| {
            let mut spec = json!({});
            put(&mut spec, path, value);
            resource(kind, spec)
        });
        compare(&old, |_| {}, &new).patch.mask.remove(0)
    };
    assert_eq!(changed("VmwareCluster", POOLS), "loadBalancer.metalLbConfig");
    assert_eq!(changed("VmwareCluster", "networkConfig.staticIpConfig.ipBlocks"), "networkConfig.staticIpConfig");
    assert_eq!(changed("VmwareCluster", CONTROL_PLANE_ONLY), "upgradePolicy");
    assert_eq!(changed("BareMetalCluster", POOLS), POOLS);
}

#[test]
fn a_version_goes_alone_and_no_cut_between_requests_leaves_a_conflict() {
    let pool =
        |version: &str, name: &str| resource("VmwareNodePool", json!({"onPremVersion": version, "displayName": name}));
    let upgrade = ["onPremVersion", "displayName,annotations"];
    let rollback = ["displayName,annotations", "onPremVersion", "annotations"];
    for (version, expected) in [("1.32.0", &upgrade[..]), ("1.30.0", &rollback[..])] {
        let (old, new) = (pool("1.31.0", "old"), pool(version, "new"));
        let (mut live, new) = (creation(Document::of(&old).unwrap(), Some("s")), Document::of(&new).unwrap());
        for mask in expected {
            let delta = Delta::new(new, Live(&live), Some("s"), &Situation::default()).unwrap();
            let patch = delta.steps(new.kind, Live(&live)).remove(0).patch;
            assert_eq!((patch.mask.join(",").as_str(), delta.conflicts.len()), (*mask, 0));
            patch.mask.iter().for_each(|path| put(&mut live, path, at(&patch.body, path).clone()));
        }
        assert!(Delta::new(new, Live(&live), Some("s"), &Situation::default()).unwrap().patch.is_empty());
    }
}

fn any_pool() -> impl Strategy<Value = Value> {
    let word = || prop::sample::select(vec!["", "a", "b"]);
    let taint = (word(), prop::option::of(word())).prop_map(|(key, value)| json!({"key": key, "value": value}));
    let parts = (
        prop::option::of(word()),
        prop::option::of(0..3),
        prop::option::of(prop::collection::btree_map(prop::sample::select(vec!["x", "y"]), word(), 0..3)),
        prop::option::of(prop::collection::vec(taint, 0..4)),
    );
    parts.prop_map(|(name, replicas, labels, taints)| {
        json!({"displayName": name, "config": {"replicas": replicas, "labels": labels, "taints": taints}})
    })
}

/// What a proto3 server keeps of a body.
fn without_defaults(value: &Value) -> Value {
    let field = |(key, value): (&String, &Value)| {
        let value = if key == "labels" || key == "annotations" { value.clone() } else { without_defaults(value) };
        (!crate::spec::is_default(&value)).then(|| (key.clone(), value))
    };
    match value {
        Value::Object(fields) => fields.iter().filter_map(field).collect(),
        Value::Array(items) => items.iter().map(without_defaults).collect(),
        other => other.clone(),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(4), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn an_update_gives_what_a_creation_would_have(old in any_pool(), new in any_pool()) {
        let [old, new] = [old, new].map(|spec| resource("VmwareNodePool", spec));
        let [old, new] = [&old, &new].map(|resource| Document::of(resource).unwrap());
        let mut live = without_defaults(&creation(old, Some("s")));
        let delta = Delta::new(new, Live(&live), Some("s"), &Situation::default()).unwrap();
        prop_assert_eq!(&delta.conflicts, &[""; 0]);
        for path in &delta.patch.mask {
            put(&mut live, path, at(&delta.patch.body, path).clone());
        }
        let live = without_defaults(&live);
        prop_assert_eq!(&live, &without_defaults(&creation(new, Some("s"))));
        prop_assert!(Delta::new(new, Live(&live), Some("s"), &Situation::default()).unwrap().patch.is_empty());
    }
}
