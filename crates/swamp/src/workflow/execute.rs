//! Runs a workflow level by level. What the record says is finished is not done again, so resuming is just running.

use std::cell::RefCell;
use std::rc::Rc;
use std::time::Instant;

use async_trait::async_trait;
use futures::{StreamExt, stream};
use jiff::Timestamp;
use serde_json::{Value, json};
use windlass_model::{Code, Failure, Marked, Problem};
use windlass_stack::Field;
use windlass_stack::expr::{Query, Scope, expand};

use super::check::{as_map, as_name, too_deep};
use super::file::{Job, Step, Task, Workflow, Workflows};
use super::for_each::{Instance, instances};
use super::record::{Approval, Artifact, AssertResult, JobRun, Run, Status, StepRun};
use super::{DEEPEST, OpenRun, order};
use crate::{Direct, Input, Repository};

/// What a run needs of the world.
#[async_trait(?Send)]
pub trait Host {
    /// Runs a method of a model, by the same path as `windlass run`.
    async fn run_method(
        &self,
        repository: &Repository,
        model: &str,
        method: &str,
        inputs: Vec<(String, Input)>,
    ) -> Result<Artifact, Failure>;

    /// Answers an expression's query. `run` is the record so far.
    async fn answer(&self, repository: &Repository, query: &Query, run: &Run) -> Result<Marked, Failure>;

    /// Whether to start nothing more.
    fn is_stopping(&self) -> bool;

    /// Hears of progress.
    fn tell(&self, notice: Notice);
}

/// One moment of a run. Its texts hold no secret.
pub enum Notice<'a> {
    /// A step begins. It is named with its job.
    Started(&'a str),
    /// It has come to an end, or to a question.
    Ended(&'a str, &'a StepRun),
    /// Its guard says that it is done already. It has the form of swamp's line of JSON.
    Guarded(Value),
    /// Why it failed, or a warning.
    Problem(Problem),
}

/// Takes a run as far as it goes. It fails only if the record cannot be kept.
///
/// `most_at_once` bounds the jobs, and the steps of one job, whatever the file says.
pub async fn execute(
    (repository, workflows): (Repository, &Workflows),
    workflow: &Workflow,
    record: OpenRun,
    inputs: Marked,
    host: &dyn Host,
    most_at_once: Option<usize>,
) -> Result<OpenRun, Problem> {
    let (repository, record) = (RefCell::new(Rc::new(repository)), RefCell::new(record));
    let execution = Execution { repository, workflows, record, host, most_at_once, unsaved: RefCell::default() };
    Frame { execution: &execution, workflow, parent: None }.run(inputs).await;
    execution.unsaved.into_inner().map_or(Ok(execution.record.into_inner()), Err)
}

struct Execution<'a> {
    /// A step may add a definition.
    repository: RefCell<Rc<Repository>>,
    workflows: &'a Workflows,
    record: RefCell<OpenRun>,
    host: &'a dyn Host,
    most_at_once: Option<usize>,
    /// Why the record could not be saved. Nothing more is started then, since a resumed run would repeat it.
    unsaved: RefCell<Option<Problem>>,
}

/// One workflow of the run: the first, or one that a step calls.
#[derive(Clone, Copy)]
struct Frame<'a> {
    execution: &'a Execution<'a>,
    workflow: &'a Workflow,
    parent: Option<&'a Place<'a>>,
}

/// A step, by its position in the record.
struct Place<'a> {
    frame: Frame<'a>,
    job: usize,
    step: usize,
}

impl<'a> Frame<'a> {
    fn within<'r>(&self, root: &'r mut Run) -> &'r mut Run {
        match self.parent {
            Some(Place { frame, job, step }) => frame.within(root).jobs[*job].steps[*step].run.get_or_insert_default(),
            None => root,
        }
    }

    fn look<T>(&self, look: impl FnOnce(&mut Run) -> T) -> T {
        look(self.within(&mut self.execution.record.borrow_mut().run))
    }

    fn edit(&self, edit: impl FnOnce(&mut Run)) {
        self.look(edit);
        if let Err(problem) = self.execution.record.borrow().save() {
            self.execution.unsaved.replace(Some(problem));
        }
    }

    fn is_stopping(&self) -> bool {
        self.execution.host.is_stopping() || self.execution.unsaved.borrow().is_some()
    }

    fn repository(&self) -> Rc<Repository> {
        self.execution.repository.borrow().clone()
    }

    async fn side_by_side(&self, limit: Option<usize>, work: impl IntoIterator<Item = impl Future<Output = ()>>) {
        let limit = limit.into_iter().chain(self.execution.most_at_once).min();
        stream::iter(work).for_each_concurrent(limit, |work| work).await;
    }

    async fn run(&self, inputs: Marked) -> Status {
        let began = Instant::now();
        self.edit(|run| {
            run.follow(self.workflow);
            run.status = Status::Running;
        });
        let scope = self.look(|run| scope_of(run, &self.repository().scope)).with("inputs", inputs);
        let statuses = || self.look(|run| Vec::from_iter(run.jobs.iter().map(|job| job.status)));
        for level in order::levels(&Vec::from_iter(self.workflow.jobs.iter().map(|job| &job.position))) {
            self.side_by_side(self.workflow.concurrency, level.iter().map(|&job| self.job(job, &scope))).await;
            if !level.iter().all(|&job| statuses()[job].is_final()) {
                break;
            }
        }
        let status = match statuses() {
            all if all.iter().all(|job| job.is_final()) && all.contains(&Status::Failed) => Status::Failed,
            all if all.iter().all(|job| job.is_final()) => Status::Succeeded,
            _ if self.is_stopping() => Status::Cancelled,
            _ => Status::Suspended,
        };
        self.edit(|run| (run.status, run.duration) = (status, run.duration + milliseconds(began)));
        status
    }

    async fn job(&self, number: usize, scope: &Scope) {
        let (job, began) = (&self.workflow.jobs[number], Instant::now());
        let status = self.look(|run| run.jobs[number].status);
        if status.is_final() || self.is_stopping() {
            return;
        }
        let of_job =
            |name: &str| self.look(|run| run.jobs.iter().filter(|it| it.name == name).map(|it| it.status).collect());
        if status == Status::Pending && !job.position.is_due(of_job) {
            return self.edit(|run| {
                run.jobs[number].status = Status::Skipped;
                run.jobs[number].steps.iter_mut().for_each(|step| step.status = Status::Skipped);
            });
        }
        let steps = self.expand(number, job, scope).await;
        let all = |test: fn(&StepRun) -> bool, level: &[&Expanded]| {
            self.look(|run| level.iter().all(|it| test(&run.jobs[number].steps[it.position])))
        };
        let mut status = Status::Succeeded;
        for level in order::levels(&Vec::from_iter(job.steps.iter().map(|step| &step.position))) {
            let limit = level.iter().filter_map(|&step| job.steps[step].concurrency).min();
            let level: Vec<_> = level.iter().flat_map(|&step| &steps[step]).collect();
            let work = level.iter().map(|it| Place { frame: *self, job: number, step: it.position }.run(it));
            self.side_by_side(limit.or(job.concurrency).or(self.workflow.concurrency), work).await;
            if !all(|step| step.status.is_final(), &level) {
                return;
            } else if !all(|step| !step.fails_its_job(), &level) {
                status = Status::Failed;
                break;
            }
        }
        self.edit(|run| (run.jobs[number].status, run.jobs[number].duration) = (status, Some(milliseconds(began))));
    }

    /// The instances of each of a job's steps, which are then in the record.
    async fn expand(&self, number: usize, job: &'a Job, scope: &Scope) -> Vec<Vec<Expanded<'a>>> {
        let JobRun { steps: mut known, mut items, .. } = self.look(|run| run.jobs[number].clone());
        let (mut records, mut expanded) = (Vec::new(), Vec::new());
        for step in &job.steps {
            let template = &step.position.name;
            let found = async {
                let Some((_, written)) = &step.for_each else { return instances(step, None, scope) };
                let all = match items.get(template) {
                    Some(kept) => kept.clone().into(),
                    None => self.evaluate(written, scope).await?,
                };
                items.extend(all.hidden().is_empty().then(|| (template.clone(), all.value.clone())));
                instances(step, Some(&all), scope)
            };
            // One that cannot be expanded fails when its turn comes, unless it is skipped.
            let found = match found.await {
                Ok(found) => found.into_iter().map(|Instance { name, scope }| (name, Ok(scope))).collect(),
                Err(failure) => vec![(template.clone(), Err(failure))],
            };
            let mut own = Vec::new();
            for (name, mut scope) in found {
                let is_taken = |other: &Step| other.for_each.is_none() && other.position.name == name;
                if step.for_each.is_some() && job.steps.iter().any(is_taken) {
                    let problem =
                        Problem::error(format!("an item gives its step the name `{name}`, which another has"));
                    scope = Err(problem.hint("rename one of them").at(step.position.location.clone()).into());
                }
                let for_each_template = step.for_each.as_ref().filter(|_| name != *template).map(|_| template.clone());
                let record = known.extract_if(.., |it| it.name == name && it.template() == template).next();
                own.push(Expanded { step, position: records.len(), scope });
                records.push(record.unwrap_or(StepRun { name, for_each_template, ..StepRun::default() }));
            }
            expanded.push(own);
        }
        self.edit(|run| {
            let job = &mut run.jobs[number];
            (job.status, job.steps, job.items) = (Status::Running, records, items);
        });
        expanded
    }

    /// Only the first query that lacks an answer is asked in each round, so that `a && model.method(…)` runs the method
    /// only if `a` holds.
    async fn evaluate(&self, field: &Field, scope: &Scope) -> Result<Marked, Failure> {
        let mut answers: Vec<(Query, Marked)> = Vec::new();
        loop {
            let mut open = None;
            let expansion = expand(&field.value, scope, &mut |query| {
                let known = answers.iter().find(|(asked, _)| asked == query).map(|(_, answer)| answer.clone());
                open = open.take().or_else(|| known.is_none().then(|| query.clone()));
                Ok(known.unwrap_or_else(Marked::wholly_unknown))
            });
            let Some(query) = open else {
                return if expansion.faults.is_empty() {
                    Ok(expansion.body)
                } else {
                    Err(Failure(expansion.problems(&field.place)))
                };
            };
            let run = self.execution.record.borrow().run.clone();
            let answer = self.execution.host.answer(&self.repository(), &query, &run).await?;
            answers.push((query, answer));
        }
    }
}

/// One instance of a step, with its place among its job's records.
struct Expanded<'a> {
    step: &'a Step,
    position: usize,
    scope: Result<Scope, Failure>,
}

impl Place<'_> {
    fn look<T>(&self, look: impl FnOnce(&mut StepRun) -> T) -> T {
        self.frame.look(|run| look(&mut run.jobs[self.job].steps[self.step]))
    }

    /// Such as `pools/pool-vm-workers`, after the step that called its workflow.
    fn name(&self) -> String {
        let caller = self.frame.parent.map(|parent| parent.name() + "/").unwrap_or_default();
        format!("{caller}{}/{}", self.frame.workflow.jobs[self.job].position.name, self.look(|step| step.name.clone()))
    }

    async fn run(self, Expanded { step, scope, .. }: &Expanded<'_>) {
        let (frame, host, began) = (self.frame, self.frame.execution.host, Instant::now());
        let status = self.look(|step| step.status);
        if status.is_final() || status == Status::WaitingApproval || frame.is_stopping() {
            return;
        }
        let attempt = async {
            let statuses = |name: &str| {
                frame.look(|run| {
                    run.jobs[self.job].steps.iter().filter(|it| it.template() == name).map(|it| it.status).collect()
                })
            };
            if !step.position.is_due(statuses) {
                return Ok(Status::Skipped);
            }
            let scope = scope.as_ref().map_err(Failure::clone)?;
            scope.forget_vault_values();
            // A step that was cut short may have made its guard true, and still has an operation to wait for.
            if status == Status::Pending && self.is_guarded(step, scope).await? {
                return Ok(Status::Skipped);
            }
            frame.edit(|run| run.jobs[self.job].steps[self.step].status = Status::Running);
            if frame.is_stopping() {
                return Ok(Status::Running);
            }
            host.tell(Notice::Started(&self.name()));
            self.carry_out(&step.task, scope).await
        };
        let (status, mut problems) = match attempt.await {
            Ok(status) => (status, Vec::new()),
            Err(Failure(problems)) if problems.iter().any(|it| it.code == Code::Interrupted) => {
                (self.look(|it| it.status), problems)
            }
            Err(Failure(problems)) => (Status::Failed, problems),
        };
        let shared = &frame.repository().scope;
        problems.extend(shared.take_warnings());
        problems.iter_mut().for_each(|problem| shared.secrets().scrub_problem(problem));
        let errors: Vec<_> = problems.iter().filter(|it| it.is_error()).map(ToString::to_string).collect();
        frame.edit(|run| {
            let record = &mut run.jobs[self.job].steps[self.step];
            (record.status, record.error) = (status, (status == Status::Failed).then(|| errors.join("; ")));
            record.allowed_failure |= status == Status::Failed && step.allow_failure;
            record.duration = matches!(status, Status::Succeeded | Status::Failed).then(|| milliseconds(began));
        });
        let record = self.look(|step| step.clone());
        host.tell(Notice::Ended(&self.name(), &record));
        for mut problem in problems {
            problem.severity =
                if record.allowed_failure { windlass_model::Severity::Warning } else { problem.severity };
            host.tell(Notice::Problem(problem));
        }
    }

    async fn is_guarded(&self, step: &Step, scope: &Scope) -> Result<bool, Failure> {
        let Some(guard) = &step.guard else { return Ok(false) };
        let result = self.frame.evaluate(guard, scope).await?;
        if is_truthy(&result.value) {
            let expression =
                guard.value.as_str().map(|text| text.trim_start_matches("${{").trim_end_matches("}}").trim());
            self.frame.execution.host.tell(Notice::Guarded(json!({
                "step": self.look(|step| step.name.clone()),
                "job": self.frame.workflow.jobs[self.job].position.name,
                "status": "skipped",
                "reason": "guarded",
                "guardExpression": expression,
                "guardResult": result.masked(),
            })));
        }
        Ok(is_truthy(&result.value))
    }

    async fn carry_out(&self, task: &Task, scope: &Scope) -> Result<Status, Failure> {
        let evaluate = async |field: &Field| self.frame.evaluate(field, scope).await;
        let name = async |field: &Field| Ok::<_, Failure>(as_name(field, evaluate(field).await?)?.unwrap_or_default());
        let entries = async |field: &Field| Ok::<_, Failure>(as_map(field, evaluate(field).await?)?);
        let text = async |field: &Field| {
            let shown = evaluate(field).await?.masked();
            Ok::<_, Failure>(shown.as_str().map_or_else(|| shown.to_string(), str::to_owned))
        };
        match task {
            Task::Method { model, model_type, method, inputs, arguments } => {
                let (model, method) = (name(model).await?, name(method).await?);
                let (mut given, mut repository) = (Input::entries(&entries(inputs).await?), self.frame.repository());
                if let Some(model_type) = model_type {
                    let written = if arguments.is_absent() { inputs } else { arguments };
                    let arguments = if arguments.is_absent() { None } else { Some(entries(arguments).await?) };
                    let direct = Direct {
                        model_type: &name(model_type).await?,
                        name: &model,
                        arguments,
                        place: written.place.clone(),
                    };
                    let definition = repository.define(direct, &mut given)?;
                    Rc::make_mut(&mut self.frame.execution.repository.borrow_mut())
                        .keep(&definition, &written.value)?;
                    // What is kept has no secret values.
                    Rc::make_mut(&mut repository).insert(definition);
                }
                let artifact = self.frame.execution.host.run_method(&repository, &model, &method, given).await?;
                self.look(|step| step.data_artifacts = vec![artifact]);
                Ok(Status::Succeeded)
            }
            Task::Workflow { name: written, inputs } => self.call(&name(written).await?, entries(inputs).await?).await,
            Task::Approval { prompt, timeout } => {
                let approval = Approval {
                    prompt: text(prompt).await?,
                    timeout: *timeout,
                    asked_at: Timestamp::now(),
                    ..Approval::default()
                };
                self.look(|step| step.approval = Some(approval));
                Ok(Status::WaitingApproval)
            }
            Task::Assert { condition, written, message, severity } => {
                let found = evaluate(condition).await;
                let error =
                    found.as_ref().err().and_then(|Failure(problems)| problems.first()).map(ToString::to_string);
                let passed = found.as_ref().is_ok_and(|found| is_truthy(&found.value));
                // A message may read what is only there when the assertion fails, or when it holds.
                let said = text(message).await.unwrap_or_else(|Failure(problems)| {
                    let warnings = problems.into_iter().filter(|_| !passed);
                    let warnings = warnings.map(|it| Problem { severity: windlass_model::Severity::Warning, ..it });
                    warnings.for_each(|mut warning| {
                        scope.secrets().scrub_problem(&mut warning);
                        self.frame.execution.host.tell(Notice::Problem(warning));
                    });
                    message.value.as_str().unwrap_or_default().into()
                });
                let fail_on = self.frame.execution.record.borrow().run.fail_on.unwrap_or_default();
                let problem = Problem::error(&said).at(condition.place.value());
                self.look(|step| {
                    step.assert_result =
                        Some(AssertResult { passed, expr: written.clone(), message: said, severity: *severity, error });
                    step.allowed_failure = found.is_ok() && !passed && *severity < fail_on;
                });
                found?;
                if passed { Ok(Status::Succeeded) } else { Err(problem.into()) }
            }
        }
    }

    async fn call(&self, name: &str, inputs: Marked) -> Result<Status, Failure> {
        let workflow = self.frame.execution.workflows.get(name)?;
        let frames = std::iter::successors(Some(&self.frame), |frame| frame.parent.map(|parent| &parent.frame));
        let mut callers: Vec<_> = frames.map(|frame| frame.workflow.name.as_str()).collect();
        callers.reverse();
        if callers.len() > DEEPEST || callers.contains(&workflow.name.as_str()) {
            return Err(too_deep(&callers, &workflow.name).into());
        }
        if workflow.problems.iter().any(Problem::is_error) {
            return Err(Failure(workflow.problems.clone()));
        }
        let (inputs, fresh) = (workflow.take_inputs(inputs)?, Run::new(workflow)?);
        self.look(|step| _ = step.run.get_or_insert(Box::new(fresh)));
        match Box::pin(Frame { workflow, parent: Some(self), ..self.frame }.run(inputs)).await {
            Status::Succeeded => Ok(Status::Succeeded),
            Status::Failed => Err(Problem::error(format!("the workflow `{}` failed", workflow.name)).into()),
            _ => Ok(Status::Running),
        }
    }
}

/// The names that a run gives every expression.
pub(super) fn scope_of(run: &Run, shared: &Scope) -> Scope {
    let Run { id, workflow_id, workflow_name, started_at, tags, .. } = run;
    let own = json!({"id": id, "workflowId": workflow_id, "workflowName": workflow_name, "startedAt": started_at, "tags": tags});
    shared.with("run", own.into()).with("workflowRunId", json!(id).into())
}

/// As JavaScript has it, in which swamp is written.
fn is_truthy(value: &Value) -> bool {
    !(value.is_null() || *value == false || value == "" || value.as_f64() == Some(0.0))
}

fn milliseconds(since: Instant) -> u64 {
    since.elapsed().as_millis().try_into().unwrap_or(u64::MAX)
}
