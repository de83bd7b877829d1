//! `export`: live resources as clean documents.

use std::collections::BTreeMap;

use serde_json::Value;
use windlass_google::{GROUP, is_kind};
use windlass_model::{Failure, Marked, Problem, Selector};
use windlass_stack::Stack;

use crate::files::defaults_of;
use crate::fleet::route;
use crate::site::Route;
use crate::{Connection, Files, Session};

/// Documents that a stack can adopt with no change, and what to know about them.
#[derive(Debug, Default)]
pub struct Export {
    /// GKE On-Prem resources first, then each cluster's objects.
    pub documents: Vec<Value>,
    /// What was left out.
    pub warnings: Vec<Problem>,
}

/// Reads the resources. A user cluster comes with its pools, and a Namespace with what is in it.
///
/// `files` only gives the project, the location and the entries of `clusters`, if it is a stack.
pub async fn resources(
    session: &Session,
    files: &Files,
    selectors: &[Selector],
    show_secrets: bool,
) -> Result<Export, Failure> {
    let stack = files.config(session).await?;
    let mut export = Export::default();
    let mut objects: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for selector in selectors {
        if !is_kind(&selector.kind) || selector.group.as_deref().is_some_and(|group| group != GROUP) {
            objects
                .entry(selector.cluster.as_deref())
                .or_default()
                .push(Selector { cluster: None, ..selector.clone() });
            continue;
        }
        let found = session.google().await?.export(selector, &defaults_of(&stack), show_secrets).await?;
        // A pool may be named beside its cluster, which brings it already.
        let shown = found.documents.into_iter().map(|it| if show_secrets { it } else { Marked::from(it).masked() });
        let new: Vec<_> = shown.filter(|document| !export.documents.contains(document)).collect();
        export.documents.extend(new);
        export.warnings.extend(found.warnings);
    }
    for (entry, selectors) in objects {
        let connection = connect(session, &stack, entry).await?;
        let found = windlass_kubernetes::export::objects(
            &connection.client,
            &selectors,
            stack.namespace.as_deref(),
            show_secrets,
        )
        .await?;
        export.documents.extend(found.documents);
        export.warnings.extend(found.warnings);
    }
    Ok(export)
}

/// The cluster of an address's prefix. With none, `--context` decides, and then the stack's only entry.
async fn connect(session: &Session, stack: &Stack, prefix: Option<&str>) -> Result<Connection, Problem> {
    let choices = || stack.clusters.iter().map(|entry| format!("`{}:`", entry.name)).collect::<Vec<_>>().join(" or ");
    let entry = match (prefix, &stack.clusters[..]) {
        (None, []) => None,
        (None, _) if session.settings.kubernetes.context.is_some() => None,
        (None, [only]) => Some(only),
        (None, _) => {
            return Err(
                Problem::error("the stack has several clusters").hint(format!("start the address with {}", choices()))
            );
        }
        (Some(prefix), []) => {
            let problem = Problem::error(format!("`{prefix}:` names an entry of `clusters`, and there are none here"));
            return Err(problem.hint("run this in the stack's folder, or leave the prefix out and pass --context"));
        }
        (Some(prefix), entries) => Some(entries.iter().find(|entry| entry.name == prefix).ok_or_else(|| {
            Problem::error(format!("the stack has no cluster `{prefix}`"))
                .hint(format!("start the address with {}", choices()))
        })?),
    };
    let Route { context, host, .. } = route(session, stack, &Default::default(), entry);
    match host.filter(|_| context.is_none() || session.settings.sandbox.is_some()) {
        Some((host, defaults)) => session.gateway(&host, &defaults).await?.ok_or_else(|| {
            Problem::error(format!("{host} does not exist, so it has no objects")).hint("apply the stack first")
        }),
        None => session.kubernetes(context.as_deref()).await,
    }
}
