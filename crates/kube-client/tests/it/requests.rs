//! Discovery, objects, lists and watches.

use serde_json::{Value, json};
use windlass_kube_client::{
    ApiResource, Client, DeleteOptions, Deletion, ListOptions, PatchType, WatchEvent, WriteOptions,
};
use windlass_testkit::{Cluster, Fault, FaultProxy, Version, cluster};
use windlass_transport::{ConnectionSettings, Credentials};

/// A client that reaches the cluster through a proxy, which can count and fail its requests.
fn proxied(cluster: &Cluster) -> (FaultProxy, Client) {
    let proxy = FaultProxy::for_cluster(cluster);
    let settings =
        ConnectionSettings { credentials: Credentials::bearer(cluster.token()), ..ConnectionSettings::default() };
    let client = Client::new(proxy.url(), settings).unwrap();
    (proxy, client)
}

fn config_maps() -> ApiResource {
    ApiResource::new("v1", "ConfigMap", "configmaps", true)
}

fn config_map(name: &str, value: &str) -> Value {
    let metadata = json!({"name": name, "labels": {"ours": "yes"}});
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"key": value}})
}

fn ours(namespace: &str) -> ListOptions {
    ListOptions { namespace: Some(namespace.into()), labels: Some("ours=yes".into()), ..ListOptions::default() }
}

#[tokio::test]
async fn discovery_takes_two_requests_and_is_remembered() {
    let (proxy, client) = proxied(cluster());
    client.discovery().await.unwrap();
    let discovery = client.discovery().await.unwrap();
    assert_eq!(proxy.requests().len(), 2);
    let autoscalers = discovery.preferred("autoscaling", "HorizontalPodAutoscaler").unwrap().unwrap();
    assert_eq!((autoscalers.version.as_str(), autoscalers.namespaced), ("v2", true));
    assert_eq!(discovery.find("extensions/v1beta1", "Ingress"), Ok(None));
    assert!(client.openapi_index().await.unwrap().unwrap().contains(&"apps/v1".to_owned()));
}

#[tokio::test]
#[ignore = "slow: starts old servers"]
async fn on_an_old_server_a_group_that_fails_is_unknown_and_not_empty() {
    let old = Cluster::start_without_controllers(Version::V1_17);
    let (proxy, client) = proxied(&old);
    proxy.set_rule(|request| (request.target == "/apis/batch/v1").then_some(Fault::Unavailable));
    let discovery = client.discovery().await.unwrap();
    assert!(discovery.find("batch/v1", "Job").is_err() && discovery.preferred("batch", "Job").is_err());
    assert_eq!(discovery.preferred("apps", "Deployment").unwrap().unwrap().version, "v1");
    proxy.heal();
    assert!(client.refresh_discovery().await.unwrap().find("batch/v1", "Job").unwrap().is_some());
    assert_eq!(client.version().await.unwrap().minor, 17);
    assert_eq!(client.openapi_index().await.unwrap(), None);
}

#[tokio::test]
async fn an_apply_keeps_every_character_and_reports_conflicts_by_field() {
    let ((_proxy, client), namespace, resource) = (proxied(cluster()), cluster().namespace("apply"), config_maps());
    let (object, odd) = (resource.object(Some(&namespace), "one"), "é😀\u{7f}\u{85}\u{2028}\u{feff}\t");
    let written = client.apply(object, &config_map("one", odd), WriteOptions::default()).await.unwrap();
    assert!(written.created);
    assert_eq!(written.object["data"]["key"], odd);
    let rival = WriteOptions { field_manager: "rival", ..WriteOptions::default() };
    let error = client.apply(object, &config_map("one", "b"), rival).await.unwrap_err();
    assert_eq!(error.api().unwrap().causes[0].field, ".data.key");
    client.apply(object, &config_map("one", "b"), WriteOptions { force: true, dry_run: true, ..rival }).await.unwrap();
    assert_eq!(client.get::<Value>(object).await.unwrap().unwrap()["data"]["key"], odd);
    let patched = client.patch(object, PatchType::Merge, &json!({"dota": 1}), rival).await.unwrap();
    assert_eq!(patched.warnings, [r#"unknown field "dota""#]);
}

#[tokio::test]
async fn an_unknown_field_is_not_retried_despite_its_500() {
    let ((proxy, client), resource) = (proxied(cluster()), config_maps());
    let mut body = config_map("typo", "a");
    body["dota"] = json!(1);
    let error =
        client.apply(resource.object(Some("default"), "typo"), &body, WriteOptions::default()).await.unwrap_err();
    assert!(error.code() == Some(500) && !error.is_transient() && !error.may_have_been_done(), "{error}");
    assert_eq!(proxy.requests().len(), 1);
}

#[tokio::test]
async fn a_delete_respects_its_dry_run_and_its_precondition() {
    let ((proxy, client), namespace, resource) = (proxied(cluster()), cluster().namespace("delete"), config_maps());
    let object = resource.object(Some(&namespace), "one");
    let made =
        client.create(&resource, Some(&namespace), &config_map("one", "a"), WriteOptions::default()).await.unwrap();
    client.delete(object, DeleteOptions { dry_run: true, ..DeleteOptions::default() }).await.unwrap();
    let with_uid = |uid| DeleteOptions { uid, ..DeleteOptions::default() };
    assert_eq!(client.delete(object, with_uid(Some("another"))).await.unwrap_err().code(), Some(409));
    proxy.fail_once(Fault::ResetAfter, |_| true);
    let deletion = client.delete(object, with_uid(made.object["metadata"]["uid"].as_str())).await;
    assert!(matches!(deletion, Ok(Deletion::Gone)));
    assert_eq!(client.get::<Value>(object).await.unwrap(), None);
}

#[tokio::test]
async fn a_proxys_404_never_reads_as_gone() {
    let ((proxy, client), resource) = (proxied(cluster()), config_maps());
    proxy.fail_once(Fault::Status(404), |_| true);
    assert!(client.get::<Value>(resource.object(Some("default"), "any")).await.is_err());
}

#[tokio::test]
async fn a_list_whose_token_expires_starts_again_with_no_duplicates() {
    let ((proxy, client), namespace, resource) = (proxied(cluster()), cluster().namespace("list"), config_maps());
    for name in ["a", "b", "c", "d", "e"] {
        cluster().create(&resource.path(Some(&namespace)).unwrap(), &config_map(name, "value"));
    }
    proxy.fail_once(Fault::Status(410), |request| request.target.contains("continue="));
    let options = ListOptions { page_size: Some(2), metadata_only: true, ..ours(&namespace) };
    let items = client.list::<Value>(&resource, &options).await.unwrap().items;
    assert_eq!(items.iter().map(|item| &item["metadata"]["name"]).collect::<Vec<_>>(), ["a", "b", "c", "d", "e"]);
    assert!(items.iter().all(|item| item.get("data").is_none()));
}

#[tokio::test]
async fn a_watch_that_has_expired_lists_again_and_goes_on() {
    let ((proxy, client), namespace, resource) = (proxied(cluster()), cluster().namespace("watch"), config_maps());
    let path = resource.path(Some(&namespace)).unwrap();
    let mut watch = client.watch(&resource, ours(&namespace));
    assert!(matches!(watch.next().await, Ok(WatchEvent::Listed(items)) if items.is_empty()));
    cluster().create(&path, &config_map("one", "a"));
    proxy.fail_once(Fault::Status(410), |request| request.target.contains("watch=true"));
    assert!(matches!(watch.next().await, Ok(WatchEvent::Listed(items)) if items.len() == 1));
    cluster().patch(&format!("{path}/one"), &json!({"data": {"key": "b"}}));
    assert!(matches!(watch.next().await, Ok(WatchEvent::Changed(object)) if object["data"]["key"] == "b"));
    cluster().request("DELETE", &format!("{path}/one"), None).unwrap();
    assert!(matches!(watch.next().await, Ok(WatchEvent::Deleted(_))));
}
