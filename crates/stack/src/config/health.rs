//! The entries of `health`, which say when objects of a kind are ready.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use windlass_model::{Marked, Problem};

use super::Field;
use crate::expr::{Scope, expand_now};

const EXAMPLE: &str = "- {kind: Database.example.com, ready: \"status.phase == 'Running'\"}";

/// The fields of an object that a condition can name directly. `self` is the whole of it.
const FIELDS: [&str; 6] = ["apiVersion", "kind", "metadata", "spec", "status", "data"];

/// One entry of `health`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct HealthCheck {
    /// `Kind` or `Kind.group`.
    pub kind: String,
    /// The CEL condition under which an object is ready.
    pub ready: String,
    /// The one under which it has failed.
    pub failed: Option<String>,
}

pub(super) fn read(entries: &Field, problems: &mut Vec<Problem>) -> Vec<HealthCheck> {
    let mut checks: Vec<HealthCheck> = Vec::new();
    for entry in entries.items() {
        let (entry, known) = (Field { name: "an entry of `health`".into(), ..entry }, problems.len());
        entry.allow(&["kind", "ready", "failed"], EXAMPLE, problems);
        let kind = entry.get("kind").checked(check_kind, problems);
        let [ready, failed] = ["ready", "failed"].map(|key| condition(&entry.get(key), problems));
        match (kind, ready) {
            (Some(kind), _) if checks.iter().any(|check| check.kind.eq_ignore_ascii_case(&kind)) => {
                let message = format!("`health` has two entries for {kind}");
                problems.push(entry.get("kind").error(message, "join their conditions with `&&` or `||`"));
            }
            (Some(kind), Some(ready)) => checks.push(HealthCheck { kind, ready, failed }),
            _ if problems.len() > known => {}
            _ => problems
                .push(entry.error("an entry of `health` needs `kind` and `ready`", format!("write `{EXAMPLE}`"))),
        }
    }
    checks
}

fn check_kind(kind: &str) -> Result<(), String> {
    let is_part = |part: &str| !part.is_empty() && part.chars().all(|it| it.is_ascii_alphanumeric() || it == '-');
    kind.split('.').all(is_part).then_some(()).ok_or("write Kind.group, such as Certificate.cert-manager.io".into())
}

/// A condition that parses and uses only known names. YAML reads a bare `true` or `false` as no text.
fn condition(field: &Field, problems: &mut Vec<Problem>) -> Option<String> {
    let text = field.value.as_bool().map(|flag| flag.to_string()).or_else(|| field.text(problems))?;
    let text = text.trim();
    let text = text.strip_prefix("${{").and_then(|inner| inner.strip_suffix("}}")).unwrap_or(text).trim();
    let names = FIELDS.into_iter().chain(["self"]);
    let scope = names.fold(Scope::detached(), |scope, name| scope.with(name, Marked::wholly_unknown()));
    let faults = expand_now(&wrapped(text), &scope).problems(&field.place);
    let is_sound = faults.is_empty();
    problems.extend(faults.into_iter().map(|fault| fault.at(field.place.value())));
    is_sound.then(|| text.to_owned())
}

fn wrapped(condition: &str) -> Value {
    format!("${{{{ {condition} }}}}").into()
}

/// A condition of [`HealthCheck`] as a test of live objects. An error says why it has no answer, such as a missing field.
pub fn object_test(condition: &str) -> impl Fn(&Value) -> Result<bool, String> + Send + Sync + use<> {
    let (expression, scope) = (wrapped(condition), Scope::detached());
    move |object| {
        // An object with no status yet can still be asked `has(status.phase)`.
        let field = |name: &str| object.get(name).cloned().unwrap_or_else(|| json!({}));
        let scope = scope.with("self", object.clone().into());
        let scope = FIELDS.into_iter().fold(scope, |scope, name| scope.with(name, field(name).into()));
        let expansion = expand_now(&expression, &scope);
        match expansion.problems(&crate::yaml::Place::nowhere()).into_iter().next() {
            Some(fault) => Err(fault.message),
            None => expansion.body.value.as_bool().ok_or_else(|| "it is neither true nor false".into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_condition_reads_the_object_and_says_why_it_has_no_answer() {
        let is_up = object_test("status.availableReplicas >= spec.replicas");
        let with = |status| json!({"spec": {"replicas": 2}, "status": status});
        assert_eq!(is_up(&with(json!({"availableReplicas": 2}))), Ok(true));
        assert_eq!(is_up(&with(json!({"availableReplicas": 1}))), Ok(false));
        assert!(is_up(&with(json!({}))).unwrap_err().contains("availableReplicas"));
        assert_eq!(object_test("has(status.phase) || self.other == 1")(&json!({"other": 1})), Ok(true));
        assert!(object_test("spec.replicas")(&with(json!({}))).is_err());
    }
}
