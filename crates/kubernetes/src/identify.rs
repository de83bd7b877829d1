//! From a document to the identity of the object that it describes.

use serde_json::Value;
use windlass_kube_convert::canonical_group;
use windlass_model::secrecy::mark_secret_values;
use windlass_model::{Address, FieldPath, Marked, Problem};

use crate::{hooks, json, kinds, marks};

/// Labels that the server puts on a Job to tie it to its own UID.
const JOB_UID_LABELS: [&str; 2] = ["controller-uid", "batch.kubernetes.io/controller-uid"];

/// Gives an object's address, with no cluster prefix, and tidies its document.
///
/// It sets or drops `metadata.namespace`, strips what an export from a cluster carries, and marks a Secret's values
/// as secret. Calling it again changes nothing.
pub fn identify(body: &mut Marked, default_namespace: &str, namespaced: bool) -> Result<Address, Problem> {
    let kind = required(body, &["kind"])?;
    let api_version = required(body, &["apiVersion"])?;
    let group = canonical_group(api_version.split_once('/').map_or("", |(group, _)| group), &kind).to_owned();
    mark_secret_values(body);
    let metadata = &body.value["metadata"];
    let is_generated = is_blank(&metadata["name"]) && !is_blank(&metadata["generateName"]);
    if is_generated && !hooks::is_hook(&body.value) {
        return Err(Problem::error(format!("a {kind} with `generateName` has no identity to apply to"))
            .hint("give it a `metadata.name`; to run a Job at each change of its source, make it a hook"));
    }
    let name = required(body, &["metadata", if is_generated { "generateName" } else { "name" }])?;
    let namespace = if !namespaced {
        json::remove(&mut body.value, &["metadata", "namespace"]);
        None
    } else if is_blank(&metadata["namespace"]) {
        json::set(&mut body.value, &["metadata", "namespace"], default_namespace);
        Some(default_namespace.to_owned())
    } else {
        Some(required(body, &["metadata", "namespace"])?)
    };
    let address = Address::new(&group, &kind, namespace.as_deref(), &name);
    strip_export(&mut body.value, &address);
    let Marked { value, secret, unknown } = body;
    for marks in [secret, unknown] {
        marks.retain(|mark| mark.get(value).is_some());
    }
    // A saved plan's seal takes a Secret's values in this order.
    if kinds::is_secret(&address) {
        body.secret.sort();
        body.secret.dedup();
    }
    Ok(address)
}

fn is_blank(value: &Value) -> bool {
    value.is_null() || value == ""
}

/// One part of the identity, which must be plain, known text that is safe in a URL's path.
fn required(body: &Marked, keys: &[&str]) -> Result<String, Problem> {
    let path = FieldPath::keys(keys.iter().copied());
    if body.has_unknown_at(&path) || body.has_secret_at(&path) {
        return Err(Problem::error(format!("`{path}` is secret, or not known until apply"))
            .hint("an object's identity is shown in every plan: build it from variables alone"));
    }
    match json::at(&body.value, keys) {
        blank if is_blank(blank) => Err(Problem::error(format!("`{path}` is missing"))
            .hint("every object needs `apiVersion`, `kind` and `metadata.name`")),
        Value::String(text) if keys.len() > 1 && (text.contains(['/', '%']) || text == "." || text == "..") => {
            Err(Problem::error(format!("`{text}` cannot be a `{path}`"))
                .hint("a name has no `/` or `%`, and is not `.` or `..`"))
        }
        Value::String(text) => Ok(text.clone()),
        _ => Err(Problem::error(format!("`{path}` must be a string")).hint("put the value in quotes")),
    }
}

fn strip_export(document: &mut Value, address: &Address) {
    // These hold UIDs of the cluster that it came from. A dangling owner would have the object collected at once.
    if !is_blank(&document["metadata"]["uid"]) {
        json::remove(document, &["metadata", "ownerReferences"]);
        if address.is("batch", "Job") && document["spec"]["manualSelector"] != true {
            json::remove(document, &["spec", "selector"]);
            for label in JOB_UID_LABELS {
                json::remove(document, &["metadata", "labels", label]);
                json::remove(document, &["spec", "template", "metadata", "labels", label]);
            }
        }
    }
    if kinds::is_namespace(address) && document["spec"] == serde_json::json!({"finalizers": ["kubernetes"]}) {
        json::remove(document, &["spec"]);
    }
    marks::strip_bookkeeping(document);
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn an_export_is_reduced_to_what_its_author_wrote() {
        let mut body = Marked::from(json!({
            "apiVersion": "extensions/v1beta1", "kind": "Deployment", "status": {"replicas": 1},
            "metadata": {
                "name": "web", "uid": "1", "resourceVersion": "2", "ownerReferences": [{"uid": "3"}],
                "labels": {marks::PART_OF: "x", "app": "web"}, "annotations": {marks::LAST_APPLIED: "{}"},
            },
        }));
        assert_eq!(identify(&mut body, "shop", true).unwrap(), Address::new("apps", "Deployment", Some("shop"), "web"));
        assert_eq!(body.value["metadata"], json!({"name": "web", "labels": {"app": "web"}, "namespace": "shop"}));
        assert_eq!(body.value.get("status"), None);
    }

    #[test]
    fn a_secrets_values_are_masked_whatever_their_shape() {
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}});
        let mut body = Marked::from(secret);
        body.value["data"] = "password=x".into();
        body.value["stringData"] = json!({"pin": 1234});
        identify(&mut body, "shop", true).unwrap();
        assert_eq!(
            (&body.masked()["data"], &body.masked()["stringData"]["pin"]),
            (&json!("(secret)"), &json!("(secret)"))
        );
    }

    #[test]
    fn an_object_with_no_usable_name_is_refused() {
        for (metadata, says) in [
            (json!({"generateName": "run-"}), "generateName"),
            (json!({"name": 7}), "must be a string"),
            (json!({"name": "../secrets/x"}), "cannot be"),
            (json!("web"), "is missing"),
        ] {
            let mut body = Marked::from(json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata}));
            assert!(identify(&mut body, "shop", true).unwrap_err().message.contains(says), "{says}");
        }
    }
}
