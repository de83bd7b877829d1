//! Keeps one control plane running, with the Nodes that it should have.

use std::convert::Infallible;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, watch};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use crate::control_plane::{Api, ControlPlane, Options};
use crate::protocol::ErrorReply;
use crate::simulator::{self, Infrastructure};
use crate::{Cluster, ClusterState, Error, Upstream};

/// A start can fail because someone killed a program, so the first failures are not reported.
const QUIET_ATTEMPTS: u64 = 3;
const RETRY: Duration = Duration::from_secs(15);

/// The way to a running API server.
#[derive(Clone)]
pub(super) struct Link {
    pub server: Upstream,
    pub token: String,
}

#[derive(Clone, Default)]
struct Condition {
    /// Absent during a start.
    link: Option<Result<Link, ErrorReply>>,
    /// The last site that was tried on this link, and how that went.
    infrastructure: Option<(Infrastructure, Result<(), ErrorReply>)>,
}

pub(super) struct Supervisor {
    pub name: String,
    pub full_name: String,
    folder: PathBuf,
    wanted: watch::Sender<Infrastructure>,
    condition: watch::Receiver<Condition>,
    stop: CancellationToken,
}

impl Supervisor {
    /// Begins at once. Each start of the programs takes one of `starts`.
    pub fn spawn(full_name: String, options: Options, infrastructure: Infrastructure, starts: Arc<Semaphore>) -> Self {
        let (wanted, infrastructures) = watch::channel(infrastructure);
        let (report, condition) = watch::channel(Condition::default());
        let (name, folder, stop) = (options.name.clone(), options.folder.clone(), CancellationToken::new());
        tokio::spawn(Task { options, infrastructures, report, starts, stop: stop.clone() }.run());
        Self { name, full_name, folder, wanted, condition, stop }
    }

    pub fn set_infrastructure(&self, infrastructure: Infrastructure) {
        self.wanted.send_if_modified(|wanted| std::mem::replace(wanted, infrastructure) != *wanted);
    }

    /// Waits for the API server.
    pub async fn link(&self) -> Result<Link, ErrorReply> {
        self.wait(|condition| condition.link.clone().filter(|link| link.is_err() || condition.infrastructure.is_some()))
            .await
    }

    /// Waits until the Nodes are the wanted ones.
    pub async fn settled(&self) -> Result<(), ErrorReply> {
        self.wait(|condition| self.outcome(condition)).await
    }

    fn outcome(&self, condition: &Condition) -> Option<Result<(), ErrorReply>> {
        match (&condition.link, &condition.infrastructure) {
            (Some(Err(failure)), _) => Some(Err(failure.clone())),
            (_, Some((infrastructure, outcome))) if *infrastructure == *self.wanted.borrow() => Some(outcome.clone()),
            _ => None,
        }
    }

    async fn wait<T>(&self, answer: impl Fn(&Condition) -> Option<Result<T, ErrorReply>>) -> Result<T, ErrorReply> {
        let mut conditions = self.condition.clone();
        let condition = conditions.wait_for(|condition| answer(condition).is_some()).await;
        let stopped = || Err(ErrorReply { message: format!("the cluster {} was stopped", self.name), hint: None });
        condition.ok().and_then(|condition| answer(&condition)).unwrap_or_else(stopped)
    }

    pub fn describe(&self) -> Cluster {
        let condition = self.condition.borrow();
        Cluster {
            name: self.name.clone(),
            full_name: self.full_name.clone(),
            state: match self.outcome(&condition) {
                None => ClusterState::Starting,
                Some(Ok(())) => ClusterState::Running,
                Some(Err(failure)) => ClusterState::Failed(failure.to_string()),
            },
            server: condition.link.iter().flatten().next().map(|link| link.server.url().to_owned()),
            kubeconfig: self.folder.join("kubeconfig"),
            nodes: self.wanted.borrow().nodes.len(),
        }
    }

    /// Ends the control plane's processes.
    pub async fn stop(&self) {
        self.stop.cancel();
        // The task drops its end of the channel last.
        let _ = self.condition.clone().wait_for(|_| false).await;
    }
}

struct Task {
    options: Options,
    infrastructures: watch::Receiver<Infrastructure>,
    report: watch::Sender<Condition>,
    starts: Arc<Semaphore>,
    stop: CancellationToken,
}

impl Task {
    /// When any program ends, all are started again: they recover from that best.
    async fn run(mut self) {
        let stop = self.stop.clone();
        while let Some(mut plane) = stop.run_until_cancelled(self.start()).await {
            let link = Link { server: plane.server().clone(), token: plane.admin().token.clone() };
            self.report.send_replace(Condition { link: Some(Ok(link)), infrastructure: None });
            let api = plane.api();
            tokio::select! {
                () = stop.cancelled() => {}
                () = plane.broken() => {}
                () = self.follow_sites(&api) => {}
            }
            self.report.send_replace(Condition::default());
            plane.stop().await;
            // A program that ends at once each time must not keep a processor busy.
            stop.run_until_cancelled(sleep(Duration::from_secs(1))).await;
        }
    }

    async fn start(&self) -> ControlPlane {
        let mut attempts = 0;
        loop {
            let turn = self.starts.acquire().await;
            let error = match ControlPlane::start(&self.options).await {
                Ok(plane) => return plane,
                Err(error) => error,
            };
            drop(turn);
            attempts += 1;
            if attempts >= QUIET_ATTEMPTS {
                self.report.send_replace(Condition { link: Some(Err(error.into())), infrastructure: None });
                sleep(RETRY).await;
            }
        }
    }

    async fn follow_sites(&mut self, api: &Api) {
        loop {
            let infrastructure = self.infrastructures.borrow_and_update().clone();
            tokio::select! {
                changed = self.infrastructures.changed() => if changed.is_err() { return },
                never = simulate(api, &infrastructure, &self.report) => match never {},
            }
        }
    }
}

async fn simulate(api: &Api, infrastructure: &Infrastructure, report: &watch::Sender<Condition>) -> Infallible {
    let outcome = loop {
        match simulator::prepare(api, infrastructure).await {
            Ok(()) => break Ok(()),
            Err(Error::Refused { status: 400 | 422, message }) => {
                break Err(ErrorReply { message: format!("a Node is not valid: {message}"), hint: None });
            }
            Err(_) => sleep(Duration::from_secs(1)).await,
        }
    };
    report.send_modify(|condition| condition.infrastructure = Some((infrastructure.clone(), outcome)));
    simulator::run(api, infrastructure).await
}
