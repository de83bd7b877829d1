//! A cluster as one survey found it, which is what plans and runs work on.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use windlass_engine::{
    Agenda, Draft, Freshness, Health, LockRequest, Moment, Observation, Reader, Surveyed, Turn, Writer,
};
use windlass_model::{Address, Marked, Problem, Resource, Selector};

use crate::Cluster;
use crate::observe::PlannedAction;
use crate::survey::View;
use crate::write::{LockedCluster, WrittenVersion};

pub(crate) struct SurveyedCluster {
    pub cluster: Arc<Cluster>,
    pub view: View,
    pub progress: Mutex<RunState>,
}

/// What the run has learnt and done since the survey.
#[derive(Default)]
pub(crate) struct RunState {
    pub planned_actions: HashMap<Address, PlannedAction>,
    /// Objects that the plan found to be as the files say.
    pub unchanged: HashSet<Address>,
    /// Objects on which the plan could not get a final verdict.
    pub provisional: HashSet<Address>,
    /// The server's warnings that have been reported.
    pub warned: HashSet<(Address, String)>,
    pub written: HashMap<Address, WrittenVersion>,
    /// Orphans that have not been deleted or released.
    pub remaining: HashSet<Address>,
    /// The orphans that gave the run its rights, and that it has deleted.
    pub rights_given_up: HashSet<Address>,
    /// Orphans that were deleted, and that a finalizer still held.
    pub lingering: HashSet<Address>,
    /// Whether the inventory's Namespace was created ahead of its turn.
    pub made_home: bool,
}

#[async_trait]
impl Reader for SurveyedCluster {
    async fn read(&self, selector: &Selector) -> Result<Option<Marked>, Problem> {
        self.cluster.read_as_declared(selector, &self.view).await
    }
}

#[async_trait]
impl Surveyed for SurveyedCluster {
    async fn observe(&self, resources: &[Arc<Resource>], moment: Moment) -> Vec<Observation> {
        self.observe_all(resources, moment).await
    }

    async fn tasks(&self, draft: &Draft<'_>) -> Agenda {
        let (mut agenda, hooks) = tokio::join!(self.cluster.plan_helm_handover(draft), self.plan_hooks(draft));
        agenda.tasks.extend(hooks.tasks);
        agenda.problems.extend(hooks.problems);
        agenda
    }

    async fn wait(&self, resource: &Resource, turn: &Turn) -> Result<(), Problem> {
        self.await_ready(resource, false, turn).await
    }

    async fn wait_as_prerequisite(&self, resource: &Resource, turn: &Turn) -> Result<(), Problem> {
        self.await_ready(resource, true, turn).await
    }

    async fn health(&self, resources: &[Arc<Resource>]) -> Vec<Health> {
        self.health_of(resources).await
    }

    async fn lock(self: Arc<Self>, request: &LockRequest) -> Result<(Arc<dyn Writer>, Freshness), Problem> {
        let (locked, freshness) = LockedCluster::acquire(self, request).await?;
        Ok((Arc::new(locked), freshness))
    }
}
