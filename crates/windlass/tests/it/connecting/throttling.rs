//! Replies that say "later" or "more" for ever.

use serde_json::json;
use windlass_testkit::cluster;

use super::front::Front;
use crate::harness::Project;

#[test]
fn an_eviction_that_a_budget_blocks_is_sent_once() {
    let (project, namespace) = Project::on(cluster(), "evict");
    let (pods, budgets) = (
        format!("/api/v1/namespaces/{namespace}/pods"),
        format!("/apis/policy/v1/namespaces/{namespace}/poddisruptionbudgets"),
    );
    cluster().create(&format!("/api/v1/namespaces/{namespace}/serviceaccounts"), &json!({"metadata": {"name": "web"}}));
    let spec = json!({"serviceAccountName": "web", "containers": [{"name": "web", "image": "web"}]});
    cluster().create(&pods, &json!({"metadata": {"name": "web"}, "spec": spec}));
    cluster().patch(&format!("{pods}/web/status"), &json!({"status": {"phase": "Running"}}));
    cluster().create(&budgets, &json!({"metadata": {"name": "web"}, "spec": {"minAvailable": 1, "selector": {}}}));
    windlass_testkit::eventually("the budget is counted", || {
        cluster().get(&format!("{budgets}/web")).unwrap()["status"]["observedGeneration"] == 1
    });
    let line = format!("call createCoreV1NamespacedPodEviction -v -n {namespace} name=web body.metadata.name=web");
    let refusal = project.run(&line).fails().says("disruption budget");
    assert_eq!(refusal.stderr.matches("/eviction").count(), 1, "{}", refusal.stderr);
}

/// The tests' etcd is too old for the server to list from its cache, so the server's reply is played back.
#[test]
fn a_cache_that_stays_cold_is_not_waited_on_for_minutes() {
    let status =
        json!({"kind": "Status", "code": 429, "reason": "TooManyRequests", "message": "storage is (re)initializing"});
    let front = Front::answering(move |_| (429, status.to_string()));
    Project::new()
        .run(&format!("call listCoreV1Node --server {}", front.url("http")))
        .fails()
        .says("conversion webhook");
    assert!(front.take().len() <= 8);
}

#[test]
fn a_list_whose_pages_go_round_is_given_up() {
    let front = Front::answering(|_| (200, json!({"metadata": {"continue": "more"}, "items": []}).to_string()));
    Project::new().run(&format!("call listCoreV1Node --server {}", front.url("http"))).fails().says("had not ended");
}
