//! Reads a stack's files.

use std::path::PathBuf;
use std::sync::Arc;

use windlass_catalog::KubeVersion;
use windlass_google::Defaults;
use windlass_model::{Code, Failure, Problem};
use windlass_sources::{Cluster, Unrendered};
use windlass_stack::{Confinement, LoadOptions, Loaded, Stack};

use crate::blueprint::Narrowing;
use crate::fleet::{ClusterOptions, Fleet};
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
    /// The bounds on what the files may read and run, if there are any.
    pub confinement: Option<Confinement>,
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
            confinement: self.confinement.clone(),
            config_only: false,
            cache: Home::find().ok().map(|home| home.cache().to_owned()),
        }
    }

    /// Reads everything with no cluster, and reports what is wrong beside it. Charts see an empty cluster of `version`.
    pub(crate) async fn load(&self, session: &Session, version: KubeVersion) -> Loaded {
        let load = async {
            let unrendered = windlass_sources::read(&self.options(session)).await?;
            Ok(unrendered.render(async |_| Some(Cluster::empty(version))).await)
        };
        with_codes(until_stopped(session, load).await.unwrap_or_else(Loaded::from))
    }

    /// Reads everything for a run, with each chart rendered for its cluster. The fleet has the connections that this
    /// made, and is missing only if there are errors.
    pub(crate) async fn load_for_run(
        &self,
        session: &Arc<Session>,
        narrowing: &Narrowing,
        cluster_options: ClusterOptions,
    ) -> (Loaded, Option<Fleet>) {
        let load = async {
            let mut early = None;
            let prepare = |stack: &Stack| {
                early = Fleet::ahead_of_files(session, stack, cluster_options);
                early.as_ref().map(|fleet| fleet.head_start(narrowing))
            };
            let mut unrendered = Unrendered::read(&self.options(session), prepare).await?;
            let has_errors = unrendered.has_errors();
            let (stack, documents) = unrendered.so_far();
            let bodies: Vec<_> = documents.iter().map(|document| &document.body.value).collect();
            Ok(match early.map_or_else(|| Fleet::new(session, stack, &bodies, cluster_options), Ok) {
                Ok(fleet) if !has_errors => (fleet.render(unrendered, narrowing).await, Some(fleet)),
                _ => (unrendered.render(async |_| None).await, None),
            })
        };
        let (loaded, fleet) = until_stopped(session, load).await.unwrap_or_else(|problem| (problem.into(), None));
        (with_codes(loaded), fleet)
    }

    /// Reads `windlass.yaml` and none of the sources.
    pub(crate) async fn config(&self, session: &Session) -> Result<Stack, Failure> {
        let Loaded { stack, mut problems, .. } =
            with_codes(windlass_sources::load(&LoadOptions { config_only: true, ..self.options(session) }).await);
        stop_at_errors(&mut problems)?;
        Ok(stack)
    }
}

fn with_codes(loaded: Loaded) -> Loaded {
    Loaded { problems: loaded.problems.into_iter().map(|it| it.code(Code::UnreadableSource)).collect(), ..loaded }
}

/// Gives up reading, and so ends the stack's commands, when the user asks to stop.
pub(crate) async fn until_stopped<T>(
    session: &Session,
    reading: impl Future<Output = Result<T, Problem>>,
) -> Result<T, Problem> {
    let stopped = || Err(Problem::error("stopped while the sources were being read").code(Code::Interrupted));
    session.settings.stop.run_until_cancelled(Box::pin(reading)).await.unwrap_or_else(stopped)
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
    if problems.iter().any(Problem::is_error) { Err(Failure(std::mem::take(problems))) } else { Ok(()) }
}
