//! Addresses for Pods, LoadBalancer Services and Ingresses. Nothing answers at them.

use std::net::Ipv4Addr;

use ring::digest;
use serde_json::{Value, json};
use tokio::sync::Mutex;

use super::{Infrastructure, items, path_of, report, text};
use crate::Error;
use crate::control_plane::Api;

/// A range that addresses are drawn from.
pub(super) struct Range {
    first: Ipv4Addr,
    prefix: u32,
}

pub(super) const PODS: Range = Range { first: Ipv4Addr::new(10, 128, 0, 0), prefix: 9 };
const LOAD_BALANCERS: Range = Range { first: Ipv4Addr::new(198, 18, 0, 0), prefix: 15 };

impl Range {
    /// The address for `key`. It comes from a hash, so that no table has to survive a restart.
    pub fn address(&self, key: &str) -> String {
        let hash = digest::digest(&digest::SHA256, key.as_bytes());
        let number = hash.as_ref().first_chunk().map_or(0, |bytes| u32::from_be_bytes(*bytes));
        Ipv4Addr::from_bits(self.first.to_bits() | (number >> self.prefix)).to_string()
    }
}

/// Gives out a site's addresses, and made-up ones where it has none to give.
pub(super) struct LoadBalancer<'a> {
    api: &'a Api,
    infrastructure: &'a Infrastructure,
    /// Held from finding a free address until it is recorded.
    allocation: Mutex<()>,
}

impl<'a> LoadBalancer<'a> {
    pub fn new(api: &'a Api, infrastructure: &'a Infrastructure) -> Self {
        Self { api, infrastructure, allocation: Mutex::new(()) }
    }

    pub async fn expose_service(&self, service: Value) -> Result<(), Error> {
        let requested = service["spec"]["loadBalancerIP"].as_str();
        if service["spec"]["type"] != "LoadBalancer" || is_exposed(&service, requested) {
            return Ok(());
        }
        let _turn = self.allocation.lock().await;
        let address = match requested {
            Some(requested) => Some(requested.to_owned()),
            None => self.free_address().await?,
        };
        self.expose(&path_of("/api/v1", "services", &service), &service, address).await
    }

    pub async fn expose_ingress(&self, ingress: Value) -> Result<(), Error> {
        let address = &self.infrastructure.ingress_address;
        if is_exposed(&ingress, address.as_deref()) {
            return Ok(());
        }
        self.expose(&path_of("/apis/networking.k8s.io/v1", "ingresses", &ingress), &ingress, address.clone()).await
    }

    async fn free_address(&self) -> Result<Option<String>, Error> {
        if self.infrastructure.address_pools.is_empty() {
            return Ok(None);
        }
        let services = self.api.list("/api/v1/services").await?;
        let taken: Vec<_> =
            services.iter().filter_map(address_of).chain(self.infrastructure.ingress_address.as_deref()).collect();
        let mut addresses =
            self.infrastructure.address_pools.iter().cloned().flatten().map(|address| address.to_string());
        Ok(addresses.find(|address| !taken.contains(&address.as_str())))
    }

    async fn expose(&self, path: &str, object: &Value, address: Option<String>) -> Result<(), Error> {
        let ip = address.unwrap_or_else(|| LOAD_BALANCERS.address(text(&object["metadata"]["uid"])));
        report(self.api, path, object, json!({"loadBalancer": {"ingress": [{"ip": ip}]}})).await
    }
}

fn address_of(object: &Value) -> Option<&str> {
    object["status"]["loadBalancer"]["ingress"][0]["ip"].as_str()
}

fn is_exposed(object: &Value, wanted: Option<&str>) -> bool {
    match wanted {
        Some(_) => address_of(object) == wanted,
        None => !items(&object["status"]["loadBalancer"]["ingress"]).is_empty(),
    }
}
