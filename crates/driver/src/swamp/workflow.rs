//! Starts, answers and resumes the runs of workflows.

use std::path::{Path, PathBuf};
use std::time::Duration;

use serde_json::{Map, Value};
use windlass_model::{Failure, Problem};
use windlass_swamp::workflow::{self, Notice, OpenRun, Run, Runs, Severity, Status, Workflow, Workflows};
use windlass_swamp::{Repository, repository_folder};

use super::host::LiveHost;
use super::validate::Methods;
use crate::files::stop_at_errors;
use crate::run::repository;
use crate::{Files, Session};

/// What a run is given, when it starts or goes on.
pub struct Request<'a> {
    /// Where the repository is.
    pub files: Files,
    /// The workflow's name or id.
    pub workflow: String,
    /// For a run that goes on, they win over those that it had.
    pub inputs: Map<String, Value>,
    /// How long it may take.
    pub timeout: Option<Duration>,
    /// The least severity at which an assertion fails. A run that goes on keeps the one that it had.
    pub fail_on: Option<Severity>,
    /// The most steps that run at once, whatever the file says.
    pub most_at_once: Option<usize>,
    /// Where progress goes.
    pub tell: &'a dyn Fn(Notice),
}

/// The repository that a command is run in.
pub fn folder() -> Result<PathBuf, Problem> {
    Ok(repository_folder(&std::env::current_dir().map_err(Problem::error)?))
}

/// Starts a run. Returns its record, and the file that has it.
pub async fn start(
    session: &Session,
    request: Request<'_>,
    tags: Map<String, Value>,
) -> Result<(Run, PathBuf), Failure> {
    carry_out(session, &request, |runs, workflow| {
        let mut run = Run { inputs: request.inputs.clone(), fail_on: request.fail_on, ..Run::new(workflow)? };
        workflow.take_inputs(Value::from(run.inputs.clone()).into())?;
        run.tags.extend(tags);
        Ok(runs.create(run)?)
    })
    .await
}

/// Goes on with a run: the one with this `id`, or else the latest that can. `from` names a step to do again.
pub async fn resume(
    session: &Session,
    request: Request<'_>,
    id: Option<&str>,
    from: Option<&str>,
) -> Result<(Run, PathBuf), Failure> {
    carry_out(session, &request, |runs, workflow| {
        let all = runs.list()?;
        // A run that was interrupted before the latest began has been given up.
        let approved =
            all.iter().find(|run| from.is_none() && run.status == Status::Suspended && run.waiting().is_empty());
        let unfinished =
            all.first().filter(|run| matches!(run.status, Status::Pending | Status::Running | Status::Cancelled));
        let mut open = runs.open(&choose(&all, id, unfinished.or(approved).or(all.first()), workflow)?.id)?;
        let name = &workflow.name;
        match (from, open.run.status, open.run.waiting().first()) {
            (Some(step), ..) => open.run.redo_from(step, workflow)?,
            (None, Status::Failed, _) => {
                let hint = format!("do a step again with `windlass workflow resume {name} --from STEP`");
                return Err(Problem::error(format!("the run {} failed", open.run.id)).hint(hint).into());
            }
            (None, Status::Suspended, Some(step)) => {
                let hint = format!("answer with `windlass workflow approve {name} {}`, or `reject`", step.name);
                return Err(Problem::error(format!("`{}` still waits for approval", step.name)).hint(hint).into());
            }
            _ => {}
        }
        open.run.override_inputs(request.inputs.clone());
        open.run.fail_on = request.fail_on.or(open.run.fail_on);
        Ok(open)
    })
    .await
}

/// Approves or rejects a waiting step, and returns who did so.
pub fn decide(
    folder: &Path,
    (workflow, step): (&str, &str),
    id: Option<&str>,
    approves: bool,
    reason: Option<&str>,
) -> Result<(Run, String), Problem> {
    let workflows = Workflows::read(folder)?;
    let workflow = workflows.get(workflow)?;
    let runs = Runs::of(folder, workflow);
    let all = runs.list()?;
    let waiting: Vec<_> = all.iter().filter(|run| !run.status.is_final() && !run.waiting().is_empty()).collect();
    if waiting.is_empty() || (id.is_none() && waiting.len() > 1) {
        let ids: Vec<_> = waiting.iter().map(|run| format!("{} (from {:.0})", run.id, run.started_at)).collect();
        return Err(match waiting.len() {
            0 => Problem::error(format!("no run of `{}` waits for approval", workflow.name)),
            _ => Problem::error("several runs wait for approval")
                .hint(format!("choose one with --run: {}", ids.join(", "))),
        });
    }
    let (mut open, by) =
        (runs.open(&choose(&all, id, waiting.first().copied(), workflow)?.id)?, crate::converge::user());
    open.run.decide(step, approves, &by, reason)?;
    open.save()?;
    Ok((open.run, by))
}

fn choose<'r>(
    all: &'r [Run],
    id: Option<&str>,
    default: Option<&'r Run>,
    workflow: &Workflow,
) -> Result<&'r Run, Problem> {
    id.map_or(default, |id| all.iter().find(|run| run.id == id)).ok_or_else(|| {
        Problem::error(format!("`{}` has no run{}", workflow.name, id.map(|id| format!(" {id}")).unwrap_or_default()))
            .hint(format!("start one with `windlass workflow run {}`; swamp's own runs are not read", workflow.name))
    })
}

/// Nothing is recorded or changed until the workflow, and all that it calls, has passed its check.
async fn carry_out(
    session: &Session,
    request: &Request<'_>,
    open: impl FnOnce(&Runs, &Workflow) -> Result<OpenRun, Failure>,
) -> Result<(Run, PathBuf), Failure> {
    let repository: Repository = repository(session, &request.files).await?;
    let workflows = Workflows::read(&repository.folder)?;
    let workflow = workflows.get(&request.workflow)?;
    let mut problems = workflow::check(&repository, &workflows, workflow, &Methods);
    stop_at_errors(&mut problems)?;
    problems.into_iter().for_each(|warning| (request.tell)(Notice::Problem(warning)));

    let (store, record) = (session.store().await?, open(&Runs::of(&repository.folder, workflow), workflow)?);
    let inputs = workflow.take_inputs(Value::from(record.run.inputs.clone()).into())?;
    let stop = session.settings.stop.child_token();
    let host =
        LiveHost { session, store: store.clone(), workflows: &workflows, stop: stop.clone(), tell: request.tell };
    let mut running = std::pin::pin!(workflow::execute(
        (repository, &workflows),
        workflow,
        record,
        inputs.clone(),
        &host,
        request.most_at_once
    ));
    let OpenRun { mut run, path, .. } =
        match tokio::time::timeout(request.timeout.unwrap_or(Duration::MAX), &mut running).await {
            Ok(ended) => ended?,
            Err(_) => {
                stop.cancel();
                running.await?
            }
        };

    run.inputs = inputs.masked().as_object().cloned().unwrap_or_default();
    let mut artifacts = Vec::new();
    run.each_step(&mut |_, step| {
        artifacts.extend(step.data_artifacts.iter().map(|it| (it.resource.clone(), it.version)))
    });
    let mut values = Vec::new();
    for (resource, version) in artifacts {
        values.push(store.state(&resource, version).await.ok().flatten().map(|state| state.value));
    }
    let mut values = values.into_iter();
    run.each_step(&mut |_, step| step.data_artifacts.iter_mut().for_each(|it| it.attributes = values.next().flatten()));
    Ok((run, path))
}
