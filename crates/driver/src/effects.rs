//! Foresees what the controllers will do about a plan, and holds the plan to `--fail-on`.

use std::collections::{BTreeSet, HashMap};

use futures::{FutureExt, StreamExt, stream};
use windlass_engine::effect::NodeChanges;
use windlass_engine::{Action, Change, Decision, Effect, EffectKind, Plan, TargetId, TargetState};
use windlass_kubernetes::effects::{Doubt, Forecast, SitePlan, Source};
use windlass_model::{Address, Code, Failure, Problem};

use crate::converge::DesiredState;
use crate::{Report, SiteState};

/// The clients' budgets bound the requests. This bounds the memory that the lists take.
const SITES_AT_ONCE: usize = 128;

/// The plan's effects. What cannot be judged is said in `problems`, once for all sites.
pub(crate) async fn foresee(wanted: &DesiredState, plan: &Plan, problems: &mut Vec<Problem>) -> Vec<Effect> {
    if plan.changes().next().is_none() {
        return Vec::new();
    }
    let mut parts = wanted.graph.targets.map(|_| SitePlan::default());
    for (node, planned) in wanted.graph.nodes.iter().zip(&plan.nodes) {
        let part = &mut parts[node.target];
        match (planned.decision.change(), &planned.decision) {
            (Some(change), _) if change.action == Action::Run => part.hooks.push((change, &planned.resource)),
            (Some(change), _) => part.changes.push(change),
            (None, Decision::Unchanged | Decision::Changed(_)) => part.unchanged.push(&planned.resource),
            (None, _) => {}
        }
    }
    plan.removals.iter().for_each(|removal| parts[removal.target].changes.push(&removal.change));

    let unchanged: Vec<_> = parts.platform.unchanged.iter().map(|it| (&it.address, &it.body.value)).collect();
    let of_platform = windlass_google::effects::foresee(&parts.platform.changes, &unchanged);
    let hosts: HashMap<_, _> = parts.platform.changes.iter().map(|&change| (key(&change.address), change)).collect();
    let mut machines: HashMap<_, _> = of_platform.nodes.into_iter().map(|(at, nodes)| (key(&at), nodes)).collect();

    let mut pending = Vec::new();
    for (position, part) in parts.clusters.into_iter().enumerate() {
        let entry = wanted.fleet.entries.get(position);
        let host = entry.and_then(|entry| entry.from.as_ref()).map(|it| (it.kind.to_lowercase(), it.name.clone()));
        let nodes = host.as_ref().and_then(|host| machines.remove(host)).unwrap_or_default();
        let part = SitePlan { entry: entry.map(|entry| entry.name.as_str()), nodes, ..part };
        if !part.is_empty() {
            let host = host.and_then(|host| hosts.get(&host).copied());
            pending.push(of_site(wanted, plan, TargetId::Cluster(position), host, part).boxed());
        }
    }
    // No entry leads into these clusters, so nothing can be said of their Pods.
    let unseen = |nodes: NodeChanges| SitePlan { nodes, ..SitePlan::default() };
    pending.extend(machines.into_values().map(unseen).map(|part| part.foresee(Source::Unseen).boxed()));

    let (mut effects, mut doubts) = (of_platform.effects, BTreeSet::new());
    let mut forecasts = stream::iter(pending).buffer_unordered(SITES_AT_ONCE);
    while let Some(forecast) = forecasts.next().await {
        effects.extend(forecast.effects);
        doubts.extend(forecast.doubts);
    }
    problems.extend(unjudged(&doubts, &wanted.fail_on));
    effects
}

/// A cluster as `from` names it.
fn key(cluster: &Address) -> (String, String) {
    (cluster.kind.to_lowercase(), cluster.name.clone())
}

/// `host` is the plan's change to the site's own cluster.
async fn of_site(
    wanted: &DesiredState,
    plan: &Plan,
    id: TargetId,
    host: Option<&Change>,
    part: SitePlan<'_>,
) -> Forecast {
    let source = match (host.map(|change| change.action), &plan.targets[id], wanted.fleet.site(id)) {
        (Some(Action::Create | Action::Replace), ..) => Source::Empty,
        (_, TargetState::ToBeCreated, _) | (Some(Action::Delete), TargetState::Skipped, _) | (.., None) => {
            Source::Unseen
        }
        (_, TargetState::Unreachable(_), _) => Source::Unreachable,
        (.., Some(site)) => site.client().await.map_or(Source::Unreachable, Source::Live),
    };
    part.foresee(source).await
}

/// One warning for all that could not be read. It has the code `effect` if that leaves `--fail-on` without an answer.
fn unjudged(doubts: &BTreeSet<Doubt>, fail_on: &[EffectKind]) -> Option<Problem> {
    let effects: BTreeSet<_> = doubts.iter().map(|doubt| doubt.effect).collect();
    let kinds: BTreeSet<_> = doubts.iter().map(|doubt| doubt.kind.as_str()).collect();
    let names: Vec<_> = effects.iter().map(|effect| effect.name()).collect();
    let (code, why, hint) = match doubts.iter().any(|doubt| doubt.is_forbidden) {
        true => (Code::Forbidden, "you may not read", "to see every effect, ask for `get` and `list` on these kinds"),
        false => (Code::Unreachable, "a cluster did not answer for", "run the command again"),
    };
    let kinds = Vec::from_iter(kinds).join(", ");
    let message = format!("some effects could not be judged ({}): {why} {kinds}", names.join(", "));
    let code = if fail_on.iter().any(|effect| effects.contains(effect)) { Code::Effect } else { code };
    (!doubts.is_empty()).then(|| Problem::warning(message).code(code).hint(hint))
}

/// Refuses a plan that has an effect of `--fail-on`, or that could not be searched for one.
pub(crate) fn gate(fail_on: &[EffectKind], report: &Report) -> Result<(), Failure> {
    let left_alone = report.sites.iter().filter(|site| site.state != SiteState::Planned);
    let left_alone: BTreeSet<_> = left_alone.map(|site| &site.name).collect();
    let coming =
        || report.effects.iter().filter(|it| it.cluster.as_ref().is_none_or(|site| !left_alone.contains(site)));
    let is_found = |kind: &EffectKind| fail_on.contains(kind) && coming().any(|it| it.kind == *kind);
    let found: Vec<_> = EffectKind::ALL.into_iter().filter(is_found).map(EffectKind::name).collect();
    let (message, cure) = if !found.is_empty() {
        (format!("the plan has effects that --fail-on refuses: {}", found.join(", ")), "mend the files")
    } else if report.problems.iter().any(|problem| problem.code == Code::Effect) {
        ("--fail-on cannot be sure, as one of its effects could not be judged".into(), "mend what the warning says")
    } else {
        return Ok(());
    };
    let hint = format!("nothing was changed; {cure}, or take the effect out of --fail-on");
    Err(Problem::error(message).code(Code::Effect).hint(hint).into())
}
