//! What swamp adds to CEL: two spellings that are not CEL, `model[NAME]`, and the `data` functions.

use std::borrow::Cow;
use std::sync::LazyLock;

use cel::IdedExpr;
use cel::common::ast::{Expr, operators};
use regex::{Captures, Regex};
use serde_json::{Value, json};

use super::evaluate::Evaluator;
use super::{Fault, Query};

/// A look through the recorded results.
#[derive(Clone, Debug, PartialEq)]
pub enum Search {
    /// `data.listVersions`, with a model and the name of its data.
    Versions(String, String),
    /// `data.query`, with a condition and what to take from each record. Both are CEL.
    Matching(String, Option<String>),
    /// `data.findByTag`, with a key and a value.
    Tagged(String, String),
    /// `data.findBySpec`, with a model and the name of a spec.
    OfSpec(String, String),
}

const USAGES: [(&str, &str); 7] = [
    ("data.latest", "'model', 'current'"),
    ("data.version", "'model', 'current', 1"),
    ("data.listVersions", "'model', 'current'"),
    ("data.query", "'modelName == \"site\"'"),
    ("data.findByTag", "'key', 'value'"),
    ("data.findBySpec", "'model', 'state'"),
    ("model.method", "'model', 'get'"),
];

/// Puts quotes around the arguments of `vault.get`, and brackets around a model's name that has a hyphen.
pub(super) fn as_cel(source: &str) -> Cow<'_, str> {
    static SPELLING: LazyLock<Regex> = LazyLock::new(|| {
        // Text in quotes is matched too, so that nothing is found inside it.
        let text = r#""(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'"#;
        let literal = r#"\s*("[^"]*"|'[^']*'|`[^`]*`|[^\s,()"'`]+)\s*"#;
        let model = r"model\.([A-Za-z0-9_]+(?:-[A-Za-z0-9_]+)+)\.(input|definition|resource)";
        Regex::new(&format!(r"{text}|vault\.get\({literal},{literal}\)|(?-u:\b){model}")).expect("the pattern is valid")
    });
    if !source.contains("vault.") && !source.contains("model.") {
        return source.into();
    }
    let quoted = |literal: &str| match literal.starts_with(['"', '\'', '`']) {
        true => Value::from(&literal[1..literal.len() - 1]),
        false => Value::from(literal),
    };
    SPELLING.replace_all(source, |found: &Captures| match (found.get(1), found.get(3)) {
        (Some(vault), _) => format!("vault.get({}, {})", quoted(vault.as_str()), quoted(&found[2])),
        (_, Some(model)) => format!("model['{}'].{}", model.as_str(), &found[4]),
        _ => found[0].to_owned(),
    })
}

/// What follows a dot, or stands in brackets.
enum Key<'t> {
    Field(&'t str),
    Index(&'t IdedExpr),
}

/// The keys of an expression such as `model.a['b']`, if it starts at `model` and has at most `most` of them.
fn keys_from_model(tree: &IdedExpr, most: usize) -> Option<Vec<Key<'_>>> {
    let (operand, key) = match &tree.expr {
        Expr::Ident(name) if name == "model" => return Some(Vec::new()),
        Expr::Select(select) if !select.test => (&*select.operand, Key::Field(&select.field)),
        Expr::Call(call) if call.func_name == operators::INDEX => (call.args.first()?, Key::Index(call.args.get(1)?)),
        _ => return None,
    };
    let mut keys = keys_from_model(operand, most.checked_sub(1)?)?;
    keys.push(key);
    Some(keys)
}

impl Evaluator<'_, '_> {
    /// The query behind `model[NAME]`. With `.resource.state[DATA]` it is that of `data.latest`, so that a plan knows
    /// which resource to wait for.
    pub(super) fn model_query(&mut self, tree: &IdedExpr) -> Option<Result<Query, Fault>> {
        match &keys_from_model(tree, 4).filter(|_| !self.is_local("model"))?[..] {
            [model] => Some(self.key(model).map(Query::Model)),
            [model, Key::Field("resource"), spec, name] => Some(self.resource_query(model, spec, name)),
            _ => None,
        }
    }

    fn resource_query(&mut self, model: &Key, spec: &Key, name: &Key) -> Result<Query, Fault> {
        let (model, spec, name) = (self.key(model)?, self.key(spec)?, self.key(name)?);
        if spec != "state" {
            let hint = format!("write model['{model}'].resource.state.current.attributes");
            return Err(Fault::new(format!("`{model}` has no resource `{spec}`"), hint));
        }
        Ok(Query::Data { model, name, version: None })
    }

    fn key(&mut self, key: &Key) -> Result<String, Fault> {
        match key {
            Key::Field(name) => Ok((*name).to_owned()),
            Key::Index(index) => self.fixed_text(index),
        }
    }

    /// The query behind a function of `data` or `model`.
    pub(super) fn swamp_query(&mut self, function: &str, arguments: &[IdedExpr]) -> Result<Query, Fault> {
        let usage = || match USAGES.iter().find(|(known, _)| *known == function) {
            Some((_, example)) => {
                Fault::new(format!("wrong arguments for `{function}`"), format!("write {function}({example})"))
            }
            None => {
                let hint = format!("swamp's functions are {}", USAGES.map(|(known, _)| known).join(", "));
                Fault::new(format!("unknown function `{function}`"), hint)
            }
        };
        let (texts, last) = arguments.split_at(arguments.len().min(2));
        let texts = texts.iter().map(|text| self.fixed_text(text)).collect::<Result<Vec<_>, _>>()?;
        let mut texts = texts.into_iter();
        Ok(match (function, texts.next().ok_or_else(usage)?, texts.next(), last) {
            ("data.latest", model, Some(name), []) => Query::Data { model, name, version: None },
            ("data.version", model, Some(name), [version]) => {
                Query::Data { model, name, version: Some(self.fixed(version)?.as_u64().ok_or_else(usage)?) }
            }
            ("data.listVersions", model, Some(name), []) => Query::Search(Search::Versions(model, name)),
            ("data.query", condition, selection, []) => Query::Search(Search::Matching(condition, selection)),
            ("data.findByTag", key, Some(value), []) => Query::Search(Search::Tagged(key, value)),
            ("data.findBySpec", model, Some(spec), []) => Query::Search(Search::OfSpec(model, spec)),
            ("model.method", model, Some(method), []) => Query::Method(model, method, json!({}).into()),
            ("model.method", model, Some(method), [inputs]) => {
                let inputs = self.evaluate(inputs)?;
                if !inputs.value().is_object() && !inputs.is_unknown() {
                    return Err(Fault::new("a method's inputs must be a map", "write them as {'name': value}"));
                }
                Query::Method(model, method, self.copy(inputs)?)
            }
            _ => return Err(usage()),
        })
    }
}
