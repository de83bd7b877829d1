//! `plan`, `apply`, `destroy` and `rollback`: one path from wanted resources to a plan, and from a plan to a run.

mod apply;
mod guard;
mod identity;
mod record;
mod retire;
mod rollback;
mod saved;
mod wanted;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use windlass_engine::{EffectKind, Moment};
use windlass_model::{Failure, Problem};

pub use self::apply::{ApplyOptions, Review, apply};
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
    /// What an earlier run applied.
    Run(u64),
}

impl Mode {
    /// The command, as history names it.
    fn verb(&self) -> &'static str {
        match self {
            Self::Files | Self::Saved(_) => "apply",
            Self::Destroy => "destroy",
            Self::Run(_) => "rollback",
        }
    }
}

/// A git commit.
#[derive(Clone, Debug, Default)]
pub struct Commit {
    /// Its full hash.
    pub id: String,
    /// The hashes of its recent ancestors, newest first.
    pub ancestors: Vec<String>,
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
    /// The commit that the files are from, if their folder is no checkout that could say so.
    pub commit: Option<Commit>,
}

/// Plans, and saves the plan in `out` if it has no error. It writes nothing to any live system.
pub async fn plan(session: &Arc<Session>, options: &PlanOptions, out: Option<&Path>) -> Report {
    let mut report = Report::default();
    let attempt = async {
        out.map_or(Ok(()), saved::discard)?;
        let wanted = DesiredState::gather(session, options, false, &mut report).await?;
        let plan = wanted.plan(Moment::Preview, &mut report).await?;
        crate::effects::gate(&options.fail_on, &report)?;
        match out {
            Some(path) if !report.failed() => Ok(saved::save(path, &wanted, &plan)?),
            Some(path) => Err(Problem::warning(format!("nothing was saved to {}", path.display()))
                .hint("to plan the sites that can be reached, name them with --cluster")
                .into()),
            None => Ok(()),
        }
    };
    if let Err(Failure(problems)) = attempt.await {
        report.add(problems);
    }
    report
}
