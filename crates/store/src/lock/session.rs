//! A PostgreSQL advisory lock, held by a session of its own.

use std::time::Duration;

use sqlx::{AnyConnection, Connection};
use tokio::sync::{oneshot, watch};
use tokio::time::{sleep, timeout};

use crate::connection::{connect, within};
use crate::{Error, Location, Store};

/// The holder notices silence within the sum of these, 15 s, which is before the server gives the lock away.
const HEARTBEAT: Duration = Duration::from_secs(5);
const PATIENCE: Duration = Duration::from_secs(10);

/// Ends the session 25 s after its client falls silent. The join skips settings that an older server lacks.
const END_WHEN_SILENT: &str = "
    SELECT set_config(name, wanted, false) FROM pg_settings JOIN (VALUES
        ('application_name', $1), ('idle_session_timeout', '25000'), ('tcp_user_timeout', '25000'),
        ('tcp_keepalives_idle', '10'), ('tcp_keepalives_interval', '5'), ('tcp_keepalives_count', '3')
    ) AS ours (name, wanted) USING (name)";

const TRY_LOCK: &str =
    "SELECT pg_try_advisory_lock(hashtextextended(concat('windlass ', current_schema(), ' ', $1), 0))";

const HOLDER: &str = "
    SELECT COALESCE(application_name, '') FROM pg_locks LEFT JOIN pg_stat_activity USING (pid)
    WHERE locktype = 'advisory' AND granted AND objsubid = 1
      AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
      AND (classid::bigint << 32) | objid::bigint = hashtextextended(concat('windlass ', current_schema(), ' ', $1), 0)";

#[derive(Debug)]
pub struct SessionLock {
    /// Dropping this ends the session.
    keep: oneshot::Sender<()>,
    /// Why the session failed. It closes when the session is over.
    failure: watch::Receiver<String>,
}

impl SessionLock {
    pub async fn acquire(location: &Location, name: &str, holder: &str) -> Result<Option<Self>, Error> {
        let mut connection = connect(location).await?;
        let attempt = async {
            sqlx::query(END_WHEN_SILENT).bind(holder).execute(&mut connection).await?;
            sqlx::query_scalar::<_, bool>(TRY_LOCK).bind(name).fetch_one(&mut connection).await
        };
        if !within(PATIENCE, location, attempt).await? {
            let _ = timeout(PATIENCE, connection.close()).await;
            return Ok(None);
        }
        let (keep, dropped) = oneshot::channel();
        let (report, failure) = watch::channel(String::new());
        let location = location.clone();
        tokio::spawn(async move {
            if let Err(error) = hold(connection, &location, dropped).await {
                report.send_replace(error.to_string());
            }
        });
        Ok(Some(Self { keep, failure }))
    }

    pub async fn lost(&self) -> String {
        let mut failure = self.failure.clone();
        let _ = failure.changed().await;
        failure.borrow().clone()
    }

    pub async fn release(mut self) {
        drop(self.keep);
        let _ = self.failure.changed().await;
    }
}

async fn hold(
    mut connection: AnyConnection,
    location: &Location,
    mut dropped: oneshot::Receiver<()>,
) -> Result<(), Error> {
    loop {
        tokio::select! {
            _ = &mut dropped => break,
            () = sleep(HEARTBEAT) => within(PATIENCE, location, sqlx::query("SELECT 1").execute(&mut connection)).await?,
        };
    }
    within(PATIENCE, location, async {
        sqlx::query("SELECT pg_advisory_unlock_all()").execute(&mut connection).await?;
        connection.close().await
    })
    .await
}

pub async fn holder(store: &Store, name: &str) -> Result<Option<String>, Error> {
    Ok(store.names(sqlx::query(HOLDER).bind(name)).await?.pop())
}
