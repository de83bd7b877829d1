//! `windlass workflow`.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Subcommand};
use serde_json::{Value, json};
use windlass_driver::swamp::validate;
use windlass_driver::swamp::workflow::{self, Request};
use windlass_model::{Failure, Problem};
use windlass_swamp::workflow::{Notice, Run, Severity, Status, Workflows};

use super::model::show_verdicts;
use super::{JsonFlag, inputs};
use crate::app::{App, Exit};
use crate::flags::{VariableFlags, assignment};
use crate::view::swamp as view;

/// Run swamp's workflows
#[derive(Args)]
pub struct Workflow {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Check a workflow, and run it until it ends or needs an approval
    Run {
        #[command(flatten)]
        flags: RunFlags,
        /// Add a tag to the run
        #[arg(long = "tag", value_name = "NAME=VALUE", value_parser = assignment)]
        tags: Vec<(String, String)>,
    },
    /// Go on with a run that was approved, interrupted or killed
    Resume {
        #[command(flatten)]
        flags: RunFlags,
        /// The run's id [default: the latest that can go on]
        #[arg(long, value_name = "ID")]
        run: Option<String>,
        /// Do this step again, and all that depends on it
        #[arg(long, value_name = "STEP")]
        from: Option<String>,
    },
    /// Approve a step that waits, so that `resume` goes on
    Approve(Decision),
    /// Reject a step that waits, which fails its run
    Reject(Decision),
    /// Check one workflow or all, with no request
    Validate {
        /// Its name or id
        workflow: Option<String>,
        #[command(flatten)]
        json: JsonFlag,
        #[command(flatten)]
        variables: VariableFlags,
    },
    /// List the workflows
    List {
        #[command(flatten)]
        json: JsonFlag,
    },
}

#[derive(Args)]
struct RunFlags {
    /// The workflow's name or id
    workflow: String,
    /// Set an input: NAME=VALUE, a.b=VALUE, NAME:json=VALUE, NAME=@FILE or a JSON object
    #[arg(long = "input", value_name = "NAME=VALUE")]
    inputs: Vec<String>,
    /// Read inputs from a YAML or JSON file
    #[arg(long, value_name = "FILE")]
    input_file: Option<PathBuf>,
    /// Cancel the run after this time; a bare number is seconds
    #[arg(long, value_name = "DURATION", value_parser = time_limit)]
    timeout: Option<Duration>,
    /// The least severity at which an assertion fails the run: low, medium or high [default: low]
    #[arg(long, value_name = "SEVERITY")]
    fail_on: Option<Severity>,
    /// The most steps that run at once, whatever the file says
    #[arg(long, value_name = "N", env = "SWAMP_MAX_CONCURRENT_STEPS", value_parser = limit)]
    max_steps: Option<usize>,
    #[command(flatten)]
    json: JsonFlag,
    #[command(flatten)]
    variables: VariableFlags,
}

#[derive(Args)]
struct Decision {
    /// The workflow's name or id
    workflow: String,
    /// The step, as STEP or JOB/STEP
    step: String,
    /// The run's id, if several wait
    #[arg(long, value_name = "ID")]
    run: Option<String>,
    /// Why, for the record
    #[arg(long, value_name = "TEXT")]
    reason: Option<String>,
    #[command(flatten)]
    json: JsonFlag,
}

impl Workflow {
    pub async fn run(self, app: &App) -> Result<Exit, Failure> {
        let session = &app.session;
        match self.command {
            Command::Run { flags, tags } => {
                let tags = tags.into_iter().map(|(name, value)| (name, value.into())).collect();
                flags.run(app, async |request| workflow::start(session, request, tags).await).await
            }
            Command::Resume { flags, run, from } => {
                flags
                    .run(app, async |request| workflow::resume(session, request, run.as_deref(), from.as_deref()).await)
                    .await
            }
            Command::Approve(decision) => decision.run(app, true),
            Command::Reject(decision) => decision.run(app, false),
            Command::Validate { workflow, json, variables } => {
                let verdicts = validate::workflows(session, &variables.into_files(None), workflow.as_deref()).await;
                show_verdicts(app, json, verdicts, workflow.is_none().then_some("workflows"))
            }
            Command::List { json } => {
                let table = |it: &Value| view::table(&it["results"], &["name", "jobCount", "description"]);
                json.show(app, list(app).map_err(Failure::from), table).map(|_| Exit::Success)
            }
        }
    }
}

impl RunFlags {
    async fn run(
        self,
        app: &App,
        go: impl AsyncFnOnce(Request) -> Result<(Run, PathBuf), Failure>,
    ) -> Result<Exit, Failure> {
        let Self { workflow, inputs, input_file, timeout, fail_on, max_steps, json, variables } = self;
        let tell = |notice: Notice| match notice {
            // A line that cannot be written is no reason to leave a cluster half made.
            Notice::Guarded(line) if json.is_wanted(app) => {
                drop(app.terminal.print(&format!("{line}\n").as_str().into()))
            }
            Notice::Guarded(_) => {}
            Notice::Problem(problem) => app.terminal.problems(&[problem]),
            Notice::Started(step) => app.terminal.aside(&view::started(step)),
            Notice::Ended(name, step) => app.terminal.aside(&view::ended(name, step)),
        };
        let attempt = async {
            let (files, inputs) = (variables.into_files(None), inputs::of_workflow(&inputs, input_file.as_deref())?);
            let most_at_once = max_steps.filter(|most| *most > 0);
            go(Request { files, workflow, inputs, timeout, fail_on, most_at_once, tell: &tell }).await
        };
        let ended = attempt.await;
        let shown = ended.as_ref().map(|(run, path)| view::run_as_json(run, path)).map_err(Failure::clone);
        json.show(app, shown, |_| ended.as_ref().map(|(run, _)| view::run(run)).unwrap_or_default())?;
        Ok(if matches!(ended?.0.status, Status::Succeeded | Status::Suspended) { Exit::Success } else { Exit::Failure })
    }
}

impl Decision {
    fn run(self, app: &App, approves: bool) -> Result<Exit, Failure> {
        let Self { workflow, step, run, reason, json } = self;
        let decided =
            workflow::decide(&workflow::folder()?, (&workflow, &step), run.as_deref(), approves, reason.as_deref());
        let shown = decided.map(|(run, by)| {
            json!({"runId": run.id, "workflowName": run.workflow_name, "stepName": step, "approved": approves,
                "decidedBy": by, "reason": reason, "runStatus": run.status})
        });
        let text = match approves {
            true => format!(
                "Approved {step}. Go on with: windlass workflow resume {}\n",
                crate::view::quoted_for_shell(&workflow)
            ),
            false => format!("Rejected {step}, so the run has failed.\n"),
        };
        json.show(app, shown.map_err(Failure::from), |_| text.as_str().into()).map(|_| Exit::Success)
    }
}

fn list(app: &App) -> Result<Value, Problem> {
    let Workflows(all) = Workflows::read(&workflow::folder()?)?;
    for broken in all.iter().filter(|it| it.problems.iter().any(Problem::is_error)) {
        app.terminal
            .problems(&[Problem::warning(format!("`{}` has errors", broken.name))
                .hint("`windlass workflow validate` shows them")]);
    }
    let item = |it: &windlass_swamp::workflow::Workflow| json!({"id": it.id, "name": it.name, "description": it.description, "jobCount": it.job_count(), "hasInputs": !it.inputs.names().is_empty()});
    Ok(json!({"query": "", "results": Value::from_iter(all.iter().map(item))}))
}

/// An empty variable sets no limit, as 0 does.
fn limit(text: &str) -> Result<usize, std::num::ParseIntError> {
    if text.is_empty() { Ok(0) } else { text.parse() }
}

fn time_limit(text: &str) -> Result<Duration, humantime::DurationError> {
    text.parse().map(Duration::from_secs).or_else(|_| humantime::parse_duration(text))
}
