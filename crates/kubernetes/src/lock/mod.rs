//! The lock that keeps two runs from writing one stack to one cluster at once: a Lease beside the inventory.

mod holder;
pub(crate) mod lease;
mod tenure;

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use windlass_engine::{Event, Events, Freshness, LockRequest};
use windlass_kube_client::{Client, Error};
use windlass_model::{Code, Problem};

use self::holder::Holder;
use self::lease::{Lease, State};
use self::tenure::{Moment, Tenure};
use crate::rejection::{failed, is_conflict};
use crate::write::ATTEMPTS;

/// Giving the lock up is a courtesy, which must not hold up the exit.
const RELEASE_TIMEOUT: Duration = Duration::from_secs(10);

pub(crate) struct Lock {
    lease: Lease,
    events: Events,
    /// The Lease or its absence before the last survey, if it could be read.
    surveyed: Mutex<Option<Option<State>>>,
    tenure: Mutex<Option<Arc<Tenure>>>,
}

/// Why the lock was not taken.
pub(crate) enum Refusal {
    /// The Lease's Namespace is missing or on its way out.
    NoNamespace(Problem),
    Other(Problem),
}

/// Another run's hold on the Lease, as this run has watched it.
struct Vigil {
    version: String,
    unchanged_since: Instant,
    /// Whether the Lease has changed while we watched, which shows that some run is alive.
    has_moved: bool,
}

impl Lock {
    pub fn new(client: &Client, name: &str, namespace: &str, events: Events) -> Self {
        Self {
            lease: Lease::new(client, name, namespace),
            events,
            surveyed: Mutex::default(),
            tenure: Mutex::default(),
        }
    }

    /// Notes the state of the Lease before a survey. A plan needs no right to it, so a failure is left to `acquire`.
    pub async fn look(&self) {
        let state = self.lease.read().await.ok();
        *self.surveyed.lock() = state;
    }

    /// Whether some run has renewed the Lease of late, if the two clocks agree.
    pub async fn seems_held(&self) -> bool {
        let Ok(Some(state)) = self.lease.read().await else { return false };
        let age = state.renewed.map(|renewed| jiff::Timestamp::now().duration_since(renewed).unsigned_abs());
        state.held_by.is_some()
            && !state.holder.as_ref().is_some_and(Holder::is_dead)
            && age.is_some_and(|age| age < state.duration)
    }

    pub async fn acquire(&self, request: &LockRequest) -> Result<Freshness, Refusal> {
        if self.tenure().is_some() {
            return self.check().await.map(|()| Freshness::Current).map_err(Refusal::Other);
        }
        let (started, holder) = (Instant::now(), Holder::this_process());
        let surveyed =
            self.surveyed.lock().clone().filter(|state| state.as_ref().is_none_or(|it| it.held_by.is_none()));
        let mut freshness = if surveyed.is_some() { Freshness::Current } else { Freshness::Stale };
        let mut seen = match surveyed {
            Some(free) => free,
            None => self.read().await?,
        };
        let (mut vigil, mut lost_replies) = (None, 0);
        loop {
            if self.is_takeable(seen.as_ref(), &mut vigil, started.elapsed() >= request.timeout)? {
                let sent = Moment::now();
                let before = seen.as_ref().map(|state| state.version.clone());
                seen = match self.lease.take(seen.as_ref(), &request.holder, &holder).await {
                    Ok(taken) => Some(taken),
                    Err(error) if is_conflict(&error) || (error.is_not_found() && before.is_some()) => {
                        self.read().await?
                    }
                    Err(error) if error.may_have_been_done() && lost_replies < ATTEMPTS => {
                        lost_replies += 1;
                        self.read().await?
                    }
                    Err(error) => return Err(self.refusal(&error)),
                };
                if let Some(state) = seen.as_ref().filter(|state| state.holder.as_ref() == Some(&holder)) {
                    *self.tenure.lock() = Some(Tenure::begin(self.lease.clone(), holder, state.version.clone(), sent));
                    return Ok(freshness);
                }
                if seen.as_ref().map(|state| &state.version) != before.as_ref() {
                    freshness = Freshness::Stale;
                }
            } else {
                tokio::time::sleep(Duration::from_millis(fastrand::u64(200..600))).await;
                seen = self.read().await?;
            }
        }
    }

    /// Fails if the lock was taken and has been lost since.
    pub async fn check(&self) -> Result<(), Problem> {
        match self.tenure() {
            Some(tenure) if !tenure.is_valid().await => Err(self.loss()),
            _ => Ok(()),
        }
    }

    /// Resolves once another run is known to have taken over. An outage, as during a cluster's upgrade, is not that.
    pub async fn lost(&self) -> Problem {
        match self.tenure() {
            Some(tenure) => tenure.taken_over.notified().await,
            None => std::future::pending().await,
        }
        self.loss()
    }

    fn loss(&self) -> Problem {
        Problem::error(format!("this run has lost its lock, {}, and stopped writing", self.lease))
            .code(Code::Locked)
            .hint("another run may have taken over; run the command again")
    }

    pub async fn release(&self) {
        let tenure = self.tenure.lock().take();
        if let Some(tenure) = tenure {
            let _ = tokio::time::timeout(RELEASE_TIMEOUT, tenure.release()).await;
        }
    }

    /// Deletes the Lease, if it is ours.
    pub async fn dissolve(&self) -> Result<(), Problem> {
        let Some(tenure) = self.tenure.lock().take() else { return Ok(()) };
        tenure.delete().await.map_err(|error| failed(format!("cannot delete {}", self.lease), &error))
    }

    fn tenure(&self) -> Option<Arc<Tenure>> {
        self.tenure.lock().clone()
    }

    /// A Lease runs out when its version has not changed for its duration by our own clock, so clocks need not agree.
    /// That takes watching, so the wait only ends at the timeout once the holder has shown itself alive.
    fn is_takeable(&self, seen: Option<&State>, vigil: &mut Option<Vigil>, is_late: bool) -> Result<bool, Refusal> {
        let Some((state, name)) = seen.and_then(|state| Some((state, state.held_by.as_ref()?))) else {
            return Ok(true);
        };
        if state.holder.as_ref().is_some_and(Holder::is_dead) {
            return Ok(true);
        }
        let watching = |has_moved| Vigil { version: state.version.clone(), unchanged_since: Instant::now(), has_moved };
        let vigil = vigil.get_or_insert_with(|| {
            self.events.emit(Event::Notice(format!("waiting for {name}, who holds the stack's lock ({})", self.lease)));
            watching(false)
        });
        if vigil.version != state.version {
            *vigil = watching(true);
        }
        let has_run_out = vigil.unchanged_since.elapsed() >= state.duration;
        if is_late && !has_run_out && (vigil.has_moved || state.duration > lease::DURATION) {
            let problem =
                Problem::error(format!("{name} still holds the stack's lock ({})", self.lease)).code(Code::Locked);
            return Err(Refusal::Other(
                problem.hint("try again when that run has ended, or wait longer with --lock-timeout"),
            ));
        }
        Ok(has_run_out)
    }

    async fn read(&self) -> Result<Option<State>, Refusal> {
        self.lease.read().await.map_err(|error| self.refusal(&error))
    }

    fn refusal(&self, error: &Error) -> Refusal {
        let problem = failed(format!("cannot take the stack's lock, {}", self.lease), error);
        if error.is_not_found() || error.to_string().contains("being terminated") {
            Refusal::NoNamespace(problem)
        } else if error.is_forbidden() {
            Refusal::Other(
                problem.hint("ask for the right to get, create, patch and delete Leases there, or pass --no-lock"),
            )
        } else {
            Refusal::Other(problem)
        }
    }
}
