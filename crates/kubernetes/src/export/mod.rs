//! Live objects as the manifests that their authors would have written.
//!
//! It only reads, so it works for a user who may do nothing else.

mod authorship;
mod defaults;
mod manifest;

use futures::future::join_all;
use serde_json::Value;
use windlass_kube_client::{ApiResource, Client, Discovery, Error, ListOptions};
use windlass_model::{Address, FieldPath, Problem, Selector};

use crate::annotations::RESTART_DIGEST;
use crate::marks::{APPLIED, LAST_APPLIED};
use crate::{json, kinds, secrecy};

/// Kinds that only record what is going on, whoever wrote them.
const RECORDS: [(&str, &str); 3] = [("", "Event"), ("events.k8s.io", "Event"), ("coordination.k8s.io", "Lease")];

/// The result of an export.
#[derive(Debug, Default)]
pub struct Exported {
    /// The manifests, in the order asked for. A namespace's contents follow it, by kind and name.
    pub documents: Vec<Value>,
    /// What was masked, or could not be read.
    pub warnings: Vec<Problem>,
}

/// Exports the objects that `selectors` name. A Namespace brings along all that people put in it.
/// `namespace` is that of the selectors that name none.
pub async fn objects(
    client: &Client,
    selectors: &[Selector],
    namespace: Option<&str>,
    show_secrets: bool,
) -> Result<Exported, Problem> {
    let discovery = client.discovery().await.map_err(|error| failure("cannot list the cluster's kinds", &error))?;
    let mut exported = Exported::default();
    let mut found = Vec::new();
    for selector in selectors {
        let resource = resource_of(&discovery, selector)?;
        let scope = selector.scope.clone().or(namespace.filter(|_| resource.namespaced).map(str::to_owned));
        found.push((resource, named(client, resource, &Selector { scope, ..selector.clone() }).await?));
        if resource.group.is_empty() && resource.kind == "Namespace" {
            found.extend(contents(client, &discovery, &selector.name, &mut exported.warnings).await?);
        }
    }
    let mut seen = std::collections::HashSet::new();
    for (resource, object) in found {
        let metadata = &object["metadata"];
        let name = metadata["name"].as_str().unwrap_or_default();
        let address = Address::new(&resource.group, &resource.kind, metadata["namespace"].as_str(), name);
        if seen.insert(address.clone()) {
            exported.add(&address, resource, object, show_secrets);
        }
    }
    Ok(exported)
}

impl Exported {
    fn add(&mut self, address: &Address, resource: &ApiResource, mut object: Value, show_secrets: bool) {
        json::set(&mut object, &["apiVersion"], resource.api_version());
        json::set(&mut object, &["kind"], resource.kind.as_str());
        if let Some([template @ .., _]) = kinds::pod_spec_keys(address) {
            json::remove(&mut object, &[template, &["metadata", "annotations", RESTART_DIGEST]].concat());
        }
        let marked = secrecy::guard(object, &[]);
        let masks = !show_secrets && !marked.hidden().is_empty();
        if masks {
            let warning = Problem::warning("its secret values are masked, so it cannot be applied as it is");
            self.warnings
                .push(warning.about(address).hint("pass --show-secrets, or fill them in with `secret(env.X)`"));
        }
        self.documents.push(manifest::clean(address, if masks { marked.masked() } else { marked.value }));
    }
}

fn resource_of<'a>(discovery: &'a Discovery, selector: &Selector) -> Result<&'a ApiResource, Problem> {
    let matches = |it: &&ApiResource| {
        it.kind.eq_ignore_ascii_case(&selector.kind) && selector.group.as_ref().is_none_or(|group| *group == it.group)
    };
    let candidates: Vec<_> = current_resources(discovery).filter(matches).collect();
    match (candidates.iter().find(|it| it.group.is_empty()), &candidates[..]) {
        (Some(resource), _) | (None, [resource]) => Ok(resource),
        (None, []) => Err(Problem::error(format!("the cluster serves no kind `{}`", selector.kind)).hint(
            discovery.failures().first().map_or("`kubectl api-resources` lists the kinds".into(), ToString::to_string),
        )),
        (None, several) => {
            let names: Vec<_> = several.iter().map(|it| format!("{}.{}", it.kind, it.group)).collect();
            Err(Problem::error(format!("`{}` is ambiguous", selector.kind))
                .hint(format!("write {}", names.join(" or "))))
        }
    }
}

/// Every kind once. Old servers serve some a second time in `extensions`, which is left out then.
fn current_resources(discovery: &Discovery) -> impl Iterator<Item = &ApiResource> {
    discovery.preferred_resources().filter(|it| {
        it.group != "extensions"
            || !discovery.resources().iter().any(|other| other.kind == it.kind && other.group != it.group)
    })
}

async fn named(client: &Client, resource: &ApiResource, selector: &Selector) -> Result<Value, Problem> {
    if resource.namespaced != selector.scope.is_some() {
        let (is, scope) = if resource.namespaced { ("is", "NAMESPACE/") } else { ("is not", "") };
        let problem = Problem::error(format!("a {} {is} in a namespace", resource.kind));
        return Err(problem.hint(format!("write {}/{scope}{}", resource.kind, selector.name)));
    }
    match client.get(resource.object(selector.scope.as_deref(), &selector.name)).await {
        Ok(Some(object)) => Ok(object),
        Ok(None) => Err(Problem::error(format!("{selector} does not exist")).hint("check the name and the context")),
        Err(error) => Err(failure(&format!("cannot read {selector}"), &error)),
    }
}

async fn contents<'a>(
    client: &Client,
    discovery: &'a Discovery,
    namespace: &str,
    warnings: &mut Vec<Problem>,
) -> Result<Vec<(&'a ApiResource, Value)>, Problem> {
    let is_wanted = |it: &&ApiResource| {
        it.namespaced && it.supports("list") && it.supports("patch") && !RECORDS.contains(&(&it.group, &it.kind))
    };
    let mut resources: Vec<_> = current_resources(discovery).filter(is_wanted).collect();
    resources.sort_by_key(|it| (&it.kind, &it.group));
    let options = ListOptions { namespace: Some(namespace.to_owned()), ..ListOptions::default() };
    let lists = join_all(resources.iter().map(|resource| client.list::<Value>(resource, &options))).await;
    let (mut found, mut forbidden) = (Vec::new(), Vec::new());
    for (resource, list) in resources.into_iter().zip(lists) {
        match list {
            Ok(list) => found.extend(list.items.into_iter().map(|object| (resource, object))),
            Err(error) if error.is_forbidden() => forbidden.push(resource.kind.as_str()),
            Err(error) => return Err(failure(&format!("cannot list each {} in {namespace}", resource.kind), &error)),
        }
    }
    let mut gaps: Vec<_> = discovery.failures().iter().map(ToString::to_string).collect();
    gaps.extend((!forbidden.is_empty()).then(|| format!("you may not list {}", forbidden.join(", "))));
    warnings
        .extend(gaps.iter().map(|gap| Problem::warning(format!("the export of {namespace} may be incomplete: {gap}"))));
    authorship::retain_authored(&mut found);
    Ok(found)
}

fn failure(what: &str, error: &Error) -> Problem {
    Problem { hint: error.hint().map(str::to_owned), ..Problem::error(format!("{what}: {error}")) }
}

/// Which parts of an object are secret: a Secret's values, what was applied from `secret()`, and kubectl's copy of
/// either. The items of a list do not name their kind, so the caller says whether this `is_secret`.
pub fn secret_parts(object: &Value, is_secret: bool) -> Vec<FieldPath> {
    let annotations = &object["metadata"]["annotations"];
    // An operation on Secrets also answers with these.
    let is_secret = is_secret && object["kind"] != "SecretList" && object["kind"] != "Status";
    if !is_secret && annotations.get(APPLIED).is_none() {
        return Vec::new();
    }
    let mut typed = object.clone();
    if is_secret {
        json::set(&mut typed, &["apiVersion"], "v1");
        json::set(&mut typed, &["kind"], "Secret");
    }
    let mut parts = secrecy::guard(typed, &[]).secret;
    if (is_secret || !parts.is_empty()) && annotations.get(LAST_APPLIED).is_some() {
        parts.push(FieldPath::keys(["metadata", "annotations", LAST_APPLIED]));
    }
    parts
}
