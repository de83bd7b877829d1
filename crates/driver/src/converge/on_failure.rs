//! `on-failure: rollback`: a run of its own, under the locks of the one that failed.

use std::collections::BTreeSet;

use async_trait::async_trait;
use windlass_engine::{Consents, Event, Pace, Plan, Rollout};
use windlass_model::{Failure, Problem};

use super::apply::Run;
use super::guard::Guard;
use super::rollback::Wish;
use super::{ApplyOptions, DesiredState, Mode, PlanOptions, Review};
use crate::{Report, SiteName, SiteState};

/// Takes sites back to their last good revisions, and adds what came of that to the failed run's report.
pub(super) async fn take_back(
    failed: &DesiredState,
    sites: BTreeSet<SiteName>,
    how: &ApplyOptions,
    guard: &mut Guard<'_>,
    report: &mut Report,
) {
    failed.session.settings.events.emit(Event::Notice("Rolling back.".into()));
    for site in sites.iter().filter_map(|site| failed.fleet.site_named(site)) {
        site.turn_back().await;
    }
    let mut own = Report::default();
    let attempt = async {
        let options = PlanOptions {
            files: failed.files.clone(),
            mode: Mode::Rollback(None),
            commit: failed.commit().await.cloned(),
            ..PlanOptions::default()
        };
        let (fleet, stack) = (failed.fleet.clone(), failed.stack.clone());
        let wanted = DesiredState::from_history(fleet, stack, options, &Wish::LastGood(sites), &mut own).await?;
        let how = ApplyOptions { unattended: true, ..how.clone() };
        let mut run = Run::new(&wanted, &how, &Unasked);
        // Each of these sites is on bad files, so none waits for the outcome at another.
        let rest = Pace { max_failures: usize::MAX, ..run.rollout.rest };
        (run.rollout, run.spares_data) = (Rollout { stages: Vec::new(), rest }, true);
        run.carry_out(guard, &mut own).await?;
        Ok::<_, Failure>(wanted)
    };
    match attempt.await {
        Ok(wanted) => {
            for back in own.sites.iter().filter(|site| site.state == SiteState::Done) {
                let run = wanted.rollback.as_ref().and_then(|rollback| rollback.run_at(&Some(back.name.clone())));
                for site in report.sites.iter_mut().filter(|site| site.name == back.name) {
                    (site.state, site.commit) = (SiteState::RolledBack, back.commit.clone());
                    site.reason = run.map(|run| format!("to run {run}"));
                }
            }
        }
        Err(Failure(problems)) => own.add(problems),
    }
    report.rolled_back_by = own.run.filter(|_| !own.failed());
    report.add(own.problems.into_iter().map(|it| Problem { message: format!("rolling back: {}", it.message), ..it }));
}

/// Takes out of a plan the deletions that need a consent that was not given. A Namespace or a claim that the failed run
/// made must not keep the workloads from going back.
pub(super) fn spare_data(plan: &mut Plan, consents: &Consents) -> Vec<Problem> {
    let purpose = plan.purpose;
    let spared = plan.removals.extract_if(.., |removal| !consents.missing(&removal.change, purpose).is_empty());
    spared.map(|it| Problem::warning("it stays, as deleting it needs consent").about(&it.change.address)).collect()
}

/// The policy is the consent.
struct Unasked;

#[async_trait]
impl Review for Unasked {
    fn show(&self, _: &Report) {}

    async fn approve(&self) -> Result<(), Problem> {
        Ok(())
    }
}
