//! What can be told from an address alone.

use windlass_model::Address;

use crate::kind::{Kind, Tier};

/// The address of a pool's cluster; for any other resource, its own.
pub fn cluster_of(address: &Address) -> Address {
    match (Kind::named(&address.kind), &address.scope) {
        (Some(kind), Some(cluster)) => Address::new(&address.group, kind.at(Tier::User).name, None, cluster),
        _ => address.clone(),
    }
}

/// The field of `spec` that holds the resource's version, if it has one of its own.
pub fn version_field(address: &Address) -> Option<&'static str> {
    Kind::named(&address.kind)?.version_field
}
