//! Turns a user cluster into what the simulator needs.

use crate::gke::{Machine, UserCluster};
use crate::simulator::{Infrastructure, Node};

/// Only pools' machines become Nodes. The control plane's would run no workload.
pub(super) fn of(cluster: &UserCluster) -> Infrastructure {
    let pool_label = if cluster.name.contains("/bareMetalClusters/") {
        "baremetal.cluster.gke.io/node-pool"
    } else {
        "cloud.google.com/gke-nodepool"
    };
    let node = |pool: &str, machine: &Machine| Node {
        name: machine.name.to_lowercase(),
        cpus: machine.cpus,
        memory_mib: machine.memory_mb,
        labels: machine.labels.clone().into_iter().chain([(pool_label.to_owned(), pool.to_owned())]).collect(),
        taints: machine.taints.clone(),
        address: machine.address.clone(),
    };
    let nodes = cluster.node_pools.iter().flat_map(|pool| pool.machines.iter().map(|machine| node(&pool.id, machine)));
    let automatic = cluster.address_pools.iter().filter(|pool| !pool.manual_assign);
    Infrastructure {
        nodes: nodes.collect(),
        ingress_address: cluster.ingress_address.clone(),
        address_pools: automatic.flat_map(|pool| pool.ranges.clone()).collect(),
    }
}
