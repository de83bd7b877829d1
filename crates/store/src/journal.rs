//! The stages of requests that are not safe to repeat.

use async_trait::async_trait;
use serde_json::json;
use windlass_engine::{Journal, Stage};
use windlass_model::Problem;

use crate::Store;
use crate::encoding::now;

#[async_trait]
impl Journal for Store {
    async fn record(&self, resource: &str, stage: Stage) -> Result<(), Problem> {
        let insert = || {
            sqlx::query(
                "INSERT INTO windlass_journal (resource, number, recorded, stage)
                 SELECT $1, COALESCE(MAX(number), 0) + 1, $2, $3 FROM windlass_journal WHERE resource = $1
                 ON CONFLICT DO NOTHING RETURNING number",
            )
            .bind(resource)
            .bind(now())
            .bind(json!(stage).to_string())
        };
        self.append(insert).await?;
        Ok(())
    }

    async fn last(&self, resource: &str) -> Result<Option<Stage>, Problem> {
        let select = sqlx::query("SELECT stage FROM windlass_journal WHERE resource = $1 ORDER BY number DESC LIMIT 1");
        let found = self.fetch::<(String,)>(select.bind(resource)).await?.pop();
        Ok(found.map(|(json,)| self.parse(json.as_bytes())).transpose()?)
    }
}
