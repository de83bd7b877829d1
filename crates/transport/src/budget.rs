//! How much may be asked of a server at once.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::Instant;

const DEFAULT_PARALLEL: usize = 16;
/// The 429s of one burst halve the limit once, not once each.
const BACK_OFF_INTERVAL: Duration = Duration::from_millis(250);

/// A limit on requests, shared by all of its clones and so by every client that is given one.
///
/// The number in flight halves when the server answers 429, and creeps back up as requests succeed.
#[derive(Debug, Clone)]
pub struct Budget {
    in_flight: Arc<InFlight>,
    pace: Option<Arc<Pace>>,
    streams: Option<(usize, Arc<Semaphore>)>,
}

#[derive(Debug)]
struct InFlight {
    ceiling: usize,
    slots: Arc<Semaphore>,
    window: Mutex<Window>,
}

#[derive(Debug)]
struct Window {
    limit: usize,
    /// Slots in use that are retired, not handed on, when their request ends.
    excess: usize,
    successes: usize,
    backed_off: Option<Instant>,
}

/// A token bucket, kept as the time at which it will be full again.
#[derive(Debug)]
struct Pace {
    interval: Duration,
    burst: Duration,
    full_at: Mutex<Instant>,
}

/// The right to have one request in flight.
pub(crate) struct Slot {
    permit: Option<OwnedSemaphorePermit>,
    in_flight: Arc<InFlight>,
}

impl Default for Budget {
    fn default() -> Self {
        Self::new(DEFAULT_PARALLEL)
    }
}

impl Budget {
    /// At most `parallel` requests in flight.
    pub fn new(parallel: usize) -> Self {
        let ceiling = parallel.clamp(1, Semaphore::MAX_PERMITS);
        let window = Mutex::new(Window { limit: ceiling, excess: 0, successes: 0, backed_off: None });
        let in_flight = Arc::new(InFlight { ceiling, slots: Arc::new(Semaphore::new(ceiling)), window });
        Self { in_flight, pace: None, streams: None }
    }

    /// Also keeps to `requests` in any minute. A quarter of them may go at once, so that short runs are not slowed.
    pub fn per_minute(self, requests: u32) -> Self {
        let burst = requests / 4;
        let interval = Duration::from_secs(60) / (requests - burst).max(1);
        let pace = Pace { interval, burst: interval * burst, full_at: Mutex::new(Instant::now()) };
        Self { pace: Some(Arc::new(pace)), ..self }
    }

    /// Also keeps to `streams` open watches and logs. Further ones wait for their turn.
    pub fn max_streams(self, streams: usize) -> Self {
        let streams = streams.clamp(1, Semaphore::MAX_PERMITS);
        Self { streams: Some((streams, Arc::new(Semaphore::new(streams)))), ..self }
    }

    /// The most requests that are ever in flight.
    pub fn parallel(&self) -> usize {
        self.in_flight.ceiling
    }

    /// The cap on streams. Where there is one, poll instead of watching.
    pub fn stream_limit(&self) -> Option<usize> {
        self.streams.as_ref().map(|(limit, _)| *limit)
    }

    pub(crate) async fn slot(&self) -> Slot {
        let permit = self.in_flight.slots.clone().acquire_owned().await.ok();
        let slot = Slot { permit, in_flight: self.in_flight.clone() };
        if let Some(pace) = &self.pace {
            tokio::time::sleep(pace.reserve()).await;
        }
        slot
    }

    /// Counts a request that goes ahead of the queue.
    pub(crate) fn charge(&self) {
        if let Some(pace) = &self.pace {
            pace.reserve();
        }
    }

    pub(crate) async fn stream(&self) -> Option<OwnedSemaphorePermit> {
        self.streams.as_ref()?.1.clone().acquire_owned().await.ok()
    }

    pub(crate) fn back_off(&self) {
        let mut window = self.in_flight.window.lock();
        if window.backed_off.is_some_and(|at| at.elapsed() < BACK_OFF_INTERVAL) {
            return;
        }
        let cut = window.limit / 2;
        window.limit -= cut;
        window.excess += cut - self.in_flight.slots.forget_permits(cut);
        window.successes = 0;
        window.backed_off = Some(Instant::now());
    }

    pub(crate) fn recover(&self) {
        let mut window = self.in_flight.window.lock();
        if window.limit == self.in_flight.ceiling {
            return;
        }
        window.successes += 1;
        if window.successes >= window.limit {
            window.successes = 0;
            window.limit += 1;
            match window.excess.checked_sub(1) {
                Some(fewer) => window.excess = fewer,
                None => self.in_flight.slots.add_permits(1),
            }
        }
    }
}

impl Pace {
    /// Takes the next turn, and returns how long it is until then.
    fn reserve(&self) -> Duration {
        let now = Instant::now();
        let mut full_at = self.full_at.lock();
        let backlog = full_at.saturating_duration_since(now);
        *full_at = now + backlog + self.interval;
        backlog.saturating_sub(self.burst)
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let mut window = self.in_flight.window.lock();
        if let Some(permit) = self.permit.take().filter(|_| window.excess > 0) {
            window.excess -= 1;
            permit.forget();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn halves_once_per_burst_and_recovers_fully() {
        let budget = Budget::new(8);
        let held = futures::future::join_all((0..8).map(|_| budget.slot())).await;
        budget.back_off();
        budget.back_off();
        drop(held);
        assert_eq!(budget.in_flight.slots.available_permits(), 4);
        (0..100).for_each(|_| budget.recover());
        assert_eq!(budget.in_flight.slots.available_permits(), 8);
    }

    #[test]
    fn a_minute_holds_the_quota_with_a_quarter_at_once() {
        let pace = Budget::default().per_minute(40).pace.unwrap();
        let waits: Vec<_> = (0..100).map(|_| pace.reserve()).collect();
        assert_eq!(waits.iter().filter(|wait| wait.is_zero()).count(), 11);
        assert_eq!(waits.iter().filter(|wait| wait.as_secs() < 59).count(), 40);
    }
}
