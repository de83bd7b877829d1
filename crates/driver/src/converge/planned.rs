//! Plans what is wanted, and takes out the sites that the run is to leave alone.

use std::collections::{BTreeMap, BTreeSet};

use windlass_engine::{Graph, Moment, Plan, Purpose, Snapshot, TargetState};
use windlass_kubernetes::revision::History;
use windlass_model::{Code, Failure, Problem, Resource, Severity, Subset};

use super::wanted::source_of;
use super::{DesiredState, identity, retire};
use crate::files::stop_at_errors;
use crate::{Report, SiteName, SiteState};

/// A plan, with what its surveys found of each site's past.
pub(super) struct Planned {
    /// It has nothing of the sites that are left alone, though the report may show their changes.
    pub plan: Plan,
    pub left_alone: BTreeSet<SiteName>,
    /// Those of them that did not answer, and so were not planned at all.
    pub unplanned: BTreeSet<SiteName>,
    /// For each cluster that was surveyed.
    pub histories: BTreeMap<SiteName, History>,
}

impl DesiredState {
    /// Plans, and shows the plan in the report. It fails if the plan must not be applied at all; an unreachable site is
    /// an error in the report that does not stop the others.
    pub(super) async fn plan(&self, moment: Moment, report: &mut Report) -> Result<Planned, Failure> {
        let (graph, mut plan) = (&*self.graph, self.plan_regardless(moment).await);
        let mut problems = std::mem::take(&mut plan.problems);
        problems.extend(crate::validate::unjudged(graph, &plan));
        problems.extend(self.unmatched_targets(&plan));
        problems.extend(retire::forgotten(self, &plan).await);
        problems.extend(identity::shared(graph, &plan));
        let histories = self.histories(&plan).await;
        if let Some(rollback) = &self.rollback {
            problems.extend(rollback.review(graph, &mut plan, &histories).await);
        }
        report.target = Some(self.fleet.heading(graph));
        report.sites = crate::sites::planned(graph, &plan, &histories);
        let mut planned = Planned { plan, histories, left_alone: BTreeSet::new(), unplanned: BTreeSet::new() };
        problems.extend(self.skip_absent_sites(&mut planned, report));
        report.show_plan(graph, &planned.plan);
        report.add(planned.plan.unreachable().cloned());
        self.forgive_held_sites(&mut problems);
        stop_at_errors(&mut problems)?;

        let effects = crate::effects::foresee(self, &planned.plan, &mut problems).await;
        report.show_effects(effects, |address| self.fleet.site_of(graph, address).map(str::to_owned));
        report.add(problems);
        let holds = self.stack.rollout.holds.iter().map(|(site, reason)| (Some(site.clone()), reason.clone()));
        stop_at_errors(&mut planned.leave_alone(graph, holds.collect(), SiteState::Held, report))?;
        if let Some(reviewed) = &self.reviewed {
            reviewed.verify(self, &planned).await?;
        }
        Ok(planned)
    }

    /// The history of each cluster that the plan surveyed. It costs no request.
    pub async fn histories(&self, plan: &Plan) -> BTreeMap<SiteName, History> {
        let mut histories = BTreeMap::new();
        for (site, state) in self.fleet.sites.iter().zip(&plan.targets.clusters) {
            if matches!(state, TargetState::Surveyed(_)) {
                histories.insert(site.key(), site.surveyed_history().await);
            }
        }
        histories
    }

    /// Leaves out the sites that do not answer, if that was asked for, and those that a saved plan left out.
    fn skip_absent_sites(&self, planned: &mut Planned, report: &mut Report) -> Vec<Problem> {
        let unreviewed = self.reviewed.iter().flat_map(|saved| saved.unplanned());
        let unreviewed = unreviewed.map(|site| (site.clone(), "it did not answer when the plan was made".to_owned()));
        let mut problems = planned.leave_alone(&self.graph, unreviewed.collect(), SiteState::Skipped, report);
        let mut absent = BTreeMap::new();
        for (target, state) in self.graph.targets.iter().zip(planned.plan.targets.iter()) {
            if let TargetState::Unreachable(problem) = state
                && self.may_go_without(&target.site, problem)
            {
                problems.push(Problem { severity: Severity::Warning, ..problem.clone() });
                absent.insert(target.site.clone(), problem.message.clone());
            }
        }
        problems.extend(planned.leave_alone(&self.graph, absent, SiteState::Unreachable, report));
        planned.unplanned.clone_from(&planned.left_alone);
        problems
    }

    /// A cluster that refuses the credentials, or is the wrong one, has answered.
    fn may_go_without(&self, site: &SiteName, problem: &Problem) -> bool {
        self.is_held(site.as_deref()) || (self.skip_unreachable && problem.code == Code::Unreachable)
    }

    pub(super) fn is_held(&self, site: Option<&str>) -> bool {
        site.is_some_and(|site| self.stack.rollout.holds.contains_key(site))
    }

    /// What could not be written at a site on hold stops no other site.
    fn forgive_held_sites(&self, problems: &mut [Problem]) {
        for problem in problems.iter_mut().filter(|_| !self.stack.rollout.holds.is_empty()) {
            if self.is_held(problem.address.as_ref().and_then(|address| self.fleet.site_of(&self.graph, address))) {
                problem.severity = Severity::Warning;
            }
        }
    }

    fn unmatched_targets(&self, plan: &Plan) -> Vec<Problem> {
        if self.narrowing.targets.is_empty() {
            return Vec::new();
        }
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

    /// The run's resources as the store, revisions and saved plans keep them. Those of `left_out` count as not covered.
    pub(super) fn snapshot<'a>(
        &self,
        resources: impl IntoIterator<Item = &'a Resource>,
        left_out: &BTreeSet<SiteName>,
    ) -> Snapshot {
        let mut snapshot = Snapshot::new(&self.graph, resources, !self.is_whole || self.narrowing.narrows());
        snapshot.resources.iter_mut().for_each(|it| it.outside |= left_out.contains(&it.site));
        snapshot
    }
}

impl Planned {
    /// Takes sites out of the plan, and says why in the report. Returns an error for each change that needs one of them.
    pub fn leave_alone(
        &mut self,
        graph: &Graph,
        reasons: BTreeMap<SiteName, String>,
        state: SiteState,
        report: &mut Report,
    ) -> Vec<Problem> {
        if reasons.is_empty() {
            return Vec::new();
        }
        for site in &mut report.sites {
            if let Some(reason) = reasons.get(&Some(site.name.clone())) {
                (site.state, site.reason) = (state, Some(reason.clone()));
            }
        }
        let problems = self.plan.withhold(graph, |site| reasons.contains_key(site));
        self.left_alone.extend(reasons.into_keys());
        problems
    }

    /// The histories of the sites that the run may write.
    pub fn open_histories(&self) -> impl Iterator<Item = (&SiteName, &History)> {
        self.histories.iter().filter(|(site, _)| !self.left_alone.contains(site))
    }

    /// Whether the run writes anything. One that changes nothing still does, if it `waits` and so can settle the
    /// verdict on a rollout that an earlier run left open.
    pub fn has_work(&self, waits: bool) -> bool {
        let is_open = |(_, history): (_, &History)| history.head().is_some_and(|head| !head.is_good());
        self.plan.writes() || (waits && self.plan.purpose == Purpose::Converge && self.open_histories().any(is_open))
    }
}
