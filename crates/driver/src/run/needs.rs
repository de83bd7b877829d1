//! The values of the other resources that a definition's expressions read.

use serde_json::{Map, Value};
use windlass_google::{Method, full_name};
use windlass_model::{Failure, Marked, Problem, SECRET};
use windlass_swamp::{Evaluated, Identity, Need, Runnable, State};

use super::{Runner, bare};

/// How far back to look for a result that describes the resource, past those of lists and queries.
const RESULTS_SEARCHED: u64 = 100;

impl Runner {
    pub(super) async fn resolve(&self, runnable: &Runnable) -> Result<Evaluated, Failure> {
        let values = futures::future::try_join_all(runnable.needs.iter().map(|need| self.value_of(need))).await?;
        runnable.evaluate(&values).map_err(Failure)
    }

    async fn value_of(&self, need: &Need) -> Result<Marked, Problem> {
        let resource = bare(&need.identity);
        let name = full_name(&resource)?;
        let recorded = match need.state {
            State::Live => None,
            State::Latest => self.last_state(&name).await?.map(|state| state.value).filter(is_usable),
            State::Version(version) => Some(self.recorded(&name, version).await?),
        };
        match recorded {
            Some(value) => Ok(value.into()),
            None => Ok(self.invoke(&resource, Method::Get, Map::new(), &[]).await?.value),
        }
    }

    /// Reads a resource, and records it if it exists. Returns whether it does.
    pub async fn record_if_live(&self, identity: &Identity) -> Result<bool, Problem> {
        let reply = self.invoke(&bare(identity), Method::Sync, Map::new(), &[]).await?;
        // What a failed create left is no result of it, and must not make a guard skip the next try.
        let exists = reply.value.value["status"] != "not_found" && reply.value.value["state"] != "ERROR";
        if exists {
            self.store.record_state(&reply.resource, Method::Sync.name(), &reply.value.masked()).await?;
        }
        Ok(exists)
    }

    async fn last_state(&self, name: &str) -> Result<Option<windlass_store::State>, Problem> {
        let mut states = self.store.states(name, RESULTS_SEARCHED).await?.into_iter();
        Ok(states.find(|state| state.method.parse().is_ok_and(Method::gives_state)))
    }

    async fn recorded(&self, name: &str, version: u64) -> Result<Value, Problem> {
        let mut state = self.store.state(name, version).await?.ok_or_else(|| {
            Problem::error(format!("the store has no version {version} of {name}"))
                .hint("`windlass history` lists its versions")
        })?;
        drop_masked_parts(&mut state.value);
        Ok(state.value)
    }
}

/// Whether a recorded state can stand in for the live resource.
fn is_usable(recorded: &Value) -> bool {
    recorded["state"] == "RUNNING" && !has_masked_part(recorded)
}

fn has_masked_part(value: &Value) -> bool {
    match value {
        Value::Object(fields) => fields.values().any(has_masked_part),
        Value::Array(items) => items.iter().any(has_masked_part),
        other => other == SECRET,
    }
}

/// An expression that reads a secret field then fails, instead of sending the mask to the service.
pub(crate) fn drop_masked_parts(value: &mut Value) {
    if let Value::Object(fields) = value {
        fields.retain(|_, field| field != SECRET);
        fields.values_mut().for_each(drop_masked_parts);
    }
}
