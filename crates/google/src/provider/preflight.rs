//! Asking the service to check a change without making it.

use std::time::Duration;

use windlass_engine::{Moment, Observation};
use windlass_model::{Problem, Severity};
use windlass_transport::Request;

use super::SurveyedOnPrem;
use crate::client::ON_PREM;
use crate::document::Document;
use crate::job::locate;
use crate::name::Name;
use crate::operation::{Operation, OperationProgress};
use crate::requests::Write;

/// How long a plan that is only shown waits for its checks.
const PREVIEW_PATIENCE: Duration = Duration::from_secs(30);
/// How long an apply does. The write runs the same checks again, so giving up risks only a later failure.
const APPLY_PATIENCE: Duration = Duration::from_secs(30 * 60);

enum Verdict {
    Passed,
    Unchecked(String),
    Failed(Problem),
}

impl SurveyedOnPrem {
    /// Adds the outcome of `validateOnly` to the observation.
    pub(super) async fn preflight(
        &self,
        write: Write,
        document: Document<'_>,
        name: &Name,
        moment: Moment,
        observation: &mut Observation,
    ) {
        let Some(request) = write.validation() else {
            observation.unchecked = Some("the service cannot check this enrolment beforehand".into());
            return;
        };
        let patience = if moment == Moment::Preview { PREVIEW_PATIENCE } else { APPLY_PATIENCE };
        match tokio::time::timeout(patience, self.validate(request, document, name)).await {
            Ok(Verdict::Passed) => {}
            Ok(Verdict::Failed(problem)) => observation.problems.push(problem),
            Ok(Verdict::Unchecked(why)) => observation.unchecked = Some(document.resource.body.scrub(&why)),
            Err(_) => {
                observation.unchecked = Some(format!("its preflight checks took more than {} s", patience.as_secs()))
            }
        }
    }

    async fn validate(&self, request: Request, document: Document<'_>, name: &Name) -> Verdict {
        // A check may count as the one operation that a cluster allows.
        let lane = self.lane(name);
        let _turn = lane.lock().await;
        let resource = document.resource;
        let operation = match self.api.client.send(ON_PREM, request).await {
            Ok(operation) => Operation(operation),
            // A plan must also work for someone who may only read, and while others are at work.
            Err(error) if error.is_transient() || matches!(error.status(), Some(403 | 409 | 501)) => {
                return Verdict::Unchecked(error.to_string());
            }
            Err(error) => return Verdict::Failed(locate(resource, error)),
        };
        let show =
            |OperationProgress { text, counts }| self.api.settings.events.progress(&resource.address, text, counts);
        let done = match self.api.client.await_done((ON_PREM, "v1"), operation, APPLY_PATIENCE, &show).await {
            Ok(done) => done,
            Err(unfinished) => return Verdict::Unchecked(unfinished.problem("its preflight checks").message),
        };
        let Some(failure) = done.failure() else { return Verdict::Passed };
        let allowed = &document.options()["allowPreflightFailure"];
        let is_allowed = (*allowed == true || *allowed == "true") && self.inventory().get(name).is_none();
        let severity = if is_allowed { Severity::Warning } else { Severity::Error };
        let problem = Problem::error(failure).hint("mend what the checks name, then plan again");
        Verdict::Failed(resource.blame(Problem { severity, ..problem }))
    }
}
