//! CEL's own operators and functions, applied to values that are already known.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use cel::common::ast::{CallExpr, Expr, LiteralValue};
use cel::objects::Key;
use cel::{Context, Env, ExecutionError, IdedExpr, extensions};
use serde_json::{Number, Value};
use windlass_catalog::nearest;

use super::evaluate::weight;
use super::{Fault, type_name};
use crate::limits::{SLOW_STEP_COST, STEP_COST};

pub(super) static ENVIRONMENT: LazyLock<Arc<Env>> = LazyLock::new(|| {
    let mut environment = Env::stdlib();
    for extension in [extensions::strings, extensions::lists, extensions::math, extensions::encoders] {
        environment.add_extension(extension).expect("the built-in extensions do not clash");
    }
    Arc::new(environment)
});

const COMMON_FUNCTIONS: [&str; 14] = [
    "ref",
    "lookup",
    "file",
    "secret",
    "size",
    "string",
    "int",
    "join",
    "split",
    "replace",
    "contains",
    "startsWith",
    "base64.encode",
    "base64.decode",
];

pub(super) fn literal(literal: &LiteralValue) -> Result<Value, Fault> {
    from_cel(&cel::Value::try_from(literal.to_val().as_ref()).map_err(|_| not_json())?)
}

/// What a call costs beyond reading its operands, for those whose work or result can be much larger.
pub(super) fn extra_cost(name: &str, operands: &[&Value]) -> usize {
    match (name, operands) {
        ("replace", [Value::String(text), Value::String(old), Value::String(new), ..]) => {
            text.matches(old.as_str()).count().saturating_mul(new.len())
        }
        ("split", [Value::String(text), Value::String(separator), ..]) => {
            text.matches(separator.as_str()).count() * STEP_COST
        }
        ("join", [Value::Array(items), Value::String(separator)]) => items.len().saturating_mul(separator.len()),
        ("lists.range", [count]) => {
            usize::try_from(count.as_u64().unwrap_or(0)).unwrap_or(usize::MAX).saturating_mul(STEP_COST)
        }
        ("distinct", [list @ Value::Array(items)]) => items.len().saturating_mul(weight(list)) / STEP_COST,
        ("indexOf" | "lastIndexOf", [Value::String(text), Value::String(sought), ..]) => {
            text.len().saturating_mul(sought.len()) / STEP_COST
        }
        ("matches", [Value::String(text), Value::String(pattern)]) => {
            // A counted repetition compiles to that many copies of what it repeats.
            let numbers = pattern.split(['{', ',', '}']).skip(1).filter_map(|number| number.parse::<usize>().ok());
            let size = numbers.fold(pattern.len(), |size, count| size.saturating_mul(count.max(1)));
            (text.len() + SLOW_STEP_COST).saturating_mul(size.min(SLOW_STEP_COST * 4)) / STEP_COST + SLOW_STEP_COST
        }
        _ => 0,
    }
}

/// Calls a function, or a method of the first operand. With `is_secret`, a fault quotes no value.
pub(super) fn call(name: &str, is_method: bool, operands: &[&Value], is_secret: bool) -> Result<Value, Fault> {
    let mut context = Context::with_env(ENVIRONMENT.clone());
    let mut arguments = Vec::new();
    for (position, operand) in operands.iter().enumerate() {
        let variable = format!("operand{position}");
        // JSON has no bytes, so text stands in for them.
        let operand = match (name, operand) {
            ("base64.encode", Value::String(text)) => cel::Value::Bytes(Arc::new(text.clone().into_bytes())),
            _ => to_cel(operand),
        };
        context.add_variable_from_value(variable.as_str(), operand);
        arguments.push(IdedExpr { id: 0, expr: Expr::Ident(variable) });
    }
    let target = is_method.then(|| Box::new(arguments.remove(0)));
    let call = IdedExpr { id: 0, expr: Expr::Call(CallExpr { func_name: name.to_owned(), target, args: arguments }) };
    from_cel(&context.resolve(&call).map_err(|error| explain(name, operands, &error, is_secret))?)
}

fn explain(name: &str, operands: &[&Value], error: &ExecutionError, is_secret: bool) -> Fault {
    let name = name.trim_matches(['_', '@']);
    match error {
        ExecutionError::UndeclaredReference(_) => Fault::new(
            format!("unknown function `{name}`"),
            match nearest(name, COMMON_FUNCTIONS) {
                Some(near) => format!("did you mean `{near}`?"),
                None => format!("the functions include {}", COMMON_FUNCTIONS.join(", ")),
            },
        ),
        ExecutionError::DivisionByZero(_) | ExecutionError::RemainderByZero(_) => {
            Fault::new("division by zero", "check the divisor")
        }
        ExecutionError::Overflow(..) => {
            Fault::new(format!("the result of `{name}` is too large"), "integers have 64 bits")
        }
        ExecutionError::FunctionError { message, .. } => Fault::new(
            if is_secret {
                format!("`{name}` failed on a secret value")
            } else {
                format!("`{name}` failed: {message}")
            },
            "check the values that it is given",
        ),
        _ => {
            let name_of = |value: &&Value| if value.is_f64() { "a decimal number" } else { type_name(value) };
            let types = operands.iter().map(name_of).collect::<Vec<_>>().join(" and ");
            Fault::new(format!("`{name}` does not work on {types}"), "convert with string(), int(), double() or bool()")
        }
    }
}

fn to_cel(value: &Value) -> cel::Value {
    match value {
        Value::Null => cel::Value::Null,
        Value::Bool(flag) => cel::Value::Bool(*flag),
        Value::Number(number) => {
            number.as_i64().map_or_else(|| cel::Value::Float(number.as_f64().unwrap_or(f64::NAN)), cel::Value::Int)
        }
        Value::String(text) => cel::Value::String(Arc::new(text.clone())),
        Value::Array(items) => cel::Value::List(Arc::new(items.iter().map(to_cel).collect())),
        Value::Object(map) => {
            map.iter().map(|(key, value)| (key.clone(), to_cel(value))).collect::<HashMap<_, _>>().into()
        }
    }
}

fn from_cel(value: &cel::Value) -> Result<Value, Fault> {
    Ok(match value {
        cel::Value::Null => Value::Null,
        cel::Value::Bool(flag) => (*flag).into(),
        cel::Value::Int(number) => (*number).into(),
        cel::Value::UInt(number) => (*number).into(),
        cel::Value::Float(number) => Number::from_f64(*number).ok_or_else(not_json)?.into(),
        cel::Value::String(text) => text.as_str().into(),
        cel::Value::Bytes(bytes) => std::str::from_utf8(bytes).map_err(|_| not_json())?.into(),
        cel::Value::List(items) => items.iter().map(from_cel).collect::<Result<_, _>>()?,
        cel::Value::Map(map) => {
            let mut entries = serde_json::Map::new();
            for (key, value) in map.map.iter() {
                let Key::String(key) = key else { return Err(not_json()) };
                entries.insert(key.to_string(), from_cel(value)?);
            }
            // The library's maps come in a different order each run.
            entries.sort_keys();
            entries.into()
        }
        _ => return Err(not_json()),
    })
}

fn not_json() -> Fault {
    Fault::new("this value cannot be written in a resource", "use text, finite numbers, booleans, lists and maps")
}
