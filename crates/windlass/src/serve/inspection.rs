//! What the page shows and a plan does not tell: health, and past runs. Reading them costs requests, so an idle agent
//! does it only while someone looks.

use std::sync::Arc;

use jiff::Timestamp;
use windlass_driver::history::{self, PastRun};
use windlass_driver::status::{Status, Watcher};
use windlass_driver::{PlanOptions, Session};
use windlass_model::{Failure, Problem};

const PAST_RUNS: u64 = 20;

/// A part that cannot be read now stays as it was.
#[derive(Clone, Default)]
pub struct Inspection {
    pub health: Option<(Timestamp, Arc<Status>)>,
    pub runs: Arc<Vec<PastRun>>,
    /// Why the runs may be out of date.
    pub problems: Vec<Problem>,
}

impl Inspection {
    pub async fn renewed(mut self, session: &Arc<Session>, options: &PlanOptions) -> Self {
        // If the files cannot be read, the cycle has said so.
        let Ok(watcher) = Watcher::new(session, options.files.clone(), options.narrowing.clone()).await else {
            return self;
        };
        let status = watcher.status().await;
        self.health = Some((Timestamp::now(), Arc::new(status)));
        match history::runs(session, &options.files, PAST_RUNS).await {
            Ok(runs) => Self { runs: Arc::new(runs), problems: Vec::new(), ..self },
            Err(Failure(problems)) => Self { problems, ..self },
        }
    }
}
