//! Patches and substitution for plain values, with which `import` works out what Flux and Argo CD apply.

use std::collections::BTreeMap;

use serde_json::Value;
use windlass_model::{Marked, Problem};

use super::substitute::{opts_out, substitute};
use super::{Patch, Seals, Target};
use crate::yaml::read_text;

/// Applies one item of `patches`. Returns the objects that it matched, as they were.
pub fn patch_objects(entry: &Value, objects: &mut Vec<Value>) -> Result<Vec<Value>, Problem> {
    let target = entry.get("target").map(Target::new).transpose().map_err(Problem::error)?;
    let bodies = entry["patch"].as_str().map_or(Ok(vec![entry["patch"].clone()]), |text| read_text("a patch", text))?;
    let (mut matched, mut seals) = (Vec::new(), Seals::default());
    for body in bodies {
        let patch = Patch::new(body.into(), target.clone(), &entry["options"], None).map_err(Problem::error)?;
        for object in objects.iter_mut().filter(|object| patch.target.matches(object, None, &Seals::default())) {
            matched.push(object.clone());
            patch.apply(object, None, &mut seals)?;
        }
        objects.retain(|object| !object.is_null());
    }
    Ok(matched)
}

/// Replaces the variables that have values. Returns the name of each that has none, and any other mistake.
pub fn substitute_object(object: &mut Value, values: &BTreeMap<String, String>) -> Vec<Result<String, Problem>> {
    let mut seals = Seals::default();
    let lookup = |name: &str| Ok(values.get(name).map(|text| Marked::from(Value::from(text.as_str()))));
    let failures = substitute(object, &mut seals, &lookup);
    *object = seals.open(object.take()).value;
    failures.into_iter().map(|(_, name, problem)| if name.is_empty() { Err(problem) } else { Ok(name) }).collect()
}

/// Whether Flux would find a `${VAR}` in an object.
pub fn has_variable(object: &Value) -> bool {
    fn in_text(text: &str) -> bool {
        text.split("${").skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_'))
    }
    fn within(value: &Value) -> bool {
        match value {
            Value::String(text) => text.contains('$') && in_text(text),
            Value::Array(items) => items.iter().any(within),
            Value::Object(map) => map.values().any(within),
            _ => false,
        }
    }
    within(object) && !opts_out(object, &Seals::default())
}
