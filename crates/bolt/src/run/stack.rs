//! The tasks `plan` and `apply`.

use std::fmt::Display;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use serde_json::{Value, json};
use windlass_driver::{
    ApplyOptions, ConnectOptions, Defaults, Files, Narrowing, PlanOptions, Report, Review, Session, SessionSettings,
};
use windlass_engine::{Consent, Consents};
use windlass_model::Problem;

use super::Fields;
use super::connection::{self, Server};
use super::input::Input;
use crate::error::TaskError;

const LOCK_TIMEOUT: Duration = Duration::from_secs(300);
const CONSENTS: [(&str, Consent); 4] = [
    ("adopt", Consent::Adopt),
    ("force_conflicts", Consent::ForceConflicts),
    ("replace", Consent::Replace),
    ("allow_data_loss", Consent::AllowDataLoss),
];

pub async fn plan(mut input: Input) -> Result<Fields, TaskError> {
    let stack = Stack::take(&mut input)?;
    Ok(result(&windlass_driver::plan(&stack.session, &stack.options, None).await))
}

pub async fn apply(mut input: Input) -> Result<Fields, TaskError> {
    let how = ApplyOptions {
        consents: consents(&mut input)?,
        no_wait: input.flag("wait")? == Some(false),
        timeout: input.duration("timeout")?,
        lock_timeout: input.duration("lock_timeout")?.unwrap_or(LOCK_TIMEOUT),
        ..ApplyOptions::default()
    };
    if input.noop {
        return plan(input).await;
    }
    let stack = Stack::take(&mut input)?;
    Ok(result(&windlass_driver::apply(&stack.session, &stack.options, &how, &Unattended).await))
}

/// Running the task was the approval, and its result shows the plan.
struct Unattended;

#[async_trait]
impl Review for Unattended {
    fn show(&self, _plan: &Report) {}

    async fn approve(&self) -> Result<(), Problem> {
        Ok(())
    }
}

struct Stack {
    session: Arc<Session>,
    options: PlanOptions,
    _server: Option<Server>,
}

impl Stack {
    /// Takes all of the parameters that are left.
    fn take(input: &mut Input) -> Result<Self, TaskError> {
        let as_typed = |value: Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        let files = Files {
            path: input.required("path")?.into(),
            stack: input.text("stack")?,
            vars: input.hash("vars")?.into_iter().map(|(name, value)| (name, as_typed(value))).collect(),
            ..Files::default()
        };
        let narrowing = Narrowing { clusters: names(input, "cluster")?, targets: names(input, "target")? };
        let (prune, thorough) = (input.flag("prune")? == Some(true), input.flag("thorough")? == Some(true));

        let server = connection::server(input)?;
        let (kubeconfig, context) = (input.text("kubeconfig")?, input.text("context")?);
        let kubernetes = match &server {
            Some(_) if kubeconfig.is_some() || context.is_some() => {
                return Err(TaskError::new(
                    "`kube_api` cannot go with `kubeconfig` or `context`",
                    "name the cluster in one way",
                ));
            }
            Some(server) => server.options.clone(),
            None => ConnectOptions { kubeconfig: kubeconfig.map(Into::into), context, ..ConnectOptions::default() },
        };
        let settings = SessionSettings {
            kubernetes,
            google: connection::google(input)?,
            namespace: input.text("namespace")?,
            defaults: Defaults { project: input.text("project")?, location: input.text("location")? },
            state: input.text("state")?,
            ..SessionSettings::default()
        };
        input.finish()?;
        let options = PlanOptions { files, narrowing, prune, thorough, ..PlanOptions::default() };
        Ok(Self { session: Session::new(settings.or_environment()), options, _server: server })
    }
}

fn consents(input: &mut Input) -> Result<Consents, TaskError> {
    let mut consents = Consents::default();
    for (name, consent) in CONSENTS {
        match input.take(name) {
            None | Some(Value::Bool(false)) => {}
            Some(Value::Bool(true)) => consents.give(consent, Vec::new()),
            Some(addresses) => consents.give(consent, parse_names(input, name, &addresses)?),
        }
    }
    Ok(consents)
}

fn names<T: FromStr<Err: Display>>(input: &mut Input, name: &str) -> Result<Vec<T>, TaskError> {
    input.take(name).map_or(Ok(Vec::new()), |given| parse_names(input, name, &given))
}

/// An empty list is refused, since it would go on to mean "all".
fn parse_names<T: FromStr<Err: Display>>(input: &Input, name: &str, given: &Value) -> Result<Vec<T>, TaskError> {
    let texts: Option<Vec<&str>> = match given {
        Value::Array(items) if !items.is_empty() => items.iter().map(Value::as_str).collect(),
        other => other.as_str().map(|text| vec![text]),
    };
    let texts = texts.ok_or_else(|| input.wrong(name, "a name, or a list of at least one"))?;
    texts.into_iter().map(|text| text.parse().map_err(|error| input.wrong(name, &format!("valid: {error}")))).collect()
}

/// The report as `-o json` prints it, also when the run failed.
fn result(report: &Report) -> Fields {
    let mut result = json!(report).as_object().cloned().unwrap_or_default();
    let mut errors = report.problems.iter().filter(|problem| problem.is_error());
    if let Some(first) = errors.next() {
        let others = [("other_errors".to_owned(), errors.count().into())];
        result.extend([TaskError::from(first.clone()).with_details(others).into_entry()]);
    }
    result
}
