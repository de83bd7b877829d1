//! Tells resources from other documents, and opens Lists.

use serde_json::Value;
use windlass_catalog::nearest;
use windlass_model::{FieldPath, Problem};

use crate::expr::type_name;
use crate::limits::PROBLEMS_PER_FILE;
use crate::yaml::{Parsed, Reading};

/// The API group of GKE On-Prem's resources.
pub const GKE_GROUP: &str = "gkeonprem.googleapis.com";

/// What to make of a text with no resource in it.
#[derive(Clone, Copy, PartialEq)]
pub enum Strictness {
    /// An error: the user named this file or command.
    Required,
    /// A warning: it was found in a folder.
    Optional,
    /// Nothing: it is a hidden file, such as another tool's settings.
    Quiet,
}

/// Whether a document is a GKE On-Prem resource.
pub fn is_gke(document: &Value) -> bool {
    document["apiVersion"].as_str().is_some_and(|version| version.split('/').next() == Some(GKE_GROUP))
}

pub(crate) fn is_definition(document: &Value) -> bool {
    let has = |key| document.get(key).is_some();
    !has("apiVersion") && !has("kind") && (has("globalArguments") || (has("type") && has("typeVersion")))
}

/// These lie beside swamp's definitions, and have readers of their own.
fn is_workflow_or_vault(document: &Parsed) -> bool {
    let has_all = |keys: &[&str]| keys.iter().all(|key| document.value.get(key).is_some());
    has_all(&["id", "name"]) && (has_all(&["jobs"]) || has_all(&["type", "config"]))
}

pub(crate) fn is_user_cluster(kind: &str) -> bool {
    ["VmwareCluster", "BareMetalCluster"].iter().any(|known| known.eq_ignore_ascii_case(kind))
}

/// Keeps the resources and swamp definitions among a text's documents.
pub fn resources(name: &str, read: Reading, strictness: Strictness) -> Reading {
    if !read.documents.iter().any(|document| is_meant_as_resource(&document.value)) {
        if read.problems.iter().any(Problem::is_error) {
            return Reading { documents: Vec::new(), ..read };
        }
        return match strictness {
            Strictness::Required => Problem::error(format!("there is no resource in {name}"))
                .hint("a resource is a map with `apiVersion` and `kind`")
                .into(),
            Strictness::Optional if !read.documents.iter().all(is_workflow_or_vault) => {
                Problem::warning(format!("skipped {name}, which has no `apiVersion` and no `kind`"))
                    .hint("if it is no resource, move it to a hidden folder or list `sources` that leave it out")
                    .into()
            }
            _ => Reading::default(),
        };
    }
    let mut kept = Reading { documents: Vec::with_capacity(read.documents.len()), problems: read.problems };
    read.documents.into_iter().for_each(|document| keep(document, &mut kept));
    kept
}

fn is_meant_as_resource(value: &Value) -> bool {
    let is_identity = |key: &String| ["apiVersion", "kind"].iter().any(|known| known.eq_ignore_ascii_case(key.trim()));
    match value {
        Value::Object(map) => map.keys().any(is_identity) || is_definition(value),
        Value::Array(items) => items.iter().any(|item| item.get("apiVersion").is_some() && item.get("kind").is_some()),
        _ => false,
    }
}

fn keep(mut document: Parsed, kept: &mut Reading) {
    if is_definition(&document.value) {
        return kept.documents.push(document);
    }
    if !["apiVersion", "kind"].iter().all(|key| document.value[key].as_str().is_some_and(|text| !text.is_empty())) {
        if kept.problems.len() < PROBLEMS_PER_FILE || !kept.problems.iter().any(Problem::is_error) {
            kept.problems.push(unidentified(&document));
        }
        return;
    }
    // A custom kind may end in List too, but it has a name of its own.
    let is_list = document.value.get("items").is_some() || document.value["metadata"]["name"].is_null();
    let item_kind = document.value["kind"].as_str().and_then(|kind| kind.strip_suffix("List")).filter(|_| is_list);
    let Some(item_kind) = item_kind.map(str::to_owned) else { return kept.documents.push(document) };

    let place = document.place.join("items");
    let items = match document.value.get_mut("items").map(Value::take) {
        Some(Value::Array(items)) => items,
        Some(Value::Null) => Vec::new(),
        _ => {
            return kept
                .problems
                .push(Problem::error("a List needs a list of `items`").hint("check that key").at(place.value()));
        }
    };
    for (index, mut value) in items.into_iter().enumerate() {
        if let Value::Object(item) = &mut value
            && !(item_kind.is_empty() || item.contains_key("apiVersion") || item.contains_key("kind"))
        {
            item.shift_insert(0, "apiVersion".into(), document.value["apiVersion"].clone());
            item.shift_insert(1, "kind".into(), item_kind.as_str().into());
        }
        let item = FieldPath::keys(["items"]).join(index);
        let within = document.secret.iter().filter(|path| path.overlaps(&item));
        let secret = within.map(|path| FieldPath(path.0.iter().skip(item.0.len()).cloned().collect())).collect();
        keep(Parsed { value, place: place.join(index), secret }, kept);
    }
}

/// Why a document is no resource.
fn unidentified(document: &Parsed) -> Problem {
    let Value::Object(map) = &document.value else {
        let mut location = document.place.value();
        location.excerpt = None;
        return Problem::error(format!("this document is {}, not a resource", type_name(&document.value)))
            .hint("write each resource as a map, with `---` between them or under the `items` of a `kind: List`")
            .at(location);
    };
    let key =
        if document.value["apiVersion"].as_str().is_some_and(|text| !text.is_empty()) { "kind" } else { "apiVersion" };
    match (map.get(key), nearest(key, map.keys().map(String::as_str))) {
        (Some(_), _) => Problem::error(format!("`{key}` must be text that is not empty"))
            .hint("for example, `apiVersion: v1` and `kind: ConfigMap`")
            .at(document.place.join(key).value()),
        (None, Some(near)) => Problem::error(format!("this document has no `{key}`, but has `{near}`"))
            .hint(format!("did you mean `{key}`?"))
            .at(document.place.join(near).key()),
        (None, None) => {
            let mut location = document.place.value();
            // With no kind, nothing says that it is not a Secret.
            location
                .excerpt
                .take_if(|line| line.contains('{') || !(map.contains_key("kind") || map.contains_key("apiVersion")));
            Problem::error(format!("this document has no `{key}`"))
                .hint("every resource needs both `apiVersion` and `kind`")
                .at(location)
        }
    }
}
