//! Marks what a render derives from secrets: it is what differs once they are changed, be it copied, encoded or hashed.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use windlass_model::FieldPath;

use super::helm::{Helm, Variation};
use super::object::{self, Object, decoded, is_digest, leaves};
use super::render::Job;
use crate::sops;

/// Plans show these as part of an address.
const IDENTITY: [&[&str]; 4] = [&["apiVersion"], &["kind"], &["metadata", "name"], &["metadata", "namespace"]];
/// A shorter secret occurs in other texts by chance.
const DISTINCTIVE: usize = 6;

/// Something secret that a render was given.
enum Input {
    Value(FieldPath),
    /// All the Secrets that the chart looked up.
    Lookups,
}

/// Marks the parts that are made up, and those that come from secret values or from the Secrets among `found`.
pub(super) async fn mark(objects: &mut [Object], helm: &Helm, job: &Job, found: &[&Value]) {
    let values = &job.values.merged;
    let secret = values.secret.iter().flat_map(|path| leaves(path.get(&values.value).unwrap_or(&Value::Null), path));
    // An encrypted file also encrypts its switches, on which the whole shape of a render depends.
    let secret = secret.filter(|path| !path.get(&values.value).is_some_and(|value| value.is_boolean() || value == ""));
    let looked_up = secret_texts(found.iter().copied());
    let inputs: Vec<_> = secret.map(Input::Value).chain((!looked_up.is_empty()).then_some(Input::Lookups)).collect();

    let mut marks: Vec<_> = objects.iter().map(|object| object.made_up.clone()).collect();
    let mut groups = vec![&inputs[..]];
    while let Some(group) = groups.pop().filter(|group| !group.is_empty()) {
        let others = render_with_decoys(helm, job, group).await;
        let pairs = object::pair(objects, others.as_deref().unwrap_or_default());
        // A chart may refuse a decoy or drop an object for it. Halving finds the input, so that the others still count.
        if let ([_, _, ..], true) = (group, pairs.iter().any(Option::is_none)) {
            groups.extend(<[_; 2]>::from(group.split_at(group.len() / 2)));
            continue;
        }
        for ((object, other), marks) in objects.iter().zip(pairs).zip(&mut marks) {
            marks.extend(match (other, group) {
                (Some(other), _) => object::differences(object.value(), other.value()),
                (None, [Input::Value(path)]) => search(object, &[text_of(path.get(&values.value))]),
                (None, _) => search(object, &looked_up),
            });
        }
    }
    let identity = IDENTITY.map(|keys| FieldPath::keys(keys.iter().copied()));
    for (object, mut marks) in objects.iter_mut().zip(marks) {
        marks.retain(|mark| !identity.iter().any(|path| mark.covers(path)));
        marks.sort();
        marks.dedup();
        object.document.secret = marks;
    }
}

async fn render_with_decoys(helm: &Helm, job: &Job, inputs: &[Input]) -> Option<Vec<Object>> {
    let (mut values, mut disguises_secrets) = (job.values.merged.value.clone(), false);
    for input in inputs {
        match input {
            Input::Value(path) => path.get_mut(&mut values).into_iter().for_each(|value| *value = decoy(value)),
            Input::Lookups => disguises_secrets = true,
        }
    }
    let outcome = helm.template(job, Variation { values: Some(values), disguises_secrets, shifts_clock: false }).await;
    object::parse(&outcome.output.ok()?, &job.namespace, true).ok()
}

/// For a secret that cannot be changed: the fields that hold it, plain or in base64, and any digest.
fn search(object: &Object, secrets: &[String]) -> Vec<FieldPath> {
    let holds = |text: &str| {
        secrets
            .iter()
            .any(|secret| if secret.len() < DISTINCTIVE { text == secret } else { text.contains(secret.trim()) })
    };
    let mut paths = leaves(object.value(), &FieldPath::default());
    paths.retain(|path| {
        let text = text_of(path.get(object.value()));
        is_digest(&text) || std::iter::successors(Some(text), |text| decoded(text)).any(|text| holds(&text))
    });
    paths
}

fn text_of(value: Option<&Value>) -> String {
    value.map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned)).unwrap_or_default()
}

/// Another value of the same shape. A chart may decode what is in base64, so that stays the base64 of some text.
fn decoy(value: &Value) -> Value {
    match value.as_str().and_then(decoded).filter(|inner| inner.len() >= DISTINCTIVE) {
        Some(inner) => encoded_decoy(&inner),
        None => sops::decoy(value),
    }
}

fn encoded_decoy(text: &str) -> Value {
    STANDARD.encode(text_of(Some(&sops::decoy(&text.into())))).into()
}

/// A reply of the API, with decoys for the values of any Secret in it.
pub(super) fn disguise_secrets(mut reply: Value) -> Value {
    for path in secret_paths(&reply) {
        let bytes = STANDARD.decode(text_of(path.get(&reply))).unwrap_or_default();
        path.set(&mut reply, encoded_decoy(&String::from_utf8_lossy(&bytes)));
    }
    reply
}

/// The values of the Secrets in some replies of the API, in base64 and plain.
pub(super) fn secret_texts<'a>(replies: impl IntoIterator<Item = &'a Value>) -> Vec<String> {
    let values =
        replies.into_iter().flat_map(|reply| secret_paths(reply).into_iter().map(|path| text_of(path.get(reply))));
    values.filter(|text| !text.is_empty()).flat_map(|text| [decoded(&text), Some(text)]).flatten().collect()
}

fn secret_paths(reply: &Value) -> Vec<FieldPath> {
    let items = 0..reply["items"].as_array().map_or(0, Vec::len);
    let maps = match reply["kind"].as_str() {
        Some("Secret") => vec![FieldPath::keys(["data"])],
        Some("SecretList") => items.map(|index| FieldPath::keys(["items"]).join(index).join("data")).collect(),
        _ => Vec::new(),
    };
    maps.iter().flat_map(|path| leaves(path.get(reply).unwrap_or(&Value::Null), path)).collect()
}
