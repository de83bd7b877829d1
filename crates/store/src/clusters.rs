//! The entries of `clusters` that a stack has written to, so that one which leaves the files can be warned of.

use crate::{Error, Store};

impl Store {
    /// The entries that the stack has had and not retired, sorted.
    pub async fn clusters(&self, stack: &str) -> Result<Vec<String>, Error> {
        self.names(sqlx::query("SELECT entry FROM windlass_clusters WHERE stack = $1").bind(stack)).await
    }

    /// Adds entries to those remembered.
    pub async fn remember_clusters(&self, stack: &str, entries: &[String]) -> Result<(), Error> {
        let known = self.clusters(stack).await?;
        for entry in entries.iter().filter(|entry| !known.contains(entry)) {
            let insert =
                sqlx::query("INSERT INTO windlass_clusters (stack, entry) VALUES ($1, $2) ON CONFLICT DO NOTHING");
            self.execute(insert.bind(stack).bind(entry)).await?;
        }
        Ok(())
    }

    /// Forgets an entry that was destroyed.
    pub async fn forget_cluster(&self, stack: &str, entry: &str) -> Result<(), Error> {
        self.execute(
            sqlx::query("DELETE FROM windlass_clusters WHERE stack = $1 AND entry = $2").bind(stack).bind(entry),
        )
        .await
    }
}
