//! The whole cycle on the oldest servers, with the traps that only they have.

use serde_json::{Value, json};
use windlass_testkit::{Cluster, Version};

use super::adoption::adopt_from_kubectl;
use super::lab::*;

fn cycle(version: Version) {
    // Not a shared one, which would idle through the rest of the tests.
    let cluster = Cluster::start(version);
    let lab = Lab::on(&cluster);
    let starting = |names: &[&str]| {
        let containers: Value = names.iter().map(|name| json!({"name": name, "image": "init:1"})).collect();
        with(&with(&deployment("web"), "/spec/replicas", 1), &format!("{POD}/initContainers"), containers)
    };
    let space = format!("{}-new", lab.name);
    let away = with(&service("away"), "/metadata/namespace", space.as_str());
    let kinds = widgets(&lab.name, json!({"arms": {"type": "integer"}}));
    let lasting = [
        namespace(&space),
        away,
        kinds,
        widget(&lab.name, "one", json!({"arms": 3})),
        secret("key", json!({"a": "b"})),
    ];
    let declare = |more: &[&Value]| lab.declare(lasting.iter().chain(more.iter().copied()));
    let web = with(&starting(&["a", "b"]), &format!("{POD}/serviceAccountName"), "operator");
    let web = with(&web, &format!("{CONTAINER}/resources"), json!({"limits": {"cpu": 1}}));
    let web = with(&web, &format!("{CONTAINER}/livenessProbe"), json!({"httpGet": {"port": 80}}));
    let exposed = with(&service("front"), "/spec/type", "NodePort");
    declare(&[&web, &service("web"), &exposed, &job("once")]).apply("");
    lab.is_settled();
    assert_eq!(writes(lab.audited("apply --yes --no-wait").1), []);

    lab.scale(&web, 2);
    lab.refused("").says("spec.replicas");
    let web = with(&starting(&["b", "c", "a"]), "/spec/strategy/type", "Recreate");
    declare(&[&web, &service("front"), &with(&service("web"), "/spec/clusterIP", "None")])
        .apply("--replace --force-conflicts");
    let pod = lab.live(&web).pointer(POD).unwrap().clone();
    assert_eq!([0, 1, 2].map(|index| pod["initContainers"][index]["name"].clone()), ["b", "c", "a"]);
    assert_eq!((pod["containers"][0].get("livenessProbe"), &pod["containers"][0]["resources"]), (None, &json!({})));
    assert!(pod.get("serviceAccount").is_none() && lab.live(&job("once")).is_null());
    lab.is_settled();

    lab.run("destroy --yes --allow-data-loss").succeeds();
    assert!(lab.live(&web).is_null() && lab.live(&namespace(&space)).is_null() && lab.inventory().is_null());
    adopt_from_kubectl(&lab, &[]);
}

#[test]
#[ignore = "slow: starts old servers"]
fn a_stack_lives_its_whole_life_on_1_17() {
    cycle(Version::V1_17);
}

#[test]
#[ignore = "slow: starts old servers"]
fn a_stack_lives_its_whole_life_on_1_21() {
    cycle(Version::V1_21);
}
