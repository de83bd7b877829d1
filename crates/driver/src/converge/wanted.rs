//! Gathers what a run is meant to bring about, from files, a saved plan or history, and plans it.

use std::collections::HashSet;
use std::sync::Arc;

use windlass_engine::{Coverage, EffectKind, Goal, Graph, Moment, Node, Order, Plan, Purpose, Snapshot};
use windlass_model::{Address, Failure, Phase, Problem, Provenance, Subset, Task};
use windlass_stack::{Extent, Stack};

use super::rollback::Rollback;
use super::saved::SavedPlan;
use super::{Mode, PlanOptions, identity, retire};
use crate::blueprint::{self, Blueprint, Narrowing, step_of, target_of};
use crate::files::stop_at_errors;
use crate::fleet::{ClusterOptions, Fleet};
use crate::{Files, Report, Session};

/// A stack's wanted resources with their providers.
pub(crate) struct DesiredState {
    pub session: Arc<Session>,
    pub files: Files,
    /// The stack's settings.
    pub stack: Stack,
    pub fleet: Fleet,
    pub graph: Arc<Graph>,
    pub purpose: Purpose,
    pub narrowing: Narrowing,
    /// Whether the nodes are all of the stack's resources, so that whatever else it owns is an orphan.
    pub is_whole: bool,
    /// The effects that stop the run.
    pub fail_on: Vec<EffectKind>,
    /// The plan that was reviewed, which the new one must equal.
    pub(super) reviewed: Option<SavedPlan>,
    /// For a rollback, the run that it goes back to.
    rollback: Option<Rollback>,
}

impl DesiredState {
    /// Reads what is wanted. Warnings and the stack's name go into the report.
    pub async fn gather(
        session: &Arc<Session>,
        options: &PlanOptions,
        without_lock: bool,
        report: &mut Report,
    ) -> Result<Self, Failure> {
        let cluster_options = ClusterOptions {
            thorough: options.thorough,
            without_lock,
            is_rollback: matches!(options.mode, Mode::Run(_)),
        };
        let (mut documents, mut problems, mut connected) = (Vec::new(), Vec::new(), None);
        let mut options = options.clone();
        let reviewed = if let Mode::Saved(path) = &options.mode { Some(SavedPlan::read(path)?) } else { None };
        let stack = match (&reviewed, &options.mode) {
            (Some(saved), _) => saved.restore(session, &mut options)?,
            (None, Mode::Run(_)) => options.files.config(session).await?,
            (None, _) => {
                let (loaded, fleet) = options.files.load_for_run(session, &options.narrowing, cluster_options).await;
                (documents, problems, connected) = (loaded.documents, loaded.problems, fleet);
                loaded.stack
            }
        };
        report.stack = stack.name.clone();
        stop_at_errors(&mut problems)?;
        let PlanOptions { files, mode, narrowing, prune, fail_on, .. } = options;
        let purpose = if matches!(mode, Mode::Destroy) { Purpose::Destroy } else { Purpose::Converge };
        let mut rollback = match mode {
            Mode::Run(run) => Some(Rollback::to(run, session, &files, &stack, &narrowing, report).await?),
            _ => None,
        };
        let snapshot = rollback.as_ref().map(|it| &it.past).or(reviewed.as_ref().map(SavedPlan::snapshot));
        let recorded = snapshot.map(|snapshot| snapshot.resources.as_slice()).unwrap_or_default();
        let bodies: Vec<_> =
            recorded.iter().map(|it| &it.body).chain(documents.iter().map(|it| &it.body.value)).collect();
        let fleet = connected.map_or_else(|| Fleet::new(session, &stack, &bodies, cluster_options), Ok)?;
        problems.extend(retire::check_patterns(&narrowing, &fleet, purpose));
        stop_at_errors(&mut problems)?;
        let (mut blueprint, is_whole) = match (&reviewed, &mut rollback) {
            (Some(saved), _) => (saved.blueprint(session, &files, &fleet).await?, saved.is_whole()),
            (None, Some(rollback)) => (rollback.blueprint(&fleet, &mut problems).await?, !rollback.past.partial),
            (None, None) => {
                let scopes = fleet.scopes(&documents, &narrowing).await?;
                let blueprint = Blueprint::build(&stack, documents, &scopes, &mut problems)?;
                (blueprint, stack.extent == Extent::Whole || (stack.extent == Extent::Fragment && prune))
            }
        };
        report.add(problems);
        if blueprint.nodes.is_empty() && purpose == Purpose::Converge {
            let hint = "check the path and `sources`; to delete all that the stack owns, run `windlass destroy`";
            return Err(Problem::error("the stack has no resources").hint(hint).into());
        }
        narrowing.apply(&mut blueprint, &fleet.entries);
        let mut graph = fleet.graph(blueprint, is_whole.then_some(&narrowing)).await?;
        rollback.iter().for_each(|rollback| rollback.confine(&mut graph));
        let graph = Arc::new(graph);
        Ok(Self {
            session: session.clone(),
            files,
            stack,
            fleet,
            graph,
            purpose,
            narrowing,
            is_whole,
            fail_on,
            reviewed,
            rollback,
        })
    }

    /// Plans, and shows the plan in the report. It fails if the plan must not be applied at all; an unreachable site is
    /// an error in the report that does not stop the others.
    pub async fn plan(&self, moment: Moment, report: &mut Report) -> Result<Plan, Failure> {
        let mut plan = self.plan_regardless(moment).await;
        let mut problems = std::mem::take(&mut plan.problems);
        problems.extend(crate::validate::unjudged(&self.graph, &plan));
        problems.extend(self.unmatched_targets(&plan));
        problems.extend(retire::forgotten(self, &plan).await);
        problems.extend(identity::shared(&self.graph, &plan));
        if let Some(rollback) = &self.rollback {
            problems.extend(rollback.review(&self.graph, &plan).await);
        }
        report.target = Some(self.fleet.heading(&self.graph));
        report.show_plan(&self.graph, &plan);
        report.sites = crate::sites::planned(&self.graph, &plan);
        report.add(plan.unreachable().cloned());
        stop_at_errors(&mut problems)?;
        let effects = crate::effects::foresee(self, &plan, &mut problems).await;
        report.show_effects(effects, |address| self.fleet.site_of(&self.graph, address).map(str::to_owned));
        report.add(problems);
        if let Some(reviewed) = &self.reviewed {
            reviewed.verify(self, &plan).await?;
        }
        Ok(plan)
    }

    /// The engine's plan, errors and all.
    pub async fn plan_regardless(&self, moment: Moment) -> Plan {
        let site_of = |address: &Address| self.fleet.site_of(&self.graph, address).map(str::to_owned);
        windlass_engine::plan(
            &self.graph,
            Goal {
                purpose: self.purpose,
                moment,
                safeguards: &self.stack.safeguards,
                prunes: &self.prunes(),
                site_of: &site_of,
            },
        )
        .await
    }

    /// The run's resources as the store and saved plans keep them.
    pub(super) fn snapshot<'a>(&self, resources: impl IntoIterator<Item = &'a windlass_model::Resource>) -> Snapshot {
        Snapshot::new(&self.graph, resources, !self.is_whole || self.narrowing.narrows())
    }

    /// Which orphans the run covers. Of a stack that is not whole, a destroy takes only what was named.
    fn prunes(&self) -> impl Fn(&Address, Option<&Provenance>) -> bool + Sync {
        let is_named =
            |node: &&Node| !self.is_whole && self.purpose == Purpose::Destroy && node.coverage == Coverage::Selected;
        let named: HashSet<_> = self.graph.nodes.iter().filter(is_named).map(|node| &node.resource.address).collect();
        let covers = self.narrowing.covers(&self.fleet.entries);
        move |address, provenance| {
            let site = self.fleet.site_of(&self.graph, address);
            (self.is_whole || named.contains(address))
                && covers(address, site, source_of(provenance))
                && self.rollback.as_ref().is_none_or(|rollback| rollback.may_prune(address, site))
        }
    }

    fn unmatched_targets(&self, plan: &Plan) -> Vec<Problem> {
        let covers = self.narrowing.covers_site(&self.fleet.entries);
        let declared = self.graph.nodes.iter().map(|it| (&it.resource.address, it.site.as_deref(), &it.sources[..]));
        let removed =
            plan.removals.iter().map(|it| (&it.change.address, it.site.as_deref(), source_of(it.provenance.as_ref())));
        let known: Vec<_> = declared.filter(|(_, site, _)| covers(*site)).chain(removed).collect();
        let is_known =
            |target: &Subset| known.iter().any(|(address, site, sources)| target.contains(address, *site, sources));
        let unmatched = self.narrowing.targets.iter().filter(|target| !is_known(target));
        let hint = "give a source's `name`, or an address as the plan has it, such as Deployment/NAMESPACE/NAME";
        let place = if self.narrowing.clusters.is_empty() { "in this stack" } else { "on the clusters of --cluster" };
        unmatched
            .map(|target| Problem::error(format!("--target {target} matches nothing {place}")).hint(hint))
            .collect()
    }
}

/// The name of an orphan's source, if that is remembered.
fn source_of(provenance: Option<&Provenance>) -> &[String] {
    provenance.map_or(&[], |provenance| std::slice::from_ref(provenance.source_name()))
}

/// The blueprint of a snapshot, with placeholders still in the marked parts of its resources.
pub(super) fn from_snapshot(snapshot: &Snapshot, fleet: &Fleet) -> Result<Blueprint, Failure> {
    let node = |recorded: &windlass_engine::Recorded| {
        let mut resource = recorded.resource();
        // The first release recorded hooks as objects, and did not say of which source, so they are not run.
        let is_old_hook = resource.address.task.is_none() && windlass_kubernetes::is_hook(&resource.body.value);
        if is_old_hook {
            resource.address = resource.address.for_task(Task { phase: Phase::Before, id: String::new() });
        }
        let target = target_of(&fleet.entries, &resource.address).ok_or_else(|| {
            Problem::error("its cluster is not in `clusters` any more")
                .hint("put the entry back in windlass.yaml")
                .about(&resource.address)
        })?;
        let coverage = if recorded.outside || is_old_hook { Coverage::Outside } else { Coverage::Selected };
        Ok(Node {
            target,
            site: recorded.site.clone(),
            step: step_of(&resource),
            template: None,
            coverage,
            sources: recorded.sources.clone(),
            wait: !recorded.no_wait,
            resource: Arc::new(resource),
        })
    };
    let nodes = snapshot.resources.iter().map(node).collect::<Result<Vec<_>, Problem>>()?;
    let in_barriers = snapshot.barriers.iter().flat_map(|barrier| barrier.dependants.iter().chain(&barrier.on));
    if snapshot
        .dependencies
        .iter()
        .flat_map(|it| [&it.dependant, &it.on])
        .chain(in_barriers)
        .any(|&it| it >= nodes.len())
    {
        return Err(Problem::error("the recorded resources are damaged").into());
    }
    let order = Order::new(&blueprint::resources(&nodes), snapshot.dependencies.clone(), snapshot.barriers.clone())
        .map_err(Failure)?;
    Ok(Blueprint { nodes, order })
}
