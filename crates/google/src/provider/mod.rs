//! The engine's provider for GKE On-Prem.

mod admin_last;
mod health;
mod inventory;
mod observe;
mod orphans;
mod pools;
mod preflight;
mod write;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::{Mutex, MutexGuard};
use windlass_engine::{
    Change, Events, Freshness, Health, LockRequest, Moment, Observation, Provider, Purpose, Reader, Survey, Surveyed,
    Turn, WriteError, Writer,
};
use windlass_model::{Address, FieldPath, Ignore, Marked, Problem, Resource, Selector};

use self::admin_last::Postponed;
use self::inventory::Inventory;
use crate::client::Client;
use crate::kind::{GROUP, Kind};
use crate::live::Live;
use crate::name::{Defaults, Name};

/// What the provider needs to know of its stack.
#[derive(Clone)]
pub struct OnPremSettings {
    /// The stack's name, which marks what it owns.
    pub stack: String,
    /// The stack's project and location. The project is searched for orphans even when no file names it.
    pub defaults: Defaults,
    /// The fields that the stack leaves to others.
    pub ignore: Vec<Ignore>,
    /// Where progress goes.
    pub events: Events,
}

/// GKE On-Prem, as one stack sees it.
#[derive(Clone)]
pub struct OnPrem {
    client: Client,
    settings: Arc<OnPremSettings>,
    /// The clusters whose pools matter, unless all do.
    clusters: Option<Arc<HashSet<Address>>>,
}

/// The same after a survey.
struct SurveyedOnPrem {
    api: OnPrem,
    inventory: Mutex<Inventory>,
    /// A cluster takes one operation at a time, its pools' included.
    lanes: Mutex<HashMap<Name, Arc<tokio::sync::Mutex<()>>>>,
    postponed: Mutex<Vec<Postponed>>,
}

/// What a write must know about a resource that is to be removed or replaced.
#[derive(Clone, Default)]
struct Doomed {
    name: String,
    /// The pools that the plan said would go with it.
    pools: Vec<String>,
}

impl OnPrem {
    /// Makes no request.
    pub fn new(client: Client, settings: OnPremSettings) -> Self {
        Self { client, settings: Arc::new(settings), clusters: None }
    }

    /// For a run that changes and prunes nothing in other clusters than these, whose pools then need no list.
    pub fn narrowed_to(self, clusters: Option<HashSet<Address>>) -> Self {
        Self { clusters: clusters.map(Arc::new), ..self }
    }

    /// The address that a selector stands for, with its kind as the API spells it.
    pub fn address_of(selector: &Selector) -> Option<Address> {
        Some(Address::new(GROUP, Kind::named(&selector.kind)?.name, selector.scope.as_deref(), &selector.name))
    }

    async fn take_inventory(&self, declared: &[Arc<Resource>]) -> Result<(Inventory, Vec<Problem>), Problem> {
        let matters = |name: &Name| self.clusters.as_ref().is_none_or(|it| it.contains(&name.lane().address()));
        Inventory::take(&self.client, &self.settings, declared, &matters).await
    }

    async fn look(&self, declared: &[Arc<Resource>], purpose: Purpose) -> Result<(SurveyedOnPrem, Survey), Problem> {
        let (inventory, mut problems) = self.take_inventory(declared).await?;
        self.client.gateways().note(inventory.live.iter());
        if purpose == Purpose::Destroy {
            // A destroy that cannot see everything cannot say that nothing is left.
            problems.iter_mut().for_each(|problem| problem.severity = windlass_model::Severity::Error);
        }
        let orphans = match problems.is_empty() {
            true => orphans::find(&inventory, &self.settings.stack, purpose, &mut problems),
            false => Vec::new(),
        };
        let identity = Some(inventory.identity());
        let (lanes, postponed) = Default::default();
        let surveyed = SurveyedOnPrem { api: self.clone(), inventory: Mutex::new(inventory), lanes, postponed };
        Ok((surveyed, Survey { identity, orphans, problems, ..Survey::default() }))
    }

    async fn get(&self, name: &Name) -> Result<Option<Marked>, Problem> {
        Ok(self.client.get(name).await?.map(|live| Live(&live).with_secrets()))
    }
}

impl SurveyedOnPrem {
    fn inventory(&self) -> MutexGuard<'_, Inventory> {
        self.inventory.lock()
    }

    fn lane(&self, name: &Name) -> Arc<tokio::sync::Mutex<()>> {
        self.lanes.lock().entry(name.lane()).or_default().clone()
    }

    fn stack(&self) -> Option<&str> {
        Some(&self.api.settings.stack)
    }
}

#[async_trait]
impl Reader for OnPrem {
    async fn read(&self, selector: &Selector) -> Result<Option<Marked>, Problem> {
        self.get(&Name::selected(selector, &self.settings.defaults)?).await
    }
}

#[async_trait]
impl Provider for OnPrem {
    async fn survey(&self, declared: &[Arc<Resource>], purpose: Purpose) -> Result<Survey, Problem> {
        let (surveyed, survey) = self.look(declared, purpose).await?;
        Ok(Survey { target: Some(Arc::new(surveyed)), ..survey })
    }

    fn volatile_fields(&self) -> &'static [&'static str] {
        &[
            "etag",
            "updateTime",
            "state",
            "reconciling",
            "status",
            "validationCheck",
            "platformConfig",
            "maintenanceStatus",
        ]
    }

    fn live_path(&self, mut changed: FieldPath) -> FieldPath {
        if changed.0.first() == Some(&"spec".into()) {
            changed.0.remove(0);
        }
        changed
    }
}

#[async_trait]
impl Reader for SurveyedOnPrem {
    async fn read(&self, selector: &Selector) -> Result<Option<Marked>, Problem> {
        let known = self.inventory().find(selector, &self.api.settings.stack);
        match known {
            Some(name) => self.api.get(&name).await,
            None => self.api.read(selector).await,
        }
    }
}

#[async_trait]
impl Surveyed for SurveyedOnPrem {
    async fn observe(&self, resources: &[Arc<Resource>], moment: Moment) -> Vec<Observation> {
        // At its turn, the write itself runs the checks.
        self.observe_all(resources, moment, moment != Moment::Turn).await
    }

    async fn wait(&self, resource: &Resource, turn: &Turn) -> Result<(), Problem> {
        self.await_ready(resource, turn).await
    }

    async fn health(&self, resources: &[Arc<Resource>]) -> Vec<Health> {
        health::of_all(&self.api.client, resources).await
    }

    /// The API has no locks. Listing again shows whether another run has come between.
    async fn lock(self: Arc<Self>, _request: &LockRequest) -> Result<(Arc<dyn Writer>, Freshness), Problem> {
        let declared: Vec<_> = self.inventory().declared.values().cloned().collect();
        let ((now, _), stack) = (self.api.take_inventory(&declared).await?, &self.api.settings.stack);
        let is_same = now.revisions(stack) == self.inventory().revisions(stack);
        Ok((self, if is_same { Freshness::Current } else { Freshness::Stale }))
    }
}

#[async_trait]
impl Writer for SurveyedOnPrem {
    async fn write(&self, change: &Change, resource: Option<&Resource>, turn: &Turn) -> Result<(), WriteError> {
        self.carry_out(change, resource, turn).await
    }

    async fn finish(&self) -> Result<(), Problem> {
        self.upgrade_admins().await
    }
}
