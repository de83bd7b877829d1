//! The parts of a Kubernetes object that are secret without anyone's saying so, in a file or from a server.

use serde_json::Value;

use super::Secrets;
use crate::{FieldPath, Marked};

/// The fields of a Secret that may be shown. Listing these, and not `data`, keeps a misspelt `data` hidden too.
pub const PUBLIC_IN_SECRET: [&str; 5] = ["apiVersion", "kind", "metadata", "type", "immutable"];
/// The same for its metadata, into which a value slips with one wrong indent.
pub const PUBLIC_IN_METADATA: [&str; 15] = [
    "name",
    "namespace",
    "generateName",
    "labels",
    "annotations",
    "finalizers",
    "ownerReferences",
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "deletionGracePeriodSeconds",
    "managedFields",
    "selfLink",
];

/// How base64 begins for what tools pack a copy in: gzip (Rancher), zip (Banzai Cloud), zlib, zstd and plain JSON.
const PACKED: [&str; 7] = ["H4sI", "UEsDB", "eJ", "eN", "KLUv", "eyJ", "ewo"];
/// Nothing shorter is a packed object.
const SHORTEST_PACKED: usize = 24;
/// A text that has one of these as a key is a copy of an object, or of its content.
const CONTENT: [&str; 3] = ["data", "stringData", "spec"];

/// Whether a document is a Secret, also with a mistake in the spelling of its kind or its version.
pub fn is_secret_object(object: &Value) -> bool {
    object["kind"].as_str().is_some_and(|kind| kind.eq_ignore_ascii_case("Secret"))
        && object["apiVersion"].as_str().is_some_and(|version| !version.contains('.'))
}

/// Marks each value of a Secret, leaving its keys visible, and each annotation that may repeat what is secret in an
/// object. Calling it again changes nothing.
pub fn mark_secret_values(object: &mut Marked) {
    let is_secret = is_secret_object(&object.value);
    if is_secret {
        add_marks(object, values_of_secret(&object.value));
    }
    if is_secret || !object.secret.is_empty() {
        add_marks(object, copies(object));
    }
}

fn add_marks(object: &mut Marked, mut marks: Vec<FieldPath>) {
    marks.retain(|mark| !object.secret.iter().any(|known| known.covers(mark)));
    object.secret.append(&mut marks);
}

fn values_of_secret(secret: &Value) -> Vec<FieldPath> {
    let mut marks = Vec::new();
    for (path, public) in
        [(FieldPath::default(), &PUBLIC_IN_SECRET[..]), (FieldPath::keys(["metadata"]), &PUBLIC_IN_METADATA)]
    {
        let fields = path.get(secret).and_then(Value::as_object).into_iter().flatten();
        for (field, value) in fields.filter(|(field, _)| !public.contains(&field.as_str())) {
            let path = path.join(field.as_str());
            match value {
                Value::Null => {}
                Value::Object(entries) => marks.extend(entries.keys().map(|key| path.join(key.as_str()))),
                _ => marks.push(path),
            }
        }
    }
    marks
}

/// Many tools keep the manifest that they applied in an annotation, each under its own key, so the text has to tell.
fn copies(object: &Marked) -> Vec<FieldPath> {
    let Some(annotations) = object.value["metadata"]["annotations"].as_object() else { return Vec::new() };
    let secrets = std::cell::LazyCell::new(|| Secrets::distinctive([object]));
    // A value that is also the object's name, such as a user's, is no news.
    let identity = || format!("{} {}", object.value["metadata"]["name"], object.value["metadata"]["namespace"]);
    let is_copy = |text: &str| is_packed(text) || is_manifest(text) || secrets.is_only_in(text, &identity());
    let foreign = annotations.iter().filter(|(key, _)| !key.starts_with("windlass/") && !key.contains("helm.sh/"));
    let copies = foreign.filter(|(_, value)| value.as_str().is_some_and(is_copy));
    copies.map(|(key, _)| FieldPath::keys(["metadata", "annotations", key])).collect()
}

fn is_packed(text: &str) -> bool {
    text.len() >= SHORTEST_PACKED && !text.contains(' ') && PACKED.iter().any(|start| text.starts_with(start))
}

fn is_manifest(text: &str) -> bool {
    let is_key = |(at, key): (usize, &str)| {
        !text[..at].ends_with(char::is_alphanumeric)
            && text[at + key.len()..].trim_start_matches(['"', '\\', ' ']).starts_with(':')
    };
    CONTENT.iter().any(|key| text.match_indices(key).any(is_key))
}

/// Whether a container's variable takes its value from a Secret. Any `value` that it had before was that secret.
pub(crate) fn reads_a_secret(variable: &serde_json::Map<String, Value>) -> bool {
    variable.get("valueFrom").is_some_and(|source| source.get("secretKeyRef").is_some())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn shown_annotations(mut object: Marked, annotations: Value) -> Vec<String> {
        object.value["metadata"] = json!({"name": "postgres", "annotations": annotations});
        mark_secret_values(&mut object);
        let masked = object.masked();
        let all = masked["metadata"]["annotations"].as_object().unwrap();
        all.iter().filter(|(_, text)| *text != crate::SECRET).map(|(key, _)| key.clone()).collect()
    }

    #[test]
    fn a_copy_is_told_by_its_text() {
        let values = json!({"password": "amber-otter", "user": "postgres", "tls": "true"});
        let secret = json!({"apiVersion": "v1", "kind": "Secret", "stringData": values});
        let annotations = json!({
            "json": r#"{"stringData": {"password": "an older one"}}"#,
            "yaml": "kind: Secret\ndata:\n  password: b2xk",
            "gzip": "H4sIAAAAAAAA/6pWSkksSVSyqlYqSCwuLs8vSlGyUkoyyklRqq0FBAAA//8",
            "zip": "UEsDBBQACAAIAAAAAAAAAAAAAAAAAAAAAAAIAAAAb3JpZ2luYWw",
            "value": "YW1iZXItb3R0ZXI=",
            "owner": "postgres",
            "reflect": "true",
            "note": "see metadata: above",
        });
        assert_eq!(shown_annotations(secret.into(), annotations), ["owner", "reflect", "note"]);
    }

    #[test]
    fn a_copy_of_another_kind_is_secret_only_if_the_object_has_a_secret() {
        let (value, copy) =
            (json!({"kind": "ConfigMap", "data": {"a": "b"}}), json!({"copy": r#"{"data":{"a":"c"}}"#}));
        assert_eq!(shown_annotations(value.clone().into(), copy.clone()), ["copy"]);
        let marked = Marked { value, secret: vec![FieldPath::keys(["data", "a"])], unknown: Vec::new() };
        assert!(shown_annotations(marked, copy).is_empty());
    }
}
