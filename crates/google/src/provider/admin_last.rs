//! Up to 1.30, VMware's user clusters are upgraded before their admin cluster.
//!
//! The graph puts an admin cluster first, as creation needs. So at its turn it only gets the bundle that its user
//! clusters need, and its update waits for the end of the run.

use serde_json::json;
use windlass_engine::{Change, Event, Turn, WriteError};
use windlass_model::{Problem, Resource};

use super::SurveyedOnPrem;
use super::inventory::Inventory;
use crate::delta::{Patch, REQUIRED_BUNDLE, has_bundle};
use crate::document::Document;
use crate::job::{Job, Quiet, Sent};
use crate::kind::{Platform, Tier};
use crate::live::Live;
use crate::name::Name;
use crate::requests::Write;
use crate::version::Version;

/// An admin cluster's update that waits for the end of the run.
pub(super) struct Postponed {
    change: Change,
    resource: Resource,
    turn: Turn,
}

impl Inventory {
    /// The addresses of the user clusters whose upgrades, in the files, must come before this admin cluster's.
    pub fn upgraded_first(&self, document: Document, admin: &Name) -> Vec<String> {
        let target = self.get(admin).and_then(|live| Version::parse(document.upgrades(live)?));
        let is_last = (admin.kind.platform, admin.kind.tier) == (Platform::Vmware, Tier::Admin)
            && target.is_some_and(|target| !target.needs_admin_first(Platform::Vmware));
        if !is_last {
            return Vec::new();
        }
        let goes_first = |user: &&Name| {
            let found = self.document(user).zip(self.get(user));
            found.is_some_and(|(file, live)| {
                file.upgrades(live).is_some() && self.above(file, user).as_ref() == Some(admin)
            })
        };
        self.declared.keys().filter(goes_first).map(|user| user.address().to_string()).collect()
    }
}

impl SurveyedOnPrem {
    /// Installs the new version's bundle, and keeps the update for [`Self::upgrade_admins`].
    pub(super) async fn postpone(
        &self,
        change: &Change,
        document: Document<'_>,
        name: &Name,
        turn: &Turn,
    ) -> Result<(), WriteError> {
        let version = document.version().unwrap_or_default();
        let mut job = Job::new(&self.api.client, &self.api.settings.events, turn, name, Some(document.resource));
        let mut sent = Sent::Refused;
        while sent != Sent::Done {
            let found = job.settle(Quiet::Cluster).await?.ok_or(WriteError::Stale)?;
            let live = Live(&found);
            if has_bundle(live, version) {
                break;
            }
            let body = json!({"platformConfig": {"requiredPlatformVersion": version}});
            sent = job.submit(Write::patch(name, Patch { mask: vec![REQUIRED_BUNDLE.into()], body }, live)).await?;
        }
        let (change, resource) = (change.clone(), document.resource.clone());
        self.postponed.lock().push(Postponed { change, resource, turn: turn.clone() });
        Ok(())
    }

    /// Carries out the updates that were postponed.
    pub(super) async fn upgrade_admins(&self) -> Result<(), Problem> {
        let postponed = std::mem::take(&mut *self.postponed.lock());
        let upgrade = async |Postponed { change, resource, turn }: &Postponed| {
            let (document, name) = Document::named(resource)?;
            let not_yet = |why: String| {
                resource.blame(
                    Problem::error(format!("it was not upgraded: {why}"))
                        .hint("run the command again, for the whole stack"),
                )
            };
            let behind = self.inventory().upgraded_first(document, &name);
            if !behind.is_empty() {
                return Err(not_yet(format!("{} must go first", behind.join(", "))));
            }
            self.api
                .settings
                .events
                .emit(Event::Notice(format!("Upgrading {}, after its user clusters.", resource.address)));
            self.put(change, document, &name, turn, true).await.map_err(|error| match error {
                WriteError::Failed(problem) | WriteError::Postponed(problem) | WriteError::Lingering(problem) => {
                    problem
                }
                WriteError::Stale => not_yet("it changed after the plan was made".into()),
                WriteError::Interrupted(_) => not_yet("the run was interrupted".into()),
            })
        };
        let mut outcome = Ok(());
        for admin in &postponed {
            outcome = outcome.and(upgrade(admin).await);
        }
        outcome
    }
}
