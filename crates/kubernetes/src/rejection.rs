//! What the server's refusals mean, and how they are shown.

use serde_json::Value;
use windlass_kube_client::{ApiError, Cause, Error};
use windlass_model::{Code, FieldPath, Part, Problem, Resource, Step};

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
    Problem {
        hint: error.hint().map(str::to_owned),
        ..Problem::error(format!("{what}: {error}")).code(Code::of_status(error.code()))
    }
}

/// Why a request failed.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Rejection<'e> {
    NoReply,
    /// The object is not in the state that the request named.
    Conflict,
    /// The server's own validation refused it, as it would in any namespace.
    Invalid,
    /// It does not fit the schema, or is too large to store.
    Malformed,
    /// These fields cannot change.
    Immutable(Vec<&'e str>),
    /// Another Service has the address or the port.
    Allocated,
    /// The user's roles forbid the request itself, whatever its content.
    NoRight,
    WebhookDown(&'e str),
    WebhookDenied(&'e str),
    PolicyDenied,
    PodSecurity,
    OverQuota,
    /// A LimitRange refused it, or a quota that wants an amount to be set.
    OutsideLimits,
    NamespaceMissing,
    NamespaceTerminating,
    /// An admission plugin refused it, as a rule over another object that it names.
    Forbidden,
    Other,
}

/// The refusals that only their words tell apart. The first row that fits counts.
const BY_WORDS: [(&str, Rejection); 8] = [
    ("AdmissionPolicy", Rejection::PolicyDenied),
    ("\" cannot ", Rejection::NoRight),
    ("being terminated", Rejection::NamespaceTerminating),
    ("PodSecurity", Rejection::PodSecurity),
    ("exceeded quota", Rejection::OverQuota),
    ("quota", Rejection::OutsideLimits),
    ("usage per", Rejection::OutsideLimits),
    ("ratio per", Rejection::OutsideLimits),
];

impl<'e> Rejection<'e> {
    pub fn of(error: &'e Error) -> Self {
        let Some(error) = error.api() else { return Self::NoReply };
        let (message, causes) = (error.message.as_str(), &error.causes);
        let name_after = |words: &str| message.split_once(words)?.1.split('"').next();
        // A policy chooses its own status. The other words count only in a 403, as other replies quote the object.
        let by_words = BY_WORDS.iter().find(|(words, rejection)| {
            message.contains(words)
                && (error.code == 403 || (*rejection == Self::PolicyDenied && message.contains("denied")))
        });
        let cannot_change = |cause: &&Cause| CANNOT_CHANGE.iter().any(|it| cause.message.to_lowercase().contains(it));
        let immutable: Vec<_> = causes.iter().filter(cannot_change).map(|cause| cause.field.as_str()).collect();
        if let Some(webhook) = name_after("failed calling webhook \"") {
            return Self::WebhookDown(webhook);
        }
        if let Some(webhook) = name_after("admission webhook \"") {
            return Self::WebhookDenied(webhook);
        }
        match (error.code, by_words) {
            (409, _) => Self::Conflict,
            _ if causes.iter().any(|cause| cause.field == "metadata.uid") => Self::Conflict,
            (_, Some((_, rejection))) => rejection.clone(),
            (404, _) if error.status["details"]["kind"] == "namespaces" => Self::NamespaceMissing,
            (403 | 404, _) => Self::Forbidden,
            (422, _) if !immutable.is_empty() => Self::Immutable(immutable),
            (422, _) if !causes.is_empty() && causes.iter().all(|it| it.message.contains("already allocated")) => {
                Self::Allocated
            }
            (400 | 422, _) => Self::Invalid,
            _ if error.code == 413 || error.is_permanent() => Self::Malformed,
            _ => Self::Other,
        }
    }

    /// Whether the fault is in the object itself, and not in where it goes or who sends it.
    pub fn is_the_objects_fault(&self) -> bool {
        matches!(self, Self::Invalid | Self::Malformed | Self::Immutable(_))
    }
}

pub(crate) fn is_conflict(error: &Error) -> bool {
    Rejection::of(error) == Rejection::Conflict
}

pub(crate) fn lacks_right(error: &Error) -> bool {
    Rejection::of(error) == Rejection::NoRight
}

/// A refusal as problems at the lines that it is about, with the resource's secrets hidden.
pub(crate) fn explain(resource: &Resource, error: &Error) -> Vec<Problem> {
    let faults = error.api().map(faults).unwrap_or_default();
    if faults.is_empty() {
        let message = shorten(resource.body.scrub(&error.to_string()));
        let code = match Rejection::of(error) {
            Rejection::NoReply | Rejection::NoRight => Code::of_status(error.code()),
            _ => Code::Rejected,
        };
        return vec![
            resource.blame(Problem { hint: error.hint().map(str::to_owned), ..Problem::error(message).code(code) }),
        ];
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
        resource.locate(
            Problem::error(message).code(if part == Part::Key { Code::UnknownField } else { Code::Rejected }),
            &path,
            part,
        )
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
    fn replies_recorded_from_kubernetes_1_34_are_told_apart() {
        let recorded: Value = serde_json::from_str(include_str!("../tests/recorded/rejections.json")).unwrap();
        for (case, expected) in [
            ("stale version", Rejection::Conflict),
            ("changed selector", Rejection::Immutable(vec!["spec.selector"])),
            ("changed address", Rejection::Immutable(vec!["spec.clusterIPs[0]"])),
            ("bad port", Rejection::Invalid),
            ("bad name that says quota", Rejection::Invalid),
            ("unknown field", Rejection::Malformed),
            ("taken port", Rejection::Allocated),
            ("no right", Rejection::NoRight),
            ("dead webhook", Rejection::WebhookDown("check.example.com")),
            ("policy", Rejection::PolicyDenied),
            ("quota", Rejection::OverQuota),
            ("quota wants limits", Rejection::OutsideLimits),
            ("limit range", Rejection::OutsideLimits),
            ("pod security", Rejection::PodSecurity),
            ("no namespace", Rejection::NamespaceMissing),
            ("terminating namespace", Rejection::NamespaceTerminating),
            ("no priority class", Rejection::Forbidden),
        ] {
            assert_eq!(Rejection::of(&ApiError::from_status(recorded[case].clone()).into()), expected, "{case}");
        }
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
