//! The checks of one Kubernetes cluster: the way in, its version, the caller's rights, and the stack's inventory.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::try_join_all;
use serde_json::{Value, json};
use windlass_catalog::KubeVersion;
use windlass_engine::{Purpose, TargetId};
use windlass_kube_client::{Client, Discovery, Error};
use windlass_model::{Problem, Resource};
use windlass_transport::{Method, Request};

use super::{Check, Checks};
use crate::converge::DesiredState;

const OLDEST_TESTED: u32 = 17;
const OBJECT_VERBS: &[&str] = &["get", "list", "watch", "create", "patch", "delete"];
const BOOKKEEPING_VERBS: &[&str] = &["get", "create", "patch", "delete"];
/// The inventory and the lock, which are in the stack's namespace.
const BOOKKEEPING: [(&str, &str); 2] = [("", "configmaps"), ("coordination.k8s.io", "leases")];

/// A kind of object in one namespace, or in none.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Collection<'a> {
    namespace: Option<&'a str>,
    group: &'a str,
    plural: &'a str,
}

pub(super) async fn check(wanted: &DesiredState, target: TargetId, is_google_down: bool) -> Vec<Check> {
    let Some(site) = wanted.fleet.site(target) else { return Vec::new() };
    let mut checks = Checks::of(site.entry().map_or("cluster".into(), |entry| format!("cluster {entry}")));
    let way_in = if site.gateway().is_some() { "gateway" } else { "connection" };
    if is_google_down && site.gateway().is_some() {
        return checks.skip(way_in, "it needs Google's credentials");
    }
    if is_yet_to_be_made(wanted, target).await {
        return checks.skip(way_in, "an apply has yet to make the cluster");
    }
    let client = match site.client().await {
        Ok(client) => client,
        Err(problem) => return checks.fail(way_in, Some(problem)),
    };
    let (version, discovery) = match tokio::try_join!(client.version(), client.discovery()) {
        Ok(found) => found,
        Err(error) => return checks.fail(way_in, Some(explain(&error, site.gateway().is_some()))),
    };
    checks.add(way_in, site.label().unwrap_or(client.server()), None);

    let declared = wanted.graph.declared(target);
    let namespace = wanted.stack.namespace.as_deref().unwrap_or("default");
    let (needs, unserved) = needs(&declared, &discovery, namespace);
    let is_tested = (OLDEST_TESTED..=KubeVersion::NEWEST.minor()).contains(&version.minor);
    let untested = (!is_tested).then(|| {
        Problem::warning(format!("windlass is not tested with Kubernetes {}", version.git_version))
            .hint("read the first plan with care")
    });
    let unserved = unserved.into_iter().map(|kind| {
        Problem::warning(format!("the cluster does not serve {kind}, and the stack does not define it"))
            .hint("install what defines it, or add its CustomResourceDefinition to the stack")
    });
    checks.add("versions", format!("Kubernetes {}", version.git_version), untested.into_iter().chain(unserved));

    let missing = missing_rights(&client, &needs).await.unwrap_or_else(|error| Some(explain(&error, false)));
    let has_rights = missing.is_none();
    checks.add("rights", "the account may do all that the stack needs", missing);
    if has_rights {
        let survey = wanted.graph.targets[target].provider.survey(&declared, Purpose::Converge).await;
        checks.add("inventory", "it can be read", survey.map_or_else(|problem| vec![problem], |it| it.problems));
    }
    checks.done
}

async fn is_yet_to_be_made(wanted: &DesiredState, target: TargetId) -> bool {
    match wanted.fleet.site(target).filter(|_| wanted.graph.targets[target].host.is_some()) {
        Some(site) => site.host_is_gone().await,
        None => false,
    }
}

fn explain(error: &Error, is_through_gateway: bool) -> Problem {
    let hint = match error.code() {
        Some(401 | 403) if is_through_gateway => {
            "grant this account gkehub.gateway.get, and list it in the cluster's `adminUsers`"
        }
        Some(401) => "log in to the cluster again; the token may have expired",
        _ => error.hint().unwrap_or("check that kubectl reaches the cluster from here"),
    };
    Problem::error(error).hint(hint)
}

/// The verbs that the stack needs on each collection, and the kinds that neither the cluster nor the stack defines.
fn needs<'a>(
    declared: &'a [Arc<Resource>],
    discovery: &'a Discovery,
    namespace: &'a str,
) -> (BTreeMap<Collection<'a>, &'static [&'static str]>, BTreeSet<String>) {
    let own = BOOKKEEPING
        .map(|(group, plural)| (Collection { namespace: Some(namespace), group, plural }, BOOKKEEPING_VERBS));
    let (mut needs, mut unserved) = (BTreeMap::from(own), BTreeSet::new());
    let definitions: Vec<_> = declared
        .iter()
        .filter(|it| it.address.kind == "CustomResourceDefinition")
        .map(|it| &it.body.value["spec"])
        .collect();
    for address in declared.iter().map(|resource| &resource.address) {
        let (group, kind) = (address.group.as_str(), address.kind.as_str());
        let served = discovery.preferred(group, kind).ok().flatten().map(|resource| resource.plural.as_str());
        let defined = || {
            definitions.iter().find(|it| it["group"] == group && it["names"]["kind"] == kind)?["names"]["plural"]
                .as_str()
        };
        match served.or_else(defined) {
            Some(plural) => {
                needs.insert(Collection { namespace: address.scope.as_deref(), group, plural }, OBJECT_VERBS);
            }
            None => drop(unserved.insert(format!("{kind}.{group}").trim_end_matches('.').to_owned())),
        }
    }
    (needs, unserved)
}

async fn missing_rights(client: &Client, needs: &BTreeMap<Collection<'_>, &[&str]>) -> Result<Option<Problem>, Error> {
    // One question settles it for an administrator, where a large stack would take thousands.
    if is_allowed(client, "*", &Collection { namespace: None, group: "*", plural: "*" }).await? {
        return Ok(None);
    }
    let mut lines = Vec::new();
    for (collection, verbs) in needs {
        let answers = try_join_all(verbs.iter().map(|verb| is_allowed(client, verb, collection))).await?;
        let denied: Vec<_> = verbs.iter().zip(answers).filter(|(_, allowed)| !allowed).map(|(verb, _)| *verb).collect();
        if !denied.is_empty() {
            let Collection { namespace, group, plural } = collection;
            let place = namespace.map(|namespace| format!(" in {namespace}")).unwrap_or_default();
            lines.push(format!("{} {}{place}", denied.join(", "), format!("{plural}.{group}").trim_end_matches('.')));
        }
    }
    Ok((!lines.is_empty()).then(|| {
        Problem::error(format!("the account may not:\n{}", lines.join("\n")))
            .hint("bind it to a Role or ClusterRole with these verbs")
    }))
}

/// The server answers a review and stores nothing.
async fn is_allowed(client: &Client, verb: &str, collection: &Collection<'_>) -> Result<bool, Error> {
    let Collection { namespace, group, plural } = collection;
    let review = json!({
        "apiVersion": "authorization.k8s.io/v1",
        "kind": "SelfSubjectAccessReview",
        "spec": {"resourceAttributes": {"verb": verb, "namespace": namespace, "group": group, "resource": plural}},
    });
    let request = Request::new(Method::POST, "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews");
    Ok(client.fetch::<Value>(request.json(&review).repeatable(true)).await?["status"]["allowed"] == true)
}
