//! What a run is meant to bring about. It has three loaders: for the files, for a saved plan and for history.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use tokio::sync::OnceCell;
use windlass_engine::{Coverage, EffectKind, Goal, Graph, Moment, Node, Order, Plan, Purpose, Snapshot};
use windlass_model::{Address, Failure, Phase, Problem, Provenance, Task};
use windlass_stack::{Extent, Loaded, Stack};

use super::rollback::{Rollback, Wish};
use super::saved::SavedPlan;
use super::{Commit, Mode, PlanOptions, retire};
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
    pub fleet: Arc<Fleet>,
    pub graph: Arc<Graph>,
    pub purpose: Purpose,
    pub narrowing: Narrowing,
    /// Whether the nodes are all of the stack's resources, so that whatever else it owns is an orphan.
    pub is_whole: bool,
    /// The effects that stop the run.
    pub fail_on: Vec<EffectKind>,
    pub skip_unreachable: bool,
    commit: OnceCell<Option<Commit>>,
    /// The plan that was reviewed, which the new one must not go beyond.
    pub(super) reviewed: Option<SavedPlan>,
    /// For a rollback, what it goes back to.
    pub(super) rollback: Option<Rollback>,
}

impl DesiredState {
    /// Reads what is wanted. Warnings and the stack's name go into the report.
    pub async fn gather(
        session: &Arc<Session>,
        options: &PlanOptions,
        without_lock: bool,
        report: &mut Report,
    ) -> Result<Self, Failure> {
        let is_rollback = matches!(options.mode, Mode::Rollback(_));
        let clusters = ClusterOptions { thorough: options.thorough, without_lock, is_rollback };
        match &options.mode {
            Mode::Files | Mode::Destroy => Self::from_files(session, options.clone(), clusters, report).await,
            Mode::Saved(path) => Self::from_saved(session, path, options.clone(), clusters, report).await,
            Mode::Rollback(run) => {
                let stack = options.files.config(session).await?;
                report.stack = stack.name.clone();
                let fleet = Arc::new(Fleet::for_history(session, &options.files, &stack, clusters).await?);
                let wish = run.map_or(Wish::Previous, Wish::Run);
                Self::from_history(fleet, stack, options.clone(), &wish, report).await
            }
        }
    }

    async fn from_files(
        session: &Arc<Session>,
        options: PlanOptions,
        clusters: ClusterOptions,
        report: &mut Report,
    ) -> Result<Self, Failure> {
        let (loaded, fleet) = options.files.load_for_run(session, &options.narrowing, clusters).await;
        let Loaded { stack, documents, mut problems } = loaded;
        report.stack = stack.name.clone();
        stop_at_errors(&mut problems)?;
        let fleet = fleet.map_or_else(|| Fleet::new(session, &stack, &[], clusters), Ok)?;
        problems.extend(retire::check_patterns(&options.narrowing, &fleet, options.mode.purpose()));
        stop_at_errors(&mut problems)?;
        let scopes = fleet.scopes(&documents, &options.narrowing).await?;
        let blueprint = Blueprint::build(&stack, documents, &scopes, &mut problems)?;
        report.add(problems);
        let is_whole = stack.extent == Extent::Whole || (stack.extent == Extent::Fragment && options.prune);
        Self::new(Arc::new(fleet), stack, blueprint, is_whole, options).await
    }

    async fn from_saved(
        session: &Arc<Session>,
        path: &Path,
        mut options: PlanOptions,
        clusters: ClusterOptions,
        report: &mut Report,
    ) -> Result<Self, Failure> {
        let saved = SavedPlan::read(path)?;
        let stack = saved.restore(session, &mut options)?;
        report.stack = stack.name.clone();
        let bodies: Vec<_> = saved.snapshot().resources.iter().map(|it| &*it.body).collect();
        let fleet = Fleet::new(session, &stack, &bodies, clusters)?;
        let blueprint = saved.blueprint(session, &options.files, &fleet).await?;
        // The folder may be at any commit by now.
        let commit = OnceCell::from(options.commit.clone());
        let wanted = Self::new(Arc::new(fleet), stack, blueprint, saved.is_whole(), options).await?;
        Ok(Self { reviewed: Some(saved), commit, ..wanted })
    }

    pub(super) async fn from_history(
        fleet: Arc<Fleet>,
        stack: Stack,
        options: PlanOptions,
        wish: &Wish,
        report: &mut Report,
    ) -> Result<Self, Failure> {
        stop_at_errors(&mut retire::check_patterns(&options.narrowing, &fleet, Purpose::Converge))?;
        let (rollback, blueprint) = Rollback::prepare(&fleet, &stack, &options, wish, report).await?;
        let mut wanted = Self::new(fleet, stack, blueprint, true, options).await?;
        rollback.confine(Arc::make_mut(&mut wanted.graph));
        Ok(Self { rollback: Some(rollback), ..wanted })
    }

    async fn new(
        fleet: Arc<Fleet>,
        stack: Stack,
        mut blueprint: Blueprint,
        is_whole: bool,
        options: PlanOptions,
    ) -> Result<Self, Failure> {
        let PlanOptions { files, mode, narrowing, fail_on, skip_unreachable, commit, .. } = options;
        if blueprint.nodes.is_empty() && matches!(mode, Mode::Files) {
            let hint = "check the path and `sources`; to delete all that the stack owns, run `windlass destroy`";
            return Err(Problem::error("the stack has no resources").hint(hint).into());
        }
        narrowing.apply(&mut blueprint, &fleet.entries);
        let graph = Arc::new(fleet.graph(blueprint, is_whole.then_some(&narrowing)).await?);
        Ok(Self {
            session: fleet.session.clone(),
            files,
            stack,
            fleet,
            graph,
            purpose: mode.purpose(),
            narrowing,
            is_whole,
            fail_on,
            skip_unreachable,
            commit: OnceCell::new_with(commit.map(Some)),
            reviewed: None,
            rollback: None,
        })
    }

    /// The commit that the files are from. Asking git takes time, so it is done when it matters.
    pub(super) async fn commit(&self) -> Option<&Commit> {
        self.commit.get_or_init(|| Commit::of(&self.stack.root)).await.as_ref()
    }

    /// Whether the run brings the files to the sites, and does not take them away or go back.
    pub(super) fn is_release(&self) -> bool {
        self.purpose == Purpose::Converge && self.rollback.is_none()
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
}

/// The name of an orphan's source, if that is remembered.
pub(super) fn source_of(provenance: Option<&Provenance>) -> &[String] {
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
