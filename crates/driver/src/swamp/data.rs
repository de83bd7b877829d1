//! The recorded results of a model's methods, in the shapes that swamp gives its data.

use serde_json::{Map, Value, json};
use windlass_google::Method;
use windlass_model::{Failure, Problem, digest};
use windlass_store::{State, Store};
use windlass_swamp::{Definition, Repository, uuid_of};

use crate::run::{recorded_name, repository};
use crate::{Files, Session};

/// The results for one resource of one model.
pub(super) struct Data<'a> {
    pub definition: &'a Definition,
    pub name: String,
    /// The resource's full name, or nothing if that is not known.
    pub resource: String,
    /// Newest first.
    pub states: Vec<State>,
}

impl<'a> Data<'a> {
    /// With no `name`, it is the model's own resource.
    pub async fn read(
        store: Option<&Store>,
        repository: &'a Repository,
        model: &str,
        name: Option<&str>,
    ) -> Result<Self, Problem> {
        let definition = repository.definition(model)?;
        let identity = repository.identity(model, name.unwrap_or("current"))?;
        let name = name.map_or_else(|| definition.data_name(), str::to_owned);
        let mut data = Self { definition, name, resource: String::new(), states: Vec::new() };
        if let Some(store) = store
            && let Some(resource) = recorded_name(store, identity).await?
        {
            (data.states, data.resource) = (store.states(&resource, u64::from(u32::MAX)).await?, resource);
        }
        Ok(data)
    }

    /// The last result that describes the resource, and is not that of a list or a query.
    pub fn latest(&self) -> Option<&State> {
        self.states.iter().find(|state| state.method.parse().is_ok_and(Method::gives_state)).or(self.states.first())
    }

    pub fn id(&self) -> String {
        uuid_of(&self.resource)
    }

    pub fn tags(&self) -> Map<String, Value> {
        let mut tags = self.definition.masked()["tags"].as_object().cloned().unwrap_or_default();
        let own = [("type", "resource"), ("specName", "state"), ("modelName", &self.definition.name)];
        tags.extend(own.map(|(key, value)| (key.to_owned(), value.into())));
        tags
    }

    fn of_model(&self, mut more: Value) -> Value {
        let Definition { name, .. } = self.definition;
        (more["modelId"], more["modelName"]) = (self.definition.id().into(), name.as_str().into());
        more["modelType"] = self.definition.written_type().into();
        more
    }

    /// One version, with what `data get` and expressions both know of it.
    pub fn describe(&self, state: &State) -> Value {
        self.of_model(json!({
            "id": self.id(),
            "name": self.name,
            "version": state.version,
            "isLatest": self.latest().is_some_and(|latest| latest.version == state.version),
            "createdAt": state.recorded,
            "contentType": "application/json",
            "lifetime": "infinite",
            "streaming": false,
            "size": state.value.to_string().len(),
            "tags": self.tags(),
        }))
    }
}

/// `data get`: the latest version, or a numbered one.
pub async fn get(
    session: &Session,
    files: &Files,
    model: &str,
    name: &str,
    version: Option<u64>,
) -> Result<Value, Failure> {
    let (repository, store) = (repository(session, files).await?, session.existing_store().await?);
    let data = Data::read(store.as_ref(), &repository, model, Some(name)).await?;
    let state = version.map_or(data.latest(), |version| data.states.iter().find(|it| it.version == version));
    let state = state.ok_or_else(|| missing(&data, version))?;
    let mut found = data.describe(state);
    found["garbageCollection"] = "never".into();
    found["ownerDefinition"] = json!({"ownerType": "model-method", "ownerRef": state.method});
    (found["checksum"], found["contentPath"]) = (digest(&state.value).into(), data.resource.as_str().into());
    found["content"] = state.value.clone();
    Ok(found)
}

/// `data list`. All of a GKE On-Prem model's data is of the type `resource`.
pub async fn list(session: &Session, files: &Files, model: &str, of_type: Option<&str>) -> Result<Value, Failure> {
    let (repository, store) = (repository(session, files).await?, session.existing_store().await?);
    let data = Data::read(store.as_ref(), &repository, model, None).await?;
    let group = |state| {
        let mut item = data.describe(state);
        item["type"] = "resource".into();
        json!({"type": "resource", "items": [item]})
    };
    let groups = Vec::from_iter(data.latest().filter(|_| of_type.is_none_or(|it| it == "resource")).map(group));
    Ok(data.of_model(json!({"namespace": "", "total": groups.len(), "groups": groups})))
}

/// `data versions`, newest first.
pub async fn versions(session: &Session, files: &Files, model: &str, name: &str) -> Result<Value, Failure> {
    let (repository, store) = (repository(session, files).await?, session.existing_store().await?);
    let data = Data::read(store.as_ref(), &repository, model, Some(name)).await?;
    let latest = data.latest().ok_or_else(|| missing(&data, None))?.version;
    let version = |State { version, recorded, method, value }: &State| {
        json!({"version": version, "createdAt": recorded, "size": value.to_string().len(), "checksum": digest(value),
            "isLatest": *version == latest, "method": method})
    };
    let versions: Vec<_> = data.states.iter().map(version).collect();
    Ok(data.of_model(json!({"dataName": name, "total": versions.len(), "versions": versions})))
}

fn missing(Data { definition, name, states, .. }: &Data, version: Option<u64>) -> Problem {
    let model = &definition.name;
    match version.filter(|_| !states.is_empty()) {
        Some(version) => Problem::error(format!("`{name}` of `{model}` has no version {version}"))
            .hint(format!("`windlass data versions {model} {name}` lists them")),
        None => Problem::error(format!("nothing is recorded as `{name}` of `{model}`"))
            .hint(format!("`windlass run {model} sync` records it; swamp's own data is not read")),
    }
}
