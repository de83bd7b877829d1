//! Function calls: ours, and the way to CEL's own.

use cel::IdedExpr;
use cel::common::ast::{CallExpr, Expr, operators};
use serde_json::Value;
use windlass_model::{FieldPath, Marked, Reach};

use super::evaluate::{Evaluator, weight};
use super::term::Term;
use super::{Fault, Query, graft, standard, type_name};
use crate::limits::SLOW_STEP_COST;

/// Names before a dot that group functions and are not values.
const NAMESPACES: [&str; 7] = ["base64", "data", "lists", "math", "model", "strings", "vault"];

impl Evaluator<'_, '_> {
    pub(super) fn function(&mut self, call: &CallExpr) -> Result<Term, Fault> {
        let (name, target) = match call.target.as_deref() {
            Some(IdedExpr { expr: Expr::Ident(space), .. })
                if NAMESPACES.contains(&space.as_str()) && !self.is_local(space) =>
            {
                (format!("{space}.{}", call.func_name), None)
            }
            target => (call.func_name.clone(), target),
        };
        let usage = |example: &str| {
            Err(Fault::new(format!("wrong arguments for `{name}`"), format!("write {name}({example})")))
        };
        match (name.as_str(), target, &call.args[..]) {
            ("ref", None, [address]) => self.resource(address, Reach::Stack),
            ("lookup", None, [address]) => self.resource(address, Reach::Live),
            ("ref" | "lookup", ..) => usage("'Kind/namespace/name'"),
            ("file", None, [path]) => {
                let path = self.fixed_text(path)?;
                Ok(Term::shared(None, self.scope.file(&path)?))
            }
            ("file", ..) => usage("'path'"),
            ("secret", None, [value]) => self.secret(value),
            ("secret", ..) => usage("env.NAME"),
            ("vault.get", _, [vault, key]) => {
                let (vault, key) = (self.fixed_text(vault)?, self.fixed_text(key)?);
                self.taint(Term::plain(self.scope.vault_value(vault, key)?), true)
            }
            ("vault.get", ..) => usage("my-vault, KEY"),
            (_, None, arguments) if name.starts_with("data.") || name.starts_with("model.") => {
                let query = self.swamp_query(&name, arguments)?;
                self.ask(query)
            }
            _ => self.standard(&name, target, &call.args),
        }
    }

    /// An argument that says what to read, which has to be settled before anything is read and is shown in messages.
    pub(super) fn fixed(&mut self, argument: &IdedExpr) -> Result<Value, Fault> {
        let term = self.evaluate(argument)?;
        if term.has_unknown() || term.has_secret() {
            let message = "an address or a path cannot come from a secret or from another resource";
            let fault = Fault::new(message, "make it of text, `vars`, `env` and `cluster`");
            return Err(Fault { is_premature: !term.has_secret(), ..fault });
        }
        Ok(self.copy(term)?.value)
    }

    pub(super) fn fixed_text(&mut self, argument: &IdedExpr) -> Result<String, Fault> {
        match self.fixed(argument)? {
            Value::String(text) => Ok(text),
            other => {
                Err(Fault::new(format!("this argument must be text, not {}", type_name(&other)), "put it in quotes"))
            }
        }
    }

    fn resource(&mut self, address: &IdedExpr, reach: Reach) -> Result<Term, Fault> {
        let selector = self.fixed_text(address)?.parse();
        self.ask(Query::Resource(
            selector.map_err(|error| Fault::new(error, "for example, 'Service/shop/web'"))?,
            reach,
        ))
    }

    pub(super) fn ask(&mut self, query: Query) -> Result<Term, Fault> {
        let answer = (self.answers)(&query)?;
        // Each distinct query becomes a request, so a loop must not be able to make many thousands.
        self.charge(weight(&answer.value).max(SLOW_STEP_COST))?;
        self.asked.push(query);
        Ok(answer.into())
    }

    fn secret(&mut self, argument: &IdedExpr) -> Result<Term, Fault> {
        let outer = std::mem::replace(&mut self.is_discreet, true);
        let term = self.evaluate(argument);
        self.is_discreet = outer;
        let term = term?;
        if !term.is_unknown() && (term.value().is_null() || term.value() == "") {
            return Err(Fault::new(
                "this secret is empty",
                "set its value; an empty one is nearly always a missing one",
            ));
        }
        if !term.has_unknown() {
            self.scope.note_secret(term.value());
        }
        self.taint(term, true)
    }

    fn standard(&mut self, name: &str, target: Option<&IdedExpr>, arguments: &[IdedExpr]) -> Result<Term, Fault> {
        let mut operands = Vec::new();
        for operand in target.into_iter().chain(arguments) {
            operands.push(self.evaluate(operand)?);
        }
        if let (operators::ADD, [left, right]) = (name, &operands[..])
            && [left, right].iter().all(|list| list.value().is_array() && !list.is_unknown() && !list.is_secret())
        {
            let added = self.copy(right.clone())?;
            operands.truncate(1);
            return self.concatenate(operands.remove(0), &arguments[0], added);
        }
        if operands.iter().any(Term::has_unknown) {
            return Ok(Term::unknown());
        }
        let is_secret = operands.iter().any(Term::has_secret);
        let values: Vec<_> = operands.iter().map(Term::value).collect();
        if matches!(name, "string" | "format" | "join")
            && let Some(digits) = values.iter().find_map(|value| self.respelt_in(value))
        {
            return Err(digits.fault());
        }
        self.charge(values.iter().map(|value| weight(value)).sum())?;
        self.charge(standard::extra_cost(name, &values))?;
        let result = standard::call(name, target.is_some(), &values, is_secret || self.is_discreet)?;
        Ok(Term::plain(result).secret_if(is_secret))
    }

    /// Joins two lists, with each item keeping its own marks.
    fn concatenate(&mut self, left: Term, written: &IdedExpr, added: Marked) -> Result<Term, Fault> {
        // `map` and `filter` append to their accumulator once for each item, which must not copy it each time.
        let mut list = if self.release_accumulator(written) { left.into_marked() } else { self.copy(left)? };
        let Value::Array(mut items) = list.value.take() else { return Ok(Term::unknown()) };
        for index in 0..added.value.as_array().map_or(0, Vec::len) {
            let item = super::part(&added, &FieldPath(vec![index.into()]));
            items.push(graft(&mut list, &FieldPath(vec![items.len().into()]), item));
        }
        Ok(Marked { value: items.into(), ..list }.into())
    }
}
