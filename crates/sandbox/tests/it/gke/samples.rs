//! Small, valid bodies.

use serde_json::{Value, json};

pub const V30: &str = "1.30.700-gke.56";
pub const V31: &str = "1.31.100-gke.136";
pub const V32: &str = "1.32.100-gke.106";
pub const V33: &str = "1.33.0-gke.799";
pub const V34: &str = "1.34.100-gke.93";

pub fn membership(id: &str) -> String {
    format!("projects/acme/locations/us-west1/memberships/{id}")
}

/// `body` with the value at a dotted path replaced.
pub fn with(mut body: Value, path: &str, value: Value) -> Value {
    *path.split('.').fold(&mut body, |inner, field| &mut inner[field]) = value;
    body
}

fn ranges() -> Value {
    json!({"podAddressCidrBlocks": ["10.64.0.0/16"], "serviceAddressCidrBlocks": ["10.65.0.0/20"]})
}

fn load_balancer() -> Value {
    json!({
        "vipConfig": {"controlPlaneVip": "10.1.0.2", "ingressVip": "10.1.0.100"},
        "metalLbConfig": {"addressPools": [{"pool": "web", "addresses": ["10.1.0.100-10.1.0.109"]}]},
    })
}

pub fn vmware_admin(version: &str) -> Value {
    json!({"onPremVersion": version, "vcenter": {"address": "vc.example.com", "datastore": "fast"}})
}

pub fn vmware_cluster(version: &str) -> Value {
    let addresses = json!({"ipBlocks": [{"ips": [{"ip": "10.1.0.16/30"}]}]});
    json!({
        "adminClusterMembership": membership("admin"),
        "onPremVersion": version,
        "networkConfig": with(ranges(), "staticIpConfig", addresses),
        "loadBalancer": load_balancer(),
    })
}

pub fn vmware_pool() -> Value {
    json!({"config": {"imageType": "ubuntu_cgv2", "replicas": 2}})
}

pub fn bare_metal_cluster(version: &str) -> Value {
    let disk = json!({"path": "/mnt/data", "storageClass": "local"});
    json!({
        "adminClusterMembership": membership("metal-admin"),
        "bareMetalVersion": version,
        "networkConfig": {"islandModeCidr": ranges()},
        "controlPlane": {"controlPlaneNodePoolConfig": bare_metal_pool("10.1.0.3")},
        "loadBalancer": load_balancer(),
        "storage": {"lvpShareConfig": {"lvpConfig": disk}, "lvpNodeMountsConfig": disk},
    })
}

pub fn bare_metal_pool(address: &str) -> Value {
    json!({"nodePoolConfig": {"nodeConfigs": [{"nodeIp": address}]}})
}
