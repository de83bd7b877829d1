//! `workflow validate` and `model validate`, which make no request.

use serde_json::{Value, json};
use windlass_google::Method;
use windlass_model::{Failure, Marked, Problem};
use windlass_swamp::workflow::{self, Judge, Workflows};
use windlass_swamp::{Definition, Input, Rehearsal, Repository};

use crate::run::{needs_body, repository, resource};
use crate::{Files, Session};

/// What was found of one workflow or model.
pub struct Verdict {
    /// Its name.
    pub name: String,
    /// Its id, and for a model its type, under swamp's keys.
    pub identity: Value,
    /// Errors and warnings.
    pub problems: Vec<Problem>,
}

impl Verdict {
    /// Whether it has no error.
    pub fn passed(&self) -> bool {
        !self.problems.iter().any(Problem::is_error)
    }
}

/// One workflow, or all.
pub async fn workflows(session: &Session, files: &Files, name: Option<&str>) -> Result<Vec<Verdict>, Failure> {
    let repository = repository(session, files).await?;
    let all = Workflows::read(&repository.folder)?;
    let chosen = match name {
        Some(name) => vec![all.get(name)?],
        None => all.0.iter().collect(),
    };
    let verdict = |it: &workflow::Workflow| Verdict {
        name: it.name.clone(),
        identity: json!({"workflowId": it.id, "workflowName": it.name}),
        problems: workflow::check(&repository, &all, it, &Methods),
    };
    Ok(chosen.into_iter().map(verdict).collect())
}

/// One model, or all those of GKE On-Prem.
pub async fn models(session: &Session, files: &Files, name: Option<&str>) -> Result<Vec<Verdict>, Failure> {
    let repository = repository(session, files).await?;
    let chosen = match name {
        Some(name) => vec![repository.definition(name)?],
        None => repository.definitions.iter().filter(|it| it.kind.is_some()).collect(),
    };
    let verdict = |it: &Definition| Verdict {
        name: it.name.clone(),
        identity: json!({"modelId": it.id(), "modelName": it.name, "type": it.written_type()}),
        problems: model_problems(&repository, it),
    };
    Ok(chosen.into_iter().map(verdict).collect())
}

/// `model get`: a definition as it is written.
pub async fn definition(session: &Session, files: &Files, name: &str) -> Result<Value, Failure> {
    Ok(repository(session, files).await?.definition(name)?.masked())
}

fn model_problems(repository: &Repository, definition: &Definition) -> Vec<Problem> {
    let method =
        if definition.document.value["methods"].get("enroll").is_some() { Method::Enroll } else { Method::Create };
    let inputs: Vec<_> =
        definition.inputs().into_iter().map(|name| (name, Input::Typed(Marked::wholly_unknown()))).collect();
    let mut problems = match repository.rehearse(definition, (method.name(), true), &inputs, &|_| false) {
        Ok(rehearsal) => rehearsal.map(|it| Methods.body(method.name(), it)).unwrap_or_default(),
        Err(problems) => problems,
    };
    problems.iter_mut().for_each(|problem| repository.scope.secrets().scrub_problem(problem));
    problems
}

/// The provider's methods.
pub(super) struct Methods;

impl Judge for Methods {
    fn method(&self, kind: &str, method: &str) -> Result<(Vec<String>, bool), Problem> {
        let method: Method = method.parse()?;
        Ok((method.arguments(kind)?, needs_body(method)))
    }

    fn body(&self, method: &str, Rehearsal { mut identity, body, origin }: Rehearsal) -> Vec<Problem> {
        // The environment of the run may give these.
        identity.project.get_or_insert("any-project".into());
        identity.location.get_or_insert("us-west1".into());
        method.parse::<Method>().map(|method| method.check(&resource(&identity, body, origin))).unwrap_or_default()
    }
}
