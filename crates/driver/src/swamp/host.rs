//! Runs a workflow's methods, and answers the queries of its expressions.

use std::collections::HashMap;

use async_trait::async_trait;
use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;
use windlass_google::Method;
use windlass_model::{Failure, Marked, Problem};
use windlass_stack::expr::{Query, Scope, Search, expand_now};
use windlass_store::{State, Store};
use windlass_swamp::workflow::{Artifact, Host, Notice, Run, Runs, Workflows};
use windlass_swamp::{Input, Repository};

use super::data::Data;
use crate::Session;
use crate::run::{MethodResult, Runner, drop_masked_parts};

/// What `data.query` can name.
const RECORD_KEYS: [&str; 19] = [
    "id",
    "name",
    "version",
    "isLatest",
    "createdAt",
    "attributes",
    "content",
    "tags",
    "modelName",
    "modelId",
    "modelType",
    "specName",
    "dataType",
    "contentType",
    "size",
    "workflowRunId",
    "workflowName",
    "jobName",
    "stepName",
];

pub(super) struct LiveHost<'a> {
    pub session: &'a Session,
    pub store: Store,
    pub workflows: &'a Workflows,
    /// It also fires when the run's time is up.
    pub stop: CancellationToken,
    pub tell: &'a dyn Fn(Notice),
}

#[async_trait(?Send)]
impl Host for LiveHost<'_> {
    async fn run_method(
        &self,
        repository: &Repository,
        model: &str,
        method: &str,
        inputs: Vec<(String, Input)>,
    ) -> Result<Artifact, Failure> {
        let MethodResult { resource, version, .. } = self.invoke(repository, model, method, inputs).await?;
        let definition = repository.definition(model)?;
        let data = Data { definition, name: definition.data_name(), resource, states: Vec::new() };
        let (data_id, tags, version) = (data.id(), data.tags(), version.unwrap_or_default());
        Ok(Artifact { data_id, tags, version, name: data.name, resource: data.resource, attributes: None })
    }

    async fn answer(&self, repository: &Repository, query: &Query, run: &Run) -> Result<Marked, Failure> {
        let is_yet_to_be_made = |model: &str| repository.definition(model).is_err() && self.workflows.may_make(model);
        let read = async |model, name| Data::read(Some(&self.store), repository, model, name).await;
        Ok(match query {
            Query::Data { model, .. } if is_yet_to_be_made(model) => Value::Null,
            Query::Search(Search::Versions(model, _) | Search::OfSpec(model, _)) if is_yet_to_be_made(model) => {
                json!([])
            }
            Query::Model(model) => return Ok(repository.describe(model)?),
            Query::Method(model, method, inputs) => {
                let mut attributes = self.invoke(repository, model, method, Input::entries(inputs)).await?.attributes;
                drop_masked_parts(&mut attributes);
                attributes
            }
            Query::Resource(selector, _) => {
                let mut attributes =
                    self.invoke(repository, &selector.to_string(), "get", Vec::new()).await?.attributes;
                drop_masked_parts(&mut attributes);
                attributes
            }
            Query::Data { model, name, version } => {
                let mut data = read(model, Some(name)).await?;
                if data.states.is_empty() && version.is_none() && self.record_if_live(repository, model, name).await? {
                    data = read(model, Some(name)).await?;
                }
                let state =
                    version.map_or(data.latest(), |version| data.states.iter().find(|it| it.version == version));
                let mut makers = Makers::default();
                makers.add(run.clone());
                state.map(|state| record(&data, state, &makers)).into()
            }
            Query::Search(Search::Versions(model, name)) => {
                read(model, Some(name)).await?.states.iter().rev().map(|it| it.version).collect()
            }
            Query::Search(search) => self.search(repository, search, run).await?,
        }
        .into())
    }

    fn is_stopping(&self) -> bool {
        self.stop.is_cancelled()
    }

    fn tell(&self, notice: Notice) {
        (self.tell)(notice);
    }
}

impl LiveHost<'_> {
    async fn runner(&self, connection: &Marked) -> Result<Runner, Problem> {
        Runner::new(
            self.session,
            self.store.clone(),
            connection,
            self.stop.clone(),
            self.session.settings.events.clone(),
        )
        .await
    }

    async fn invoke(
        &self,
        repository: &Repository,
        model: &str,
        method: &str,
        inputs: Vec<(String, Input)>,
    ) -> Result<MethodResult, Failure> {
        let method: Method = method.parse()?;
        let runnable = repository.find(model, method.name(), &inputs).map_err(Failure)?;
        self.runner(&runnable.settings.connection).await?.run(&runnable, method, inputs).await
    }

    /// What swamp made is not in our store, so a guard would take it for missing. Returns whether it was recorded.
    async fn record_if_live(&self, repository: &Repository, model: &str, name: &str) -> Result<bool, Failure> {
        let own = repository.find(model, Method::Sync.name(), &[]).map(|it| it.settings.connection);
        let runner = self.runner(&own.unwrap_or_default()).await?;
        Ok(runner.record_if_live(&repository.identity(model, name)?).await?)
    }

    async fn search(&self, repository: &Repository, search: &Search, run: &Run) -> Result<Value, Failure> {
        let wants_history = matches!(search, Search::Matching(condition, _) if ["version", "isLatest"].iter().any(|key| condition.contains(key)));
        let (mut found, mut makers) = (Vec::new(), Makers::default());
        for workflow in &self.workflows.0 {
            Runs::of(&repository.folder, workflow).list()?.into_iter().for_each(|earlier| makers.add(earlier));
        }
        makers.add(run.clone());
        for definition in &repository.definitions {
            // A model whose name needs an input has no data of its own.
            let Ok(data) = Data::read(Some(&self.store), repository, &definition.name, None).await else { continue };
            let states = if wants_history { data.states.iter().rev().collect() } else { Vec::from_iter(data.latest()) };
            for record in states.into_iter().map(|state| record(&data, state, &makers)) {
                found.extend(match search {
                    Search::Tagged(key, value) => (record["tags"][key] == **value).then_some(record),
                    Search::OfSpec(model, spec) => (definition.name == *model && spec == "state").then_some(record),
                    Search::Matching(condition, selection) => select(&record, condition, selection.as_deref())?,
                    Search::Versions(..) => None,
                });
            }
        }
        Ok(found.into())
    }
}

/// For a resource and a version of its data, the run, workflow, job and step that made it, and the run's tags.
#[derive(Default)]
struct Makers(HashMap<(String, u64), Maker>);

type Maker = ([String; 4], Map<String, Value>);

impl Makers {
    fn add(&mut self, mut run: Run) {
        let (id, workflow, tags) = (run.id.clone(), run.workflow_name.clone(), run.tags.clone());
        run.each_step(&mut |job, step| {
            for Artifact { resource, version, .. } in &step.data_artifacts {
                let names = [&*id, &workflow, job, &step.name].map(String::from);
                self.0.insert((resource.clone(), *version), (names, tags.clone()));
            }
        });
    }
}

/// A version as expressions see it.
fn record(data: &Data, state: &State, makers: &Makers) -> Value {
    let mut record = data.describe(state);
    let mut attributes = state.value.clone();
    drop_masked_parts(&mut attributes);
    (record["content"], record["attributes"]) = (attributes.clone(), attributes);
    (record["specName"], record["dataType"]) = ("state".into(), "resource".into());
    let (maker, tags) = makers.0.get(&(data.resource.clone(), state.version)).cloned().unwrap_or_default();
    let names =
        [("workflowRunId", "workflowRunId"), ("workflowName", "workflow"), ("jobName", "job"), ("stepName", "step")];
    for ((key, tag), value) in names.into_iter().zip(&maker) {
        record[key] = value.as_str().into();
        if !value.is_empty() {
            record["tags"][tag] = value.as_str().into();
        }
    }
    tags.into_iter().for_each(|(key, value)| record["tags"][key] = value);
    record
}

/// A record that lacks a field of the condition does not match, but a condition that no record could meet is an error.
fn select(record: &Value, condition: &str, selection: Option<&str>) -> Result<Option<Value>, Problem> {
    let scope = |value: &dyn Fn(&str) -> Marked| {
        RECORD_KEYS.iter().fold(Scope::detached(), |scope, key| scope.with(key, value(key)))
    };
    let evaluate = |text: &str, scope: &Scope| {
        let mut expansion = expand_now(&format!("${{{{ {text} }}}}").into(), scope);
        expansion.faults.pop().map_or(Ok(expansion.body.value), |(fault, _)| Err(Problem::from(fault)))
    };
    evaluate(condition, &scope(&|_| Marked::wholly_unknown()))?;
    let scope = scope(&|key| record[key].clone().into());
    if !evaluate(condition, &scope).is_ok_and(|holds| holds == true) {
        return Ok(None);
    }
    selection.map_or(Ok(record.clone()), |selection| evaluate(selection, &scope)).map(Some)
}
