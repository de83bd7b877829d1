//! Waiting until an object is ready.

use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use serde_json::Value;
use tokio::time::{Instant, timeout};
use windlass_kube_client::{ApiResource, Client, Error};
use windlass_model::Problem;

use super::claims::Claims;
use super::diagnosis;
use super::feed::{Feeds, Seen};
use super::first_report::{FirstReport, Reporters};
use super::follower::{Follower, Subject};
use super::rules::{HealthRule, Rule};
use super::verdict::Verdict;

/// How long a stall must last. What was stalled before this run may recover from a change made beside it.
const STALL_PATIENCE: Duration = Duration::from_secs(8);
/// How long a wait runs before its Pods are looked at, and then between looks.
const LOOK_AFTER: Duration = Duration::from_secs(15);
/// The least time between two such looks in one cluster, however many waits there are.
const LOOK_INTERVAL: Duration = Duration::from_secs(5);
/// How long the last read, and then the search for a cause, may each add to a wait that is over.
pub(super) const LAST_LOOK: Duration = Duration::from_secs(15);

/// Waits for objects of one cluster. All waits on a kind share one watch, or one list per interval where streams
/// are scarce.
pub struct Waiter {
    pub(super) client: Client,
    pub(super) feeds: Feeds,
    rules: Vec<HealthRule>,
    claims: Claims,
    reporters: Reporters,
    next_look: Mutex<Instant>,
}

/// How long a wait for readiness goes on.
#[derive(Clone, Copy)]
pub struct Patience {
    /// When it fails.
    pub limit: Duration,
    /// For an object with no status.
    pub first_report: FirstReport,
    /// Whether absence counts as done unless the object is known to have failed, as for a Job with a TTL.
    pub may_vanish: bool,
}

/// On what grounds an object counts as ready.
#[derive(Clone, Copy, PartialEq)]
pub enum Readiness {
    /// Its rule says so.
    Shown,
    /// No controller has reported on it.
    Assumed,
}

const NO_REPORT: &str = "no controller has reported on it";

/// How a wait for readiness ended.
enum End {
    Ready(Readiness),
    Failed { object: Arc<Value>, why: String },
    Missing,
}

impl Waiter {
    /// A waiter for the objects that the label selector `labels` matches. Any other is polled on its own.
    pub fn new(client: Client, labels: String, rules: Vec<HealthRule>) -> Self {
        let feeds = Feeds::new(client.clone(), labels);
        Self {
            client,
            feeds,
            rules,
            claims: Claims::default(),
            reporters: Reporters::default(),
            next_look: Mutex::new(Instant::now()),
        }
    }

    /// Whether an object can exist without being ready. If not, there is nothing to wait for.
    pub fn needs_wait(&self, resource: &ApiResource, object: &Value) -> bool {
        self.rule(resource).needs_wait(object)
    }

    /// How long a controller is given to report on an object that was last changed `age` ago.
    pub async fn first_report(&self, resource: &ApiResource, age: Duration, is_prerequisite: bool) -> FirstReport {
        let may_be_silent = matches!(self.rule(resource), Rule::Conditions);
        self.reporters.first_report(&self.client, resource, age, is_prerequisite && may_be_silent).await
    }

    fn rule(&self, resource: &ApiResource) -> Rule<'_> {
        Rule::of(resource, &self.rules)
    }

    /// Waits until the object is ready, and fails early once it never will be.
    pub async fn ready(
        &self,
        subject: Subject<'_>,
        patience: Patience,
        progress: &(dyn Fn(&str) + Sync),
    ) -> Result<Readiness, Problem> {
        let Patience { limit, may_vanish, .. } = patience;
        let (end, late) = match timeout(limit, self.follow(subject, patience, progress)).await {
            Ok(end) => (end?, false),
            Err(_) => (self.last_look(subject, patience).await?, true),
        };
        match end {
            End::Ready(readiness) => Ok(readiness),
            End::Missing if may_vanish => {
                diagnosis::vanished_job(&self.client, subject).await.map(|()| Readiness::Shown)
            }
            End::Missing => Err(Problem::error("it was deleted before it became ready")
                .hint("find out what deletes it, then apply again")),
            End::Failed { object, why } => {
                let headline = if late { format!("not ready after {}: {why}", spoken(limit)) } else { why };
                Err(diagnosis::unready(&self.client, subject, &object, headline).await)
            }
        }
    }

    /// The verdict on an object, with the one exception that takes a request to establish.
    pub(super) async fn judge(&self, resource: &ApiResource, object: &Value) -> Verdict {
        let rule = self.rule(resource);
        let is_claim = matches!(rule, Rule::BuiltIn(_)) && resource.kind == "PersistentVolumeClaim";
        match rule.assess(resource, object) {
            Verdict::Pending(_) if is_claim && self.claims.awaits_consumer(&self.client, object).await => {
                Verdict::Ready("binds when a Pod uses it".into())
            }
            verdict => verdict,
        }
    }

    async fn follow(
        &self,
        subject: Subject<'_>,
        patience: Patience,
        progress: &(dyn Fn(&str) + Sync),
    ) -> Result<End, Problem> {
        let mut follower = Follower::start(&self.feeds, subject, false).await;
        let just_written = subject.resource_version.is_some();
        if just_written && follower.is_live() && matches!(follower.seen(), Seen::Nothing) {
            follower.pause().await;
        }
        let (mut looked, mut stalled_since) = (Instant::now(), None);
        let (mut shown, mut trouble) = (String::new(), String::new());
        loop {
            let object = match self.current(subject, &mut follower).await {
                Ok(Some(object)) => object,
                Ok(None) => return Ok(End::Missing),
                Err(error) if error.is_transient() => {
                    progress(&error.to_string());
                    follower.pause().await;
                    continue;
                }
                Err(error) => return Err(unreadable(&error)),
            };
            let verdict = self.judge(subject.resource, &object).await;
            let stalled = matches!(verdict, Verdict::Stalled(_));
            stalled_since = stalled.then(|| stalled_since.unwrap_or_else(Instant::now));
            let given_up = stalled_since.is_some_and(|since| since.elapsed() >= STALL_PATIENCE);
            let state = match verdict {
                Verdict::Ready(_) => return Ok(End::Ready(Readiness::Shown)),
                Verdict::Unreported if patience.first_report.time_left().is_zero() => {
                    return Ok(End::Ready(Readiness::Assumed));
                }
                Verdict::Unreported => {
                    // The moment that any new object is given is not worth a line.
                    if patience.first_report.is_expected && shown != NO_REPORT {
                        progress(NO_REPORT);
                        shown = NO_REPORT.into();
                    }
                    let _ = timeout(patience.first_report.time_left(), follower.pause()).await;
                    continue;
                }
                Verdict::Failed(why) => return Ok(End::Failed { object, why: format!("it has failed: {why}") }),
                Verdict::Stalled(why) if given_up => {
                    return Ok(End::Failed { object, why: format!("it is stuck: {why}") });
                }
                Verdict::Stalled(state) | Verdict::Pending(state) => state,
            };
            if looked.elapsed() >= LOOK_AFTER && self.may_look() {
                looked = Instant::now();
                let found = diagnosis::troubled_pod(&self.client, subject, &object).await;
                if found.as_ref().is_some_and(|pod| pod.hopeless) {
                    return Ok(End::Failed { object, why: format!("it is stuck: {state}") });
                }
                trouble = found.map(|pod| format!("; {}", pod.reason)).unwrap_or_default();
            }
            let text = format!("{state}{trouble}");
            if text != shown {
                progress(&text);
                shown = text;
            }
            follower.pause().await;
        }
    }

    async fn current(&self, subject: Subject<'_>, follower: &mut Follower<'_>) -> Result<Option<Arc<Value>>, Error> {
        let has_failed =
            |last: &Value| matches!(self.rule(subject.resource).assess(subject.resource, last), Verdict::Failed(_));
        match follower.seen() {
            Seen::Present(object) => Ok(Some(object)),
            // How a Job ended, just before its TTL removed it.
            Seen::Left(last) if has_failed(&last) => Ok(Some(last)),
            Seen::Left(_) | Seen::Nothing => Ok(subject.read(&self.client).await?.map(Arc::new)),
        }
    }

    /// Reads the object once more, so that a timeout never rests on old news.
    async fn last_look(&self, subject: Subject<'_>, patience: Patience) -> Result<End, Problem> {
        let Some(object) = self.read_at_last(subject).await? else { return Ok(End::Missing) };
        Ok(match self.judge(subject.resource, &object).await {
            Verdict::Ready(_) => End::Ready(Readiness::Shown),
            Verdict::Unreported
                if !patience.first_report.is_expected || patience.first_report.time_left().is_zero() =>
            {
                End::Ready(Readiness::Assumed)
            }
            Verdict::Unreported => End::Failed { object: Arc::new(object), why: NO_REPORT.into() },
            Verdict::Pending(why) | Verdict::Stalled(why) | Verdict::Failed(why) => {
                End::Failed { object: Arc::new(object), why }
            }
        })
    }

    pub(super) async fn read_at_last(&self, subject: Subject<'_>) -> Result<Option<Value>, Problem> {
        match timeout(LAST_LOOK, subject.read(&self.client)).await {
            Ok(read) => read.map_err(|error| unreadable(&error)),
            Err(_) => {
                Err(Problem::error(format!("cannot tell how it is doing: {} does not answer", self.client.server()))
                    .hint("check the network, then run the command again"))
            }
        }
    }

    fn may_look(&self) -> bool {
        let mut next_look = self.next_look.lock();
        let due = Instant::now() >= *next_look;
        if due {
            *next_look = Instant::now() + LOOK_INTERVAL;
        }
        due
    }
}

pub(super) fn unreadable(error: &Error) -> Problem {
    let problem = Problem::error(format!("cannot tell how it is doing: {error}"));
    problem.hint(error.hint().unwrap_or("run the command again, or skip the wait with --no-wait"))
}

/// Such as `5m` or `1m 30s`.
pub(super) fn spoken(duration: Duration) -> String {
    format!("{:#}", jiff::SignedDuration::try_from(duration).unwrap_or(jiff::SignedDuration::MAX))
}
