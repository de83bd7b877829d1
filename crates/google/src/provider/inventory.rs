//! Every cluster and pool in the stack's projects, from one list per kind and one per cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use futures::future::{join_all, try_join_all};
use serde_json::Value;
use windlass_model::{Ignore, Problem, Resource, Selector};

use super::OnPremSettings;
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
    /// Lists every cluster, and the pools of those that matter. Each warning stands for a part that could not be read.
    pub async fn take(
        client: &Client,
        settings: &OnPremSettings,
        declared: &[Arc<Resource>],
        matters: &(dyn Fn(&Name) -> bool + Sync),
    ) -> Result<(Self, Vec<Problem>), Problem> {
        let named = |resource: &Arc<Resource>| Ok((Document::named(resource)?.1, resource.clone()));
        let declared: BTreeMap<_, _> = declared.iter().map(named).collect::<Result<_, Problem>>()?;
        let places: BTreeSet<_> = declared.keys().map(|name| &name.place).collect();
        let mut projects: BTreeSet<_> = places.iter().map(|place| place.project.clone()).collect();
        projects.extend(settings.defaults.project.as_deref().map(|project| segment("project", project)).transpose()?);

        let kinds = || KINDS.iter().filter(|kind| kind.tier != Tier::Pool);
        let lists = projects.iter().flat_map(|project| kinds().map(move |kind| list(client, project, kind, matters)));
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
            inventory.read_unlisted(client, matters).await?;
        }
        inventory.note_held();
        Ok((inventory, warnings))
    }

    /// Missing from an incomplete list is not the same as gone.
    async fn read_unlisted(
        &mut self,
        client: &Client,
        matters: &(dyn Fn(&Name) -> bool + Sync),
    ) -> Result<(), ApiError> {
        let wanted = self.declared.keys().filter(|name| matters(name)).flat_map(|name| [name.clone(), name.lane()]);
        let unlisted: BTreeSet<_> = wanted.filter(|name| !self.live.contains_key(name)).collect();
        let found = try_join_all(unlisted.iter().map(|name| client.get(name))).await?;
        unlisted.iter().zip(found).for_each(|(name, live)| self.set(name, live));
        Ok(())
    }

    pub fn set(&mut self, name: &Name, live: Option<Value>) {
        match live {
            Some(live) => drop(self.live.insert(name.clone(), live)),
            None => {
                let pools: Vec<_> = self.pools_of(name).map(|(pool, _)| pool.clone()).collect();
                pools.iter().chain([name]).for_each(|gone| drop(self.live.remove(gone)));
            }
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
        let wanted = (Kind::named(&selector.kind)?, &selector.scope, &selector.name);
        let owned = namesakes(&self.live, wanted).filter(|(_, live)| Live(live).stack() == Some(stack));
        let mut names = namesakes(&self.declared, wanted).map(|(name, _)| name).chain(owned.map(|(name, _)| name));
        names.find(|name| selector.matches(&name.address())).cloned()
    }

    pub fn pools_of<'a>(&'a self, cluster: &'a Name) -> impl Iterator<Item = (&'a Name, Live<'a>)> {
        let pools = self.live.range(cluster.pool("")..).take_while(|(name, _)| name.parent().as_ref() == Some(cluster));
        pools.map(|(name, live)| (name, Live(live)))
    }

    /// The stack's own resource with this address in another project or location, from before its file moved it.
    pub fn left_behind(&self, name: &Name, stack: &str) -> Option<(&Name, Live<'_>)> {
        let all = namesakes(&self.live, (name.kind, &name.cluster, &name.id));
        let mut undeclared = all.filter(|(other, _)| !self.declared.contains_key(other));
        undeclared.find(|(_, live)| Live(live).stack() == Some(stack)).map(|(name, live)| (name, Live(live)))
    }

    /// What a resource rests on: a pool's cluster, or a user cluster's admin cluster if that is live or declared.
    pub fn above(&self, document: Document, name: &Name) -> Option<Name> {
        if name.kind.tier != Tier::User {
            return name.parent();
        }
        let has_membership =
            |admin: &Value| Membership::same(&admin["fleet"]["membership"], document.admin_membership());
        let kind = name.kind.at(Tier::Admin);
        let live = of_kind(&self.live, kind).find(|(_, live)| has_membership(live));
        let administers = |admin: &&Name| self.document(admin).is_some_and(|it| it.administers(document));
        let declared = || of_kind(&self.declared, kind).map(|(admin, _)| admin).find(administers);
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

/// A name that sorts before all of this kind in this place, or in any later one.
fn start_of(kind: &'static Kind, project: &str, location: String) -> Name {
    Name { kind, place: Place { project: project.to_owned(), location }, cluster: None, id: String::new() }
}

fn of_kind<'a, T>(all: &'a BTreeMap<Name, T>, kind: &'static Kind) -> impl Iterator<Item = (&'a Name, &'a T)> {
    all.range(start_of(kind, "", String::new())..).take_while(move |(name, _)| name.kind == kind)
}

/// Those with one kind, cluster and id, in any place. It looks once in each place, where a fleet has thousands.
fn namesakes<'a, T>(
    all: &'a BTreeMap<Name, T>,
    (kind, cluster, id): (&'static Kind, &Option<String>, &String),
) -> impl Iterator<Item = (&'a Name, &'a T)> + use<'a, T> {
    let (mut found, mut from) = (Vec::new(), start_of(kind, "", String::new()));
    while let Some((Name { place, .. }, _)) = all.range(&from..).next().filter(|(name, _)| name.kind == kind) {
        found.extend(all.get_key_value(&Name { kind, place: place.clone(), cluster: cluster.clone(), id: id.clone() }));
        from = start_of(kind, &place.project, format!("{}\0", place.location));
    }
    found.into_iter()
}

async fn list(
    client: &Client,
    project: &str,
    kind: &'static Kind,
    matters: &(dyn Fn(&Name) -> bool + Sync),
) -> Result<Listed, ApiError> {
    let listing = client.list(&format!("projects/{project}/locations/-/{}", kind.collection), &[]).await?;
    let gaps = listing.unreachable.iter().map(|location| format!("{location} did not answer")).collect();
    let named = |cluster: Value| Some((Name::reported(&cluster["name"], project)?, cluster));
    let mut listed = Listed { live: listing.items.into_iter().filter_map(named).collect(), gaps };
    if kind.tier == Tier::User {
        let clusters: Vec<_> = listed.live.iter().map(|(name, _)| name.clone()).filter(matters).collect();
        for (cluster, pools) in clusters.iter().zip(join_all(clusters.iter().map(|it| client.pools(it))).await) {
            match pools {
                Ok(pools) => listed.live.extend(pools),
                Err(error) => listed.gaps.push(format!("the pools of {cluster} cannot be listed: {error}")),
            }
        }
    }
    Ok(listed)
}
