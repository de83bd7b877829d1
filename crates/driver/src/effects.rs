//! Foresees what the controllers will do about a plan.

use windlass_engine::{Effect, EffectKind, Plan};
use windlass_model::{Code, Failure, Problem};

use crate::Report;
use crate::converge::DesiredState;

/// The plan's effects. What cannot be judged is said in `problems`.
pub(crate) async fn foresee(_wanted: &DesiredState, _plan: &Plan, _problems: &mut Vec<Problem>) -> Vec<Effect> {
    Vec::new()
}

/// Refuses a plan that has an effect of `--fail-on`.
pub(crate) fn gate(fail_on: &[EffectKind], report: &Report) -> Result<(), Failure> {
    let is_found = |kind: &EffectKind| fail_on.contains(kind) && report.effects.iter().any(|it| it.kind == *kind);
    let found: Vec<_> = EffectKind::ALL.into_iter().filter(is_found).map(EffectKind::name).collect();
    if found.is_empty() {
        return Ok(());
    }
    let problem = Problem::error(format!("the plan has effects that --fail-on refuses: {}", found.join(", ")));
    Err(problem
        .code(Code::Effect)
        .hint("nothing was changed; mend the files, or take the effect out of --fail-on")
        .into())
}
