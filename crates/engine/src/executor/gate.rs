//! The way into one target: its survey, its lock, and what must come before its first write.

use std::sync::Arc;

use tokio::sync::{OnceCell, Semaphore, SemaphorePermit};
use windlass_model::{Marked, Problem, Reference};

use super::turn::Halt;
use super::{Execution, Run};
use crate::{Change, Event, Graph, Input, Outcome, Plan, Purpose, Surveyed, TargetId, Writer, inputs};

pub(super) struct Gate {
    places: Semaphore,
    /// A target that this run makes gets these two at its first use.
    surveyed: OnceCell<Result<Arc<dyn Surveyed>, Problem>>,
    writer: OnceCell<Arc<dyn Writer>>,
    opened: OnceCell<Result<Arc<dyn Writer>, Problem>>,
    /// How its opening tasks ended.
    pub opening: OnceCell<Vec<(Change, Outcome)>>,
}

/// A place among the writes to one target that are in flight.
pub(super) struct Admitted<'r> {
    pub writer: &'r dyn Writer,
    _place: SemaphorePermit<'r>,
}

impl Gate {
    pub fn new(graph: &Graph, plan: &Plan, how: &Execution, target: TargetId) -> Self {
        Self {
            places: Semaphore::new(graph.targets[target].parallel.max(1)),
            surveyed: OnceCell::new_with(plan.surveyed[target].clone().map(Ok)),
            writer: OnceCell::new_with(how.writers.get(&target).cloned()),
            opened: OnceCell::new(),
            opening: OnceCell::new(),
        }
    }

    /// Its writer, if it has been locked.
    pub fn writer(&self) -> Option<&dyn Writer> {
        self.writer.get().map(Arc::as_ref)
    }
}

impl Run {
    /// Takes a place among the target's writers, and prepares the target if this is its first write.
    pub(super) async fn enter(&self, target: TargetId) -> Result<Admitted<'_>, Halt> {
        let gate = &self.gates[target];
        let place = gate.places.acquire().await.map_err(|_| Halt::NotBegun)?;
        if self.how.turn.stop.is_cancelled() {
            return Err(Halt::NotBegun);
        }
        let writer = gate.opened.get_or_init(|| self.open(target)).await.as_deref().map_err(Problem::clone)?;
        Ok(Admitted { writer, _place: place })
    }

    pub(super) async fn surveyed(&self, target: TargetId) -> Result<&Arc<dyn Surveyed>, Problem> {
        self.gates[target].surveyed.get_or_init(|| self.survey_new(target)).await.as_ref().map_err(Problem::clone)
    }

    /// The live value of an input.
    pub(super) async fn read(&self, input: &Input, reference: &Reference) -> Result<Marked, Problem> {
        let (target, selector) = inputs::source(&self.graph, input);
        match self.gates[target].surveyed.get() {
            Some(Ok(surveyed)) => inputs::read(surveyed.as_ref(), &selector, reference).await,
            _ => inputs::read(self.graph.targets[target].provider.as_ref(), &selector, reference).await,
        }
    }

    async fn survey_new(&self, target: TargetId) -> Result<Arc<dyn Surveyed>, Problem> {
        let survey =
            self.graph.targets[target].provider.survey(&self.graph.declared(target), Purpose::Converge).await?;
        if let Some(error) = survey.problems.into_iter().find(Problem::is_error) {
            return Err(error);
        }
        if !survey.orphans.is_empty() {
            let warning =
                Problem::warning("a cluster that the plan could not see holds objects that are not in the files");
            self.how.events.emit(Event::Warning(warning.hint("run the command again to prune them")));
        }
        survey.target.ok_or_else(|| Problem::error("its cluster is gone"))
    }

    async fn open(&self, target: TargetId) -> Result<Arc<dyn Writer>, Problem> {
        // Whether a new target's survey is fresh does not matter: every resource is observed again under the lock.
        let lock = async || Ok::<_, Problem>(self.surveyed(target).await?.clone().lock(&self.how.lock).await?.0);
        let writer = self.gates[target].writer.get_or_try_init(lock).await?;
        self.clear_the_way(target, writer.as_ref()).await;
        writer.begin().await?;
        self.run_opening_tasks(target, writer.as_ref()).await?;
        Ok(writer.clone())
    }
}
