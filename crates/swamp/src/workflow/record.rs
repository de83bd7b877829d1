//! How far a run has got. It has the shape of swamp's JSON, is a stored format, and holds no secret.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use windlass_catalog::nearest;
use windlass_model::Problem;

use super::file::{Severity, Workflow};
use super::order::onward_from;
use crate::new_uuid;

/// How a run, a job or a step stands.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// It has not begun.
    #[default]
    Pending,
    /// It has begun, and its process may have died.
    Running,
    /// A step waits for a person.
    WaitingApproval,
    /// A run has stopped at such a step.
    Suspended,
    /// It went well.
    Succeeded,
    /// It did not.
    Failed,
    /// Its conditions or its guard kept it from running.
    Skipped,
    /// A run was interrupted, or ran out of time.
    Cancelled,
}

impl Status {
    /// Whether a run that is resumed leaves it as it is.
    pub fn is_final(self) -> bool {
        matches!(self, Self::Succeeded | Self::Failed | Self::Skipped)
    }

    /// The word for it.
    pub fn name(self) -> String {
        serde_json::json!(self).as_str().unwrap_or_default().replace('_', " for ")
    }
}

/// One run of a workflow.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Run {
    /// Its UUID.
    pub id: String,
    /// The workflow's.
    pub workflow_id: String,
    /// The workflow's name.
    pub workflow_name: String,
    /// How it stands.
    pub status: Status,
    /// When it first began.
    pub started_at: Timestamp,
    /// The milliseconds that it has run for.
    pub duration: u64,
    /// What the user gave. A nested run keeps none, as they may be secret, and its parent works them out again.
    pub inputs: Map<String, Value>,
    /// The workflow's tags, and those of `--tag`.
    pub tags: Map<String, Value>,
    /// The least severity at which an assertion fails its job.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fail_on: Option<Severity>,
    /// In the order of the file.
    pub jobs: Vec<JobRun>,
}

/// One job of a run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct JobRun {
    /// Its name.
    pub name: String,
    /// How it stands.
    pub status: Status,
    /// In the order of the file, with one for each item of a `forEach` once the job has begun.
    pub steps: Vec<StepRun>,
    /// The milliseconds that it took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration: Option<u64>,
    /// What each `forEach` gave, unless that is secret, so that a resumed run has the same steps.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) items: BTreeMap<String, Value>,
}

/// One step of a run.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct StepRun {
    /// Its name, with its item.
    pub name: String,
    /// For an item of a `forEach`, the name in the file.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub for_each_template: Option<String>,
    /// How it stands.
    pub status: Status,
    /// Why it failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
    /// The milliseconds that it took.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub duration: Option<u64>,
    /// Whether it failed, and its job goes on.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub allowed_failure: bool,
    /// What its method recorded.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub data_artifacts: Vec<Artifact>,
    /// What its assertion found.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub assert_result: Option<AssertResult>,
    /// What it asks of a person.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approval: Option<Approval>,
    /// The run of the workflow that it calls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run: Option<Box<Run>>,
}

/// One version of a model's data.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Artifact {
    /// The same for all of its versions.
    pub data_id: String,
    /// Its name among the model's data.
    pub name: String,
    /// Its number in the store.
    pub version: u64,
    /// Its tags.
    pub tags: Map<String, Value>,
    /// The full name of its resource.
    pub resource: String,
    /// Its value, which is in the store and not in the record.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attributes: Option<Value>,
}

/// What an assertion found.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AssertResult {
    pub passed: bool,
    pub expr: String,
    pub message: String,
    pub severity: Severity,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

/// A question, and its answer once there is one.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Approval {
    /// The question.
    pub prompt: String,
    /// The seconds within which it must be approved.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timeout: Option<f64>,
    /// When it was asked.
    pub asked_at: Timestamp,
    /// Who answered.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub decided_by: Option<String>,
    /// What they gave as their reason.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
}

/// A step that waits for a person.
pub struct Waiting<'r> {
    /// The shortest name that tells it from the others that wait: `STEP`, `JOB/STEP`, or that after its callers'.
    pub name: String,
    /// Its job's name.
    pub job: &'r str,
    /// Its record.
    pub step: &'r StepRun,
    /// The names of the jobs and steps that lead to it.
    path: Vec<&'r str>,
}

impl Waiting<'_> {
    fn names(&self) -> impl Iterator<Item = String> {
        (0..self.path.len()).rev().map(|first| self.path[first..].join("/"))
    }

    fn is_named(&self, name: &str) -> bool {
        self.names().any(|own| own == name)
    }
}

impl StepRun {
    pub(super) fn template(&self) -> &str {
        self.for_each_template.as_ref().unwrap_or(&self.name)
    }

    pub(super) fn fails_its_job(&self) -> bool {
        self.status == Status::Failed && !self.allowed_failure
    }
}

impl Run {
    /// One that has not begun.
    pub fn new(workflow: &Workflow) -> Result<Self, Problem> {
        let (workflow_id, workflow_name, tags) = (workflow.id.clone(), workflow.name.clone(), workflow.tags.clone());
        Ok(Self { id: new_uuid()?, workflow_id, workflow_name, tags, started_at: Timestamp::now(), ..Self::default() })
    }

    /// Gives it the jobs that the file has now, keeping what it knows of each.
    pub(super) fn follow(&mut self, workflow: &Workflow) {
        let mut known = std::mem::take(&mut self.jobs);
        for job in &workflow.jobs {
            let name = &job.position.name;
            let step = |step: &super::file::Step| StepRun { name: step.position.name.clone(), ..StepRun::default() };
            let fresh =
                || JobRun { name: name.clone(), steps: job.steps.iter().map(step).collect(), ..JobRun::default() };
            self.jobs.push(known.extract_if(.., |it| it.name == *name).next().unwrap_or_else(fresh));
        }
    }

    /// Visits every step with its run and its job's name, those of nested runs too.
    pub fn each_step(&mut self, visit: &mut impl FnMut(&str, &mut StepRun)) {
        for JobRun { name, steps, .. } in &mut self.jobs {
            for step in steps {
                visit(name, step);
                step.run.iter_mut().for_each(|run| run.each_step(visit));
            }
        }
    }

    /// The steps that wait for a person, those of nested runs too.
    pub fn waiting(&self) -> Vec<Waiting<'_>> {
        let mut all = self.waiting_below(&[]);
        let is_unique = |name: &String| all.iter().filter(|it| it.is_named(name)).count() == 1;
        let names: Vec<_> = all.iter().map(|it| it.names().find(is_unique).unwrap_or(it.path.join("/"))).collect();
        all.iter_mut().zip(names).for_each(|(waiting, name)| waiting.name = name);
        all
    }

    fn waiting_below<'r>(&'r self, callers: &[&'r str]) -> Vec<Waiting<'r>> {
        let mut waiting = Vec::new();
        for (job, step) in self.jobs.iter().flat_map(|job| job.steps.iter().map(move |step| (&*job.name, step))) {
            let path = [callers, &[job, &step.name]].concat();
            let below = step.run.iter().flat_map(|run| run.waiting_below(&path)).collect::<Vec<_>>();
            waiting.extend((step.status == Status::WaitingApproval).then_some(Waiting {
                name: String::new(),
                job,
                step,
                path,
            }));
            waiting.extend(below);
        }
        waiting
    }

    /// Answers a waiting step. A refusal fails the run.
    pub fn decide(&mut self, name: &str, approves: bool, by: &str, reason: Option<&str>) -> Result<(), Problem> {
        let waiting = self.waiting();
        let named: Vec<_> = (0..waiting.len()).filter(|&it| waiting[it].is_named(name)).collect();
        // A step of the run itself may have no longer name than one that a nested step has too.
        let exact = named.iter().find(|&&it| waiting[it].name == name);
        let Some(&position) = exact.or(named.first().filter(|_| named.len() == 1)) else {
            let names: Vec<_> = waiting.iter().map(|it| it.name.as_str()).collect();
            let message = if named.is_empty() {
                format!("no step `{name}` waits")
            } else {
                format!("several steps named `{name}` wait")
            };
            return Err(Problem::error(message).hint(format!("these wait: {}", names.join(", "))));
        };
        let Waiting { job, step, .. } = waiting[position];
        let is_late = |it: &Approval| {
            it.timeout.is_some_and(|most| Timestamp::now().duration_since(it.asked_at).as_secs_f64() > most)
        };
        if approves && step.approval.as_ref().is_some_and(is_late) {
            return Err(Problem::error(format!("the time to approve {job}/{} has run out", step.name))
                .hint("reject it, and start another run"));
        }
        let mut positions = 0..;
        self.each_step(&mut |_, step| {
            let is_it = step.status == Status::WaitingApproval && positions.next() == Some(position);
            if let Some(approval) = step.approval.as_mut().filter(|_| is_it) {
                (approval.decided_by, approval.reason) = (Some(by.to_owned()), reason.map(str::to_owned));
                step.status = if approves { Status::Succeeded } else { Status::Failed };
                step.error = (!approves)
                    .then(|| format!("rejected by {by}{}", reason.map(|it| format!(": {it}")).unwrap_or_default()));
            }
        });
        if !approves {
            self.fail_upwards();
        }
        Ok(())
    }

    fn fail_upwards(&mut self) {
        for job in self.jobs.iter_mut().filter(|job| job.status == Status::Running) {
            for step in job.steps.iter_mut().filter(|step| step.status == Status::Running) {
                step.run.iter_mut().for_each(|run| run.fail_upwards());
                step.status = step.run.as_ref().map(|run| run.status).filter(|it| it.is_final()).unwrap_or(step.status);
            }
            if job.steps.iter().any(StepRun::fails_its_job) {
                (job.status, self.status) = (Status::Failed, Status::Failed);
            }
        }
    }

    /// Overrides inputs. A `forEach` that has not begun then works out its items again.
    pub fn override_inputs(&mut self, inputs: Map<String, Value>) {
        if inputs.iter().any(|(name, value)| self.inputs.get(name) != Some(value)) {
            self.forget_unbegun_items();
        }
        self.inputs.extend(inputs);
    }

    fn forget_unbegun_items(&mut self) {
        for JobRun { steps, items, .. } in &mut self.jobs {
            items.retain(|name, _| steps.iter().any(|it| it.template() == name && it.status != Status::Pending));
            steps.iter_mut().filter_map(|step| step.run.as_mut()).for_each(|run| run.forget_unbegun_items());
        }
    }

    /// Forgets a step and all that depends on it, so that they run again.
    pub fn redo_from(&mut self, name: &str, workflow: &Workflow) -> Result<(), Problem> {
        self.follow(workflow);
        let is_it = |job: &JobRun, step: &StepRun| {
            [&step.name, step.template()].iter().any(|it| *it == name || format!("{}/{it}", job.name) == name)
        };
        let found: Vec<_> = self
            .jobs
            .iter()
            .zip(&workflow.jobs)
            .filter_map(|(run, job)| Some((job, run.steps.iter().find(|it| is_it(run, it))?)))
            .collect();
        let (job, template) = match found[..] {
            [(job, step)] => (job, step.template().to_owned()),
            [] => {
                let near = nearest(name, self.jobs.iter().flat_map(|job| &job.steps).map(|step| step.name.as_str()));
                let hint = near.map_or("give a step's name".into(), |near| format!("did you mean `{near}`?"));
                return Err(Problem::error(format!("the run has no step `{name}`")).hint(hint));
            }
            [(job, _), ..] => {
                return Err(Problem::error(format!("several jobs have a step `{name}`"))
                    .hint(format!("write {}/{name}", job.position.name)));
            }
        };
        let steps = onward_from(&template, &Vec::from_iter(job.steps.iter().map(|step| &step.position)));
        let jobs = onward_from(&job.position.name, &Vec::from_iter(workflow.jobs.iter().map(|job| &job.position)));
        self.jobs.retain(|run| run.name == job.position.name || !jobs.contains(run.name.as_str()));
        for run in self.jobs.iter_mut().filter(|run| run.name == job.position.name) {
            let before = run.clone();
            run.steps.retain(|step| {
                if step.template() == template { !is_it(&before, step) } else { !steps.contains(step.template()) }
            });
            run.items.retain(|step, _| *step == template || !steps.contains(step.as_str()));
            run.status = Status::Running;
        }
        Ok(())
    }
}
