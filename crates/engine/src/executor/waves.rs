//! Lets sites into a run a few at a time, and no more after a failure.

use std::collections::{BTreeMap, BTreeSet, VecDeque};

use crate::{Decision, Graph, Plan, TargetId};

/// How a change spreads over the sites. The default changes all of them at once.
#[derive(Clone, Debug, Default)]
pub struct Rollout {
    /// The sites of each wave, which is ready before the next starts. The others form a last wave.
    pub stages: Vec<BTreeSet<String>>,
    /// How many sites may change at once.
    pub max_sites: Option<usize>,
}

impl Rollout {
    /// The number of a site's wave.
    pub fn wave(&self, site: &str) -> usize {
        self.stages.iter().position(|stage| stage.contains(site)).unwrap_or(self.stages.len())
    }

    /// The targets in groups that are pruned side by side: clusters wave by wave, and then what makes clusters.
    pub(super) fn pruning_order(&self, graph: &Graph) -> Vec<Vec<TargetId>> {
        let (clusters, makers): (Vec<_>, Vec<_>) = graph.targets.ids().partition(|target| target.is_cluster());
        let mut groups = self.in_turns(clusters, |&target| graph.targets[target].site.as_deref());
        groups.push(makers);
        groups
    }

    /// Groups what may go side by side: a few sites of one wave at a time, and last what belongs to no site.
    pub(super) fn in_turns<'s, T>(
        &self,
        items: impl IntoIterator<Item = T>,
        site_of: impl Fn(&T) -> Option<&'s str>,
    ) -> Vec<Vec<T>> {
        let mut waves: BTreeMap<usize, BTreeMap<Option<&str>, Vec<T>>> = BTreeMap::new();
        for item in items {
            let site = site_of(&item).filter(|_| self.is_gradual());
            waves
                .entry(site.map_or(usize::MAX, |site| self.wave(site)))
                .or_default()
                .entry(site)
                .or_default()
                .push(item);
        }
        let most = self.max_sites.unwrap_or(usize::MAX).max(1);
        let mut turns = Vec::new();
        for wave in waves.into_values() {
            let mut sites = wave.into_values();
            while sites.len() > 0 {
                turns.push(sites.by_ref().take(most).flatten().collect());
            }
        }
        turns
    }

    fn is_gradual(&self) -> bool {
        !self.stages.is_empty() || self.max_sites.is_some()
    }
}

struct Site {
    wave: usize,
    nodes: Vec<usize>,
    unsettled: usize,
    admitted: bool,
}

pub(super) struct Waves {
    sites: Vec<Site>,
    site_of: Vec<Option<usize>>,
    queue: VecDeque<usize>,
    max_sites: usize,
    /// The first wave with a site that could not be planned, and so will never be ready.
    last_wave: usize,
}

impl Waves {
    pub fn new(graph: &Graph, plan: &Plan, rollout: &Rollout) -> Self {
        let mut members: BTreeMap<(usize, &str), Vec<usize>> = BTreeMap::new();
        let mut last_wave = usize::MAX;
        for (number, node) in graph.nodes.iter().enumerate().filter(|_| rollout.is_gradual()) {
            let Some(site) = node.site.as_deref() else { continue };
            match plan.nodes[number].decision {
                Decision::Excluded => {}
                Decision::Blocked => last_wave = last_wave.min(rollout.wave(site)),
                Decision::Unchanged | Decision::Changed(_) => {
                    members.entry((rollout.wave(site), site)).or_default().push(number)
                }
            }
        }
        let site = |((wave, _), nodes): (_, Vec<usize>)| Site { wave, unsettled: nodes.len(), nodes, admitted: false };
        let sites: Vec<Site> = members.into_iter().map(site).collect();
        let mut site_of = vec![None; graph.nodes.len()];
        for (number, site) in sites.iter().enumerate() {
            site.nodes.iter().for_each(|&node| site_of[node] = Some(number));
        }
        Self {
            queue: (0..sites.len()).collect(),
            sites,
            site_of,
            max_sites: rollout.max_sites.unwrap_or(usize::MAX),
            last_wave,
        }
    }

    /// Whether the node has to wait for its site's turn.
    pub fn holds(&self, node: usize) -> bool {
        self.site_of[node].is_some()
    }

    /// Takes note that nothing more will happen to a node.
    pub fn settle(&mut self, node: usize) {
        if let Some(&Some(site)) = self.site_of.get(node) {
            self.sites[site].unsettled -= 1;
        }
    }

    /// The nodes of the next site, if its turn has come. An idle run with sites under way means that those depend on a
    /// later site, which is then let in early.
    pub fn admit(&mut self, idle: bool, any_failed: bool) -> Option<Vec<usize>> {
        let wave = self.sites[*self.queue.front()?].wave;
        let under_way: Vec<_> = self.sites.iter().filter(|site| site.admitted && site.unsettled > 0).collect();
        let has_room = under_way.len() < self.max_sites && under_way.iter().all(|site| site.wave == wave);
        if any_failed || wave > self.last_wave || !(has_room || idle) {
            return None;
        }
        let site = &mut self.sites[self.queue.pop_front()?];
        site.admitted = true;
        Some(std::mem::take(&mut site.nodes))
    }
}
