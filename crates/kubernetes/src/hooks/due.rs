//! Which hooks are due: a pure function of a plan and of the releases that the inventory remembers.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use windlass_engine::{
    Action, Agenda, Change, Coverage, Decision, Draft, Memo, Node, PlannedNode, PlannedTask, Purpose,
};
use windlass_model::{Address, Phase, Problem, Resource, Task};

use super::annotations::{Hook, Operation};
use super::order::rank;
use super::release::{Release, Releases, SavedHook, member_id, task_id};
use super::run::{Notes, Run};
use crate::{ClusterSettings, kinds};

/// What is known of a cluster, beyond the plan.
#[derive(Default)]
pub(super) struct Facts {
    pub releases: Releases,
    /// The objects that have the stack's label, and the Jobs that it ran and that removed themselves.
    pub owned: HashSet<Address>,
    /// The hooks whose live object holds other secret values than their file.
    pub outdated: HashSet<Address>,
}

/// The tasks for a cluster that this run makes.
pub fn first_install(draft: &Draft<'_>, settings: &ClusterSettings) -> Agenda {
    agenda(draft, &Facts::default(), settings.inventory_address(), false)
}

/// `inventory` is the address of the tasks that only keep its records.
pub(super) fn agenda(draft: &Draft<'_>, facts: &Facts, inventory: Address, is_rollback: bool) -> Agenda {
    let has_hooks = draft.nodes.iter().any(|(node, _)| node.resource.address.task.is_some());
    // What the first release of windlass recorded does not say which source anything came from.
    if (!has_hooks && facts.releases.is_empty()) || draft.nodes.iter().any(|(node, _)| node.sources.is_empty()) {
        return Agenda::default();
    }
    let objects = draft.nodes.iter().map(|(node, _)| &node.resource.address).filter(|address| address.task.is_none());
    let mut planner = Planner {
        draft,
        facts,
        is_rollback,
        is_whole: (draft.prunes)(&inventory),
        inventory,
        declared: objects.collect(),
        removed: draft.removals.iter().map(|removal| member_id(&removal.address)).collect(),
        agenda: Agenda::default(),
    };
    let sources = Source::all_in(draft);
    let mut unclaimed = facts.releases.clone();
    let claimed = planner.claim(&sources, &mut unclaimed);
    for (source, claim) in sources.iter().zip(claimed) {
        let (key, before) = claim.unzip();
        let key = key.unwrap_or_else(|| unused_key(source.name, &facts.releases));
        match draft.purpose {
            Purpose::Converge => planner.converge(source, &key, before),
            Purpose::Destroy => planner.destroy(source, &key, before),
        }
    }
    for (key, release) in unclaimed {
        planner.retire(&key, release);
    }
    planner.agenda
}

fn unused_key(source: &str, releases: &Releases) -> String {
    let mut key = source.to_owned();
    while releases.contains_key(&key) {
        key.push('+');
    }
    key
}

/// One source's part of a plan.
#[derive(Default)]
struct Source<'a> {
    name: &'a str,
    objects: Vec<(&'a Node, &'a PlannedNode)>,
    hooks: Vec<(&'a Node, &'a PlannedNode)>,
    /// What the inventory should say of it.
    release: Release,
}

impl<'a> Source<'a> {
    fn all_in(draft: &Draft<'a>) -> Vec<Self> {
        let mut sources: BTreeMap<&str, Self> = BTreeMap::new();
        for &(node, planned) in &draft.nodes {
            for name in &node.sources {
                sources.entry(name).or_insert_with(|| Self::named(name)).add(node, planned);
            }
        }
        sources.into_values().collect()
    }

    fn named(name: &'a str) -> Self {
        Self { name, release: Release { source: name.into(), ..Release::default() }, ..Self::default() }
    }

    fn add(&mut self, node: &'a Node, planned: &'a PlannedNode) {
        let address = &node.resource.address;
        let Some(Task { phase, id }) = address.task.as_deref() else {
            self.release.members.extend(is_characteristic(node).then(|| member_id(address)));
            return self.objects.push((node, planned));
        };
        if matches!(phase, Phase::BeforeRemoval | Phase::AfterRemoval) {
            self.release.delete_hooks.push(SavedHook::masked(&planned.resource));
        }
        self.release.hooks.insert(id.clone());
        self.hooks.push((node, planned));
    }

    fn nodes(&self) -> impl Iterator<Item = &(&'a Node, &'a PlannedNode)> {
        self.objects.iter().chain(&self.hooks)
    }

    /// Whether none of it is in the cluster yet. What may outlive a release, or come before it, tells only if nothing
    /// else can.
    fn is_new(&self, owned: &HashSet<Address>) -> bool {
        let is_kept = |node: &Node| node.resource.annotation("helm.sh/resource-policy") == Some("keep");
        let exists = |(node, planned): &(&Node, &PlannedNode)| match &planned.decision {
            Decision::Changed(change) => change.action != Action::Create,
            Decision::Unchanged => true,
            Decision::Excluded | Decision::Blocked => owned.contains(&node.resource.address.without_task()),
        };
        let mut telling = self.objects.iter().filter(|(node, _)| is_characteristic(node) && !is_kept(node)).peekable();
        if telling.peek().is_some() { !telling.any(exists) } else { !self.nodes().any(exists) }
    }
}

/// Whether an object says which release it is in. Releases share Namespaces and CRDs, and hand them on.
fn is_characteristic(node: &Node) -> bool {
    let address = &node.resource.address;
    node.sources.len() == 1 && !kinds::is_namespace(address) && !kinds::is_definition(address)
}

/// Whether a change is more than taking an object over as it is.
fn alters(change: &Change) -> bool {
    change.action != Action::Adopt || change.fields.iter().any(|field| field.at.0.first() != Some(&"metadata".into()))
}

/// What is stored of a release, less the names that charts make up at each render.
fn essence(release: &Release) -> impl PartialEq {
    let unknown: Vec<_> = release.delete_hooks.iter().map(|hook| &hook.unknown).collect();
    (&release.source, &release.members, &release.hooks, unknown, release.unfinished)
}

struct Planner<'a> {
    draft: &'a Draft<'a>,
    facts: &'a Facts,
    inventory: Address,
    is_rollback: bool,
    /// Whether the run covers all that the stack has on this cluster.
    is_whole: bool,
    declared: HashSet<&'a Address>,
    /// The [`member_id`] of each object that the plan lets go of.
    removed: BTreeSet<String>,
    agenda: Agenda,
}

impl Planner<'_> {
    /// Finds each source's release. Its objects are better evidence than its name, which changes with its path.
    fn claim(&self, sources: &[Source], unclaimed: &mut Releases) -> Vec<Option<(String, Release)>> {
        let shares_objects = |now: &Release, then: &Release| !now.members.is_disjoint(&then.members);
        type Sign<'s> = &'s dyn Fn(&Release, &Release) -> bool;
        let signs: [Sign; 4] = [
            &|now, then| now.source == then.source && shares_objects(now, then),
            &shares_objects,
            &|now, then| now.source == then.source && (self.is_whole || now.members.is_empty()),
            &|now, then| now.members.is_empty() && then.members.is_empty() && now.hooks == then.hooks,
        ];
        let mut claims = vec![None; sources.len()];
        for sign in signs {
            for (source, claim) in sources.iter().zip(&mut claims).filter(|(_, claim)| claim.is_none()) {
                let key = unclaimed.iter().find(|(_, then)| sign(&source.release, then)).map(|(key, _)| key.clone());
                *claim = key.and_then(|key| unclaimed.remove_entry(&key));
            }
        }
        claims
    }

    fn converge(&mut self, source: &Source, key: &str, before: Option<Release>) {
        let is_selected = |(node, _): &(&Node, &PlannedNode)| node.coverage == Coverage::Selected;
        let is_covered = source.nodes().all(is_selected);
        let is_touched = source.nodes().any(|it| is_selected(it) || it.1.decision.change().is_some());
        if source.nodes().any(|(_, planned)| matches!(planned.decision, Decision::Blocked)) || !is_touched {
            return;
        }
        if source.hooks.is_empty() {
            if before.is_some() && is_covered {
                self.record(Phase::Closing, source.name, key, Notes::Close(key.into(), None, Vec::new()));
            }
            return;
        }
        let before = before.filter(|before| before.unfinished != Some(Operation::Delete));
        let operation = self.operation(source, before.as_ref());
        if let Some((operation, done)) = &operation {
            let opened = Release { unfinished: Some(*operation), done: done.clone(), ..source.release.clone() };
            self.record(Phase::Opening, source.name, key, Notes::Open(key.into(), opened));
            let covered = source.hooks.iter().filter(|(node, _)| node.coverage != Coverage::Outside);
            let hooks: Vec<_> = covered.map(|(_, planned)| &*planned.resource).collect();
            for phase in [Phase::Before, Phase::Alongside, Phase::After, Phase::OnFailure] {
                self.run(source.name, key, &hooks, *operation, phase, done);
            }
        }
        let is_recorded = before.as_ref().is_some_and(|before| essence(before) == essence(&source.release));
        if is_covered && (operation.is_some() || !is_recorded) {
            let hooks = source.hooks.iter().map(|(_, planned)| &*planned.resource);
            let with_secrets = hooks.filter(|hook| is_delete_hook(hook) && !hook.body.hidden().is_empty());
            let notes =
                Notes::Close(key.into(), Some(source.release.clone()), with_secrets.map(SavedHook::whole).collect());
            self.record(Phase::Closing, source.name, key, notes);
        }
    }

    /// What this run is to the release, with the hooks that an earlier attempt at the same thing got done.
    fn operation(&self, source: &Source, before: Option<&Release>) -> Option<(Operation, BTreeSet<String>)> {
        let resumed = before.and_then(|before| Some((before.unfinished?, before.done.clone())));
        let objects_change = source.objects.iter().filter_map(|(_, planned)| planned.decision.change()).any(alters)
            || before.is_some_and(|before| !before.members.is_disjoint(&self.removed));
        let is_new_to_upgrade = |(node, planned): &(&Node, &PlannedNode)| {
            let Resource { address, body, .. } = &*planned.resource;
            let phase = address.phase().filter(|phase| phase.is_in_graph() && node.coverage != Coverage::Outside);
            Hook::of(&body.value)
                .zip(phase)
                .is_some_and(|(hook, phase)| hook.event(Operation::Upgrade, phase).is_some())
                && (before.is_some_and(|before| !before.hooks.contains(task_id(address)))
                    || self.facts.outdated.contains(address))
        };
        let operation = match resumed {
            Some((Operation::Install, _)) => return resumed,
            None if before.is_none() && source.is_new(&self.facts.owned) => Operation::Install,
            _ if self.is_rollback => objects_change.then_some(Operation::Rollback)?,
            _ if objects_change => Operation::Upgrade,
            Some(_) => return resumed,
            None => source.hooks.iter().any(is_new_to_upgrade).then_some(Operation::Upgrade)?,
        };
        Some((operation, BTreeSet::new()))
    }

    /// The files have the last word on delete hooks, so that one that fails can be mended or taken out.
    fn destroy(&mut self, source: &Source, key: &str, before: Option<Release>) {
        let in_files = source.hooks.iter().map(|(_, planned)| &*planned.resource).filter(|hook| is_delete_hook(hook));
        let as_known = |hook: &Resource| {
            let saved = before.iter().flat_map(|it| &it.delete_hooks).find(|it| it.address.task == hook.address.task);
            saved.filter(|_| !hook.body.unknown.is_empty()).cloned().unwrap_or_else(|| SavedHook::whole(hook))
        };
        let delete_hooks: Vec<_> = in_files.map(as_known).collect();
        let is_being_removed =
            source.objects.iter().any(|it| self.removed.contains(&member_id(&it.0.resource.address)));
        match before {
            Some(before) => self.retire(key, Release { delete_hooks, ..before }),
            None if is_being_removed && !delete_hooks.is_empty() => {
                self.retire(key, Release { delete_hooks, ..source.release.clone() });
            }
            None => {}
        }
    }

    /// Runs the delete hooks of a release whose last objects this run lets go of, and forgets it.
    fn retire(&mut self, key: &str, mut release: Release) {
        let is_member = |address: &&Address| release.members.contains(&member_id(address));
        let forget = Notes::Close(key.into(), None, Vec::new());
        if self.draft.purpose == Purpose::Converge && self.declared.iter().any(is_member) {
            // Its objects have moved to a source with a release of its own.
            if self.is_whole {
                self.record(Phase::AfterRemoval, &release.source, key, forget);
            }
            return;
        }
        let any_stays = self.facts.owned.iter().filter(is_member).any(|it| !self.removed.contains(&member_id(it)));
        if any_stays || (!self.is_whole && release.members.is_disjoint(&self.removed)) {
            return;
        }
        if release.unfinished.replace(Operation::Delete) != Some(Operation::Delete) {
            release.done.clear();
        }
        let entry = self.inventory.cluster.as_deref();
        let hooks: Vec<_> = release.delete_hooks.iter().map(|hook| hook.resource(entry)).collect();
        if !hooks.is_empty() {
            let opened = Release { delete_hooks: hooks.iter().map(SavedHook::masked).collect(), ..release.clone() };
            self.record(Phase::BeforeRemoval, &release.source, key, Notes::Open(key.into(), opened));
        }
        for phase in [Phase::BeforeRemoval, Phase::AfterRemoval] {
            self.run(&release.source, key, &Vec::from_iter(&hooks), Operation::Delete, phase, &release.done);
        }
        self.record(Phase::AfterRemoval, &release.source, key, forget);
    }

    /// Adds the hooks of one phase, unless an earlier attempt got through all of it.
    fn run(
        &mut self,
        source: &str,
        key: &str,
        hooks: &[&Resource],
        operation: Operation,
        phase: Phase,
        done: &BTreeSet<String>,
    ) {
        let has_twin = |hook: &Resource| !is_delete_hook(hook) && self.declared.contains(&hook.address.without_task());
        let event = |hook: &Resource| Hook::of(&hook.body.value)?.event(operation, phase);
        let is_done = |hook: &Resource| phase != Phase::OnFailure && done.contains(task_id(&hook.address));
        // An object that is also declared as an ordinary one stands in for its hook, unless it has to run.
        let mut due: Vec<_> =
            hooks.iter().copied().filter(|it| kinds::runs_once(&it.address) || !has_twin(it)).collect();
        due.retain(|hook| hook.address.phase() == Some(phase) && event(hook).is_some());
        if due.iter().all(|hook| is_done(hook)) {
            return;
        }
        // The accounts and roles of a Job that is left may have been deleted by their policy, so they are made again.
        due.retain(|hook| !(kinds::runs_once(&hook.address) && is_done(hook)));
        due.sort_by_cached_key(|hook| rank(hook));
        let plan = |(position, &hook): (usize, &&Resource)| {
            let run = Run {
                release: key.into(),
                hook: SavedHook::whole(hook),
                needs_own_name: has_twin(hook),
                ends_phase: position + 1 == due.len(),
            };
            let reason = format!("{} hook", event(hook).unwrap_or_default());
            let change = Change::new(&hook.address, Action::Run, reason);
            Change { memo: Memo::new(Notes::Run(run)), deferred: !hook.body.unknown.is_empty(), ..change }
        };
        for change in due.iter().enumerate().map(plan).collect::<Vec<_>>() {
            if change.deferred && !phase.is_in_graph() {
                self.agenda.problems.push(unresolved(&change, phase));
            } else {
                self.add(change, source);
            }
        }
    }

    fn record(&mut self, phase: Phase, source: &str, key: &str, notes: Notes) {
        let address = self.inventory.clone().for_task(Task { phase, id: key.into() });
        self.add(Change { memo: Memo::new(notes), ..Change::new(&address, Action::Refresh, "hooks") }, source);
    }

    fn add(&mut self, change: Change, source: &str) {
        // A hook runs in a Namespace, and its release is kept in the inventory.
        let is_needed = |address: &&Address| kinds::is_namespace(address) || **address == self.inventory;
        let removed = self.draft.removals.iter().map(|removal| &removal.address);
        let precedes = removed.filter(is_needed).cloned().collect();
        self.agenda.tasks.push(PlannedTask { change, source: Some(source.into()), precedes });
    }
}

fn is_delete_hook(hook: &Resource) -> bool {
    matches!(hook.address.phase(), Some(Phase::BeforeRemoval | Phase::AfterRemoval))
}

fn unresolved(change: &Change, phase: Phase) -> Problem {
    let message = format!("this {} cannot run, as the values that it refers to are not known yet", change.reason);
    let problem = match phase {
        Phase::OnFailure => Problem::warning(message),
        _ => Problem::error(message).hint("apply its source once more, so that they are recorded"),
    };
    problem.about(&change.address)
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use serde_json::json;

    use super::super::order::tests::{expanded, helm};
    use super::*;
    use crate::order::tests::resource;

    /// A cluster on which each run goes as planned, or stops once its release is opened.
    #[derive(Default)]
    struct World(Facts);

    impl World {
        /// Plans one source, of whose objects those in `changed` differ. Returns the hooks that are due.
        fn apply(&mut self, source: &str, resources: &[Resource], changed: &[&str], finishes: bool) -> Vec<String> {
            let plan = |resource: Resource| {
                let (address, resource) = (resource.address.clone(), Arc::new(resource));
                let change = |action| Decision::Changed(Box::new(Change::new(&address, action, "")));
                let decision = match self.0.owned.contains(&address) {
                    _ if address.task.is_some() => Decision::Excluded,
                    false => change(Action::Create),
                    true if changed.contains(&address.name.as_str()) => change(Action::Update),
                    true => Decision::Unchanged,
                };
                let (sources, coverage) = (vec![source.into()], Coverage::Selected);
                let planned = PlannedNode { resource: resource.clone(), decision, drift: Vec::new() };
                (
                    Node {
                        wait: true,
                        resource,
                        target: windlass_engine::TargetId::Cluster(0),
                        site: None,
                        step: 0,
                        template: None,
                        coverage,
                        sources,
                    },
                    planned,
                )
            };
            let nodes: Vec<_> = expanded(resources).into_iter().map(plan).collect();
            let declared: HashSet<_> = nodes.iter().map(|(node, _)| node.resource.address.clone()).collect();
            let removals: Vec<_> =
                self.0.owned.difference(&declared).map(|it| Change::new(it, Action::Delete, "")).collect();
            let draft = Draft {
                purpose: Purpose::Converge,
                nodes: nodes.iter().map(|(node, planned)| (node, planned)).collect(),
                removals: removals.iter().collect(),
                prunes: &|_| true,
            };
            let tasks = agenda(&draft, &self.0, Address::new("", "ConfigMap", None, "inventory"), false).tasks;
            for notes in tasks.iter().filter_map(|task| task.change.memo.read()) {
                match notes {
                    Notes::Open(key, release) => drop(self.0.releases.insert(key, release)),
                    Notes::Close(key, Some(release), _) if finishes => drop(self.0.releases.insert(key, release)),
                    Notes::Close(key, None, _) if finishes => drop(self.0.releases.remove(&key)),
                    _ => {}
                }
            }
            self.0.owned = declared.into_iter().filter(|address| address.task.is_none()).collect();
            let listed = tasks.iter().filter(|task| task.is_listed());
            listed.map(|task| format!("{} {}", task.change.address.name, task.change.reason)).collect()
        }
    }

    fn chart(objects: &[&str]) -> Vec<Resource> {
        let hooks = [helm("migrate", "post-install,pre-upgrade", 0), helm("drain", "pre-delete", 0)];
        objects.iter().map(|name| resource("v1", "ConfigMap", name, json!({}))).chain(hooks).collect()
    }

    const NONE: [&str; 0] = [];

    #[test]
    fn a_release_is_installed_once_and_upgraded_whenever_an_object_changes_or_leaves() {
        let mut world = World::default();
        assert_eq!(world.apply("apps", &chart(&["a", "b"]), &[], true), ["migrate post-install hook"]);
        assert_eq!(world.apply("apps", &chart(&["a", "b"]), &[], true), NONE);
        assert_eq!(world.apply("apps", &chart(&["a", "b"]), &["a"], true), ["migrate pre-upgrade hook"]);
        assert_eq!(world.apply("apps", &chart(&["a"]), &[], true), ["migrate pre-upgrade hook"]);
        assert_eq!(world.apply("apps", &chart(&["c"]), &[], true), ["migrate pre-upgrade hook"]);
    }

    #[test]
    fn an_install_that_was_cut_short_is_still_an_install() {
        let mut world = World::default();
        world.apply("apps", &chart(&["a"]), &[], false);
        assert_eq!(world.apply("apps", &chart(&["a", "b"]), &["a"], true), ["migrate post-install hook"]);
    }

    #[test]
    fn a_source_that_is_renamed_is_neither_deleted_nor_installed() {
        let mut world = World::default();
        world.apply("apps", &chart(&["a"]), &[], true);
        assert_eq!(world.apply("moved", &chart(&["a"]), &[], true), NONE);
        let other = [resource("v1", "ConfigMap", "other", json!({}))];
        assert_eq!(world.apply("other", &other, &[], true), ["drain pre-delete hook"]);
        assert_eq!(world.0.releases, Releases::new());
    }

    #[test]
    fn objects_that_were_applied_with_no_record_count_as_installed() {
        let mut world = World::default();
        world.apply("apps", &chart(&["a"]), &[], true);
        world.0.releases.clear();
        assert_eq!(world.apply("apps", &chart(&["a"]), &[], true), NONE);
        assert_eq!(world.0.releases.len(), 1);
    }
}
