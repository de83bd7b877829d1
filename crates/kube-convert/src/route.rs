//! Where a request to an old version's path goes now.

use serde_json::Value;

use crate::convert::{Chain, Converted, Scope, Step, walk};
use crate::error::Error;
use crate::table::{OldVersion, Successor, group_of, old_versions};

const ROLLBACK: &str = "`kubectl rollout undo` replaced it, or apply the earlier Pod template again";
const DUMMY_SCALE: &str = "the core API replaced it: use replaceCoreV1NamespacedReplicationControllerScale";
const EXTENSIONS: &str = "the groups apps, networking.k8s.io and policy replaced it";

/// The paths that took over from an old one.
#[derive(Debug, Clone)]
pub struct Successors {
    /// The candidates, nearest first. Use the first that the server serves.
    pub routes: Vec<Route>,
    /// The error to give when it serves none of them, or there are none.
    pub dead_end: Error,
}

/// The same request in a later version.
#[derive(Debug, Clone)]
pub struct Route {
    /// The path, in which only the group and version have changed.
    pub path: String,
    /// The old `apiVersion`.
    pub from: &'static str,
    /// The later `apiVersion`.
    pub to: &'static str,
    /// The resource, such as `deployments`. A discovery page has none.
    pub plural: Option<String>,
    kind: &'static str,
    subresource: Option<String>,
    steps: Vec<Step>,
}

/// Looks up a request's path, without its query. It may be a template, such as
/// `/apis/apps/v1beta1/namespaces/{namespace}/deployments/{name}/scale`. Gives `None` unless its version is an old one.
pub fn successors(path: &str) -> Option<Successors> {
    let segments: Vec<&str> = path.strip_prefix("/apis/")?.split('/').filter(|segment| !segment.is_empty()).collect();
    match segments.as_slice() {
        [] => None,
        [group] => group_page(group),
        [group, version] => version_page(path, &format!("{group}/{version}")),
        [group, version, rest @ ..] => resource(path, &format!("{group}/{version}"), rest),
    }
}

impl Route {
    /// Converts a whole object, as sent to create or replace. It need not carry `apiVersion` or `kind`.
    pub fn convert(&self, mut body: Value) -> Result<Converted, Error> {
        let unchanged = |object| Converted { object, from: self.from, to: self.to, notes: Vec::new() };
        match self.subresource.as_deref() {
            Some("scale") => {
                scale(&mut body);
                Ok(unchanged(body))
            }
            // A body that was already written for the later version must not get the old one's defaults.
            _ if body["apiVersion"] == self.to => Ok(unchanged(body)),
            Some(_) => walk(body, self.kind, self.from, &self.steps, Scope::Status),
            None => walk(body, self.kind, self.from, &self.steps, Scope::Whole),
        }
    }

    /// Whether fields or their defaults differ between the two versions, so that a patch may not carry over.
    pub fn reshapes(&self) -> bool {
        self.subresource.as_deref() != Some("scale") && self.steps.iter().any(|step| step.row.reshape.is_some())
    }

    /// Whether a delete that names no propagation policy left dependants behind in the old version, and no longer does.
    pub fn deletes_dependants_now(&self) -> bool {
        let orphaned = matches!(self.kind, "CronJob" | "DaemonSet" | "Deployment" | "ReplicaSet" | "StatefulSet");
        orphaned && self.to.ends_with("/v1")
    }
}

/// Every `scale` subresource now takes an `autoscaling/v1` Scale, whose selector is text.
fn scale(body: &mut Value) {
    let Some(body) = body.as_object_mut() else { return };
    body.insert("apiVersion".into(), "autoscaling/v1".into());
    body.shift_remove("status");
}

fn resource(path: &str, api_version: &str, segments: &[&str]) -> Option<Successors> {
    let segments = segments.strip_prefix(&["watch"]).unwrap_or(segments);
    let segments = match segments {
        ["namespaces", _, rest @ ..] => rest,
        all => all,
    };
    let (plural, subresource) = (*segments.first()?, segments.get(2).copied());
    if (api_version, plural) == ("extensions/v1beta1", "replicationcontrollers") {
        return Some(removed(format!("the scale of a ReplicationController in {api_version}"), 16, DUMMY_SCALE));
    }
    let (row, kind) = rows_of(api_version)
        .find_map(|row| row.kinds.iter().find(|kind| plural_of(kind) == plural).map(|kind| (row, *kind)))?;
    if subresource == Some("rollback") {
        return Some(removed(format!("the rollback of a Deployment in {api_version}"), 16, ROLLBACK));
    }
    let Chain { steps, dead_end } = Chain::starting_at(row, kind);
    let routes = steps.iter().enumerate().map(|(index, step)| Route {
        path: path.replacen(api_version, step.to, 1),
        from: row.api_version,
        to: step.to,
        plural: Some(plural.to_owned()),
        kind,
        subresource: subresource.map(str::to_owned),
        steps: steps[..=index].to_vec(),
    });
    Some(Successors { routes: routes.collect(), dead_end })
}

/// A version's list of resources is succeeded by those of the later versions in the same group.
fn version_page(path: &str, api_version: &str) -> Option<Successors> {
    let from = rows_of(api_version).next()?.api_version;
    if let Some(successors) = group_page(group_of(from)) {
        return Some(successors);
    }
    let later = |version: &str| {
        rows_of(version).find_map(|row| match row.successor {
            Successor::Moved(to) => Some(to),
            Successor::Replaced(_) => None,
        })
    };
    let routes = std::iter::successors(later(from), |version| later(version)).map(|to| Route {
        path: path.replacen(from, to, 1),
        from,
        to,
        plural: None,
        kind: "APIResourceList",
        subresource: None,
        steps: Vec::new(),
    });
    Some(Successors { routes: routes.collect(), dead_end: Error::NotServed { what: from.to_owned() } })
}

/// A group is gone when none of its kinds has a later version within it.
fn group_page(group: &str) -> Option<Successors> {
    let rows = || old_versions().iter().filter(|row| group_of(row.api_version) == group);
    if rows().any(|row| matches!(row.successor, Successor::Moved(to) if group_of(to) == group)) {
        return None;
    }
    let last = rows().max_by_key(|row| row.removed_in)?;
    let hint = match last.successor {
        Successor::Replaced(hint) => hint,
        Successor::Moved(_) => EXTENSIONS,
    };
    Some(removed(format!("the API group {group}"), last.removed_in?, hint))
}

fn removed(what: String, removed_in: u32, hint: &'static str) -> Successors {
    Successors { routes: Vec::new(), dead_end: Error::NoSuccessor { what, removed_in, hint } }
}

fn rows_of(api_version: &str) -> impl Iterator<Item = &'static OldVersion> {
    old_versions().iter().filter(move |row| row.api_version == api_version)
}

/// The plural of a kind in the table, all of which are regular.
fn plural_of(kind: &str) -> String {
    let kind = kind.to_ascii_lowercase();
    match kind.strip_suffix('y') {
        Some(stem) => format!("{stem}ies"),
        None if kind.ends_with("parameters") => kind,
        None if kind.ends_with('s') => format!("{kind}es"),
        None => format!("{kind}s"),
    }
}
