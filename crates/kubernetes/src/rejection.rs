//! What the server's refusals mean, and how they are shown.

use serde_json::Value;
use windlass_engine::{FieldPath, Part, Problem, Resource, Step};
use windlass_kube_client::{ApiError, Cause, Error};

use crate::json::items;

/// Every way in which the server says that a field cannot change. Any other `Invalid` reply is a plain mistake.
const CANNOT_CHANGE: [&str; 13] = [
    "oldself",
    "can not be unset",
    "immutable",
    "may not change",
    "may not be changed",
    "may not be updated",
    "cannot change",
    "can not be changed",
    "cannot be changed",
    "cannot be updated",
    "can not be less than",
    "updates to ",
    "update is forbidden",
];

/// The server can quote a whole Pod template.
const LONGEST_MESSAGE: usize = 500;

/// A failed request that concerns no file, as in `cannot list Secrets: …`.
pub(crate) fn failed(what: impl std::fmt::Display, error: &Error) -> Problem {
    Problem { hint: error.hint().map(str::to_owned), ..Problem::error(format!("{what}: {error}")) }
}

/// Whether the object is not in the state that the request named.
pub(crate) fn is_conflict(error: &Error) -> bool {
    let names_uid = |error: &ApiError| error.causes.iter().any(|cause| cause.field == "metadata.uid");
    error.api().is_some_and(|error| error.code == 409 || names_uid(error))
}

/// Whether the server's own validation refused the object, as it would in any namespace.
pub(crate) fn is_invalid(error: &Error) -> bool {
    let by_policy =
        |error: &ApiError| error.message.contains("AdmissionPolicy") || error.message.contains("admission webhook");
    error
        .api()
        .is_some_and(|error| error.is_permanent() || (matches!(error.code, 400 | 413 | 422) && !by_policy(error)))
}

/// Whether the user's roles forbid the request itself, as opposed to an admission check refusing its content.
pub(crate) fn lacks_right(error: &Error) -> bool {
    error.api().is_some_and(|error| error.code == 403 && error.message.contains("\" cannot "))
}

/// The name of the admission webhook that could not be reached.
pub(crate) fn unreachable_webhook(error: &Error) -> Option<&str> {
    let (_, rest) = error.api()?.message.split_once("failed calling webhook \"")?;
    rest.split('"').next()
}

/// The fields that an update was refused for changing.
pub(crate) fn immutable_fields(error: &Error) -> Vec<&str> {
    let says_so = |cause: &&Cause| {
        let message = cause.message.to_lowercase();
        CANNOT_CHANGE.iter().any(|words| message.contains(words))
    };
    let causes = error.api().filter(|_| error.code() == Some(422) && is_invalid(error)).map(|error| &error.causes);
    causes.into_iter().flatten().filter(says_so).map(|cause| cause.field.as_str()).collect()
}

/// A refusal as problems at the lines that it is about, with the resource's secrets hidden.
pub(crate) fn explain(resource: &Resource, error: &Error) -> Vec<Problem> {
    let faults = error.api().map(faults).unwrap_or_default();
    if faults.is_empty() {
        let message = shorten(resource.body.scrub(&error.to_string()));
        return vec![resource.blame(Problem { hint: error.hint().map(str::to_owned), ..Problem::error(message) })];
    }
    let explain_one = |(field, message): (&str, &str)| {
        let mut path = field_path(field, &resource.body.value);
        if let [_, Step::Key(key)] = path.0.as_slice()
            && resource.body.value["stringData"].get(key).is_some()
        {
            path.0[0] = "stringData".into();
        }
        let message = resource.body.scrub(message);
        // The value comes before the reason, in spellings of the server's own.
        let message =
            if resource.body.has_secret_at(&path) { message.rsplit(": ").next().unwrap_or_default() } else { &message };
        let part = if message.contains("not declared") { Part::Key } else { Part::Value };
        let message = shorten(format!("the server rejects {}: {message}", field.trim_start_matches('.')));
        resource.locate(Problem::error(message), &path, part)
    };
    faults.into_iter().map(explain_one).collect()
}

/// Each field at fault with its message. A field that does not fit the schema is only named in the text.
fn faults(error: &ApiError) -> Vec<(&str, &str)> {
    if error.is_permanent() {
        let detail = error.message.find(" .").map_or("", |start| &error.message[start..]);
        let lines = detail.lines().map(str::trim).filter(|line| line.starts_with('.'));
        return lines.filter_map(|line| line.split_once(": ")).collect();
    }
    let of_fields =
        error.causes.iter().filter(|cause| error.code == 422 && !matches!(cause.field.as_str(), "" | "<nil>"));
    of_fields.map(|cause| (cause.field.as_str(), cause.message.as_str())).collect()
}

fn shorten(message: String) -> String {
    let characters: Vec<_> = message.chars().collect();
    if characters.len() <= LONGEST_MESSAGE {
        return message;
    }
    let (head, tail) = (&characters[..LONGEST_MESSAGE / 2], &characters[characters.len() - LONGEST_MESSAGE / 2..]);
    head.iter().chain(&['…']).chain(tail).collect()
}

/// Reads a path as the server writes it: `spec.ports[0].port`, `data[a.b]` or `.spec.containers[name="web"].image`.
pub(crate) fn field_path(text: &str, document: &Value) -> FieldPath {
    let mut path = FieldPath::default();
    let mut rest = text;
    while !rest.is_empty() {
        let here = path.get(document).unwrap_or(&Value::Null);
        if let Some((inside, after)) = rest.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            let Some(step) = bracketed(inside, here) else { break };
            path.0.push(step);
            rest = after;
        } else {
            rest = rest.trim_start_matches('.');
            // A key that has dots in it can only be told by looking.
            let length = if here.get(rest).is_some() { None } else { rest.find(['.', '[']) };
            let (key, after) = rest.split_at(length.unwrap_or(rest.len()));
            if key.is_empty() {
                break;
            }
            path.0.push(key.into());
            rest = after;
        }
    }
    path
}

fn bracketed(inside: &str, parent: &Value) -> Option<Step> {
    if !parent.is_array() {
        return Some(inside.into());
    }
    let by_keys = || {
        let (key, value) = inside.split(',').next()?.split_once('=')?;
        let value: Value = serde_json::from_str(value).ok()?;
        items(parent).iter().position(|item| item[key] == value)
    };
    inside.parse().ok().or_else(by_keys).map(Step::Index)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use serde_json::json;

    use super::*;

    fn document() -> Value {
        json!({"data": {"a.b": 1}, "spec": {"containers": [{"name": "db"}, {"name": "web", "image": 1}]}})
    }

    #[test]
    fn each_of_the_servers_spellings_leads_to_the_field() {
        for (text, path) in [
            ("spec.containers[1].image", "spec.containers[1].image"),
            (r#".spec.containers[name="web"].image"#, "spec.containers[1].image"),
            ("data[a.b]", r#"data["a.b"]"#),
            (".data.a.b", r#"data["a.b"]"#),
            (r#".spec.containers[name="gone"].image"#, "spec.containers"),
        ] {
            assert_eq!(field_path(text, &document()).to_string(), path);
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

        #[test]
        fn any_text_gives_a_path_no_longer_than_itself(text in r#"(spec|containers|[.\[\]="é01,]){0,12}"#) {
            prop_assert!(field_path(&text, &document()).0.len() <= text.len());
        }
    }
}
