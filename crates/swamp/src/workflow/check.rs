//! Finds what is wrong with a workflow before anything runs. Its inputs and all results count as unknown, so that
//! nothing is refused that some run could get through.

use std::collections::HashSet;

use serde_json::{Value, json};
use windlass_catalog::{nearest, snake_case};
use windlass_model::{Code, Failure, FieldPath, Marked, Problem};
use windlass_stack::expr::{Query, Scope, Search, expand, expressions_in, has_expression};
use windlass_stack::{Field, distinct};

use super::execute::scope_of;
use super::file::{Step, Task, Workflow, Workflows};
use super::for_each::instances;
use super::{DEEPEST, Run, order};
use crate::{Definition, Direct, Input, Rehearsal, Repository, inputs};

/// Knows the methods, which are the provider's.
pub trait Judge {
    /// The arguments that a kind's method takes, and whether it reads the definition's body.
    fn method(&self, kind: &str, method: &str) -> Result<(Vec<String>, bool), Problem>;

    /// What is wrong with a body as the input of a method.
    fn body(&self, method: &str, rehearsal: Rehearsal) -> Vec<Problem>;
}

/// The problems of a workflow and of those that it calls.
pub fn check(repository: &Repository, workflows: &Workflows, workflow: &Workflow, judge: &dyn Judge) -> Vec<Problem> {
    let (repository, (seen, problems)) = (repository.clone(), Default::default());
    let mut checker =
        Checker { repository, workflows, judge, seen, problems, makes_models: false, may_be_skipped: false };
    checker.workflow(workflow, &[]);
    let secrets = checker.repository.scope.secrets();
    checker.problems.iter_mut().for_each(|problem| secrets.scrub_problem(problem));
    distinct(checker.problems)
}

struct Checker<'a> {
    /// With the definitions that the steps so far would make.
    repository: Repository,
    workflows: &'a Workflows,
    judge: &'a dyn Judge,
    /// Each workflow that was checked, with its depth.
    seen: HashSet<(&'a str, usize)>,
    /// Whether a step so far makes a model whose name is not known.
    makes_models: bool,
    /// Whether the step in hand has a guard, which may be there because a variable or a secret is missing.
    may_be_skipped: bool,
    problems: Vec<Problem>,
}

impl<'a> Checker<'a> {
    fn workflow(&mut self, workflow: &'a Workflow, callers: &[&str]) {
        self.problems.extend(workflow.problems.iter().cloned());
        if workflow.problems.iter().any(Problem::is_error) || !self.seen.insert((&workflow.name, callers.len())) {
            return;
        }
        let mut run =
            Marked::clone(&scope_of(&Run::default(), &self.repository.scope).get("run").unwrap_or_default().1);
        run.unknown =
            run.value.as_object().into_iter().flatten().map(|(key, _)| FieldPath::keys([key.as_str()])).collect();
        let mut scope = self.repository.scope.with("run", run);
        for name in ["inputs", "workflowRunId"] {
            scope = scope.with(name, Marked::wholly_unknown());
        }
        let callers = [callers, &[workflow.name.as_str()]].concat();
        for job in order::levels(&Vec::from_iter(workflow.jobs.iter().map(|job| &job.position))).concat() {
            let steps = &workflow.jobs[job].steps;
            for step in order::levels(&Vec::from_iter(steps.iter().map(|step| &step.position))).concat() {
                self.input_names(&steps[step].written, workflow);
                let checked = self.step(&steps[step], &scope, &callers);
                self.problems.extend(checked.err().into_iter().flat_map(|Failure(problems)| problems));
            }
        }
    }

    /// A workflow may be given inputs that it does not declare, so only what looks like a slip is refused.
    fn input_names(&mut self, field: &Field, workflow: &Workflow) {
        match &field.value {
            Value::Object(map) => map.keys().for_each(|key| self.input_names(&field.get(key), workflow)),
            Value::Array(_) => field.items().iter().for_each(|item| self.input_names(item, workflow)),
            text if has_expression(text) || field.name == "expr" => {
                let code = if has_expression(text) { json!(expressions_in(text)) } else { text.clone() };
                let declared = workflow.inputs.names();
                for name in inputs::used(&code) {
                    let undeclared = (!declared.is_empty() && !declared.contains(&name)).then(|| {
                        Problem::warning(format!("the input `{name}` is not declared")).hint("add it to `inputs`")
                    });
                    let problem = workflow.inputs.check_name(&name).err().or(undeclared);
                    self.problems.extend(problem.map(|it| it.at(field.place.piece(&FieldPath::default(), &name))));
                }
            }
            _ => {}
        }
    }

    fn step(&mut self, step: &Step, scope: &Scope, callers: &[&str]) -> Result<(), Failure> {
        self.may_be_skipped = false;
        let items = step.for_each.as_ref().map(|(_, items)| self.evaluate(items, scope)).transpose()?;
        for instance in instances(step, items.as_ref(), scope)? {
            self.may_be_skipped = false;
            step.guard.as_ref().map(|guard| self.evaluate(guard, &instance.scope)).transpose()?;
            self.may_be_skipped = step.guard.is_some();
            self.task(&step.task, &instance.scope, callers)?;
        }
        Ok(())
    }

    fn task(&mut self, task: &Task, scope: &Scope, callers: &[&str]) -> Result<(), Failure> {
        match task {
            Task::Method { .. } => self.method(task, scope),
            Task::Approval { prompt, .. } => self.evaluate(prompt, scope).map(drop),
            Task::Assert { condition, message, .. } => {
                self.evaluate(condition, scope).and(self.evaluate(message, scope)).map(drop)
            }
            Task::Workflow { name: written, inputs } => {
                let given = as_map(inputs, self.evaluate(inputs, scope)?)?;
                let Some(name) = as_name(written, self.evaluate(written, scope)?)? else { return Ok(()) };
                let called = self.workflows.get(&name).map_err(|problem| problem.at(written.place.value()))?;
                if callers.len() > DEEPEST || callers.contains(&called.name.as_str()) {
                    return Err(too_deep(callers, &called.name).at(written.place.value()).into());
                }
                self.workflow(called, callers);
                for (name, _) in Input::entries(&given) {
                    called.inputs.check_name(&name).map_err(|problem| problem.at(inputs.get(&name).place.key()))?;
                }
                let here =
                    |problem: Problem| problem.at(if inputs.is_absent() { written } else { inputs }.place.value());
                match given.unknown.contains(&FieldPath::default()) {
                    true => Ok(()),
                    false => {
                        called.inputs.apply(given).map(drop).map_err(|it| Failure(it.into_iter().map(here).collect()))
                    }
                }
            }
        }
    }

    fn method(&mut self, task: &Task, scope: &Scope) -> Result<(), Failure> {
        let Task::Method { model, model_type, method, inputs, arguments } = task else { return Ok(()) };
        let name = |field: &Field| Ok::<_, Failure>(as_name(field, self.evaluate(field, scope)?)?);
        let entries = |field: &Field| Ok::<_, Failure>(as_map(field, self.evaluate(field, scope)?)?);
        let (model_name, method_name, given, global) =
            (name(model)?, name(method)?, entries(inputs)?, entries(arguments)?);
        let is_open = [&given, &global].iter().any(|map| map.unknown.contains(&FieldPath::default()));
        let mut given = Input::entries(&given);
        let definition = match (model_type, &model_name) {
            (None, None) => return Ok(()),
            (None, Some(name)) if self.makes_models && self.repository.definition(name).is_err() => return Ok(()),
            (None, Some(name)) => self.repository.definition(name).map_err(|it| it.at(model.place.value()))?.clone(),
            (Some(written), _) => {
                let Some(model_type) = name(written)? else { return Ok(()) };
                let place = if arguments.is_absent() { inputs } else { arguments }.place.clone();
                let (name, arguments) =
                    (model_name.as_deref().unwrap_or("any"), (!arguments.is_absent()).then_some(global));
                let has_unknown =
                    arguments.iter().any(|it| !it.unknown.is_empty()) || given.iter().any(|(_, it)| it.is_unknown());
                let made =
                    self.repository.define(Direct { model_type: &model_type, name, arguments, place }, &mut given);
                let made =
                    made.map_err(
                        |problem| if problem.location.is_some() { problem } else { problem.at(written.place.value()) },
                    )?;
                self.makes_models |= model_name.is_none() || is_open || has_unknown;
                if model_name.is_none() || is_open || has_unknown {
                    return self.arguments(&made, method_name.as_deref(), method, &given, inputs).map(drop);
                }
                self.repository.insert(made.clone());
                made
            }
        };
        definition.require_kind().map_err(|problem| problem.at(model.place.value()))?;
        let needs_body = self.arguments(&definition, method_name.as_deref(), method, &given, inputs)?;
        let Some(method) = method_name.filter(|_| !is_open) else { return Ok(()) };
        let rehearsal = self.repository.rehearse(&definition, (&method, needs_body), &given, &|_| self.makes_models);
        let problems = rehearsal.map_err(Failure)?.map(|rehearsal| self.judge.body(&method, rehearsal));
        self.problems.extend(problems.into_iter().flatten().filter(Problem::is_error));
        Ok(())
    }

    /// Checks the method's name and those of its inputs. Returns whether it reads the definition's body.
    fn arguments(
        &self,
        definition: &Definition,
        method: Option<&str>,
        written: &Field,
        given: &[(String, Input)],
        inputs: &Field,
    ) -> Result<bool, Failure> {
        let Some(method) = method else { return Ok(false) };
        let taken = self.judge.method(definition.require_kind()?, method);
        let (mut known, needs_body) = taken.map_err(|problem| problem.at(written.place.value()))?;
        known.extend(definition.inputs());
        let Some((name, _)) = given.iter().find(|(name, _)| !known.iter().any(|it| snake_case(it) == snake_case(name)))
        else {
            return Ok(needs_body);
        };
        let near = nearest(name, known.iter().map(String::as_str)).map(|near| format!("did you mean `{near}`?"));
        let problem =
            Problem::error(format!("neither `{}` nor its method `{method}` has an input `{name}`", definition.name));
        let hint = near.unwrap_or(format!("they take {}", known.join(", ")));
        Err(problem.code(Code::UnknownField).hint(hint).at(inputs.get(name).place.key()).into())
    }

    fn evaluate(&self, field: &Field, scope: &Scope) -> Result<Marked, Failure> {
        let mut expansion = expand(&field.value, scope, &mut |query| {
            let (model, method) = match query {
                Query::Method(model, method, _) => (model, Some(method)),
                Query::Data { model, .. } | Query::Model(model) => (model, None),
                Query::Search(Search::Versions(model, _) | Search::OfSpec(model, _)) => (model, None),
                Query::Search(_) | Query::Resource(..) => return Ok(Marked::wholly_unknown()),
            };
            match (self.repository.definition(model), method) {
                (Ok(definition), Some(method)) => drop(self.judge.method(definition.require_kind()?, method)?),
                // A guard may ask for the data of the model that its own step makes.
                (Err(problem), _) if !self.makes_models && !self.workflows.may_make(model) => {
                    return Err(problem.into());
                }
                _ => {}
            }
            Ok(Marked::wholly_unknown())
        });
        expansion.faults.retain(|(fault, _)| !(fault.is_premature() || (self.may_be_skipped && fault.is_local())));
        if expansion.faults.is_empty() { Ok(expansion.body) } else { Err(Failure(expansion.problems(&field.place))) }
    }
}

impl Workflows {
    /// Whether some step makes a definition that may have this name.
    pub fn may_make(&self, name: &str) -> bool {
        self.0.iter().flat_map(|workflow| &workflow.jobs).flat_map(|job| &job.steps).any(|step| {
            matches!(&step.task, Task::Method { model, model_type: Some(_), .. } if model.value == name || has_expression(&model.value))
        })
    }
}

/// The name of a model, a method or a workflow; `None` if it is not known yet.
pub(super) fn as_name(written: &Field, value: Marked) -> Result<Option<String>, Problem> {
    match value.value {
        _ if !value.unknown.is_empty() => Ok(None),
        _ if !value.secret.is_empty() => {
            Err(written.error(format!("`{}` cannot hold a secret", written.name), "it is shown as the run goes"))
        }
        Value::String(name) => Ok(Some(name)),
        value => Err(Field { value, ..written.clone() }.wrong_type("text", "pick one field of the item")),
    }
}

/// `inputs` or `globalArgs`, which may be left out.
pub(super) fn as_map(written: &Field, value: Marked) -> Result<Marked, Problem> {
    match &value.value {
        _ if value.unknown.contains(&FieldPath::default()) => Ok(Marked { value: json!({}), ..value }),
        Value::Object(_) => Ok(value),
        Value::Null => Ok(json!({}).into()),
        _ => Err(Field { value: value.value, ..written.clone() }.wrong_type("a map", "write NAME: VALUE for each")),
    }
}

pub(super) fn too_deep(callers: &[&str], called: &str) -> Problem {
    match callers.iter().position(|caller| *caller == called) {
        Some(first) => {
            Problem::error(format!("workflows call each other in a cycle: {} → {called}", callers[first..].join(" → ")))
                .code(Code::DependencyCycle)
                .hint("take one of the calls out")
        }
        None => Problem::error(format!("`{called}` is nested past the limit of {DEEPEST} levels"))
            .hint("call it from higher up"),
    }
}
