//! The `inputs` of a definition or a workflow, which are shaped like JSON Schema.

use regex::Regex;
use serde_json::{Map, Value, json};
use windlass_catalog::nearest;
use windlass_model::{Code, FieldPath, Marked, Problem};
use windlass_stack::expr::{Scope, graft, part};
use windlass_stack::{Field, typed};

/// The value that is given for one input.
#[derive(Clone, Debug)]
pub enum Input {
    /// From `NAME=VALUE`. The schema, or else its looks, tell its type.
    Text(String),
    /// From JSON or from a workflow's step.
    Typed(Marked),
}

impl Input {
    /// Whether a part of it is not known yet.
    pub fn is_unknown(&self) -> bool {
        matches!(self, Self::Typed(value) if !value.unknown.is_empty())
    }

    /// The entries of a map, each with its own marks.
    pub fn entries(map: &Marked) -> Vec<(String, Self)> {
        let names = map.value.as_object().into_iter().flat_map(Map::keys);
        names.map(|name| (name.clone(), Self::Typed(part(map, &FieldPath::keys([name.as_str()]))))).collect()
    }
}

pub(crate) fn from_variables(variables: &[(String, String)]) -> Vec<(String, Input)> {
    variables.iter().map(|(name, text)| (name.clone(), Input::Text(text.clone()))).collect()
}

/// A map whose values keep their marks.
pub fn map(entries: impl IntoIterator<Item = (String, Marked)>) -> Marked {
    let mut map = Marked::from(json!({}));
    for (name, value) in entries {
        let path = FieldPath::keys([name.as_str()]);
        map.secret.retain(|mark| !path.covers(mark));
        map.value[name] = graft(&mut map, &path, value);
    }
    map
}

/// The names that follow `inputs.` or stand in `inputs['…']` in a document.
pub(crate) fn used(document: &Value) -> Vec<String> {
    let text = document.to_string();
    let name = |rest: &str| match rest.strip_prefix('.') {
        Some(rest) => rest.split(|c: char| !c.is_alphanumeric() && c != '_').next().map(str::to_owned),
        None => rest.strip_prefix('[')?.split(['\'', '"', '\\']).find(|word| !word.is_empty()).map(str::to_owned),
    };
    text.split("inputs").skip(1).filter_map(name).collect()
}

/// `inputs` as it is written: `properties` with `required`, or a map of names to schemas.
#[derive(Clone)]
pub struct Schema(pub(crate) Field);

impl Schema {
    fn declarations(&self) -> Vec<Field> {
        let properties = self.0.get("properties");
        let all = if properties.is_absent() { &self.0 } else { &properties }.entries("", &mut Vec::new());
        all.into_iter().filter(|field| field.value.is_object() || field.is_absent()).collect()
    }

    /// The inputs that it declares or requires.
    pub fn names(&self) -> Vec<String> {
        let declared = self.declarations().into_iter().map(|field| field.name);
        declared.chain(required(&self.0.value).map(str::to_owned)).collect()
    }

    /// The schema of one input, or null.
    pub fn of(&self, name: &str) -> Value {
        self.declarations().into_iter().find(|field| field.name == name).map(|field| field.value).unwrap_or_default()
    }

    /// Refuses an input that is not declared, if the schema allows no others or it looks like a slip.
    pub fn check_name(&self, name: &str) -> Result<(), Problem> {
        let names = self.names();
        // `site2` beside `site1`, or `x` beside `n`, is another input.
        let stem = |name: &str| name.trim_end_matches(|c: char| c.is_ascii_digit()).to_owned();
        let alike = names.iter().map(String::as_str).filter(|known| name.len() > 2 && stem(known) != stem(name));
        let hint = match nearest(name, alike) {
            _ if names.iter().any(|known| known == name) => return Ok(()),
            Some(near) => format!("did you mean `{near}`?"),
            None if self.0.value["additionalProperties"] == false => format!("the inputs are {}", names.join(", ")),
            None => return Ok(()),
        };
        Err(Problem::error(format!("there is no input `{name}`")).code(Code::UnknownField).hint(hint))
    }

    /// A definition's inputs: those that are given, and else the stack's variables of the same names.
    pub(crate) fn gather(&self, given: &[(String, Input)], scope: &Scope) -> Marked {
        let variables = scope.get("vars").map(|(_, variables)| variables).unwrap_or_default();
        let variable = |name: &str| part(&variables, &FieldPath::keys([name]));
        let declared = self.names().into_iter().inspect(|name| scope.note_use(name));
        let inherited =
            declared.filter(|name| variables.value.get(name).is_some()).map(|it| (it.clone(), variable(&it)));
        let given = given.iter().map(|(name, input)| {
            let schema = self.of(name);
            let mut value = match input {
                Input::Text(text) => typed(text, &sample(&schema)).unwrap_or_else(|| text.as_str().into()).into(),
                Input::Typed(value) => Marked { value: converted(value.value.clone(), &schema), ..value.clone() },
            };
            // Overriding a secret variable must not unmask it.
            value.secret.extend((!variable(name).secret.is_empty()).then(FieldPath::default));
            (name.clone(), value)
        });
        map(inherited.chain(given))
    }

    /// A workflow's inputs with their declared types and defaults, or what is wrong with them.
    pub fn apply(&self, mut inputs: Marked) -> Result<Marked, Vec<Problem>> {
        for (name, value) in inputs.value.as_object_mut().into_iter().flatten() {
            *value = converted(value.take(), &self.of(name));
        }
        let problems = self.complete(&mut inputs);
        if problems.is_empty() { Ok(inputs) } else { Err(problems) }
    }

    /// Adds the defaults, and says what does not fit. It quotes no value, as one may be secret.
    pub(crate) fn complete(&self, inputs: &mut Marked) -> Vec<Problem> {
        let mut problems = Vec::new();
        for declaration in self.declarations() {
            let (name, schema) = (&declaration.name, &declaration.value);
            if inputs.value.get(name).is_none() && !schema["default"].is_null() {
                inputs.value[name] = schema["default"].clone();
            }
            let path = FieldPath::keys([name.as_str()]);
            if let Some(value) = inputs.value.get(name).filter(|_| !inputs.has_unknown_at(&path))
                && let Some((path, rule)) = broken_rule(value, schema, path)
            {
                problems
                    .push(declaration.error(format!("the input `{path}` must be {rule}"), "give it a value that fits"));
            }
        }
        for name in required(&self.0.value).filter(|name| inputs.value.get(name).is_none()) {
            let hint = format!("pass --input {name}=VALUE, or set it in the step's `inputs`; a plan takes --var");
            problems.push(self.0.get("required").error(format!("the input `{name}` is required"), hint));
        }
        problems
    }
}

fn required(schema: &Value) -> impl Iterator<Item = &str> {
    schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str)
}

/// A value keeps its type, unless the schema names another that says the same, as `"5"` and `5` do.
fn converted(value: Value, schema: &Value) -> Value {
    match value {
        Value::String(text) if schema["type"].is_string() => typed(&text, &sample(schema)).unwrap_or(text.into()),
        Value::Number(number) if schema["type"] == "string" && number.is_i64() => number.to_string().into(),
        Value::Object(map) => {
            map.into_iter().map(|(key, value)| (key.clone(), converted(value, &schema["properties"][key]))).collect()
        }
        value => value,
    }
}

/// The first part of a value that does not fit, and what it must be.
fn broken_rule(value: &Value, schema: &Value, path: FieldPath) -> Option<(FieldPath, String)> {
    let count = Value::from(value.as_array().map(Vec::len));
    let length = Value::from(value.as_str().map(|text| text.chars().count()));
    let rule = match (schema["type"].as_str(), &schema["enum"]) {
        (Some(wanted), _) if *value != schema["default"] && !fits(value, wanted) => format!("of type {wanted}"),
        (_, Value::Array(allowed)) if !allowed.contains(value) => format!("one of {}", schema["enum"]),
        _ if is_below(value, &schema["minimum"]) => format!("at least {}", schema["minimum"]),
        _ if is_below(&schema["maximum"], value) => format!("at most {}", schema["maximum"]),
        _ if is_below(&count, &schema["minItems"]) => format!("a list of at least {}", schema["minItems"]),
        _ if is_below(&schema["maxItems"], &count) => format!("a list of at most {}", schema["maxItems"]),
        _ if is_below(&length, &schema["minLength"]) => format!("at least {} characters long", schema["minLength"]),
        _ if is_below(&schema["maxLength"], &length) => format!("at most {} characters long", schema["maxLength"]),
        _ if misses(value, &schema["pattern"]) => format!("a match for {}", schema["pattern"]),
        _ => {
            let missing = required(schema).find(|name| value.is_object() && value.get(name).is_none());
            let mut fields = value.as_object().into_iter().flatten();
            let mut items = value.as_array().into_iter().flatten().enumerate();
            let declared = |(key, field): (&String, &Value)| {
                broken_rule(field, schema["properties"].get(key)?, path.join(key.as_str()))
            };
            return missing
                .map(|name| (path.join(name), "set".into()))
                .or_else(|| fields.find_map(declared))
                .or_else(|| items.find_map(|(index, item)| broken_rule(item, &schema["items"], path.join(index))));
        }
    };
    Some((path, rule))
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
