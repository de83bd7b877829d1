//! Makes one step of each item of a `forEach`.

use std::collections::HashSet;

use serde_json::{Value, json};
use windlass_model::{Failure, FieldPath, Marked, Problem};
use windlass_stack::expr::{Scope, expand_now, has_expression, part, type_name};

use super::file::Step;
use crate::inputs::map;

/// The record of a run is written again for every step.
const MOST_ITEMS: usize = 2000;

/// A step, or one item of it.
pub(super) struct Instance {
    pub name: String,
    /// With the item in `self`.
    pub scope: Scope,
}

/// The instances of a step, given the value of its `in` if it has one. Items that are not known give one that stands for
/// any.
pub(super) fn instances(step: &Step, items: Option<&Marked>, scope: &Scope) -> Result<Vec<Instance>, Failure> {
    let name = &step.position.name;
    let Some(((item_name, written), items)) = step.for_each.as_ref().zip(items) else {
        return Ok(vec![Instance { name: name.clone(), scope: scope.clone() }]);
    };
    let with_item = |item| scope.with("self", map([(item_name.clone(), item)]));
    if items.unknown.contains(&FieldPath::default()) {
        return Ok(vec![Instance { name: name.clone(), scope: with_item(Marked::wholly_unknown()) }]);
    }
    let is_secret = items.secret.contains(&FieldPath::default());
    let labelled: Vec<(Value, Marked)> = match &items.value {
        Value::Array(all) => {
            (0..all.len()).map(|it| part(items, &FieldPath(vec![it.into()]))).map(|it| (it.masked(), it)).collect()
        }
        Value::Object(all) => {
            let entry = |key: &String| {
                let secret = is_secret.then(FieldPath::default).into_iter().collect();
                let (value, key) =
                    (part(items, &FieldPath::keys([key.as_str()])), Marked { secret, ..json!(key).into() });
                (key.masked(), map([("key".into(), key), ("value".into(), value)]))
            };
            all.keys().map(entry).collect()
        }
        other => return Err(written.error(format!("`in` gives {}", type_name(other)), "give a list or a map").into()),
    };
    if labelled.len() > MOST_ITEMS {
        return Err(written
            .error(format!("`in` gives more than the limit of {MOST_ITEMS} items"), "split the step")
            .into());
    }
    let (mut instances, mut names) = (Vec::new(), HashSet::new());
    for (index, (label, item)) in labelled.into_iter().enumerate() {
        let is_plain = !is_secret && item.unknown.is_empty() && (item.secret.is_empty() || items.value.is_object());
        let scope = with_item(item);
        let name = match label {
            _ if has_expression(&json!(name)) => own_name(step, &scope)?.unwrap_or(format!("{name}-{index}")),
            Value::String(text) if is_plain => format!("{name}-{text}"),
            Value::Number(_) | Value::Bool(_) if is_plain => format!("{name}-{label}"),
            _ => format!("{name}-{index}"),
        };
        if !names.insert(name.clone()) {
            let problem = Problem::error(format!("two items give the step the name `{name}`"));
            return Err(problem
                .hint("remove the repeat, or put what differs in the name")
                .at(step.position.location.clone())
                .into());
        }
        instances.push(Instance { name, scope });
    }
    Ok(instances)
}

/// A name that is an expression; `None` if it is not known yet.
fn own_name(step: &Step, scope: &Scope) -> Result<Option<String>, Failure> {
    let written = step.written.get("name");
    let expansion = expand_now(&written.value, scope);
    match expansion.body {
        _ if !expansion.faults.is_empty() => Err(Failure(expansion.problems(&written.place))),
        name if !name.secret.is_empty() => {
            Err(written.error("a step's name cannot hold a secret", "use another field").into())
        }
        name if !name.unknown.is_empty() => Ok(None),
        name => Ok(Some(name.value.as_str().map_or_else(|| name.value.to_string(), str::to_owned))),
    }
}
