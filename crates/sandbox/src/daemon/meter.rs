//! Counts Connect Gateway's requests and enforces its quota.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, MutexGuard};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::Quota;
use crate::gke::{Code, Status};

const MINUTE: Duration = Duration::from_secs(60);

pub(super) struct Meter {
    requests_per_minute: Option<u32>,
    streams: Option<Arc<Semaphore>>,
    usage: Mutex<Usage>,
}

#[derive(Default)]
struct Usage {
    last_minute: VecDeque<Instant>,
    requests: u64,
    refusals: u64,
}

impl Meter {
    pub fn new(Quota { requests_per_minute, streams }: Quota) -> Self {
        let streams = streams.map(|streams| Arc::new(Semaphore::new(streams as usize)));
        Self { requests_per_minute, streams, usage: Mutex::default() }
    }

    /// Lets a request through, or refuses it. A stream counts as open until its permit is dropped.
    pub fn admit(&self, is_stream: bool) -> Result<Option<OwnedSemaphorePermit>, Status> {
        self.admit_at(Instant::now(), is_stream)
    }

    fn admit_at(&self, now: Instant, is_stream: bool) -> Result<Option<OwnedSemaphorePermit>, Status> {
        let mut usage = self.usage();
        usage.requests += 1;
        while usage.last_minute.pop_front_if(|time| now.duration_since(*time) >= MINUTE).is_some() {}
        let stream = self.streams.clone().filter(|_| is_stream).map(Semaphore::try_acquire_owned).transpose();
        let exceeded = match stream {
            _ if self.requests_per_minute.is_some_and(|limit| usage.last_minute.len() >= limit as usize) => {
                "requests per minute"
            }
            Err(_) => "active streams",
            Ok(stream) => {
                usage.last_minute.push_back(now);
                return Ok(stream);
            }
        };
        usage.refusals += 1;
        Err(Status::new(Code::ResourceExhausted, format!("Connect Gateway's quota of {exceeded} is used up")))
    }

    /// The number of requests so far, and how many of them were refused.
    pub fn counts(&self) -> (u64, u64) {
        let usage = self.usage();
        (usage.requests, usage.refusals)
    }

    fn usage(&self) -> MutexGuard<'_, Usage> {
        self.usage.lock()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn requests_count_for_one_minute() {
        let meter = Meter::new(Quota { requests_per_minute: Some(2), streams: None });
        let start = Instant::now();
        let admitted = [0, 30, 59, 60, 61, 90].map(|s| meter.admit_at(start + Duration::from_secs(s), false).is_ok());
        assert_eq!(admitted, [true, true, false, true, false, true]);
        assert_eq!(meter.counts(), (6, 2));
    }

    #[test]
    fn a_stream_counts_while_it_is_open() {
        let meter = Meter::new(Quota { requests_per_minute: None, streams: Some(1) });
        let first = meter.admit(true).unwrap();
        assert!(meter.admit(true).is_err());
        assert!(meter.admit(false).is_ok());
        drop(first);
        assert!(meter.admit(true).is_ok());
    }
}
