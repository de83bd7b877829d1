use std::net::Ipv4Addr;
use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::{Value, json};
use tokio::sync::{mpsc, oneshot};
use windlass_sandbox::gke::{EmulatorSettings, Provisioner, Taint, UserCluster};

use super::client::{Api, POOL, SITE, creation, name};
use super::samples::{self, V32, with};

#[tokio::test]
async fn a_vmware_pool_s_machines_have_its_size_labels_taints_and_static_addresses() {
    let api = Api::site().await;
    let changes = api.emulator.changes();
    let before = api.emulator.user_clusters().remove(0);
    let taints = json!([{"key": "gpu", "effect": "NO_EXECUTE"}]);
    api.patch(POOL, "", json!({"config": {"replicas": 3, "cpus": 6, "labels": {"a": "1"}, "taints": taints}}))
        .await
        .unwrap();
    assert!(changes.has_changed().unwrap());

    let cluster = api.emulator.user_clusters().remove(0);
    assert_eq!((&cluster.uid, cluster.version.as_str(), cluster.control_plane.len()), (&before.uid, V32, 1));
    assert_eq!(cluster.address_pools[0].ranges, [Ipv4Addr::new(10, 1, 0, 100)..=Ipv4Addr::new(10, 1, 0, 109)]);
    let machines = &cluster.node_pools[0].machines;
    assert_eq!(machines[1].name, before.node_pools[0].machines[1].name);
    let last = &machines[2];
    assert_eq!((last.name.as_str(), last.address.as_str()), ("site-workers-3", "10.1.0.18"));
    assert_eq!((last.cpus, last.memory_mb, last.labels["a"].as_str()), (6, 8192, "1"));
    assert_eq!(last.taints, [Taint { key: "gpu".into(), value: String::new(), effect: "NoExecute".into() }]);
}

#[tokio::test]
async fn a_bare_metal_machine_has_its_pool_s_labels_and_its_own() {
    let api = Api::new().await;
    api.enroll_admin("bareMetal", "metal-admin").await;
    api.create("bareMetalClusters/metal", samples::bare_metal_cluster(V32)).await.unwrap();
    let nodes = json!([{"nodeIp": "10.1.0.20", "labels": {"rack": "2"}}]);
    let pool = with(json!({"nodePoolConfig": {"nodeConfigs": nodes}}), "nodePoolConfig.labels.tier", json!("web"));
    api.create("bareMetalClusters/metal/bareMetalNodePools/workers", pool).await.unwrap();
    let cluster = api.emulator.user_clusters().remove(0);
    assert_eq!(cluster.control_plane[0].address, "10.1.0.3");
    let machine = &cluster.node_pools[0].machines[0];
    assert_eq!(machine.name, "metal-workers-10-1-0-20");
    assert_eq!(machine.labels.keys().collect::<Vec<_>>(), ["rack", "tier"]);
}

type Answer = oneshot::Sender<Result<(), String>>;

/// Hands each call to the test, to answer when it likes.
struct Manual(mpsc::UnboundedSender<(String, Answer)>);

impl Manual {
    fn ask(&self, call: String) -> BoxFuture<'_, Result<(), String>> {
        let (answer, answered) = oneshot::channel();
        self.0.send((call, answer)).expect("the test is listening");
        Box::pin(async { answered.await.expect("the test answers") })
    }
}

impl Provisioner for Manual {
    fn provision(&self, cluster: UserCluster) -> BoxFuture<'_, Result<(), String>> {
        self.ask(format!("provision {}", cluster.id))
    }

    fn retire(&self, uid: String) -> BoxFuture<'_, Result<(), String>> {
        self.ask(format!("retire {uid}"))
    }
}

#[tokio::test]
async fn an_operation_waits_for_its_provisioner_and_fails_with_it() {
    let (sender, mut calls) = mpsc::unbounded_channel();
    let api =
        Api::with(EmulatorSettings { provisioner: Some(Arc::new(Manual(sender))), ..EmulatorSettings::default() })
            .await;
    api.enroll_admin("vmware", "admin").await;

    let operation = api.send("POST", &creation(SITE), samples::vmware_cluster(V32)).await.unwrap();
    let (call, answer) = calls.recv().await.unwrap();
    assert_eq!(call, "provision site");
    assert_eq!(api.get(name(&operation)).await["done"], Value::Null);
    answer.send(Err("etcd did not start".to_owned())).unwrap();
    assert_eq!(api.wait(&operation).await["error"]["message"], "etcd did not start");
    let site = api.get(SITE).await;
    assert_eq!(site["state"], "ERROR");

    let operation = api.send("DELETE", &format!("{SITE}?ignoreErrors=true"), Value::Null).await.unwrap();
    let (call, answer) = calls.recv().await.unwrap();
    assert_eq!(call, format!("retire {}", site["uid"].as_str().unwrap()));
    assert_eq!(api.emulator.user_clusters(), []);
    answer.send(Err("stuck".to_owned())).unwrap();
    assert_eq!(api.wait(&operation).await["error"], Value::Null);
}
