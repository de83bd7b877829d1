//! Every cluster and pool in the stack's projects, from one list per kind and one per cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::{join_all, try_join_all};
use serde_json::Value;
use windlass_model::{Ignore, Problem, Resource, Selector};

use super::Settings;
use crate::client::Client;
use crate::document::Document;
use crate::error::ApiError;
use crate::kind::{ADMIN_MEMBERSHIP, KINDS, Kind, Tier};
use crate::live::Live;
use crate::name::{Membership, Name, Place, segment};
use crate::operation::Operation;

/// What is live and what is declared, as last seen.
#[derive(Default)]
pub(super) struct Inventory {
    projects: BTreeSet<String>,
    pub declared: BTreeMap<Name, Arc<Resource>>,
    pub ignore: Vec<Ignore>,
    pub live: BTreeMap<Name, Value>,
    /// Unfinished operations, by their targets.
    pub running: BTreeMap<Name, Operation>,
    /// The clusters that had our `controlPlaneOnly` when the run began.
    pub held: BTreeSet<Name>,
    /// The clusters that are only what `allowPreflightFailure` left.
    pub only_recorded: BTreeSet<Name>,
}

/// One kind of cluster in one project, with the pools.
#[derive(Default)]
struct Listed {
    live: Vec<(Name, Value)>,
    /// What could not be read.
    gaps: Vec<String>,
}

impl Inventory {
    /// Lists everything. Each warning stands for a part that could not be read.
    pub async fn take(
        client: &Client,
        settings: &Settings,
        declared: &[Arc<Resource>],
    ) -> Result<(Self, Vec<Problem>), Problem> {
        let named = |resource: &Arc<Resource>| Ok((Document::named(resource)?.1, resource.clone()));
        let declared: BTreeMap<_, _> = declared.iter().map(named).collect::<Result<_, Problem>>()?;
        let places: BTreeSet<_> = declared.keys().map(|name| &name.place).collect();
        let mut projects: BTreeSet<_> = places.iter().map(|place| place.project.clone()).collect();
        projects.extend(settings.defaults.project.as_deref().map(|project| segment("project", project)).transpose()?);

        let kinds = || KINDS.iter().filter(|kind| kind.tier != Tier::Pool);
        let lists = projects.iter().flat_map(|project| kinds().map(move |kind| list(client, project, kind)));
        let operations = places.iter().map(|place| client.running_operations(place));
        let (lists, operations) = tokio::try_join!(try_join_all(lists), try_join_all(operations))?;

        let running = operations.into_iter().flatten().collect();
        let mut inventory = Self { projects, declared, ignore: settings.ignore.clone(), running, ..Self::default() };
        let mut warnings = Vec::new();
        for Listed { live, gaps } in lists {
            inventory.live.extend(live);
            warnings.extend(gaps.iter().map(|gap| {
                Problem::warning(format!("{gap}, so no cluster or pool will be removed"))
                    .hint("run the command again later")
            }));
        }
        warnings.dedup();
        if !warnings.is_empty() {
            inventory.read_unlisted(client).await?;
        }
        inventory.note_held();
        Ok((inventory, warnings))
    }

    /// Missing from an incomplete list is not the same as gone.
    async fn read_unlisted(&mut self, client: &Client) -> Result<(), ApiError> {
        let wanted = self.declared.keys().flat_map(|name| [name.clone(), name.lane()]);
        let unlisted: BTreeSet<_> = wanted.filter(|name| !self.live.contains_key(name)).collect();
        let found = try_join_all(unlisted.iter().map(|name| client.get(name))).await?;
        unlisted.iter().zip(found).for_each(|(name, live)| self.set(name, live));
        Ok(())
    }

    pub fn set(&mut self, name: &Name, live: Option<Value>) {
        match live {
            Some(live) => drop(self.live.insert(name.clone(), live)),
            None => self.live.retain(|other, _| other != name && other.parent().as_ref() != Some(name)),
        }
    }

    pub fn set_running(&mut self, place: &Place, running: Vec<(Name, Operation)>) {
        self.running.retain(|target, _| target.place != *place);
        self.running.extend(running);
    }

    pub fn identity(&self) -> String {
        self.projects.iter().map(|project| format!("projects/{project}")).collect::<Vec<_>>().join(", ")
    }

    /// The revision of each resource that the stack owns.
    pub fn revisions(&self, stack: &str) -> Vec<String> {
        let owned = self.live.iter().filter(|(_, live)| Live(live).stack() == Some(stack));
        owned.map(|(name, live)| Live(live).revision(name.kind, None)).collect()
    }

    pub fn get(&self, name: &Name) -> Option<Live<'_>> {
        self.live.get(name).map(Live)
    }

    pub fn document(&self, name: &Name) -> Option<Document<'_>> {
        Document::of(self.declared.get(name)?)
    }

    /// The declared resource with this address, or else a live one of the stack's.
    pub fn find(&self, selector: &Selector, stack: &str) -> Option<Name> {
        let owned = self.live.iter().filter(|(_, live)| Live(live).stack() == Some(stack)).map(|(name, _)| name);
        self.declared.keys().chain(owned).find(|name| selector.matches(&name.address())).cloned()
    }

    pub fn pools_of<'a>(&'a self, cluster: &'a Name) -> impl Iterator<Item = (&'a Name, Live<'a>)> {
        let pools = self.live.range(cluster.pool("")..).take_while(|(name, _)| name.parent().as_ref() == Some(cluster));
        pools.map(|(name, live)| (name, Live(live)))
    }

    /// The stack's own resource with this address in another project or location, from before its file moved it.
    pub fn left_behind(&self, name: &Name, stack: &str) -> Option<(&Name, Live<'_>)> {
        let is_namesake =
            |other: &Name| (other.kind, &other.cluster, &other.id) == (name.kind, &name.cluster, &name.id);
        let mut namesakes =
            self.live.iter().filter(|(other, _)| is_namesake(other) && !self.declared.contains_key(other));
        namesakes.find(|(_, live)| Live(live).stack() == Some(stack)).map(|(name, live)| (name, Live(live)))
    }

    /// What a resource rests on: a pool's cluster, or a user cluster's admin cluster if that is live or declared.
    pub fn above(&self, document: Document, name: &Name) -> Option<Name> {
        if name.kind.tier != Tier::User {
            return name.parent();
        }
        let has_membership =
            |admin: &Value| Membership::same(&admin["fleet"]["membership"], document.admin_membership());
        let live =
            self.live.iter().find(|(other, live)| other.kind == name.kind.at(Tier::Admin) && has_membership(live));
        let declared =
            || self.declared.keys().find(|other| self.document(other).is_some_and(|it| it.administers(document)));
        // The service knows best which admin cluster an existing cluster's membership stands for.
        let reported = || {
            let own =
                self.get(name).filter(|own| Membership::same(&own.0[ADMIN_MEMBERSHIP], document.admin_membership()))?;
            Name::reported(&own.0["adminClusterName"], &name.place.project)
                .filter(|admin| self.live.contains_key(admin))
        };
        live.map(|(admin, _)| admin).or_else(declared).cloned().or_else(reported)
    }

    /// Whether an operation is running on a cluster or on any of its pools.
    pub fn is_busy(&self, cluster: &Name) -> bool {
        self.running.keys().any(|target| target.lane() == *cluster)
            || self.get(cluster).is_some_and(|live| live.condition() == windlass_engine::Condition::Progressing)
    }
}

async fn list(client: &Client, project: &str, kind: &'static Kind) -> Result<Listed, ApiError> {
    let listing = client.list(&format!("projects/{project}/locations/-/{}", kind.collection), &[]).await?;
    let gaps = listing.unreachable.iter().map(|location| format!("{location} did not answer")).collect();
    let named = |cluster: Value| Some((Name::reported(&cluster["name"], project)?, cluster));
    let mut listed = Listed { live: listing.items.into_iter().filter_map(named).collect(), gaps };
    if kind.tier == Tier::User {
        let clusters: Vec<_> = listed.live.iter().map(|(name, _)| name.clone()).collect();
        for (cluster, pools) in clusters.iter().zip(join_all(clusters.iter().map(|it| client.pools(it))).await) {
            match pools {
                Ok(pools) => listed.live.extend(pools),
                Err(error) => listed.gaps.push(format!("the pools of {cluster} cannot be listed: {error}")),
            }
        }
    }
    Ok(listed)
}
