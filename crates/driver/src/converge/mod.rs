//! `plan`, `apply`, `destroy` and `rollback`: one path from wanted resources to a plan, and from a plan to a run.

mod apply;
mod commit;
mod guard;
mod identity;
mod older;
mod on_failure;
mod pause;
mod planned;
mod record;
mod retire;
mod revisions;
mod rollback;
mod saved;
mod stages;
mod wanted;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use windlass_engine::{EffectKind, Moment, Purpose};
use windlass_model::{Failure, Problem, Severity};

pub use self::apply::{ApplyOptions, Review, apply};
pub use self::commit::Commit;
pub(crate) use self::record::user;
pub use self::stages::RolloutOptions;
pub(crate) use self::wanted::DesiredState;
use crate::blueprint::Narrowing;
use crate::{Files, Report, Session};

/// What to bring the live system to.
#[derive(Clone, Debug, Default)]
pub enum Mode {
    /// What the files say.
    #[default]
    Files,
    /// Nothing of the stack's.
    Destroy,
    /// What a saved plan says.
    Saved(PathBuf),
    /// What this run applied, or with none, what the sites had before the latest.
    Rollback(Option<u64>),
}

impl Mode {
    fn purpose(&self) -> Purpose {
        if matches!(self, Self::Destroy) { Purpose::Destroy } else { Purpose::Converge }
    }
}

/// What to plan.
#[derive(Clone, Debug, Default)]
pub struct PlanOptions {
    /// The stack.
    pub files: Files,
    /// What to bring it to.
    pub mode: Mode,
    /// Which part of it.
    pub narrowing: Narrowing,
    /// Whether one file or standard input stands for the whole stack.
    pub prune: bool,
    /// Whether to dry-run every object.
    pub thorough: bool,
    /// The effects that stop the run.
    pub fail_on: Vec<EffectKind>,
    /// Whether to go on without the sites that do not answer.
    pub skip_unreachable: bool,
    /// The commit that the files are from, if their folder is no checkout that could say so.
    pub commit: Option<Commit>,
}

/// Plans, and saves the plan in `out` if it has no error. It writes nothing to any live system.
pub async fn plan(session: &Arc<Session>, options: &PlanOptions, out: Option<&Path>) -> Report {
    let mut report = Report::default();
    let attempt = async {
        out.map_or(Ok(()), saved::discard)?;
        let wanted = DesiredState::gather(session, options, false, &mut report).await?;
        let planned = wanted.plan(Moment::Preview, &mut report).await?;
        report.add(older::refusal(&wanted, &planned).await.map(|it| Problem { severity: Severity::Warning, ..it }));
        crate::effects::gate(&options.fail_on, &report)?;
        match out {
            Some(path) if !report.failed() => Ok(saved::save(path, &wanted, &planned).await?),
            Some(path) => Err(Problem::warning(format!("nothing was saved to {}", path.display()))
                .hint("to plan the sites that can be reached, add --skip-unreachable")
                .into()),
            None => Ok(()),
        }
    };
    if let Err(Failure(problems)) = attempt.await {
        report.add(problems);
    }
    report
}
