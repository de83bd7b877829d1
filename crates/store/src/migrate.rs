//! Brings a store's tables up to this release's format.

use sqlx::{AnyConnection, Connection};

use crate::Location;
use crate::error::INSUFFICIENT_PRIVILEGE;

/// A released migration never changes. A new format is a new file, and a new fixture.
const MIGRATIONS: [&str; 1] = [include_str!("../migrations/1.sql")];

pub const LATEST: i64 = MIGRATIONS.len() as i64;

/// Gives the store's format afterwards, which is above [`LATEST`] if a newer release wrote it.
pub async fn to_latest(connection: &mut AnyConnection, location: &Location) -> sqlx::Result<i64> {
    match format_of(connection).await {
        Ok(found @ LATEST..) => return Ok(found),
        // The tables are there, so trying to make them would blame the wrong right.
        Err(sqlx::Error::Database(error)) if error.code().is_some_and(|code| code == INSUFFICIENT_PRIVILEGE) => {
            return Err(sqlx::Error::Database(error));
        }
        // Another failure usually means a new store. Any other cause comes up again below.
        _ => {}
    }
    // Both let one process in at a time. The others then find that there is nothing left to do.
    let begin = match location.file() {
        Some(_) => "BEGIN IMMEDIATE",
        None => {
            "BEGIN ISOLATION LEVEL READ COMMITTED; SELECT pg_advisory_xact_lock(hashtextextended('windlass format', 0))"
        }
    };
    let mut transaction = connection.begin_with(begin).await?;
    sqlx::query("CREATE TABLE IF NOT EXISTS windlass_format (version BIGINT NOT NULL)")
        .execute(&mut *transaction)
        .await?;
    let found = format_of(&mut transaction).await?;
    for (version, migration) in (1_i64..).zip(MIGRATIONS).filter(|(version, _)| *version > found) {
        sqlx::raw_sql(migration).execute(&mut *transaction).await?;
        sqlx::query("INSERT INTO windlass_format VALUES ($1)").bind(version).execute(&mut *transaction).await?;
    }
    transaction.commit().await?;
    Ok(found.max(LATEST))
}

/// The store's format as it is, which is 0 if it has no tables yet.
pub async fn found(connection: &mut AnyConnection) -> sqlx::Result<i64> {
    const UNDEFINED_TABLE: &str = "42P01";
    match format_of(connection).await {
        Err(sqlx::Error::Database(error))
            if error.code().as_deref() == Some(UNDEFINED_TABLE) || error.message().starts_with("no such table") =>
        {
            Ok(0)
        }
        other => other,
    }
}

async fn format_of(connection: &mut AnyConnection) -> sqlx::Result<i64> {
    sqlx::query_scalar("SELECT COALESCE(MAX(version), 0) FROM windlass_format").fetch_one(connection).await
}
