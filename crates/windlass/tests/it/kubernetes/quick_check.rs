//! Whatever happens to the files and to the live objects, the quick plan is the thorough plan.

use fastrand::Rng;
use serde_json::{Value, json};

use super::lab::*;

const ROUNDS: usize = 6;

fn samples(stack: &str) -> Vec<Value> {
    let variables = json!([{"name": "A", "value": "1"}, {"name": "B", "value": "2"}, {"name": "C", "value": "3"}]);
    let tuned = |kind| {
        let workload = with(&workload(kind, "web"), &format!("{CONTAINER}/env"), variables.clone());
        with(&with(&workload, &format!("{CONTAINER}/args"), json!(["1", "2"])), "/spec/replicas", 1)
    };
    let rules = json!({"rules": [{"apiGroups": [""], "resources": ["pods", "secrets"], "verbs": ["get", "list"]}]});
    let samples = [
        tuned("Deployment"),
        tuned("StatefulSet"),
        config_map("notes", json!({"a": "1", "b": "2"})),
        object("v1", "Secret", "key", json!({"data": {"a": "1111", "b": "2222"}})),
        service("web"),
        object("rbac.authorization.k8s.io/v1", "Role", "reader", rules),
        widget(stack, "one", json!({"free": {"nested": {"a": "1"}, "list": ["1", "2"], "b": "2"}})),
    ];
    samples.iter().map(|sample| with(sample, "/metadata/labels", json!({"a": "1", "b": "2"}))).collect()
}

/// The places that may be edited. The only list in a kind with no generation is a Role's, which is atomic: a reordered
/// keyed list there is one of the quick check's documented limits.
fn places(sample: &Value) -> Vec<String> {
    let in_pod = ["/env", "/env/0/value", "/env/2", "/args", "/image"].map(|place| format!("{CONTAINER}{place}"));
    let elsewhere = [
        "/metadata/labels/a",
        "/spec/replicas",
        "/data/a",
        "/data/b",
        "/spec/selector/app",
        "/spec/ports/0/port",
        "/rules/0/verbs",
        "/spec/free/nested/a",
        "/spec/free/list",
        "/spec/free/b",
    ];
    let all = in_pod.into_iter().chain(elsewhere.map(str::to_owned));
    all.filter(|place| sample.pointer(place).is_some()).collect()
}

/// Changes, reorders or removes what is at one place, if it is still there.
fn edit(object: &mut Value, place: &str, random: &mut Rng) {
    let is_required = ["/image", "/port", "/verbs"].iter().any(|end| place.ends_with(end));
    let Some(value) = object.pointer_mut(place) else { return };
    if value.is_object() || (!is_required && random.u8(..3) == 0) {
        let (parent, key) = place.rsplit_once('/').unwrap();
        match object.pointer_mut(parent).unwrap() {
            Value::Array(items) => drop(items.remove(key.parse().unwrap())),
            parent => drop(parent.as_object_mut().unwrap().shift_remove(key)),
        }
        return;
    }
    match value {
        Value::Array(items) => items.reverse(),
        Value::Number(_) => *value = random.u8(1..4).into(),
        _ => *value = random.u32(1000..10_000).to_string().into(),
    }
}

fn disturb(lab: &Lab, sample: &Value, declared: &mut Value, random: &mut Rng) {
    let place = random.choice(places(sample)).unwrap();
    let mut live = lab.live(sample);
    match random.u8(..10) {
        0..3 => edit(declared, &place, random),
        3 => *declared = sample.clone(),
        _ if live.is_null() => {}
        4 => lab.delete(sample),
        5 if sample["spec"]["replicas"].is_number() => lab.scale(sample, random.u64(0..3)),
        _ => {
            edit(&mut live, &place, random);
            let top = if place.starts_with("/metadata") {
                "/metadata/labels".into()
            } else {
                format!("/{}", place.split('/').nth(1).unwrap())
            };
            if let Some(part) = live.pointer(&top) {
                lab.meddle(sample, json!([{"op": "add", "path": top, "value": part}]));
            }
        }
    }
}

fn agree(seed: u64) {
    let (lab, mut random) = (Lab::new(), Rng::with_seed(seed));
    let kinds = widgets(&lab.name, json!({"free": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}));
    let samples = samples(&lab.name);
    let mut declared = samples.clone();
    lab.declare(declared.iter().chain([&kinds])).apply("");
    let mut changes_seen = 0;
    for round in 0..ROUNDS {
        for _ in 0..8 {
            let index = random.usize(..samples.len());
            disturb(&lab, &samples[index], &mut declared[index], &mut random);
        }
        lab.declare(declared.iter().chain([&kinds]));
        let plan = |flags: &str| lab.run(&format!("plan -o json {flags}")).succeeds().json()["changes"].clone();
        let quick = plan("");
        assert_eq!(quick, plan("--thorough"), "seed {seed}, round {round}");
        changes_seen += quick.as_array().unwrap().len();
        lab.apply("--force-conflicts");
        assert_eq!([plan(""), plan("--thorough")], [json!([]), json!([])], "seed {seed}, after round {round}");
    }
    assert!(changes_seen >= ROUNDS, "the edits must bite");
}

/// `WINDLASS_TEST_SEEDS` asks for a longer run.
#[test]
fn the_quick_plan_equals_the_thorough_plan_and_an_apply_empties_both() {
    let seeds = std::env::var("WINDLASS_TEST_SEEDS").map_or(1, |count| count.parse().unwrap());
    (0..seeds).for_each(agree);
}
