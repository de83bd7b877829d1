//! Surveys each target, then resolves, observes and decides one layer of references at a time.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use futures::future::join_all;
use tokio::sync::{Mutex, OnceCell};
use windlass_model::secrecy::Secrets;
use windlass_model::{
    Address, Code, FieldPath, Marked, Masked, Problem, Reference, Resource, Safeguards, Selector, Step,
};

use crate::decide::{decide, let_go};
use crate::{
    Action, ByTarget, Condition, Coverage, Decision, Draft, Finding, Graph, Health, Input, Moment, Observation, Plan,
    PlannedNode, Purpose, Removal, Survey, TargetId, TargetState, Timing, inputs, safeguards, sequence,
};

/// What to plan.
#[derive(Clone, Copy)]
pub struct Goal<'a> {
    /// Converging or destroying.
    pub purpose: Purpose,
    /// Whether the plan is only shown.
    pub moment: Moment,
    /// What the files say about deleting.
    pub safeguards: &'a Safeguards,
    /// Whether the run covers an orphan.
    pub prunes: &'a (dyn Fn(&Address, Option<&windlass_model::Provenance>) -> bool + Sync),
    /// The site that an orphan belongs to.
    pub site_of: &'a (dyn Fn(&Address) -> Option<String> + Sync),
}

/// Plans the graph, writing nothing.
pub async fn plan(graph: &Graph, goal: Goal<'_>) -> Plan {
    let excluded = |node: &crate::Node| PlannedNode {
        resource: node.resource.clone(),
        decision: Decision::Excluded,
        drift: Vec::new(),
    };
    let mut seen = HashSet::new();
    let bodies =
        graph.nodes.iter().map(|node| &node.resource.body).filter(|body| seen.insert(Arc::as_ptr(body).addr()));
    let plan = Plan {
        purpose: goal.purpose,
        nodes: graph.nodes.iter().map(excluded).collect(),
        order: graph.order.clone(),
        removals: Vec::new(),
        tasks: Vec::new(),
        secrets: Secrets::distinctive(bodies.map(Arc::as_ref)),
        safeguards: goal.safeguards.clone(),
        targets: graph.targets.map(|_| TargetState::Skipped),
        surveyed: graph.targets.map(|_| None),
        remembered_clusters: Vec::new(),
        problems: Vec::new(),
    };
    let (nodes_on, (uncovered, remembered, read, shown)) = (graph.nodes_by_target(), Default::default());
    let mut planner = Planner { graph, goal, plan, nodes_on, uncovered, remembered, read, shown };
    let layers = layers(graph);
    for layer in 0..=layers.iter().max().map_or(0, |last| last + 1) {
        let first_layer = |target: TargetId| graph.targets[target].host.map_or(0, |host| layers[host] + 1);
        let due = graph.targets.ids().filter(|&target| graph.targets[target].selected && first_layer(target) == layer);
        planner.survey(due.collect()).await;
        if goal.purpose == Purpose::Converge {
            let covered = |node: usize| graph.nodes[node].coverage != Coverage::Outside;
            planner
                .decide((0..graph.nodes.len()).filter(|&node| layers[node] == layer && covered(node)).collect())
                .await;
        }
    }
    if goal.moment != Moment::Status {
        planner.choose_tasks().await;
    }
    planner.finish()
}

/// For each node, how many rounds of planning must come before its own: what it refers to, and its host.
fn layers(graph: &Graph) -> Vec<usize> {
    let mut layers = vec![0; graph.order.vertices().len()];
    for &node in graph.order.vertices() {
        // A provider must see a parent no later than its children, to know what becomes of them.
        layers[node] = graph.order.edges(node).iter().map(|wait| layers[wait.on]).max().unwrap_or(0);
        if node >= graph.nodes.len() {
            continue;
        }
        let referred = inputs::of(graph, node).filter_map(|(input, _)| match input {
            Input::Node(other) => Some(*other),
            Input::Live(target, _) => graph.targets[*target].host,
        });
        let earlier = referred.chain(graph.targets[graph.nodes[node].target].host).map(|other| layers[other] + 1);
        layers[node] = earlier.fold(layers[node], usize::max);
    }
    layers.truncate(graph.nodes.len());
    layers
}

struct Planner<'a> {
    graph: &'a Graph,
    goal: Goal<'a>,
    plan: Plan,
    nodes_on: ByTarget<Vec<usize>>,
    /// The orphans that a narrowed run leaves alone.
    uncovered: HashSet<Address>,
    /// The entries of `clusters` in the targets' inventories, each of which has them all.
    remembered: BTreeSet<String>,
    /// What references have led to. Every site may refer to one admin cluster.
    read: Mutex<HashMap<(TargetId, Selector), SharedRead>>,
    /// What a change shows of each body, by the body's place in memory, so that sites share that as well.
    shown: HashMap<usize, Masked>,
}

/// Nothing if the read failed.
type SharedRead = Arc<OnceCell<Option<Marked>>>;

impl Planner<'_> {
    async fn survey(&mut self, targets: Vec<TargetId>) {
        let (to_be_created, existing): (Vec<_>, Vec<_>) =
            targets.into_iter().partition(|&target| self.host_is_new(target));
        to_be_created.into_iter().for_each(|target| self.plan.targets[target] = TargetState::ToBeCreated);
        let (graph, purpose, nodes_on) = (self.graph, self.goal.purpose, &self.nodes_on);
        let survey = async |&target: &TargetId| {
            let declared: Vec<_> = nodes_on[target].iter().map(|&node| graph.nodes[node].resource.clone()).collect();
            graph.targets[target].provider.survey(&declared, purpose).await
        };
        for (&target, survey) in existing.iter().zip(join_all(existing.iter().map(survey)).await) {
            self.plan.targets[target] = match survey {
                Ok(survey) => self.take(target, survey),
                Err(_) if self.host_is_being_mended(target).await => TargetState::ToBeCreated,
                Err(problem) => TargetState::Unreachable(problem.code(Code::Unreachable)),
            };
        }
    }

    fn host_is_new(&self, target: TargetId) -> bool {
        let host_change = self.graph.targets[target].host.and_then(|host| self.plan.nodes[host].decision.change());
        host_change.is_some_and(|change| change.action.makes_new())
    }

    /// Whether the target's cluster is not running yet, and this run sees to that, as after a kill during its creation.
    async fn host_is_being_mended(&self, target: TargetId) -> bool {
        let Some(host) = self.graph.targets[target].host else { return false };
        let PlannedNode { resource, decision, .. } = &self.plan.nodes[host];
        let Some(platform) = &self.plan.surveyed[self.graph.nodes[host].target] else { return false };
        let is_down = |health: &Health| matches!(health.condition, Condition::Progressing | Condition::Unhealthy);
        decision.change().is_some() && platform.health(std::slice::from_ref(resource)).await.iter().any(is_down)
    }

    fn take(&mut self, target: TargetId, survey: Survey) -> TargetState {
        let reason = if self.goal.purpose == Purpose::Destroy { "destroy" } else { "no longer in the files" };
        for mut orphan in survey.orphans {
            if !(self.goal.prunes)(&orphan.address, orphan.provenance.as_ref()) {
                self.uncovered.insert(orphan.address);
                continue;
            }
            self.plan.problems.extend(orphan.objection.take());
            let site = (self.goal.site_of)(&orphan.address);
            if let Some(object) = &mut orphan.object {
                self.plan.secrets.hide_in(object, &orphan.address.to_string());
            }
            let (step, need, provenance) = (orphan.step, std::mem::take(&mut orphan.need), orphan.provenance.take());
            let mut change = let_go(orphan, reason);
            safeguards::guard(self.goal.safeguards, &mut change);
            if self.goal.purpose == Purpose::Converge {
                safeguards::doubt(self.goal.safeguards, &mut change, site.as_deref(), provenance.as_ref());
            }
            let timing = if need.by_the_run { Timing::Last } else { Timing::Prune };
            self.plan.removals.push(Removal { change, target, step, site, provenance, need, timing, turn: 0 });
        }
        self.plan.problems.extend(survey.problems);
        self.remembered.extend(survey.remembered_clusters);
        self.plan.surveyed[target] = survey.target;
        TargetState::Surveyed(survey.identity)
    }

    async fn decide(&mut self, mut nodes: Vec<usize>) {
        nodes.iter().for_each(|&node| self.plan.nodes[node].decision = Decision::Blocked);
        nodes.retain(|&node| self.can_plan(node));
        let resolved = join_all(nodes.iter().map(|&node| self.resolve(node))).await;
        let mut batches: BTreeMap<TargetId, Vec<usize>> = BTreeMap::new();
        for (node, resolved) in nodes.into_iter().zip(resolved) {
            match resolved {
                Ok(resource) if resource.address.task.is_some() => {
                    self.plan.nodes[node] = PlannedNode { resource, decision: Decision::Excluded, drift: Vec::new() };
                }
                Ok(resource) => {
                    self.plan.nodes[node].resource = resource;
                    batches.entry(self.graph.nodes[node].target).or_default().push(node);
                }
                Err(problems) => self.plan.problems.extend(problems),
            }
        }
        let observed = join_all(batches.iter().map(|(&target, nodes)| self.observe(target, nodes))).await;
        for (node, observation) in batches.into_values().flatten().zip(observed.into_iter().flatten()) {
            self.plan.nodes[node].decision = self.decision(node, observation);
        }
    }

    async fn choose_tasks(&mut self) {
        let (graph, plan, goal, nodes_on) = (self.graph, &self.plan, self.goal, &self.nodes_on);
        let mut removals = graph.targets.map(|_| Vec::new());
        plan.removals.iter().for_each(|removal| removals[removal.target].push(&removal.change));
        let is_planned =
            |&target: &TargetId| plan.surveyed[target].is_some() || plan.targets[target] == TargetState::ToBeCreated;
        let choose = async |target: TargetId| {
            let draft = Draft {
                purpose: goal.purpose,
                nodes: nodes_on[target].iter().map(|&node| (&graph.nodes[node], &plan.nodes[node])).collect(),
                removals: removals[target].clone(),
                prunes: &|address| (goal.prunes)(address, None),
            };
            match &plan.surveyed[target] {
                Some(surveyed) => (target, surveyed.tasks(&draft).await),
                None => (target, graph.targets[target].provider.first_tasks(&draft)),
            }
        };
        let agendas = join_all(graph.targets.ids().filter(is_planned).map(choose).collect::<Vec<_>>()).await;
        for (target, agenda) in agendas {
            self.plan.problems.extend(agenda.problems);
            let mut needs: HashMap<_, _> = agenda.needs.into_iter().collect();
            for &node in &nodes_on[target] {
                if let Decision::Changed(change) = &mut self.plan.nodes[node].decision {
                    change.needs.extend(needs.remove(&change.address));
                }
            }
            for mut task in agenda.tasks {
                if goal.purpose == Purpose::Converge {
                    safeguards::doubt_task(goal.safeguards, &mut task, graph.targets[target].site.as_deref());
                }
                let is_it = |node: &usize| graph.nodes[*node].resource.address == task.change.address;
                let node = nodes_on[target].iter().copied().find(is_it);
                match node.filter(|_| task.phase().is_in_graph()) {
                    Some(node) => self.plan.nodes[node].decision = Decision::Changed(Box::new(task.change)),
                    None => self.plan.tasks.push((target, task)),
                }
            }
        }
    }

    fn can_plan(&self, node: usize) -> bool {
        let reachable = |target: TargetId| !matches!(self.plan.targets[target], TargetState::Unreachable(_));
        reachable(self.graph.nodes[node].target)
            && inputs::of(self.graph, node).all(|(input, _)| match input {
                Input::Node(other) => !matches!(self.plan.nodes[*other].decision, Decision::Blocked),
                Input::Live(target, _) => reachable(*target),
            })
    }

    async fn resolve(&self, node: usize) -> Result<Arc<Resource>, Vec<Problem>> {
        let values =
            join_all(inputs::of(self.graph, node).map(|(input, reference)| self.predict(input, reference))).await;
        inputs::resolve(self.graph, node, values)
    }

    /// An input's value once this run is over, unknown wherever the run may change it.
    async fn predict(&self, input: &Input, reference: &Reference) -> Result<Marked, Problem> {
        let (target, _) = inputs::source(self.graph, input);
        let change = match input {
            Input::Node(node) => self.plan.nodes[*node].decision.change(),
            Input::Live(..) => None,
        };
        if self.plan.targets[target] == TargetState::ToBeCreated
            || change.is_some_and(|change| change.action.makes_new())
        {
            return Ok(Marked::wholly_unknown());
        }
        let is_task = matches!(input, Input::Node(node) if self.graph.nodes[*node].resource.address.task.is_some());
        let mut value = match self.read(input, reference).await {
            // Whether the task will make it is only settled later.
            Err(_) if is_task => return Ok(Marked::wholly_unknown()),
            value => value?,
        };
        if let Some(change) = change {
            let volatile = self.graph.targets[target].provider.volatile_fields();
            value.unknown.extend(volatile.iter().map(|dotted| FieldPath::keys(dotted.split('.'))));
            for field in &change.fields {
                // Positions in a changed list may shift, so the whole list is unknown.
                let path =
                    FieldPath(field.at.0.iter().take_while(|step| matches!(step, Step::Key(_))).cloned().collect());
                value.unknown.push(self.graph.targets[target].provider.live_path(path));
            }
        }
        Ok(value)
    }

    /// An input's live value, read once for the whole plan. A failure is told at each reference, so it is not shared.
    async fn read(&self, input: &Input, reference: &Reference) -> Result<Marked, Problem> {
        let (target, selector) = inputs::source(self.graph, input);
        let read = || inputs::read(self.plan.reader(self.graph, target), &selector, reference);
        let shared = self.read.lock().await.entry((target, selector.clone())).or_default().clone();
        let mut own = None;
        let first = async { own.insert(read().await).clone().ok() };
        let value = shared.get_or_init(|| first).await;
        match (own, value) {
            (Some(own), _) => own,
            (None, Some(value)) => Ok(value.clone()),
            (None, None) => read().await,
        }
    }

    async fn observe(&self, target: TargetId, nodes: &[usize]) -> Vec<Observation> {
        let Some(surveyed) = &self.plan.surveyed[target] else {
            let on_new_cluster = |_| Observation {
                finding: Finding::Absent { enroll: false, reason: Some("its cluster is not there yet".into()) },
                unchecked: Some("its cluster is not running yet".into()),
                deferred: true,
                ..Observation::default()
            };
            return nodes.iter().map(on_new_cluster).collect();
        };
        let resources: Vec<_> = nodes.iter().map(|&node| self.plan.nodes[node].resource.clone()).collect();
        surveyed.observe(&resources, self.goal.moment).await
    }

    fn decision(&mut self, node: usize, mut observation: Observation) -> Decision {
        let is_absent = matches!(observation.finding, Finding::Absent { .. });
        let is_unreadable = matches!(observation.finding, Finding::Unreadable);
        if self.graph.nodes[node].coverage == Coverage::Prerequisite && !is_absent && !is_unreadable {
            return Decision::Excluded;
        }
        self.plan.problems.append(&mut observation.problems);
        observation.hide_old_values(&self.plan.nodes[node].resource, &self.plan.secrets);
        self.plan.nodes[node].drift = std::mem::take(&mut observation.drift);
        match decide(&self.plan.nodes[node].resource, observation) {
            Some(mut change) => {
                if let Some(after) = &mut change.after {
                    let body = Arc::as_ptr(&self.plan.nodes[node].resource.body).addr();
                    let first = self.shown.entry(body).or_insert_with(|| after.clone());
                    if std::ptr::eq(&**first, &**after) || first == after {
                        *after = first.clone();
                    }
                }
                safeguards::guard(self.goal.safeguards, &mut change);
                Decision::Changed(Box::new(change))
            }
            None if is_unreadable => Decision::Blocked,
            None => Decision::Unchanged,
        }
    }

    fn sequence(&mut self) {
        sequence::unblock(self.graph, &mut self.plan, &self.uncovered);
        sequence::outlive_dependants(self.graph, &mut self.plan);
        let removals = &mut self.plan.removals;
        removals.sort_by(|a, b| (b.target, &a.change.address).cmp(&(a.target, &b.change.address)));
        removals.chunk_by_mut(|a, b| a.target == b.target).for_each(sequence::number_turns);
        removals.sort_by_key(|removal| (Reverse(removal.target), removal.timing, removal.turn));
    }

    /// Settles what an unreachable target means for the run.
    fn finish(mut self) -> Plan {
        let referred = (0..self.graph.nodes.len()).flat_map(|node| inputs::of(self.graph, node));
        let read: HashSet<_> = referred.map(|(input, _)| inputs::source(self.graph, input).0).collect();
        let deleted = self.plan.removals.iter().filter(|removal| removal.change.action == Action::Delete);
        let deleted: HashSet<_> = deleted.map(|removal| &removal.change.address).collect();
        let is_platform_down = matches!(self.plan.targets.platform, TargetState::Unreachable(_));
        for id in self.graph.targets.ids() {
            let (target, state) = (&self.graph.targets[id], &mut self.plan.targets[id]);
            let TargetState::Unreachable(problem) = &*state else { continue };
            let host = target.host.map(|host| &self.graph.nodes[host].resource.address);
            if is_platform_down && target.is_behind_platform {
                // The platform's own error stops the run, and need not be repeated for each site.
                *state = TargetState::Skipped;
            } else if host.is_some_and(|host| deleted.contains(host)) {
                self.plan.problems.push(Problem::warning(format!("{problem}; its objects go with the cluster")));
                *state = TargetState::Skipped;
            } else if self.goal.purpose == Purpose::Converge
                && target.site.is_some()
                && self.nodes_on[id].is_empty()
                && !read.contains(&id)
            {
                self.plan.problems.push(Problem::warning(format!("{problem}; nothing is pruned there")));
                *state = TargetState::Skipped;
            } else if target.site.is_none() {
                self.plan.problems.push(problem.clone());
                *state = TargetState::Skipped;
            }
        }
        if self.uncovered.is_empty() {
            safeguards::guard_wholesale(&mut self.plan);
        }
        crate::rights::settle(&mut self.plan, self.goal.moment);
        self.sequence();
        self.plan.remembered_clusters.extend(self.remembered);
        self.plan
    }
}
