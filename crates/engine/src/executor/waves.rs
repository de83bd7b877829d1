//! Lets sites into a run a few at a time, has each stage soak, and stops once too many sites have failed.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use super::schedule::Task;
use crate::{Decision, Graph, Plan, TargetId, TargetState};

/// How a change spreads over the sites. The default changes all of them at once.
#[derive(Clone, Debug, Default)]
pub struct Rollout {
    /// The sites of each stage, which is done before the next starts. The others form a last one.
    pub stages: Vec<(BTreeSet<String>, Pace)>,
    /// For that last stage.
    pub rest: Pace,
}

/// How fast one stage goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Pace {
    /// How long its sites must stay healthy.
    pub soak: Duration,
    /// How many of them may change at once.
    pub max_sites: Option<usize>,
    /// How many of them may fail.
    pub max_failures: usize,
}

impl Rollout {
    /// The number of a site's stage.
    pub fn stage_of(&self, site: &str) -> usize {
        self.stages.iter().position(|(sites, _)| sites.contains(site)).unwrap_or(self.stages.len())
    }

    /// The pace of the stage with this number.
    pub fn pace_of(&self, wave: usize) -> Pace {
        self.stages.get(wave).map_or(self.rest, |(_, pace)| *pace)
    }

    /// Whether some site may have to wait for another.
    pub fn is_gradual(&self) -> bool {
        !self.stages.is_empty() || self.rest.max_sites.is_some()
    }

    /// Groups what may go side by side: a few sites of one stage at a time, and last what belongs to no site.
    pub(super) fn in_turns<'s, T>(
        &self,
        items: impl IntoIterator<Item = T>,
        site_of: impl Fn(&T) -> Option<&'s str>,
    ) -> Vec<Vec<T>> {
        let mut waves: BTreeMap<usize, BTreeMap<Option<&str>, Vec<T>>> = BTreeMap::new();
        for item in items {
            let site = site_of(&item).filter(|_| self.is_gradual());
            let wave = waves.entry(site.map_or(usize::MAX, |site| self.stage_of(site))).or_default();
            wave.entry(site).or_default().push(item);
        }
        let mut turns = Vec::new();
        for (wave, sites) in waves {
            let (most, mut sites) = (self.pace_of(wave).max_sites.unwrap_or(usize::MAX).max(1), sites.into_values());
            while sites.len() > 0 {
                turns.push(sites.by_ref().take(most).flatten().collect());
            }
        }
        turns
    }
}

/// How a run left a site.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SiteOutcome {
    /// It is ready and pruned, and has soaked.
    Done,
    /// It is ready, but the run ended before its soak did.
    Unsoaked,
    /// Something there failed.
    Failed,
    /// Something there needs what was broken before, or could not be planned.
    Blocked,
    /// Its turn never came.
    NotStarted,
}

/// What became of a node.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Settled {
    Done,
    Failed,
    /// It is not done, through no fault of this run.
    Excused,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum SitePhase {
    #[default]
    Waiting,
    Entering,
    Writing,
    Pruning,
    Pruned,
    Soaking,
}

/// An entry of `clusters`, or all that belongs to none.
#[derive(Default)]
pub(super) struct SiteRun {
    pub name: Option<String>,
    pub cluster: Option<TargetId>,
    /// Its nodes that the run covers.
    pub nodes: Vec<usize>,
    /// `None` for what belongs to no site, which waits for none.
    wave: Option<usize>,
    unsettled: usize,
    progress: SitePhase,
    /// Whether some of it could not be planned, so that it will never be ready.
    is_unplanned: bool,
    has_excuses: bool,
    has_failed: bool,
    must_soak: bool,
}

impl SiteRun {
    pub fn outcome(&self) -> SiteOutcome {
        match self {
            Self { progress: SitePhase::Waiting, .. } => SiteOutcome::NotStarted,
            _ if self.has_failed || self.progress < SitePhase::Pruned => SiteOutcome::Failed,
            _ if self.has_excuses || self.is_unplanned => SiteOutcome::Blocked,
            _ if self.must_soak => SiteOutcome::Unsoaked,
            _ => SiteOutcome::Done,
        }
    }

    /// What could not be planned or written may be the successor of an orphan.
    pub fn may_prune(&self) -> bool {
        !(self.has_failed || self.has_excuses || self.is_unplanned)
    }

    /// Whether all that could be planned came out well.
    pub fn is_complete(&self) -> bool {
        self.progress == SitePhase::Pruned && !(self.has_failed || self.has_excuses || self.must_soak)
    }

    fn is_busy(&self) -> bool {
        !matches!(self.progress, SitePhase::Waiting | SitePhase::Pruned)
    }

    fn counts_as_failed(&self) -> bool {
        self.has_failed && self.progress != SitePhase::Waiting
    }
}

pub(super) struct Waves {
    pub sites: Vec<SiteRun>,
    site_of: Vec<Option<usize>>,
    paces: Vec<Pace>,
    current: usize,
    due: VecDeque<Task>,
    is_halted: bool,
}

impl Waves {
    pub fn new(graph: &Graph, plan: &Plan, rollout: &Rollout) -> Self {
        let key = |name: &Option<String>| (name.as_ref().map(|name| rollout.stage_of(name)), name.clone());
        let mut sites: BTreeMap<_, SiteRun> = BTreeMap::new();
        for target in graph.targets.ids().filter(|it| it.is_cluster() && plan.targets[*it] != TargetState::Skipped) {
            let site = sites.entry(key(&graph.targets[target].site)).or_default();
            site.cluster = Some(target);
            site.is_unplanned = matches!(plan.targets[target], TargetState::Unreachable(_));
        }
        for (number, (node, planned)) in graph.nodes.iter().zip(&plan.nodes).enumerate() {
            match planned.decision {
                Decision::Excluded => {}
                Decision::Blocked => sites.entry(key(&node.site)).or_default().is_unplanned = true,
                Decision::Unchanged | Decision::Changed(_) => {
                    sites.entry(key(&node.site)).or_default().nodes.push(number)
                }
            }
        }
        let complete = |((wave, name), site): (_, SiteRun)| SiteRun { name, wave, unsettled: site.nodes.len(), ..site };
        let sites: Vec<SiteRun> = sites.into_iter().map(complete).collect();
        let mut site_of = vec![None; graph.nodes.len()];
        for (number, site) in sites.iter().enumerate() {
            site.nodes.iter().for_each(|&node| site_of[node] = Some(number));
        }
        let paces = (0..=rollout.stages.len()).map(|wave| rollout.pace_of(wave)).collect();
        Self { sites, site_of, paces, current: 0, due: VecDeque::new(), is_halted: false }
    }

    /// Whether the node has to wait for its site's turn.
    pub fn holds(&self, node: usize) -> bool {
        self.site_of[node].is_some()
    }

    /// Whether more sites of a stage have failed than may, or anything that belongs to no site has.
    pub fn is_halted(&self) -> bool {
        self.is_halted
    }

    pub fn soak_time(&self, site: usize) -> Duration {
        self.sites[site].wave.map(|wave| self.paces[wave].soak).unwrap_or_default()
    }

    /// Takes note that a site's nodes may start.
    pub fn entered(&mut self, site: usize, soaks: bool) {
        self.sites[site].must_soak = soaks && !self.soak_time(site).is_zero();
        self.sites[site].progress = SitePhase::Writing;
        self.review(site);
    }

    /// Takes note that nothing more will happen to a node.
    pub fn settle(&mut self, node: usize, settled: Settled) {
        let Some(&Some(number)) = self.site_of.get(node) else { return };
        let site = &mut self.sites[number];
        site.unsettled -= 1;
        site.has_failed |= settled == Settled::Failed;
        site.has_excuses |= settled == Settled::Excused;
        self.review(number);
    }

    pub fn pruned(&mut self, site: usize, went_well: bool) {
        self.sites[site].progress = SitePhase::Pruned;
        self.sites[site].has_failed |= !went_well;
        self.review(site);
    }

    /// Takes note of a soak's end. `None` means that it was cut short.
    pub fn soaked(&mut self, site: usize, stayed_healthy: Option<bool>) {
        self.sites[site].must_soak = stayed_healthy.is_none();
        self.pruned(site, stayed_healthy != Some(false));
    }

    /// A site's next task, if one may start. `idle` says that no task is running.
    pub fn next(&mut self, idle: bool) -> Option<Task> {
        if let Some(task) = self.due.pop_front() {
            return Some(task);
        }
        let is_free = |site: &SiteRun| site.wave.is_none() && site.progress == SitePhase::Waiting;
        if let Some(site) = self.sites.iter().position(is_free) {
            return Some(self.admit(site));
        }
        while !self.is_halted {
            let (wave, pace) = (Some(self.current), *self.paces.get(self.current)?);
            let members = || self.sites.iter().filter(|site| site.wave == wave);
            let is_passable = members().filter(|it| it.is_unplanned || it.has_failed).count() <= pace.max_failures;
            let waiting = self.sites.iter().position(|site| site.progress == SitePhase::Waiting);
            if let Some(site) = waiting.filter(|&site| self.sites[site].wave == wave) {
                let has_room = members().filter(|site| site.is_busy()).count() < pace.max_sites.unwrap_or(usize::MAX);
                return (has_room || idle).then(|| self.admit(site));
            }
            let is_written = members().all(|site| site.progress >= SitePhase::Pruned);
            let is_unsoaked =
                |it: &SiteRun| it.wave == wave && it.progress == SitePhase::Pruned && it.must_soak && !it.has_failed;
            if let Some(site) = self.sites.iter().position(is_unsoaked).filter(|_| is_written) {
                self.sites[site].progress = SitePhase::Soaking;
                return Some(Task::Soak(site));
            }
            if members().any(SiteRun::is_busy) {
                // An idle run with sites under way means that those depend on a later site, which is let in early.
                return waiting.filter(|_| idle && is_passable).map(|site| self.admit(site));
            }
            if !is_passable {
                break;
            }
            self.current += 1;
        }
        None
    }

    fn admit(&mut self, site: usize) -> Task {
        self.sites[site].progress = SitePhase::Entering;
        Task::Admit(site)
    }

    fn review(&mut self, number: usize) {
        let site = &mut self.sites[number];
        if site.progress == SitePhase::Writing && site.unsettled == 0 {
            site.progress = SitePhase::Pruning;
            self.due.push_back(Task::Prune(number));
        }
        let site = &self.sites[number];
        if site.counts_as_failed() {
            let failures = self.sites.iter().filter(|it| it.wave == site.wave && it.counts_as_failed()).count();
            self.is_halted |= site.wave.map_or(site.name.is_none(), |wave| failures > self.paces[wave].max_failures);
        }
    }
}
