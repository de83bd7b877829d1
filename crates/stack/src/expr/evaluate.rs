//! Walks an expression's tree.

use cel::IdedExpr;
use cel::common::ast::{CallExpr, ComprehensionExpr, EntryExpr, Expr, MapExpr, operators};
use serde_json::{Map, Value};
use windlass_catalog::nearest;
use windlass_model::{FieldPath, Marked, Step};

use super::respelt::Digits;
use super::term::Term;
use super::{Answers, Fault, Query, Scope, graft, parse, standard, type_name};
use crate::budget::Cost;
use crate::limits::{EXPRESSION_COST, EXPRESSION_DEPTH, SLOW_STEP_COST, STEP_COST};

/// Evaluates the expressions of one document, which share a budget.
pub(super) struct Evaluator<'a, 'b> {
    pub scope: &'a Scope,
    pub answers: &'a mut Answers<'b>,
    /// The queries made since this was last emptied.
    pub asked: Vec<Query>,
    /// Inside the argument of `secret()`, where even a misspelt name may be the secret.
    pub is_discreet: bool,
    /// The variables of the enclosing `map`, `filter` and other macros, innermost last.
    locals: Vec<(String, Term)>,
    /// The respelt variables that the present expression has read.
    respelt: Vec<Digits>,
    cost: usize,
    depth: usize,
}

impl<'a, 'b> Evaluator<'a, 'b> {
    pub fn new(scope: &'a Scope, answers: &'a mut Answers<'b>) -> Self {
        Self {
            scope,
            answers,
            asked: Vec::new(),
            is_discreet: false,
            locals: Vec::new(),
            respelt: Vec::new(),
            cost: 0,
            depth: 0,
        }
    }

    pub fn run(&mut self, written: &str) -> Result<Marked, Fault> {
        self.charge(SLOW_STEP_COST)?;
        self.respelt.clear();
        let tree = self.scope.parse(written)?;
        let term = self.evaluate(&tree)?;
        self.copy(term)
    }

    pub fn is_spent(&self) -> bool {
        self.cost > EXPRESSION_COST
    }

    pub fn charge(&mut self, cost: usize) -> Result<(), Fault> {
        self.cost = self.cost.saturating_add(cost);
        if self.is_spent() {
            let message = "this document's expressions do more work than the limit allows";
            return Err(Fault::new(message, "use fewer nested loops and smaller values"));
        }
        Ok(self.scope.budget().charge(Cost::Work, cost)?)
    }

    /// A term's own value, paid for by its size.
    pub fn copy(&mut self, term: Term) -> Result<Marked, Fault> {
        self.charge(weight(term.value()))?;
        Ok(term.into_marked())
    }

    pub fn evaluate(&mut self, tree: &IdedExpr) -> Result<Term, Fault> {
        self.charge(STEP_COST)?;
        if self.depth > EXPRESSION_DEPTH {
            return Err(parse::too_deep());
        }
        self.depth += 1;
        let result = match self.model_query(tree) {
            Some(query) => query.and_then(|query| self.ask(query)),
            None => self.by_kind(tree),
        };
        self.depth -= 1;
        if let Some(digits) = result.as_ref().ok().and_then(|term| term.respelt(self.scope))
            && !self.respelt.iter().any(|known| known.read == digits.read)
        {
            self.respelt.push(digits.clone());
        }
        result
    }

    fn by_kind(&mut self, tree: &IdedExpr) -> Result<Term, Fault> {
        match &tree.expr {
            Expr::Literal(literal) => standard::literal(literal).map(Term::plain),
            Expr::Ident(name) => self.name(name),
            Expr::Select(select) => self.evaluate(&select.operand).and_then(|operand| match select.test {
                true => self.has(&operand, &select.field),
                false => self.select(&operand, Step::Key(select.field.clone())),
            }),
            Expr::List(list) => self.list(&list.elements),
            Expr::Map(map) => self.map(map),
            Expr::Call(call) => self.operator(call),
            Expr::Comprehension(fold) => self.fold(fold),
            Expr::Struct(_) | Expr::Unspecified => Err(Fault::new("there are no message types", "write a map instead")),
        }
    }

    /// The respelt variable that a value, or an item of a list, came from.
    pub fn respelt_in(&self, value: &Value) -> Option<&Digits> {
        match value {
            Value::Number(_) | Value::Bool(_) => self.respelt.iter().find(|digits| digits.read == *value),
            Value::Array(items) => items.iter().find_map(|item| self.respelt_in(item)),
            _ => None,
        }
    }

    pub fn is_local(&self, name: &str) -> bool {
        self.locals.iter().any(|(local, _)| local == name)
    }

    /// If this names a loop's accumulator, lets go of its value, which the step in progress is about to replace.
    pub fn release_accumulator(&mut self, tree: &IdedExpr) -> bool {
        let Expr::Ident(name) = &tree.expr else { return false };
        let accumulator = self.locals.iter_mut().rfind(|(local, _)| local == name && local.starts_with('@'));
        accumulator.map(|(_, term)| *term = Term::unknown()).is_some()
    }

    fn name(&mut self, name: &str) -> Result<Term, Fault> {
        if let Some((_, term)) = self.locals.iter().rfind(|(local, _)| local == name) {
            return Ok(term.clone());
        }
        if let Some((name, value)) = self.scope.get(name) {
            return Ok(Term::shared(Some(name), value));
        }
        let hint = match (name, nearest(name, self.scope.names())) {
            ("cluster", _) => "give this source a `cluster` in windlass.yaml".to_owned(),
            ("model", _) => "write model['NAME'].resource.state.current.attributes".to_owned(),
            (_, Some(near)) => format!("did you mean `{near}`?"),
            _ => format!(
                "the names here are {}; text needs quotes, and a key with a hyphen is written `vars['a-b']`",
                self.scope.names().collect::<Vec<_>>().join(", ")
            ),
        };
        Err(Fault::new(if self.is_discreet { "unknown name".into() } else { format!("unknown name `{name}`") }, hint))
    }

    fn select(&mut self, operand: &Term, step: Step) -> Result<Term, Fault> {
        if let (true, Step::Key(variable)) = (operand.is_variables(), &step) {
            self.scope.note_use(variable);
        }
        operand.select(step)
    }

    fn has(&mut self, operand: &Term, field: &str) -> Result<Term, Fault> {
        Ok(match self.select(operand, field.into()) {
            Ok(selected) if selected.is_unknown() => Term::unknown(),
            found => Term::plain(found.is_ok()).secret_if(operand.is_secret()),
        })
    }

    fn index(&mut self, operand: &IdedExpr, index: &IdedExpr) -> Result<Term, Fault> {
        let (operand, index) = (self.evaluate(operand)?, self.evaluate(index)?);
        let step = match (index.value(), operand.value()) {
            _ if index.is_unknown() => return Ok(Term::unknown()),
            (Value::String(key), _) => Step::Key(key.clone()),
            (key @ (Value::Number(_) | Value::Bool(_)), Value::Object(_)) => Step::Key(key.to_string()),
            (other, _) => {
                other.as_u64().and_then(|index| usize::try_from(index).ok()).map(Step::Index).ok_or_else(|| {
                    Fault::new(format!("this index is {}", type_name(other)), "use text, or a whole number from 0")
                })?
            }
        };
        match self.select(&operand, step) {
            Ok(selected) => self.taint(selected, index.is_secret()),
            Err(_) if index.is_secret() => Err(Fault::new("there is nothing at this secret index", "check its value")),
            Err(fault) => Err(fault),
        }
    }

    pub fn taint(&mut self, term: Term, is_secret: bool) -> Result<Term, Fault> {
        if is_secret {
            self.charge(weight(term.value()))?;
        }
        Ok(term.secret_if(is_secret))
    }

    fn list(&mut self, elements: &[IdedExpr]) -> Result<Term, Fault> {
        let (mut list, mut items) = (Marked::default(), Vec::new());
        for (index, element) in elements.iter().enumerate() {
            let item = self.evaluate(element)?;
            items.push(graft(&mut list, &FieldPath(vec![index.into()]), self.copy(item)?));
        }
        Ok(Marked { value: items.into(), ..list }.into())
    }

    fn map(&mut self, map: &MapExpr) -> Result<Term, Fault> {
        let (mut marked, mut entries) = (Marked::default(), Map::new());
        let (mut is_known, mut is_secret) = (true, false);
        for entry in &map.entries {
            let EntryExpr::MapEntry(entry) = &entry.expr else { continue };
            let (key, value) = (self.evaluate(&entry.key)?, self.evaluate(&entry.value)?);
            is_known &= !key.is_unknown();
            is_secret |= key.is_secret();
            let key = match self.copy(key)?.value {
                _ if !is_known => continue,
                Value::String(key) => key,
                key @ (Value::Number(_) | Value::Bool(_)) => key.to_string(),
                other => return Err(Fault::new(format!("a key cannot be {}", type_name(&other)), "use text")),
            };
            let value = graft(&mut marked, &FieldPath::keys([key.as_str()]), self.copy(value)?);
            if entries.insert(key, value).is_some() {
                return Err(Fault::new("this map has the same key twice", "remove one of them"));
            }
        }
        Ok(if is_known {
            Term::from(Marked { value: entries.into(), ..marked }).secret_if(is_secret)
        } else {
            Term::unknown()
        })
    }

    /// The operators that do not need all of their operands. The rest are functions.
    fn operator(&mut self, call: &CallExpr) -> Result<Term, Fault> {
        match (call.func_name.as_str(), &call.args[..]) {
            (operators::INDEX, [operand, index]) => self.index(operand, index),
            (operators::LOGICAL_AND, [left, right]) => self.logical(left, right, false),
            (operators::LOGICAL_OR, [left, right]) => self.logical(left, right, true),
            (operators::CONDITIONAL, [condition, then, otherwise]) => {
                let condition = self.evaluate(condition)?;
                if condition.is_unknown() {
                    return self.explore(&[then, otherwise]);
                }
                let chosen = self.evaluate(if truth(&condition)? { then } else { otherwise })?;
                self.taint(chosen, condition.is_secret())
            }
            _ => self.function(call),
        }
    }

    /// `&&` or `||`, which either side settles by being `decisive`.
    fn logical(&mut self, left: &IdedExpr, right: &IdedExpr, decisive: bool) -> Result<Term, Fault> {
        let left = self.evaluate(left)?;
        if left.is_unknown() {
            return self.explore(&[right]);
        }
        if truth(&left)? == decisive {
            return Ok(left);
        }
        let right = self.evaluate(right)?;
        if !right.is_unknown() {
            truth(&right)?;
        }
        Ok(right.secret_if(left.is_secret()))
    }

    /// Visits branches that may or may not be taken later, to learn what they refer to. Their faults can wait.
    fn explore(&mut self, branches: &[&IdedExpr]) -> Result<Term, Fault> {
        for branch in branches {
            _ = self.evaluate(branch);
        }
        self.charge(0).map(|()| Term::unknown())
    }

    /// `map`, `filter`, `all` and the other macros, which the parser turns into a loop with an accumulator.
    fn fold(&mut self, fold: &ComprehensionExpr) -> Result<Term, Fault> {
        let (range, start) = (self.evaluate(&fold.iter_range)?, self.evaluate(&fold.accu_init)?);
        let outer = self.locals.len();
        self.locals.extend([(fold.accu_var.clone(), start), (fold.iter_var.clone(), Term::unknown())]);
        let result =
            if range.is_unknown() { self.explore(&[&fold.loop_step]) } else { self.repeat(fold, &range, outer) };
        self.locals.truncate(outer);
        self.taint(result?, range.is_secret())
    }

    fn repeat(&mut self, fold: &ComprehensionExpr, range: &Term, accumulator: usize) -> Result<Term, Fault> {
        let items: Vec<Term> = match range.value() {
            Value::Array(items) => (0..items.len()).map(|index| range.at(index)).collect(),
            Value::Object(map) => {
                map.keys().map(|key| Term::plain(key.as_str()).secret_if(range.is_secret())).collect()
            }
            other => return Err(Fault::new(format!("cannot loop over {}", type_name(other)), "use a list or a map")),
        };
        self.charge(items.len() * STEP_COST)?;
        for item in items {
            self.locals[accumulator + 1].1 = item;
            let proceed = self.evaluate(&fold.loop_cond)?;
            if !proceed.is_unknown() && !truth(&proceed)? {
                break;
            }
            self.locals[accumulator].1 = self.evaluate(&fold.loop_step)?;
        }
        self.evaluate(&fold.result)
    }
}

fn truth(term: &Term) -> Result<bool, Fault> {
    term.value().as_bool().ok_or_else(|| {
        Fault::new(
            format!("a condition must be true or false, not {}", type_name(term.value())),
            "compare it with something",
        )
    })
}

/// What it costs to make a value.
pub(super) fn weight(value: &Value) -> usize {
    STEP_COST
        + match value {
            Value::String(text) => text.len(),
            Value::Array(items) => items.iter().map(weight).sum(),
            Value::Object(map) => map.iter().map(|(key, value)| STEP_COST + key.len() + weight(value)).sum(),
            _ => 0,
        }
}
