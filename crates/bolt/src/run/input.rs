//! The parameters that Bolt sends. Each is taken once, and any that is left over is a mistake.

use std::io::Read;
use std::time::Duration;

use serde_json::Value;
use windlass_catalog::nearest;

use super::Fields;
use crate::error::TaskError;
use crate::values;

/// Many times the largest request that an API server takes.
const LARGEST_MIB: u64 = 64;
const USAGE: &str =
    r#"Bolt runs this file with one object on standard input, such as {"_task": "kubernetes::call", …}"#;

pub struct Input {
    /// The task's name, without its module's.
    pub task: String,
    pub noop: bool,
    /// A remote target's settings.
    pub target: Fields,
    given: Fields,
    asked_for: Vec<String>,
}

impl Input {
    pub fn read(reader: impl Read) -> Result<Self, TaskError> {
        let unreadable =
            |cause: &dyn std::fmt::Display| TaskError::new(format!("the task's input cannot be read: {cause}"), USAGE);
        let mut bytes = Vec::new();
        let mut reader = reader.take(LARGEST_MIB << 20);
        reader.read_to_end(&mut bytes).map_err(|error| unreadable(&error))?;
        if reader.limit() == 0 {
            return Err(unreadable(&format!("it is not under {LARGEST_MIB} MiB")));
        }
        let Value::Object(mut given) = serde_json::from_slice(&bytes).map_err(|error| unreadable(&error))? else {
            return Err(unreadable(&"it is not an object"));
        };
        let target = given.get("_target").and_then(Value::as_object).cloned().unwrap_or_default();
        given.retain(|_, value| !value.is_null());
        let mut input = Self { task: String::new(), noop: false, target, given, asked_for: Vec::new() };
        let task = input.text("_task")?.ok_or_else(|| unreadable(&"it has no `_task`"))?;
        input.task = task.rsplit("::").next().unwrap_or_default().to_owned();
        input.noop = input.flag("_noop")?.unwrap_or(false);
        Ok(input)
    }

    pub fn take(&mut self, name: &str) -> Option<Value> {
        self.asked_for.push(name.to_owned());
        self.given.shift_remove(name)
    }

    /// Lets the target supply a parameter that the task was not given.
    pub fn inherit(&mut self, name: &str) {
        if let Some(value) = self.target.get(name).filter(|value| !value.is_null()) {
            self.given.entry(name).or_insert_with(|| value.clone());
        }
    }

    pub fn text(&mut self, name: &str) -> Result<Option<String>, TaskError> {
        match self.take(name) {
            None => Ok(None),
            Some(Value::String(text)) if !text.is_empty() => Ok(Some(text)),
            Some(_) => Err(self.wrong(name, "text that is not empty")),
        }
    }

    pub fn required(&mut self, name: &str) -> Result<String, TaskError> {
        self.text(name)?.ok_or_else(|| self.wrong(name, "given"))
    }

    pub fn flag(&mut self, name: &str) -> Result<Option<bool>, TaskError> {
        let flag = |value: Value| value.as_bool().or_else(|| value.as_str()?.parse().ok());
        self.take(name).map(|value| flag(value).ok_or_else(|| self.wrong(name, "true or false"))).transpose()
    }

    pub fn duration(&mut self, name: &str) -> Result<Option<Duration>, TaskError> {
        let text = self.text(name)?;
        text.map(|text| humantime::parse_duration(&text).map_err(|_| self.wrong(name, "a duration such as 90s")))
            .transpose()
    }

    pub fn hash(&mut self, name: &str) -> Result<Fields, TaskError> {
        let value = match self.take(name) {
            Some(Value::String(text)) => values::structure(name, &text, &mut Vec::new())?,
            other => other.unwrap_or_else(|| Fields::new().into()),
        };
        if let Value::Object(entries) = value { Ok(entries) } else { Err(self.wrong(name, "a hash")) }
    }

    /// Refuses a parameter that nothing took. Those that start with `_` are Bolt's own.
    pub fn finish(&self) -> Result<(), TaskError> {
        let Some(name) = self.given.keys().find(|name| !name.starts_with('_')) else { return Ok(()) };
        let suggestion = nearest(name, self.asked_for.iter().map(String::as_str));
        let hint = suggestion.map_or_else(|| self.where_to_look(), |right| format!("did you mean `{right}`?"));
        Err(TaskError::new(format!("unknown parameter `{name}`"), hint))
    }

    pub fn wrong(&self, name: &str, expected: &str) -> TaskError {
        TaskError::new(format!("`{name}` must be {expected}"), self.where_to_look())
    }

    fn where_to_look(&self) -> String {
        format!("`bolt task show MODULE::{}` lists the parameters", self.task)
    }
}
