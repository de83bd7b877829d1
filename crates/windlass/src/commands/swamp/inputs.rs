//! `--input`, in swamp's spellings.

use std::path::Path;

use serde_json::{Map, Value, json};
use windlass_model::Problem;
use windlass_swamp::Input;

/// Each is `NAME=VALUE`, `NAME:json=VALUE` or a JSON object.
pub fn read<'a>(texts: impl IntoIterator<Item = &'a String>) -> Result<Vec<(String, Input)>, Problem> {
    let mut inputs = Vec::new();
    for (position, text) in texts.into_iter().enumerate() {
        // The text is not quoted, as it may be a secret that lost its name.
        let malformed = || Problem::error(format!("input {} is not of the form NAME=VALUE", position + 1));
        inputs.extend(pairs(text).ok_or_else(|| malformed().hint("write it like waitForReady=false"))?);
    }
    Ok(inputs)
}

fn pairs(text: &str) -> Option<Vec<(String, Input)>> {
    if text.trim_start().starts_with('{') {
        return Some(Input::entries(&Value::from(serde_json::from_str::<Map<_, _>>(text).ok()?).into()));
    }
    let (name, value) = text.split_once('=').filter(|(name, _)| !name.is_empty())?;
    Some(vec![match name.strip_suffix(":json") {
        Some(name) => (name.to_owned(), Input::Typed(serde_json::from_str::<Value>(value).ok()?.into())),
        None => (name.to_owned(), Input::Text(value.to_owned())),
    }])
}

/// A workflow's inputs. They may also be nested, as `a.b=VALUE`, or a file's text, as `NAME=@FILE`, and they win over
/// those of `file`.
pub fn of_workflow(texts: &[String], file: Option<&Path>) -> Result<Map<String, Value>, Problem> {
    let mut all = json!({});
    if let Some(file) = file {
        let only = Some(windlass_swamp::read_value(file)?).filter(Value::is_object);
        all = only.ok_or_else(|| Problem::error(format!("{} must hold one map of inputs", file.display())))?;
    }
    for (name, input) in read(texts)? {
        let value = match input {
            Input::Typed(value) => value.value,
            Input::Text(text) => match (text.strip_prefix('@'), text.strip_prefix("\\@")) {
                (Some(path), _) => windlass_input::read_text(path)
                    .map_err(|error| Problem::error(format!("cannot read the file for `{name}`: {error}")))?
                    .into(),
                (_, Some(rest)) => format!("@{rest}").into(),
                _ => text.into(),
            },
        };
        let mut place = &mut all;
        for key in name.split('.') {
            if !place.is_object() {
                *place = json!({});
            }
            place = &mut place[key];
        }
        *place = value;
    }
    Ok(all.as_object().cloned().unwrap_or_default())
}
