//! The numbered results of a resource's methods.

use std::ops::RangeInclusive;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::Value;

use crate::encoding::{now, number};
use crate::{Error, Store};

/// What one method returned.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct State {
    /// Its number among the resource's states, from 1.
    pub version: u64,
    /// When it was recorded.
    pub recorded: Timestamp,
    /// The method, such as `sync`.
    pub method: String,
    /// The result.
    pub value: Value,
}

impl Store {
    /// Adds a state to those of a resource or model, and gives its version.
    pub async fn record_state(&self, resource: &str, method: &str, value: &Value) -> Result<u64, Error> {
        let packed = self.pack(value)?;
        let insert = || {
            sqlx::query(
                "INSERT INTO windlass_states (resource, number, recorded, method, state)
                 SELECT $1, COALESCE(MAX(number), 0) + 1, $2, $3, $4 FROM windlass_states WHERE resource = $1
                 ON CONFLICT DO NOTHING RETURNING number",
            )
            .bind(resource)
            .bind(now())
            .bind(method)
            .bind(&packed)
        };
        self.append(insert).await
    }

    /// At most `limit` states of a resource, newest first.
    pub async fn states(&self, resource: &str, limit: u64) -> Result<Vec<State>, Error> {
        self.states_among(resource, 0..=u64::MAX, limit).await
    }

    /// One version of a resource's state.
    pub async fn state(&self, resource: &str, version: u64) -> Result<Option<State>, Error> {
        Ok(self.states_among(resource, version..=version, 1).await?.pop())
    }

    /// The newest state of a resource.
    pub async fn latest_state(&self, resource: &str) -> Result<Option<State>, Error> {
        Ok(self.states(resource, 1).await?.pop())
    }

    /// Every resource that has a state, sorted.
    pub async fn resources_with_states(&self) -> Result<Vec<String>, Error> {
        self.names(sqlx::query("SELECT DISTINCT resource FROM windlass_states")).await
    }

    async fn states_among(
        &self,
        resource: &str,
        versions: RangeInclusive<u64>,
        limit: u64,
    ) -> Result<Vec<State>, Error> {
        let select = sqlx::query(
            "SELECT number, recorded, method, state FROM windlass_states
             WHERE resource = $1 AND number BETWEEN $2 AND $3 ORDER BY number DESC LIMIT $4",
        );
        let select =
            select.bind(resource).bind(number(*versions.start())).bind(number(*versions.end())).bind(number(limit));
        let state = |(version, recorded, method, packed): (i64, i64, String, Vec<u8>)| {
            Ok(State {
                version: version.unsigned_abs(),
                recorded: self.time(recorded)?,
                method,
                value: self.unpack(&packed)?,
            })
        };
        self.fetch(select).await?.into_iter().map(state).collect()
    }
}
