//! A definition's `inputs`, which are shaped like JSON Schema.

use regex::Regex;
use serde_json::{Map, Value, json};
use windlass_model::{FieldPath, Marked, Problem};

use crate::config::{Field, variables};
use crate::expr::{Scope, graft, part};

/// The schema of each input, with or without `properties` around them.
pub(super) fn declared(definition: &Value) -> Option<&Map<String, Value>> {
    let inputs = &definition["inputs"];
    inputs.get("properties").unwrap_or(inputs).as_object()
}

/// Each input's value: from the command line, or else the stack's variable of that name, or else its default.
pub(super) fn values(file: &Field, scope: &Scope, given: &[(String, String)], problems: &mut Vec<Problem>) -> Marked {
    let variables = scope.get("vars").map(|(_, variables)| variables).unwrap_or_default();
    let schemas = declared(&file.value);
    let mut inputs = Marked::from(json!({}));
    for (name, text) in given {
        inputs.value[name] = variables::typed(text, &Value::Null).unwrap_or_default();
        // Overriding a secret variable must not unmask it.
        let path = FieldPath::keys([name.as_str()]);
        inputs.secret.extend(variables.has_secret_at(&path).then_some(path));
    }
    for (name, schema) in schemas.into_iter().flatten() {
        scope.note_use(name);
        let path = FieldPath::keys([name.as_str()]);
        let mut refuse = |rule: String| {
            let inputs = file.get("inputs");
            let declaration =
                if inputs.value.get("properties").is_some() { inputs.get("properties") } else { inputs }.get(name);
            problems.push(declaration.error(format!("the input `{name}` must be {rule}"), "give it a value that fits"));
        };
        let value = match given.iter().rfind(|(given, _)| given == name) {
            Some((_, text)) => variables::typed(text, &sample(schema)).unwrap_or_else(|| text.as_str().into()),
            None if path.get(&variables.value).is_some() => graft(&mut inputs, &path, part(&variables, &path)),
            None if schema["default"].is_null() => continue,
            None => schema["default"].clone(),
        };
        let is_default = value == schema["default"];
        match (schema["type"].as_str(), &schema["enum"]) {
            (Some(wanted), _) if !is_default && !fits(&value, wanted) => refuse(format!("of type {wanted}")),
            (_, Value::Array(allowed)) if !allowed.contains(&value) => refuse(format!("one of {}", schema["enum"])),
            _ if is_below(&value, &schema["minimum"]) => refuse(format!("at least {}", schema["minimum"])),
            _ if is_below(&schema["maximum"], &value) => refuse(format!("at most {}", schema["maximum"])),
            _ if misses(&value, &schema["pattern"]) => refuse(format!("a match for {}", schema["pattern"])),
            _ => {}
        }
        inputs.value[name] = value;
    }
    inputs
}

/// A value of the type that a schema asks for.
fn sample(schema: &Value) -> Value {
    match schema["type"].as_str() {
        Some("string") => json!(""),
        Some("integer" | "number") => json!(0),
        Some("boolean") => json!(false),
        Some("array") => json!([]),
        Some("object") => json!({}),
        _ => schema["default"].clone(),
    }
}

fn fits(value: &Value, wanted: &str) -> bool {
    match wanted {
        // The API's large integers are text, and users write them as numbers.
        "string" => value.is_string() || value.is_i64(),
        "integer" => value.is_i64(),
        "number" => value.is_number(),
        "boolean" => value.is_boolean(),
        "array" => value.is_array(),
        "object" => value.is_object(),
        _ => true,
    }
}

fn is_below(one: &Value, other: &Value) -> bool {
    one.as_f64().zip(other.as_f64()).is_some_and(|(one, other)| one < other)
}

/// A pattern that only JavaScript understands, such as a look-ahead, is not checked.
fn misses(value: &Value, pattern: &Value) -> bool {
    let pattern = pattern.as_str().and_then(|pattern| Regex::new(pattern).ok());
    pattern.zip(value.as_str()).is_some_and(|(pattern, text)| !pattern.is_match(text))
}
