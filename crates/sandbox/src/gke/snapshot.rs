//! User clusters as machines and addresses, for whatever simulates them.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;
use std::ops::RangeInclusive;

use heck::ToUpperCamelCase;
use serde_json::Value;

use super::addresses::{self, Host};
use super::fields::Fields;
use super::kinds::{Machines, Role};
use super::name::Name;
use super::resource::{ClusterState, Resource};
use super::state::State;

/// The API does not say how large a physical machine is.
const PHYSICAL_CPUS: u64 = 8;
const PHYSICAL_MEMORY_MB: u64 = 32768;

/// The start of the range that stands in for DHCP.
const LEASES: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 1);

/// A user cluster that has machines. One that is being deleted, or that was never deployed, has none.
#[derive(Clone, Debug, PartialEq)]
pub struct UserCluster {
    /// `projects/P/locations/L/vmwareClusters/ID`, or the same in `bareMetalClusters`.
    pub name: String,
    /// The last part of the name.
    pub id: String,
    /// Differs between a cluster and its replacement of the same name.
    pub uid: String,
    /// `projects/P/locations/L/memberships/M`.
    pub membership: String,
    /// Never `Stopping`.
    pub state: ClusterState,
    /// Such as `1.32.100-gke.106`.
    pub version: String,
    /// The ingress VIP.
    pub ingress_address: Option<String>,
    /// Where load balancers get their addresses.
    pub address_pools: Vec<AddressPool>,
    /// The control plane's machines.
    pub control_plane: Vec<Machine>,
    /// The pools that have machines, in order of name.
    pub node_pools: Vec<NodePool>,
}

impl UserCluster {
    /// Whether `name` is this cluster's fleet membership, by its project's id or number, in its region or in `global`.
    pub fn has_membership(&self, name: &str) -> bool {
        Name::new(&self.membership).answers_to(name)
    }
}

/// Addresses for Services of type `LoadBalancer`.
#[derive(Clone, Debug, PartialEq)]
pub struct AddressPool {
    /// The pool's name.
    pub name: String,
    /// Its IPv4 addresses.
    pub ranges: Vec<RangeInclusive<Ipv4Addr>>,
    /// Whether only a Service that asks for one of them gets it.
    pub manual_assign: bool,
    /// Whether addresses that end in .0 or .255 are passed over.
    pub avoid_buggy_ips: bool,
}

/// A node pool.
#[derive(Clone, Debug, PartialEq)]
pub struct NodePool {
    /// The last part of its name.
    pub id: String,
    /// Its own version, or else its cluster's.
    pub version: String,
    /// Its machines. Resizing the pool leaves the names of the others as they are.
    pub machines: Vec<Machine>,
}

/// A machine that joins the cluster as a Node.
#[derive(Clone, Debug, PartialEq)]
pub struct Machine {
    /// Unique in its cluster.
    pub name: String,
    /// Its IP address.
    pub address: String,
    /// Its number of processors.
    pub cpus: u64,
    /// Its memory.
    pub memory_mb: u64,
    /// The labels that its owner asked for.
    pub labels: BTreeMap<String, String>,
    /// The taints that its owner asked for.
    pub taints: Vec<Taint>,
}

/// A Node's taint.
#[derive(Clone, Debug, PartialEq)]
pub struct Taint {
    /// Its key.
    pub key: String,
    /// Its value, which may be empty.
    pub value: String,
    /// In Kubernetes' spelling, such as `NoSchedule`.
    pub effect: String,
}

pub(super) fn user_clusters(state: &State) -> Vec<UserCluster> {
    state.resources().filter_map(|resource| user_cluster(state, resource)).collect()
}

pub(super) fn user_cluster(state: &State, cluster: &Resource) -> Option<UserCluster> {
    if cluster.kind.role != Role::User || !cluster.deployed {
        return None;
    }
    let mut leases = (LEASES..).map(|address| address.to_string());
    let control_plane = machines(cluster, &format!("{}-control-plane", cluster.name.id()), &mut leases);
    let fixed = addresses::static_hosts(cluster).into_iter().flatten().map(|host| host.address);
    let mut free = fixed.chain(leases);
    let pools = state.pools(&cluster.name).filter(|pool| pool.deployed).map(|pool| NodePool {
        id: pool.name.id().to_owned(),
        version: if pool.version().is_empty() { cluster.version() } else { pool.version() }.to_owned(),
        machines: machines(pool, &format!("{}-{}", cluster.name.id(), pool.name.id()), &mut free),
    });
    Some(UserCluster {
        name: cluster.name.to_string(),
        id: cluster.name.id().to_owned(),
        uid: cluster.uid.clone(),
        membership: cluster.membership.as_ref()?.to_string(),
        state: cluster.state,
        version: cluster.version().to_owned(),
        ingress_address: cluster.spec.at("loadBalancer.vipConfig.ingressVip").as_str().map(str::to_owned),
        address_pools: addresses::load_balancer_pools(cluster).map(address_pool).collect(),
        control_plane,
        node_pools: pools.collect(),
    })
}

fn address_pool(pool: &Value) -> AddressPool {
    AddressPool {
        name: pool.text("pool").to_owned(),
        ranges: pool.texts("addresses").filter_map(addresses::parse_range).filter_map(addresses::ipv4).collect(),
        manual_assign: pool.flag("manualAssign"),
        avoid_buggy_ips: pool.flag("avoidBuggyIps"),
    }
}

/// Machines with no address of their own take one from `free`.
fn machines(resource: &Resource, prefix: &str, free: &mut impl Iterator<Item = String>) -> Vec<Machine> {
    let hosts = addresses::own_hosts(resource).into_iter().chain(free.map(|address| Host { address, hostname: None }));
    let machine = |(index, Host { address, hostname }): (usize, Host)| match resource.kind.machines {
        Machines::Virtual { size, memory, .. } => {
            let config = resource.spec.at(size);
            Machine {
                name: hostname.unwrap_or_else(|| format!("{prefix}-{}", index + 1)),
                address,
                cpus: config.integer("cpus").unsigned_abs(),
                memory_mb: config.integer(memory).unsigned_abs(),
                labels: labels(config).collect(),
                taints: taints(config),
            }
        }
        Machines::Physical { config } => {
            let config = resource.spec.at(config);
            Machine {
                name: format!("{prefix}-{}", address.replace(['.', ':'], "-")),
                address,
                cpus: PHYSICAL_CPUS,
                memory_mb: PHYSICAL_MEMORY_MB,
                labels: labels(config).chain(labels(&config["nodeConfigs"][index])).collect(),
                taints: taints(config),
            }
        }
    };
    hosts.take(resource.machine_count()).enumerate().map(machine).collect()
}

fn labels(config: &Value) -> impl Iterator<Item = (String, String)> {
    config.entries("labels").map(|(key, value)| (key.to_owned(), value.to_owned()))
}

fn taints(config: &Value) -> Vec<Taint> {
    let taint = |taint: &Value| Taint {
        key: taint.text("key").to_owned(),
        value: taint.text("value").to_owned(),
        effect: taint["effect"].as_str().unwrap_or("NO_SCHEDULE").to_upper_camel_case(),
    };
    config.list("taints").iter().map(taint).collect()
}
