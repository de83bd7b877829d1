//! CEL expressions in `${{ }}`.
//!
//! The `cel` crate parses, and supplies the operators and standard functions. The walk over the tree is ours, because
//! it has to carry secret and unknown marks, find references, keep map order stable and count its cost.

mod evaluate;
mod functions;
mod parse;
mod respelt;
mod scope;
mod sources;
mod standard;
mod swamp;
mod term;

use std::fmt::Display;

use serde_json::Value;
use windlass_model::{Code, FieldPath, Location, Marked, Problem, Reach, Selector, Step};

use self::evaluate::Evaluator;
use self::parse::{OPEN, Piece};
pub(crate) use self::respelt::Respelt;
pub use self::scope::Scope;
pub use self::sources::{expressions_in, sources};
pub use self::swamp::Search;
use crate::limits::NESTING;
use crate::yaml::{Place, literal_secret, nesting};

/// A value that an expression needs from outside the files.
#[derive(Clone, Debug, PartialEq)]
pub enum Query {
    /// `ref` or `lookup`.
    Resource(Selector, Reach),
    /// swamp's `data.latest`, `data.version` or `model[NAME].resource.state[DATA]`.
    Data {
        /// The definition's name.
        model: String,
        /// The name of one of its resources, or `current`.
        name: String,
        /// Which version, if not the latest.
        version: Option<u64>,
    },
    /// swamp's `model[NAME]`.
    Model(String),
    /// swamp's other `data` functions.
    Search(Search),
    /// swamp's `model.method`, with the model, the method and its inputs.
    Method(String, String, Marked),
}

/// Answers queries. Before anything exists, the answer is a value that is wholly unknown.
pub type Answers<'a> = dyn FnMut(&Query) -> Result<Marked, Fault> + 'a;

/// Why an expression has no value. It never quotes a secret.
#[derive(Clone, Debug)]
pub struct Fault {
    problem: Box<Problem>,
    is_premature: bool,
    is_local: bool,
}

impl Fault {
    /// What is wrong, and what to do.
    pub fn new(message: impl Display, hint: impl Display) -> Self {
        Problem::error(message).hint(hint).into()
    }

    /// Whether its only cause is that an argument is not known yet.
    pub fn is_premature(&self) -> bool {
        self.is_premature
    }

    /// Whether it would not happen on a machine that has some environment variable or secret.
    pub fn is_local(&self) -> bool {
        self.is_local
    }
}

impl From<Problem> for Fault {
    fn from(problem: Problem) -> Self {
        Self { problem: Box::new(problem), is_premature: false, is_local: false }
    }
}

impl From<Fault> for Problem {
    fn from(fault: Fault) -> Self {
        *fault.problem
    }
}

/// Where an expression is written.
#[derive(Clone)]
pub struct Occurrence {
    /// The field that holds it.
    pub path: FieldPath,
    written: String,
}

impl Occurrence {
    /// Its place, given where the expanded value was written.
    pub fn locate(&self, place: &Place) -> Location {
        place.piece(&self.path, &self.written)
    }
}

/// A value with its expressions replaced. One that failed is left unknown.
#[derive(Default)]
pub struct Expansion {
    /// The value.
    pub body: Marked,
    /// Each distinct query, with the first expression that made it.
    pub queries: Vec<(Query, Occurrence)>,
    /// The expressions that failed.
    pub faults: Vec<(Fault, Occurrence)>,
    /// The respelt variables that were taken as whole values.
    pub(crate) respelt: Respelt,
}

impl Expansion {
    /// The faults as errors, given where the expanded value was written.
    pub fn problems(&self, place: &Place) -> Vec<Problem> {
        self.faults
            .iter()
            .map(|(fault, site)| fault.problem.clone().code(Code::InvalidExpression).at(site.locate(place)))
            .collect()
    }
}

/// Whether there is an expression anywhere in a value.
pub fn has_expression(value: &Value) -> bool {
    match value {
        Value::String(text) => text.contains(OPEN),
        Value::Array(items) => items.iter().any(has_expression),
        Value::Object(map) => map.iter().any(|(key, value)| key.contains(OPEN) || has_expression(value)),
        _ => false,
    }
}

/// Expands a value that may not depend on any resource, such as a setting in `windlass.yaml`.
pub fn expand_now(value: &Value, scope: &Scope) -> Expansion {
    let hint = "use `ref` and `lookup` in the resource that needs the value";
    expand(value, scope, &mut |_| Err(Fault::new("this value is needed before any resource is read", hint)))
}

/// Replaces every expression in a value. What an expression yields is never expanded again.
pub fn expand(value: &Value, scope: &Scope, answers: &mut Answers) -> Expansion {
    let mut expander = Expander { evaluator: Evaluator::new(scope, answers), expansion: Expansion::default() };
    let mut value = value.clone();
    expander.walk(&mut value, &mut FieldPath::default());
    expander.expansion.body.value = value;
    expander.expansion
}

struct Expander<'a, 'b> {
    evaluator: Evaluator<'a, 'b>,
    expansion: Expansion,
}

impl Expander<'_, '_> {
    fn walk(&mut self, value: &mut Value, path: &mut FieldPath) {
        match value {
            Value::String(text) if text.contains(OPEN) => {
                let mut made = self.text(text, path).unwrap_or_else(Marked::wholly_unknown);
                if made.unknown.contains(&FieldPath::default()) {
                    made.value = text.as_str().into();
                    made.secret = literal_secret(text).map(|_| FieldPath::default()).into_iter().collect();
                }
                *value = graft(&mut self.expansion.body, path, made);
            }
            Value::Array(items) => {
                for (index, item) in items.iter_mut().enumerate() {
                    path.0.push(index.into());
                    self.walk(item, path);
                    path.0.pop();
                }
            }
            Value::Object(map) => {
                for (key, item) in map {
                    path.0.push(Step::Key(key.clone()));
                    if key.contains(OPEN) {
                        let hint = "make the whole map with one expression, as in `${{ {vars.key: 'value'} }}`";
                        self.fail(Fault::new("a key cannot hold an expression", hint), path, key);
                    }
                    self.walk(item, path);
                    path.0.pop();
                }
            }
            _ => {}
        }
    }

    fn text(&mut self, text: &str, path: &FieldPath) -> Option<Marked> {
        let pieces = parse::pieces(text).map_err(|fault| self.fail(fault, path, OPEN)).ok()?;
        if let [Piece::Expression(written)] = pieces[..] {
            let made = self.expression(written, path)?;
            if let Some(digits) = self.evaluator.respelt_in(&made.value).filter(|_| !made.value.is_array()) {
                self.expansion.respelt.insert(path.clone(), digits.clone());
            }
            return Some(made);
        }
        let (mut joined, mut is_secret, mut is_known) = (String::new(), false, true);
        for piece in pieces {
            let written = match piece {
                Piece::Text(text) => {
                    joined.push_str(text);
                    continue;
                }
                Piece::Expression(written) => written,
            };
            let Some(made) = self.expression(written, path).filter(|made| made.unknown.is_empty()) else {
                is_known = false;
                continue;
            };
            if let Some(fault) = self.evaluator.respelt_in(&made.value).map(respelt::Digits::fault) {
                self.fail(fault, path, written);
                is_known = false;
                continue;
            }
            is_secret |= !made.secret.is_empty();
            match &made.value {
                Value::String(text) => joined.push_str(text),
                Value::Number(number) => joined.push_str(&respelt::as_text(number)),
                Value::Bool(flag) => joined.push_str(&flag.to_string()),
                other => {
                    let message = format!("this expression is inside text, and yields {}", type_name(other));
                    let hint = "pick one field or item, use `.join(',')`, or make the expression the whole value";
                    self.fail(Fault::new(message, hint), path, written);
                    is_known = false;
                }
            }
        }
        let secret = is_secret.then(FieldPath::default).into_iter().collect();
        is_known.then(|| Marked { value: joined.into(), secret, unknown: Vec::new() })
    }

    fn expression(&mut self, written: &str, path: &FieldPath) -> Option<Marked> {
        if self.evaluator.is_spent() || self.expansion.faults.len() >= crate::limits::PROBLEMS_PER_FILE {
            return None;
        }
        let result = self.evaluator.run(written).and_then(|made| match path.0.len() + nesting(&made.value) {
            ..=NESTING => Ok(made),
            _ => Err(Fault::new(format!("the result is nested past the limit of {NESTING} levels"), "flatten it")),
        });
        for query in std::mem::take(&mut self.evaluator.asked) {
            if !self.expansion.queries.iter().any(|(known, _)| *known == query) {
                self.expansion.queries.push((query, Occurrence { path: path.clone(), written: written.to_owned() }));
            }
        }
        result.map_err(|fault| self.fail(fault, path, written)).ok()
    }

    fn fail(&mut self, fault: Fault, path: &FieldPath, written: &str) {
        if self.expansion.faults.len() < crate::limits::PROBLEMS_PER_FILE {
            self.expansion.faults.push((fault, Occurrence { path: path.clone(), written: written.to_owned() }));
        }
    }
}

/// Moves a part's marks into the whole, below `path`, and returns the value to put there.
pub fn graft(whole: &mut Marked, path: &FieldPath, part: Marked) -> Value {
    let below = |mark: FieldPath| FieldPath(path.0.iter().cloned().chain(mark.0).collect());
    whole.secret.extend(part.secret.into_iter().map(below));
    whole.unknown.extend(part.unknown.into_iter().map(below));
    part.value
}

/// A copy of the part of a value at `path`, with the marks that touch it.
pub fn part(whole: &Marked, path: &FieldPath) -> Marked {
    let within = |marks: &[FieldPath]| {
        let touching = marks.iter().filter(|mark| mark.overlaps(path));
        touching.map(|mark| FieldPath(mark.0.get(path.0.len()..).unwrap_or_default().to_vec())).collect()
    };
    let value = path.get(&whole.value).cloned().unwrap_or_default();
    Marked { value, secret: within(&whole.secret), unknown: within(&whole.unknown) }
}

/// A value's type, for a message.
pub fn type_name(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "a boolean",
        Value::Number(_) => "a number",
        Value::String(_) => "text",
        Value::Array(_) => "a list",
        Value::Object(_) => "a map",
    }
}
