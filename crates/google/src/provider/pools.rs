//! What a cluster's upgrade does to its pools.
//!
//! The service upgrades every pool with its cluster, unless `upgradePolicy.controlPlaneOnly` is set. So where the files
//! pin a pool behind its cluster, the cluster is given that policy, and the pools with no version of their own are
//! upgraded one by one. All of it follows from the files and the live resources, so a cut run is simply planned again.

use windlass_model::{Ignore, Problem};

use super::inventory::Inventory;
use crate::delta::Situation;
use crate::document::Document;
use crate::kind::{CONTROL_PLANE_ONLY, LOAD_BALANCER, Platform, Tier};
use crate::live::Live;
use crate::name::Name;
use crate::spec::at;
use crate::version::Version;

impl Inventory {
    /// What the other resources mean for this one. With `looks_ahead`, its cluster counts as the files have it.
    pub fn situation(&self, document: Document, name: &Name, live: Live, looks_ahead: bool) -> Situation {
        let is_vmware = name.kind.platform == Platform::Vmware;
        Situation {
            version: self.version_to_follow(document, name, live, looks_ahead),
            holds_pools: is_vmware && self.holds_pools(document, name, live),
            is_only_recorded: self.only_recorded.contains(name),
            ignored: Ignore::fields_of(&self.ignore, &document.resource.address),
        }
    }

    /// Whether the cluster has our policy, or is to get it.
    fn holds_pools(&self, document: Document, cluster: &Name, live: Live) -> bool {
        let is_unresolved =
            |(pool, _): (&Name, Live)| self.document(pool).is_some_and(|it| it.is_pinned() && it.version().is_none());
        let is_needed = self.pinned_behind(document, cluster, live).next().is_some()
            && (live.spares_pools() || document.upgrades(live).is_some());
        at(document.spec(), CONTROL_PLANE_ONLY).is_null()
            && (is_needed || (live.has_our_policy() && self.pools_of(cluster).any(is_unresolved)))
    }

    /// The cluster's pools whose files keep them at an older version than it is to have.
    fn pinned_behind<'a>(
        &'a self,
        document: Document<'a>,
        cluster: &'a Name,
        live: Live<'a>,
    ) -> impl Iterator<Item = (&'a Name, Live<'a>)> {
        let target = document.version().or(live.version(cluster.kind)).and_then(Version::parse);
        let pin = |pool: &Name| Version::parse(self.document(pool)?.version()?);
        self.pools_of(cluster).filter(move |(pool, _)| pin(pool).zip(target).is_some_and(|(pin, target)| pin < target))
    }

    /// Its cluster's version, for a pool that has none in its file and is not meant to stay behind.
    fn version_to_follow(&self, document: Document, name: &Name, live: Live, looks_ahead: bool) -> Option<String> {
        let field = name.kind.version_field.filter(|_| !document.is_pinned())?;
        let parent = name.parent()?;
        let (cluster, file) = (self.get(&parent)?, self.document(&parent));
        let upgrade = file.filter(|_| looks_ahead).and_then(|file| file.upgrades(cluster));
        let target = upgrade.or(cluster.version(parent.kind))?;
        let is_held = self.held.contains(&parent) || file.is_some_and(|file| self.holds_pools(file, &parent, cluster));
        let was_pinned = live.marks().is_ok_and(|marks| marks.spec.get(field).is_some());
        let follows = is_held
            || was_pinned
            || document.balances_load(Some(live))
            || (upgrade.is_some() && file.is_some_and(|file| !file.spares_pools(cluster)));
        (follows && live.version(name.kind).and_then(Version::parse) <= Version::parse(target))
            .then(|| target.to_owned())
    }

    /// What the plan says of the pools of a cluster that it upgrades, and what stands against the upgrade.
    pub fn pools_in_upgrade(&self, document: Document, cluster: &Name, live: Live) -> (Vec<String>, Vec<Problem>) {
        let Some(target) = document.upgrades(live) else { return Default::default() };
        let is_held = self.situation(document, cluster, live, true).holds_pools;
        let spares_pools = is_held || document.spares_pools(live);
        let (mut rolling, mut staying, mut problems) = (Vec::new(), Vec::new(), Vec::new());
        for (name, pool) in self.pools_of(cluster) {
            let file = self.document(name);
            let own_step = file.and_then(|file| {
                file.version().map(str::to_owned).or_else(|| self.version_to_follow(file, name, pool, true))
            });
            let rolls = !spares_pools || own_step.as_deref().is_some_and(|new| Some(new) != pool.version(name.kind));
            if rolls { &mut rolling } else { &mut staying }.push(name.address().to_string());
            if file.is_none() && !rolls && *at(pool.0, LOAD_BALANCER) == true {
                let message = format!("{} balances load, so it must be upgraded to {target} too", name.address());
                problems
                    .push(Problem::warning(message).hint("it is not in this stack's files, so upgrade it yourself"));
            }
        }
        for (name, pool) in self.pinned_behind(document, cluster, live) {
            let address = name.address();
            if self.document(name).is_some_and(|file| file.balances_load(Some(pool))) {
                let message = format!("{address} balances load, so it cannot stay behind its cluster");
                problems
                    .push(Problem::error(message).hint(format!("set its version to {target}, or remove that line")));
            } else if !spares_pools {
                let message =
                    format!("the upgrade would take {address} along, though its file pins it to an older version");
                problems
                    .push(Problem::error(message).hint(format!("remove `{CONTROL_PLANE_ONLY}: false`, or the pin")));
            }
        }
        let lists = [("pools that roll", rolling), ("pools that stay", staying)];
        let lists = lists.into_iter().filter(|(_, pools)| !pools.is_empty());
        (lists.map(|(what, pools)| format!("{what}: {}", pools.join(", "))).collect(), problems)
    }

    /// Notes the clusters that have our policy, before a write can take it off.
    pub fn note_held(&mut self) {
        let is_held = |name: &&Name| {
            name.kind.tier == Tier::User
                && self.get(name).is_some_and(Live::has_our_policy)
                && self.document(name).is_some_and(|file| at(file.spec(), CONTROL_PLANE_ONLY).is_null())
        };
        self.held = self.declared.keys().filter(is_held).cloned().collect();
    }
}

/// An error for a change that would leave a pool balancing load at an older version than its cluster's.
pub(super) fn check_balancer(document: Document, live: Option<Live>, cluster: Option<&str>) -> Option<Problem> {
    let (own, cluster) = (Version::parse(document.version()?)?, Version::parse(cluster?)?);
    let was_so =
        live.is_some_and(|live| *at(live.0, LOAD_BALANCER) == true && live.version(document.kind) == Some(own.text));
    (document.balances_load(live) && own < cluster && !was_so).then(|| {
        Problem::error(format!("a pool that balances load must have its cluster's version, {cluster}"))
            .hint("remove this line, and the pool follows its cluster")
    })
}
