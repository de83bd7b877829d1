//! Foresees what one cluster's controllers will do about a plan.
//!
//! Each rule is a pure function of a [`World`]: the plan, and the [`Facts`] that have been read so far. A rule that
//! lacks a fact leaves a question. The questions are answered together and the rules run again, until none is left. So
//! only what a change calls for is ever fetched, and only `facts` does I/O.

mod broken_reference;
mod drain;
mod exposure;
mod facts;
mod network_policy;
mod nodes;
mod population;
mod privileges;
mod rbac;
mod restart;
mod rollout;
mod services;
mod stale_config;
#[cfg(test)]
mod tests;
mod unschedulable;
mod world;

use std::collections::BTreeSet;

use windlass_engine::effect::NodeChanges;
use windlass_engine::{Change, Effect, EffectKind};
use windlass_kube_client::Client;
use windlass_model::{Address, Masked, Resource};

use self::facts::{Facts, Known, Questions, Unknown};
use self::world::World;
use crate::kinds::Id;

/// The part of a plan that concerns one cluster.
#[derive(Default)]
pub struct SitePlan<'p> {
    /// Its entry of `clusters`.
    pub entry: Option<&'p str>,
    /// What is written or removed.
    pub changes: Vec<&'p Change>,
    /// The hooks that run.
    pub hooks: Vec<(&'p Change, &'p Resource)>,
    /// What is known to be as the files say.
    pub unchanged: Vec<&'p Resource>,
    /// What happens to its machines.
    pub nodes: NodeChanges,
}

/// Where the facts about a cluster come from.
pub enum Source {
    /// It can be asked.
    Live(Client),
    /// This run makes it, so it has only what every cluster has.
    Empty,
    /// There is no way into it, and nobody expects one.
    Unseen,
    /// It did not answer.
    Unreachable,
}

/// What will happen in one cluster.
#[derive(Debug, Default)]
pub struct Forecast {
    /// The effects.
    pub effects: Vec<Effect>,
    /// What may be missing from them.
    pub doubts: BTreeSet<Doubt>,
}

/// A sort of effect that may have been missed, since a kind could not be read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Doubt {
    /// The sort.
    pub effect: EffectKind,
    /// The kind, such as `Node`.
    pub kind: String,
    /// Whether rights were lacking. Otherwise the request failed.
    pub is_forbidden: bool,
}

impl SitePlan<'_> {
    /// Whether nothing happens there.
    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
            && self.hooks.is_empty()
            && self.nodes.pools.iter().all(|it| it.before == it.after)
            && self.nodes.drains.is_empty()
    }

    /// Reads what the changes call for, and predicts their effects.
    pub async fn foresee(self, source: Source) -> Forecast {
        let files = Files::of(&self);
        let mut facts = Facts::new(&source);
        loop {
            let (forecast, questions) = self.predict(&files, &facts);
            if questions.is_empty() {
                return forecast;
            }
            facts.answer(questions, &source).await;
        }
    }

    /// The forecast, which only counts if no question comes with it.
    fn predict(&self, files: &Files, facts: &Facts) -> (Forecast, Questions) {
        let world = World::new(self, files, facts);
        let mut found = Findings { entry: self.entry, forecast: Forecast::default() };
        for rule in [
            restart::foresee,
            services::foresee,
            unschedulable::foresee,
            broken_reference::foresee,
            stale_config::foresee,
            rbac::foresee,
            privileges::foresee,
            exposure::foresee,
            network_policy::foresee,
            drain::foresee,
        ] {
            rule(&world, &mut found);
        }
        (found.forecast, world.into_questions())
    }
}

/// The files of what has no `Change::after`, with their secrets masked so that no message can quote one.
struct Files<'p> {
    hooks: Vec<(&'p Change, Masked)>,
    unchanged: Vec<(&'p Address, Masked)>,
}

impl<'p> Files<'p> {
    fn of(plan: &SitePlan<'p>) -> Self {
        Self {
            hooks: plan.hooks.iter().map(|&(change, hook)| (change, Masked::of(&hook.body))).collect(),
            unchanged: plan.unchanged.iter().map(|&resource| (&resource.address, Masked::of(&resource.body))).collect(),
        }
    }
}

/// Where the rules put what they find.
struct Findings<'p> {
    entry: Option<&'p str>,
    forecast: Forecast,
}

impl Findings<'_> {
    fn add(&mut self, world: &World, kind: EffectKind, id: Id, pods: Option<usize>, message: String) {
        let address = world.address(id).unwrap_or_else(|| id.address().on(self.entry));
        self.forecast.effects.push(Effect { kind, address, pods, message });
    }

    /// A fact, or a note that effects of this sort may be missed for the lack of it.
    fn known<T>(&mut self, effect: EffectKind, fact: Known<T>) -> Option<T> {
        if let Err(Unknown::Unread { kind, is_forbidden }) = &fact {
            self.forecast.doubts.insert(Doubt { effect, kind: kind.clone(), is_forbidden: *is_forbidden });
        }
        fact.ok()
    }
}
