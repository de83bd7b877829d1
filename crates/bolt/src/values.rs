//! Turns what a caller gave for a parameter into the value that it stands for.

use std::path::Path;

use serde_json::Value;
use windlass_catalog::{Node, Shape};
use windlass_model::secrecy::url;
use windlass_model::{Problem, SECRET};

use crate::error::TaskError;
use crate::old_syntax;

/// The key of a result that holds its warnings.
pub const WARNINGS: &str = "_warnings";

/// The key of a result that Bolt does not show. It holds the whole reply, beside a masked copy.
pub const SENSITIVE: &str = "_sensitive";

const FORMS: &str = "give a hash, JSON, YAML or the form {'name'=>'web';'labels'=>{'app'=>'web'}}";

/// The value of one field of the body. The schema decides whether text is structure, a number or just text.
pub fn field(name: &str, schema: Node<'_>, given: Value, warnings: &mut Vec<Problem>) -> Result<Value, TaskError> {
    match (given, schema.shape()) {
        (Value::String(text), Shape::Object(_) | Shape::List(_) | Shape::Any) => structure(name, &text, warnings),
        (Value::String(text), _) => Ok(schema.value_from_text(&text)),
        (typed, _) => Ok(typed),
    }
}

/// A whole body: a hash, the text of one, or the path of a file that holds one.
pub fn body(given: Value, warnings: &mut Vec<Problem>) -> Result<Value, TaskError> {
    let text = match given {
        Value::String(text) => text,
        // A plan may send back what an earlier task returned.
        Value::Object(mut fields) => {
            fields.shift_remove(WARNINGS);
            let whole = fields.shift_remove(SENSITIVE);
            let mut body = fields.into();
            whole.inspect(|whole| unmask(&mut body, whole));
            return Ok(body);
        }
        other => return Ok(other),
    };
    let is_inline = is_bracketed(&text) || text.contains('\n') || text.contains(": ");
    if is_inline && !Path::new(&text).exists() {
        return structure("body", &text, warnings);
    }
    // Joining keeps `-` from meaning standard input, which holds the task's parameters.
    let path = if text == "-" { Path::new(".").join(&text) } else { text.into() };
    only_document(&path.to_string_lossy(), windlass_sources::read_file(&path, warnings))
}

/// Puts the real values back where a copy, which may have been edited since, still has the mask.
fn unmask(copy: &mut Value, whole: &Value) {
    match copy {
        Value::Object(fields) => fields.iter_mut().for_each(|(key, field)| unmask(field, &whole[key])),
        Value::Array(items) => items.iter_mut().zip(0..).for_each(|(item, index)| unmask(item, &whole[index])),
        Value::String(text) if text != SECRET => {
            *text = whole
                .as_str()
                .and_then(|whole| url::unmasked(text, whole))
                .filter(|_| text.contains(SECRET))
                .unwrap_or(text.clone());
        }
        Value::String(_) if !whole.is_null() => whole.clone_into(copy),
        _ => {}
    }
}

/// Text in the old syntax, JSON or YAML.
pub fn structure(name: &str, text: &str, warnings: &mut Vec<Problem>) -> Result<Value, TaskError> {
    if is_bracketed(text) {
        match old_syntax::parse(text) {
            Ok(value) => return Ok(value),
            Err(error) if old_syntax::has_arrow(text) => {
                return Err(TaskError::new(format!("`{name}` cannot be read: {error}"), FORMS));
            }
            Err(_) => {}
        }
    }
    only_document(&format!("`{name}`"), windlass_stack::read_text_warning(name, text, warnings))
}

fn is_bracketed(text: &str) -> bool {
    text.trim_start().starts_with(['{', '['])
}

fn only_document(source: &str, documents: Result<Vec<Value>, Problem>) -> Result<Value, TaskError> {
    match <[Value; 1]>::try_from(documents?) {
        Ok([document]) => Ok(document),
        Err(documents) => Err(TaskError::new(
            format!("{source} holds {} documents, and a request takes exactly one", documents.len()),
            "give each object to a task of its own, or use the task `apply` for a whole file",
        )),
    }
}

/// Sets `value` in `target`, keeping the keys of a map that it does not name. Says whether anything was overridden.
pub fn overlay(target: &mut Value, value: Value) -> bool {
    match (target, value) {
        (Value::Object(target), Value::Object(entries)) => {
            let set = |(key, value)| overlay(target.entry(key).or_insert(Value::Null), value);
            entries.into_iter().map(set).filter(|overrode| *overrode).count() > 0
        }
        (target, value) => {
            let overrides = !target.is_null() && *target != value;
            *target = value;
            overrides
        }
    }
}
