//! Someone else changes a resource after the plan, just as the write is on its way.

use serde_json::{Value, json};
use windlass_testkit::{FaultProxy, ProxiedRequest};
use windlass_transport::Method;

use super::rig::{APPLY, Google, POOLS, Rig, Version, writes};

/// Does something once, just before the first request that `matches` reaches the server.
fn before(
    proxy: &FaultProxy,
    matches: impl Fn(&ProxiedRequest) -> bool + Send + 'static,
    act: impl FnOnce() + Send + 'static,
) {
    let mut act = Some(act);
    proxy.set_rule(move |request| {
        act.take_if(|_| matches(request))?();
        None
    });
}

fn create_pool(google: &Google, name: &str, annotations: &Value) {
    let pool =
        json!({"displayName": "theirs", "annotations": annotations, "config": {"replicas": 2, "imageType": "cos"}});
    google.meddle(Method::POST, POOLS, ("vmwareNodePoolId", name), &pool);
}

#[test]
fn a_pool_that_was_made_again_is_not_deleted_even_with_our_marks() {
    let rig = Rig::applied();
    let (google, pool) = (rig.google.clone(), format!("{POOLS}/only-0"));
    let marks = json!({"windlass/stack": rig.name});
    before(&rig.google_proxy, writes("DELETE", "only-0"), move || {
        google.meddle(Method::DELETE, &pool, ("allowMissing", "false"), &Value::Null);
        create_pool(&google, "only-0", &marks);
    });
    rig.declare(Version::edition(1)).run(APPLY).fails().says("changed after the plan");
    assert!(rig.live().contains("vmwareNodePools/only-0 theirs"));
}

#[test]
fn a_pool_that_appeared_is_not_overwritten_even_with_our_marks() {
    for (is_ours, refusal) in [(false, "--adopt"), (true, "after the plan")] {
        let rig = Rig::applied();
        let (google, marks) =
            (rig.google.clone(), if is_ours { json!({"windlass/stack": rig.name}) } else { json!({}) });
        before(&rig.google_proxy, writes("POST", "only-1"), move || create_pool(&google, "only-1", &marks));
        rig.declare(Version::edition(1)).run(APPLY).fails().says(refusal);
        assert!(rig.live().contains("vmwareNodePools/only-1 theirs"));
    }
}

#[test]
fn an_object_that_was_made_again_with_the_same_content_is_not_deleted() {
    let rig = Rig::applied();
    let path = rig.path("configmaps/only-0");
    let mut copy = rig.cluster.get(&path).unwrap();
    let old = copy["metadata"]["uid"].take();
    std::fs::write(rig.project.scratch("copy.json"), copy.to_string()).unwrap();
    let mut kubectl = rig.cluster.kubectl_command();
    kubectl.args(["replace", "--force", "--validate=false", "-f"]).arg(rig.project.scratch("copy.json"));
    before(&rig.kube_proxy, writes("DELETE", "only-0"), move || assert!(kubectl.output().unwrap().status.success()));
    rig.declare(Version::edition(1)).run(APPLY).fails().says("changed after the plan");
    assert_ne!(rig.cluster.get(&path).unwrap()["metadata"]["uid"], old);
}
