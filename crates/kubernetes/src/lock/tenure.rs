//! A Lease that this run holds, and keeps renewing.

use std::sync::{Arc, Weak};
use std::time::{Duration, Instant, SystemTime};

use parking_lot::Mutex;
use tokio::sync::Notify;
use windlass_kube_client::Error;

use super::holder::Holder;
use super::lease::{DURATION, Lease};
use crate::rejection::is_conflict;

const RENEW_EVERY: Duration = Duration::from_secs(3);

/// How long a renewal allows writes for. The rest of the Lease's duration is for those still in flight.
const SAFE_FOR: Duration = DURATION.saturating_sub(Duration::from_secs(5));

/// A moment by two clocks: the steady one stands still while a laptop sleeps, and the other can be set back.
#[derive(Clone, Copy)]
pub(super) struct Moment(Instant, SystemTime);

impl Moment {
    pub fn now() -> Self {
        Self(Instant::now(), SystemTime::now())
    }

    fn age(self) -> Duration {
        self.0.elapsed().max(self.1.elapsed().unwrap_or_default())
    }
}

pub(super) struct Tenure {
    lease: Lease,
    holder: Holder,
    /// The Lease's version, or `None` once it is no longer ours. Held during each request on the Lease.
    version: tokio::sync::Mutex<Option<String>>,
    /// When the last renewal that succeeded was sent, or `None` once the Lease is no longer ours.
    renewed: Mutex<Option<Moment>>,
    /// Fires when a renewal finds the Lease in other hands.
    pub taken_over: Notify,
}

impl Tenure {
    /// Renews in the background until the tenure ends or is dropped.
    pub fn begin(lease: Lease, holder: Holder, version: String, taken: Moment) -> Arc<Self> {
        let (version, renewed) = (Some(version).into(), Some(taken).into());
        let tenure = Arc::new(Self { lease, holder, version, renewed, taken_over: Notify::new() });
        tokio::spawn(keep_renewing(Arc::downgrade(&tenure)));
        tenure
    }

    /// Whether it is safe to write. After a pause or an outage, a renewal shows whether anyone has taken over.
    pub async fn is_valid(&self) -> bool {
        if !self.is_fresh() {
            let _ = tokio::time::timeout(DURATION, self.renew(Self::is_fresh)).await;
        }
        self.is_fresh()
    }

    /// Frees the Lease. If that fails, it runs out by itself.
    pub async fn release(&self) {
        let mut version = self.version.lock().await;
        let _ = self.on_current(&mut version, |version| async move { self.lease.release(&version).await }).await;
        self.end(&mut version);
    }

    pub async fn delete(&self) -> Result<(), Error> {
        let mut version = self.version.lock().await;
        self.on_current(&mut version, |version| async move { self.lease.delete(&version).await }).await?;
        self.end(&mut version);
        Ok(())
    }

    fn is_fresh(&self) -> bool {
        self.renewed.lock().is_some_and(|renewed| renewed.age() < SAFE_FOR)
    }

    async fn renew(&self, is_needless: fn(&Self) -> bool) -> Result<(), Error> {
        let mut version = self.version.lock().await;
        if version.is_none() || is_needless(self) {
            return Ok(());
        }
        let sent = Moment::now();
        let renewal = self.on_current(&mut version, |version| async move { self.lease.renew(&version).await });
        if let Some(state) = renewal.await? {
            *version = Some(state.version);
            *self.renewed.lock() = Some(sent);
        } else if self.lease.read().await?.is_some() {
            // One that is missing went with its Namespace, which a destroy brings about itself.
            self.taken_over.notify_one();
        }
        Ok(())
    }

    /// Sends a request that names the Lease's version. `None` means that the Lease is no longer ours.
    async fn on_current<T, F: Future<Output = Result<T, Error>>>(
        &self,
        version: &mut Option<String>,
        request: impl Fn(String) -> F,
    ) -> Result<Option<T>, Error> {
        while let Some(expected) = version.clone() {
            match request(expected).await {
                // Our own last write may have moved the version, if its reply was lost.
                Err(error) if is_conflict(&error) || error.is_not_found() => match self.lease.read().await? {
                    Some(state) if state.holder.as_ref() == Some(&self.holder) => *version = Some(state.version),
                    _ => self.end(version),
                },
                result => return result.map(Some),
            }
        }
        Ok(None)
    }

    fn end(&self, version: &mut Option<String>) {
        *version = None;
        *self.renewed.lock() = None;
    }
}

async fn keep_renewing(tenure: Weak<Tenure>) {
    loop {
        tokio::time::sleep(RENEW_EVERY).await;
        let Some(tenure) = tenure.upgrade().filter(|tenure| tenure.renewed.lock().is_some()) else { return };
        // A failure only ages the last renewal, which each write looks at.
        let _ = tokio::time::timeout(2 * RENEW_EVERY, tenure.renew(|_| false)).await;
    }
}
