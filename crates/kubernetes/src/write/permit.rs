//! What each attempt to write an object needs: the lock, and a run that is not stopping.

use std::sync::{Arc, OnceLock};

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;
use windlass_transport::Permit;

use crate::lock::Lock;

pub(crate) struct WritePermit {
    pub lock: Arc<Lock>,
    /// Set by the first write.
    pub stop: OnceLock<CancellationToken>,
}

#[async_trait]
impl Permit for WritePermit {
    async fn check(&self) -> Result<(), String> {
        self.lock.check().await.map_err(|lost| lost.message)?;
        let is_stopping = self.stop.get().is_some_and(CancellationToken::is_cancelled);
        if is_stopping { Err("the run is stopping".into()) } else { Ok(()) }
    }

    async fn revoked(&self) {
        match self.stop.get() {
            Some(stop) => stop.cancelled().await,
            None => std::future::pending().await,
        }
    }
}
