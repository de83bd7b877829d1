//! Addresses for Pods, Nodes, LoadBalancer Services and Ingresses. Nothing answers at them.

use std::net::Ipv4Addr;

use ring::digest;
use serde_json::{Value, json};

use super::{items, path_of, report, text};
use crate::Error;
use crate::control_plane::Api;

/// A range that addresses are drawn from.
pub(super) struct Range {
    first: Ipv4Addr,
    prefix: u32,
}

pub(super) const PODS: Range = Range { first: Ipv4Addr::new(10, 128, 0, 0), prefix: 9 };
pub(super) const NODES: Range = Range { first: Ipv4Addr::new(172, 16, 0, 0), prefix: 12 };
const LOAD_BALANCERS: Range = Range { first: Ipv4Addr::new(198, 18, 0, 0), prefix: 15 };

impl Range {
    /// The address for `key`. It comes from a hash, so that no table has to survive a restart.
    pub fn address(&self, key: &str) -> String {
        let hash = digest::digest(&digest::SHA256, key.as_bytes());
        let number = hash.as_ref().first_chunk().map_or(0, |bytes| u32::from_be_bytes(*bytes));
        Ipv4Addr::from_bits(self.first.to_bits() | (number >> self.prefix)).to_string()
    }
}

pub(super) async fn expose_service(api: &Api, service: Value) -> Result<(), Error> {
    if service["spec"]["type"] != "LoadBalancer" {
        return Ok(());
    }
    expose(api, &path_of("/api/v1", "services", &service), &service, service["spec"]["loadBalancerIP"].as_str()).await
}

pub(super) async fn expose_ingress(api: &Api, ingress: Value) -> Result<(), Error> {
    expose(api, &path_of("/apis/networking.k8s.io/v1", "ingresses", &ingress), &ingress, None).await
}

async fn expose(api: &Api, path: &str, object: &Value, requested: Option<&str>) -> Result<(), Error> {
    let current = items(&object["status"]["loadBalancer"]["ingress"]).first();
    if current.is_some_and(|current| requested.is_none_or(|requested| current["ip"] == requested)) {
        return Ok(());
    }
    let ip = requested.map_or_else(|| LOAD_BALANCERS.address(text(&object["metadata"]["uid"])), str::to_owned);
    report(api, path, object, json!({"loadBalancer": {"ingress": [{"ip": ip}]}})).await
}
