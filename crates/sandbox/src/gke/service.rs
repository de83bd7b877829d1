//! Holds the state, saves each change, and ends operations when their time is up.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use jiff::Timestamp;
use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;
use tokio::sync::watch;
use tokio::task::JoinSet;

use super::call::Call;
use super::kinds::Role;
use super::methods::{self, Handler};
use super::name::Name;
use super::operation::Outcome;
use super::state::State;
use super::status::{Code, Status};
use super::{AcceptedWrite, Alternative, EmulatorSettings, Error, Provisioner, completion, snapshot};

const SAVE_RETRY: Duration = Duration::from_secs(1);

pub(super) struct Service {
    pub settings: EmulatorSettings,
    /// Readers take the current state and never wait for a save.
    state: Mutex<Arc<State>>,
    /// Held for the whole of a change, which puts changes in one order.
    writes: Mutex<Vec<AcceptedWrite>>,
    changes: watch::Sender<()>,
    has_service_agent: AtomicBool,
    /// One task for each running operation. They hold the service weakly, and stop when it is dropped.
    running: Mutex<JoinSet<Option<()>>>,
}

impl Service {
    pub fn start(settings: EmulatorSettings) -> Result<Arc<Self>, Error> {
        let mut state = settings.state_file.as_deref().map(State::load).transpose()?.unwrap_or_default();
        state.alternatives.clone_from(&settings.alternatives);
        let service = Arc::new(Self {
            has_service_agent: AtomicBool::new(!state.has(Alternative::NoServiceAgent)),
            settings,
            state: Mutex::new(Arc::new(state)),
            writes: Mutex::default(),
            changes: watch::Sender::new(()),
            running: Mutex::default(),
        });
        for operation in service.state().operations.iter().filter(|operation| operation.end.is_none()) {
            service.follow(operation.name.clone());
        }
        Ok(service)
    }

    pub fn state(&self) -> Arc<State> {
        self.state.lock().clone()
    }

    pub fn changes(&self) -> watch::Receiver<()> {
        self.changes.subscribe()
    }

    pub fn writes(&self) -> Vec<AcceptedWrite> {
        self.writes.lock().clone()
    }

    pub fn answer(self: &Arc<Self>, mut call: Call) -> Result<Value, Status> {
        let has_agent = self.has_service_agent.fetch_or(call.verb == "queryVersionConfig", Ordering::Relaxed);
        if !has_agent && call.verb == "list" && call.kind().is_ok() {
            return Err(Status::precondition("the project has no service agent yet"));
        }
        let write = match methods::handler(&call)? {
            Handler::Read(read) => {
                let state = self.state();
                call.name = state.canonical(&call.name);
                return read(&state, &call);
            }
            Handler::Write(write) => write,
        };
        let mut writes = self.writes.lock();
        let written = self.change(&writes, |state| {
            call.name = state.canonical(&call.name);
            write(state, &call)
        })?;
        if let Some(target) = written.changed {
            let operation = written.operation.as_ref().map(Name::to_string);
            writes.push(AcceptedWrite { method: call.method, target: target.to_string(), operation });
        }
        if let Some(operation) = written.operation {
            self.follow(operation);
        }
        Ok(written.reply)
    }

    /// Makes a change whole and saved, or not at all.
    fn change<T>(
        &self,
        _turn: &MutexGuard<'_, Vec<AcceptedWrite>>,
        edit: impl FnOnce(&mut State) -> Result<T, Status>,
    ) -> Result<T, Status> {
        let mut state = State::clone(&self.state());
        let result = edit(&mut state)?;
        if let Some(path) = &self.settings.state_file {
            state.save(path).map_err(|error| {
                Status::new(
                    Code::Unavailable,
                    format!("cannot save the emulator's state in {}: {error}", path.display()),
                )
            })?;
        }
        *self.state.lock() = Arc::new(state);
        self.changes.send_replace(());
        Ok(result)
    }

    fn follow(self: &Arc<Self>, operation: Name) {
        let mut running = self.running.lock();
        while running.try_join_next().is_some() {}
        running.spawn(run(Arc::downgrade(self), operation));
    }
}

async fn run(service: Weak<Service>, name: Name) -> Option<()> {
    let (provisioner, state, mut changes) =
        service.upgrade().map(|service| (service.settings.provisioner.clone(), service.state(), service.changes()))?;
    let provisioned = match provisioner {
        Some(provisioner) => provision(provisioner.as_ref(), &state, &name).await.unwrap_or(Ok(())),
        None => Ok(()),
    };
    drop(state);
    loop {
        let left = service.upgrade()?.state().operation(&name)?.time_left(Timestamp::now());
        if left.is_zero() {
            break;
        }
        // A change may be this operation's cancellation.
        if let Ok(changed) = tokio::time::timeout(left, changes.changed()).await {
            changed.ok()?;
        }
    }
    loop {
        let (service, name, provisioned) = (service.upgrade()?, name.clone(), provisioned.clone());
        let saved = tokio::task::spawn_blocking(move || {
            service.change(&service.writes.lock(), |state| {
                completion::complete(state, &name, provisioned, Timestamp::now());
                Ok(())
            })
        });
        if saved.await.ok()?.is_ok() {
            return Some(());
        }
        tokio::time::sleep(SAVE_RETRY).await;
    }
}

/// `None` when the operation touches no machine of a user cluster.
async fn provision(provisioner: &dyn Provisioner, state: &State, name: &Name) -> Option<Result<(), String>> {
    let operation = state.operation(name)?;
    if operation.validate_only || matches!(operation.outcome, Outcome::FailsPreflight { .. }) {
        return None;
    }
    let cluster = state.find(&operation.target.cluster()).filter(|cluster| cluster.kind.role == Role::User)?;
    Some(if operation.action.removes() && operation.target == cluster.name {
        provisioner.retire(cluster.uid.clone()).await
    } else {
        provisioner.provision(snapshot::user_cluster(state, cluster)?).await
    })
}
