//! Leave to send a write, which may end while the write waits in a queue or for its next attempt.

use async_trait::async_trait;

/// Asked just before each attempt of a request.
#[async_trait]
pub trait Permit: Send + Sync {
    /// Says why the request must not be sent now.
    async fn check(&self) -> Result<(), String>;

    /// Resolves once there is no point in waiting for another attempt.
    async fn revoked(&self);
}
