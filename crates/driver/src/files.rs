//! Reads a stack's files.

use std::path::PathBuf;

use windlass_engine::{Failure, Problem};
use windlass_google::Defaults;
use windlass_stack::{LoadOptions, Loaded, Stack};

use crate::{Home, Session};

/// Which files to read, and with what variables.
#[derive(Clone, Debug, Default)]
pub struct Files {
    /// A folder, a file, or `-` for standard input.
    pub path: PathBuf,
    /// `--stack`.
    pub stack: Option<String>,
    /// Whether `stack` is only `WINDLASS_STACK`, which does not win over the name in the file.
    pub stack_is_from_environment: bool,
    /// Each `--var`.
    pub vars: Vec<(String, String)>,
    /// Each `--var-file`.
    pub var_files: Vec<PathBuf>,
}

impl Files {
    /// What the `sources` crate needs to read them.
    pub fn options(&self, session: &Session) -> LoadOptions {
        LoadOptions {
            path: self.path.clone(),
            name: self.stack.clone(),
            name_is_from_environment: self.stack_is_from_environment,
            namespace: session.settings.namespace.clone(),
            vars: self.vars.clone(),
            var_files: self.var_files.clone(),
            project: session.settings.defaults.project.clone(),
            project_is_from_environment: session.settings.project_is_from_environment,
            location: session.settings.defaults.location.clone(),
            config_only: false,
            cache: Home::find().ok().map(|home| home.cache().to_owned()),
        }
    }

    /// Reads everything, and reports what is wrong beside it.
    pub(crate) async fn load(&self, session: &Session) -> Loaded {
        until_stopped(session, windlass_sources::load(&self.options(session))).await
    }

    /// Reads `windlass.yaml` and none of the sources.
    pub(crate) async fn config(&self, session: &Session) -> Result<Stack, Failure> {
        let Loaded { stack, mut problems } =
            windlass_sources::load(&LoadOptions { config_only: true, ..self.options(session) }).await;
        stop_at_errors(&mut problems)?;
        Ok(stack)
    }
}

/// Gives up reading, and so ends the stack's commands, when the user asks to stop.
pub(crate) async fn until_stopped(session: &Session, reading: impl Future<Output = Loaded>) -> Loaded {
    let stopped = || Problem::error("stopped while the sources were being read").into();
    session.settings.stop.run_until_cancelled(reading).await.unwrap_or_else(stopped)
}

/// The stack's name, which every command that touches a live system needs.
pub(crate) fn name_of(stack: &Stack) -> Result<String, Problem> {
    stack.name.clone().ok_or_else(|| {
        Problem::error("the stack has no name").hint(
            "pass --stack NAME, or put `name: NAME` in a windlass.yaml; the name decides what gets pruned, so keep it",
        )
    })
}

/// The project and location of Google resources that name none.
pub(crate) fn defaults_of(stack: &Stack) -> Defaults {
    Defaults { project: stack.project.clone(), location: stack.location.clone() }
}

/// Fails with the problems if any is an error, and otherwise leaves the warnings where they are.
pub(crate) fn stop_at_errors(problems: &mut Vec<Problem>) -> Result<(), Failure> {
    if problems.iter().any(Problem::is_error) {
        Err(Failure(Problem::capped(std::mem::take(problems))))
    } else {
        Ok(())
    }
}
