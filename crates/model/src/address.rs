//! How a resource is named, exactly (`Address`) and as users type it (`Selector`).

use std::cell::RefCell;
use std::cmp::Ordering;
use std::collections::HashMap;
use std::fmt;
use std::hash::{Hash, Hasher};
use std::str::FromStr;

use globset::{Glob, GlobMatcher};
use serde::{Deserialize, Serialize};

use crate::{Phase, Task};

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
    /// Set if this is a task that makes such a resource. It is part of the identity, but is neither shown nor typed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub task: Option<Box<Task>>,
}

impl Address {
    /// An address with no cluster prefix.
    pub fn new(group: &str, kind: &str, scope: Option<&str>, name: &str) -> Self {
        let scope = scope.map(str::to_owned);
        let (group, kind, name) = (group.into(), kind.into(), name.into());
        Self { cluster: None, group, kind, scope, name, qualified: false, task: None }
    }

    /// The same address on an entry of `clusters`.
    pub fn on(self, cluster: Option<&str>) -> Self {
        Self { cluster: cluster.map(str::to_owned), ..self }
    }

    /// The address of a task that makes this resource.
    pub fn for_task(self, task: Task) -> Self {
        Self { task: Some(Box::new(task)), ..self }
    }

    /// The address of the resource itself.
    pub fn without_task(&self) -> Self {
        Self { task: None, ..self.clone() }
    }

    /// When it runs, if it is a task.
    pub fn phase(&self) -> Option<Phase> {
        self.task.as_ref().map(|task| task.phase)
    }

    /// Whether this is a resource of the given group and kind.
    pub fn is(&self, group: &str, kind: &str) -> bool {
        self.kind == kind && self.group == group
    }

    fn identity(&self) -> (Option<&str>, &str, &str, Option<&str>, &str, Option<&Task>) {
        (self.cluster.as_deref(), &self.kind, &self.group, self.scope.as_deref(), &self.name, self.task.as_deref())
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
///
/// Each part may be a glob. With a glob for the name, a scope that is left out matches any too, as in `Secret/*`.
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
        (self.scope.is_some() || address.scope.is_none() || self.has_glob_for_name())
            && self.matches_in_any_scope(address)
    }

    /// The same, where a scope that is left out always matches any.
    pub fn matches_in_any_scope(&self, address: &Address) -> bool {
        fits(&self.name, &address.name)
            && fits_if_given(self.scope.as_deref(), address.scope.as_deref())
            && self.matches_kind(&address.group, &address.kind)
            && self.matches_cluster(address.cluster.as_deref())
    }

    /// Whether it may name resources of this kind.
    pub fn matches_kind(&self, group: &str, kind: &str) -> bool {
        fits(&self.kind.to_ascii_lowercase(), &kind.to_ascii_lowercase())
            && fits_if_given(self.group.as_deref(), Some(group))
    }

    /// Whether it may name resources on this entry of `clusters`.
    pub fn matches_cluster(&self, cluster: Option<&str>) -> bool {
        fits_if_given(self.cluster.as_deref(), cluster)
    }

    /// Whether it stands for many kinds.
    pub fn has_glob_for_kind(&self) -> bool {
        is_glob(&self.kind)
    }

    /// Whether any of its parts is a glob.
    pub fn has_glob(&self) -> bool {
        [&self.cluster, &self.group, &self.scope]
            .into_iter()
            .flatten()
            .chain([&self.kind, &self.name])
            .any(|it| is_glob(it))
    }

    /// Whether it stands for many names.
    pub fn has_glob_for_name(&self) -> bool {
        is_glob(&self.name)
    }
}

fn is_glob(part: &str) -> bool {
    part.contains(['*', '?', '[', '{'])
}

fn fits_if_given(pattern: Option<&str>, text: Option<&str>) -> bool {
    pattern.is_none_or(|pattern| pattern == "*" || text.is_some_and(|text| fits(pattern, text)))
}

fn fits(pattern: &str, text: &str) -> bool {
    thread_local! {
        /// A selector is plain data that meets every address of a run, and compiling a glob is slow.
        static COMPILED: RefCell<HashMap<String, Option<GlobMatcher>>> = RefCell::default();
    }
    let by_glob = |compiled: &mut HashMap<String, Option<GlobMatcher>>| {
        let compile = || Glob::new(pattern).ok().map(|glob| glob.compile_matcher());
        compiled.entry(pattern.to_owned()).or_insert_with(compile).as_ref().is_some_and(|glob| glob.is_match(text))
    };
    pattern == text || (is_glob(pattern) && COMPILED.with_borrow_mut(by_glob))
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
        Self { cluster, qualified: group.is_some(), group: group.unwrap_or_default(), kind, scope, name, task: None }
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
            ["*"] => ("*", None, "*"),
            [head, name] => (head, None, name),
            [head, scope, name] => (head, Some(scope), name),
            _ => return Err(bad()),
        };
        let (cluster, kind) = head.split_once(':').map_or((None, head), |(cluster, kind)| (Some(cluster), kind));
        let (kind, group) = kind.split_once('.').map_or((kind, None), |(kind, group)| (kind, Some(group)));
        let is_broken_glob = |part: &&str| is_glob(part) && Glob::new(part).is_err();
        let parts = [cluster, Some(kind), scope, Some(name)];
        if parts.contains(&Some("")) || parts.iter().chain([&group]).flatten().any(is_broken_glob) {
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
        for text in ["", "web", "Service/", "/web", ":Service/web", "Service//web", "a/b/c/d", "Secret/db-[0"] {
            assert!(text.parse::<Selector>().is_err(), "{text}");
        }
    }

    #[test]
    fn each_part_may_be_a_glob() {
        let address = Address::new("apps", "Deployment", Some("shop"), "web-1").on(Some("one"));
        let matches = |text: &str| text.parse::<Selector>().unwrap().matches(&address);
        for text in ["*", "Deployment/*", "deploy*/shop/web-?", "*/shop/*", "o*:*.apps/*/web-[0-9]"] {
            assert!(matches(text), "{text}");
        }
        for text in ["Service/*", "Deployment/lab/*", "t*:*/*", "*.batch/*", "*/web-1"] {
            assert!(!matches(text), "{text}");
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
