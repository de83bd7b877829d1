//! Pins a stack's remote sources.

use serde::Serialize;
use windlass_model::Failure;
use windlass_sources::{Locked, Update};

use crate::{Files, Session};

/// What `windlass.lock` has now, and what it lost.
#[derive(Serialize)]
pub struct Locking {
    /// In the order of the file.
    pub sources: Vec<Locked>,
}

/// Fetches what is not pinned or not in the cache, and writes the lock. It contacts no cluster.
pub async fn lock(session: &Session, files: &Files, update: Update) -> Result<Locking, Failure> {
    windlass_sources::lock(&files.options(session), update).await.map(|sources| Locking { sources }).map_err(Failure)
}
