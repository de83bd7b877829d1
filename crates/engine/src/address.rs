//! How a resource is named, exactly (`Address`) and as users type it (`Selector`).

use std::cmp::Ordering;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

/// The identity of one resource in a stack. It does not change with the API version.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Address {
    /// The entry of `clusters` that holds the resource, when the stack has entries.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster: Option<String>,
    /// The API group; empty for the core group.
    pub group: String,
    /// The kind, as the API spells it.
    pub kind: String,
    /// The namespace, or a pool's cluster.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub scope: Option<String>,
    /// The resource's own name.
    pub name: String,
    /// Whether to print the group, because another kind in the stack has the same name. Not part of the identity.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub qualified: bool,
}

impl Address {
    /// An address with no cluster prefix.
    pub fn new(group: &str, kind: &str, scope: Option<&str>, name: &str) -> Self {
        let scope = scope.map(str::to_owned);
        Self { cluster: None, group: group.into(), kind: kind.into(), scope, name: name.into(), qualified: false }
    }

    /// The same address on an entry of `clusters`.
    pub fn on(self, cluster: Option<&str>) -> Self {
        Self { cluster: cluster.map(str::to_owned), ..self }
    }

    /// Whether this is a resource of the given group and kind.
    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group == group
    }

    fn identity(&self) -> (&Option<String>, &str, &str, &Option<String>, &str) {
        (&self.cluster, &self.kind, &self.group, &self.scope, &self.name)
    }
}

impl PartialEq for Address {
    fn eq(&self, other: &Self) -> bool {
        self.identity() == other.identity()
    }
}

impl Eq for Address {}

impl Hash for Address {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.identity().hash(state);
    }
}

impl Ord for Address {
    fn cmp(&self, other: &Self) -> Ordering {
        self.identity().cmp(&other.identity())
    }
}

impl PartialOrd for Address {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Address {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Selector::from(self).fmt(f)
    }
}

/// An address as typed: `[cluster:]Kind[.group]/[scope/]name`. A cluster or group that is left out matches any.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Selector {
    /// The entry of `clusters`.
    pub cluster: Option<String>,
    /// The kind, in any case.
    pub kind: String,
    /// The API group.
    pub group: Option<String>,
    /// The namespace, or a pool's cluster.
    pub scope: Option<String>,
    /// The resource's own name.
    pub name: String,
}

impl Selector {
    /// Whether the address is one that this names.
    pub fn matches(&self, address: &Address) -> bool {
        self.name == address.name
            && self.scope == address.scope
            && self.kind.eq_ignore_ascii_case(&address.kind)
            && self.group.as_ref().is_none_or(|group| *group == address.group)
            && (self.cluster.is_none() || self.cluster == address.cluster)
    }
}

impl From<&Address> for Selector {
    fn from(address: &Address) -> Self {
        Self {
            cluster: address.cluster.clone(),
            kind: address.kind.clone(),
            group: (address.qualified && !address.group.is_empty()).then(|| address.group.clone()),
            scope: address.scope.clone(),
            name: address.name.clone(),
        }
    }
}

impl From<Selector> for Address {
    fn from(Selector { cluster, kind, group, scope, name }: Selector) -> Self {
        Self { cluster, qualified: group.is_some(), group: group.unwrap_or_default(), kind, scope, name }
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(cluster) = &self.cluster {
            write!(f, "{cluster}:")?;
        }
        f.write_str(&self.kind)?;
        if let Some(group) = &self.group {
            write!(f, ".{group}")?;
        }
        if let Some(scope) = &self.scope {
            write!(f, "/{scope}")?;
        }
        write!(f, "/{}", self.name)
    }
}

/// Text that is not an address.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("`{0}` is not an address: write Kind/name or Kind/namespace/name, with an optional `cluster:` in front")]
pub struct BadAddress(pub String);

impl FromStr for Selector {
    type Err = BadAddress;

    fn from_str(text: &str) -> Result<Self, BadAddress> {
        let bad = || BadAddress(text.to_owned());
        // Names may hold a colon (`ClusterRole/system:reader`), so only the first segment can have the prefix.
        let (head, scope, name) = match *text.trim().split('/').collect::<Vec<_>>() {
            [head, name] => (head, None, name),
            [head, scope, name] => (head, Some(scope), name),
            _ => return Err(bad()),
        };
        let (cluster, kind) = head.split_once(':').map_or((None, head), |(cluster, kind)| (Some(cluster), kind));
        let (kind, group) = kind.split_once('.').map_or((kind, None), |(kind, group)| (kind, Some(group)));
        if [cluster, Some(kind), scope, Some(name)].contains(&Some("")) {
            return Err(bad());
        }
        let owned = |part: Option<&str>| part.map(str::to_owned);
        Ok(Self {
            cluster: owned(cluster),
            kind: kind.into(),
            group: owned(group),
            scope: owned(scope),
            name: name.into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_prints_as_it_was_typed() {
        for text in ["Namespace/shop", "site:Service/shop/web", "ClusterRole/system:a", "a:Ingress.k8s.io/b/c"] {
            assert_eq!(text.parse::<Selector>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn missing_parts_are_refused() {
        for text in ["", "web", "Service/", "/web", ":Service/web", "Service//web", "a/b/c/d"] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_selector_without_cluster_or_group_matches_any() {
        let address = Address::new("apps", "Deployment", Some("shop"), "web").on(Some("one"));
        let matches = |text: &str| text.parse::<Selector>().unwrap().matches(&address);
        assert!(matches("deployment/shop/web") && matches("one:Deployment.apps/shop/web"));
        assert!(!matches("two:Deployment/shop/web") && !matches("Deployment.x/shop/web") && !matches("Deployment/web"));
    }
}
