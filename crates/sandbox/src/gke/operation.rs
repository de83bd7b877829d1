//! A long-running operation. Its outcome is decided when it starts, and its progress is a function of the clock.

use std::time::Duration;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::fields::Fields;
use super::message;
use super::name::Name;
use super::preflight::{self, ValidationCheck};
use super::resource::Resource;
use super::status::Status;

const TYPE_PREFIX: &str = "type.googleapis.com/google.cloud.gkeonprem.v1.";

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Action {
    Create,
    Enroll,
    Update,
    Upgrade,
    InstallBundle,
    Delete,
    Unenroll,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
enum Stage {
    PreflightCheck,
    Configure,
    Deploy,
    Update,
    HealthCheck,
}

impl Action {
    pub fn removes(self) -> bool {
        matches!(self, Self::Delete | Self::Unenroll)
    }

    /// The metadata's `verb` and `type`.
    fn labels(self) -> (&'static str, &'static str) {
        match self {
            Self::Create => ("create", "CREATE"),
            Self::Enroll => ("enroll", "CREATE"),
            Self::Update => ("update", "UPDATE"),
            Self::Upgrade => ("update", "UPGRADE"),
            Self::InstallBundle => ("update", "PLATFORM_UPGRADE"),
            Self::Delete => ("delete", "DELETE"),
            Self::Unenroll => ("unenroll", "DELETE"),
        }
    }

    fn stages(self) -> &'static [Stage] {
        match self {
            Self::Create => &[Stage::PreflightCheck, Stage::Configure, Stage::Deploy, Stage::HealthCheck],
            Self::Enroll => &[Stage::Configure, Stage::HealthCheck],
            Self::Update | Self::Upgrade | Self::InstallBundle => {
                &[Stage::PreflightCheck, Stage::Update, Stage::HealthCheck]
            }
            Self::Delete | Self::Unenroll => &[Stage::Configure],
        }
    }
}

/// How an operation will end, unless it is cancelled or its provisioner fails.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Outcome {
    Succeeds,
    Degrades,
    FailsToDeploy,
    /// Nothing changes. A cluster that was being created disappears, unless the caller asked to keep it.
    FailsPreflight {
        report: ValidationCheck,
        keep: bool,
    },
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct End {
    pub time: Timestamp,
    pub result: Result<Value, Status>,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Operation {
    pub name: Name,
    pub target: Name,
    pub action: Action,
    pub outcome: Outcome,
    pub validate_only: bool,
    /// The response of an operation that only validates, as there is no resource to read it from at the end.
    pub preview: Option<Value>,
    pub ignore_errors: bool,
    /// The version whose bundle an admin cluster gains.
    pub bundle: Option<String>,
    #[serde(skip)]
    pub hides_stages: bool,
    pub machines: usize,
    pub started: Timestamp,
    /// The time that each stage takes.
    pub stage_time: Duration,
    pub cancelled: Option<Timestamp>,
    pub end: Option<End>,
}

impl Operation {
    pub fn new(resource: &Resource, action: Action, outcome: Outcome, now: Timestamp, duration: Duration) -> Self {
        let id = format!("operation-{}-{:08x}", now.as_microsecond(), fastrand::u32(..));
        Self {
            name: resource.name.location().child("operations", &id),
            target: resource.name.clone(),
            action,
            outcome,
            validate_only: false,
            preview: None,
            ignore_errors: false,
            bundle: None,
            hides_stages: false,
            machines: resource.machine_count(),
            started: now,
            stage_time: duration / action.stages().len() as u32,
            cancelled: None,
            end: None,
        }
    }

    fn stages(&self) -> &'static [Stage] {
        if self.validate_only { &[Stage::PreflightCheck] } else { self.action.stages() }
    }

    /// The index of the stage that the operation ends in.
    fn last_stage(&self) -> usize {
        let stages = self.stages();
        let failing = match self.outcome {
            Outcome::FailsPreflight { .. } => Some(0),
            Outcome::FailsToDeploy => stages.iter().position(|stage| matches!(stage, Stage::Deploy | Stage::Update)),
            Outcome::Succeeds | Outcome::Degrades => None,
        };
        failing.unwrap_or(stages.len() - 1)
    }

    fn start_of(&self, stage: usize) -> Timestamp {
        self.started.checked_add(self.stage_time.saturating_mul(stage as u32)).unwrap_or(Timestamp::MAX)
    }

    pub fn time_left(&self, now: Timestamp) -> Duration {
        let due = self.cancelled.unwrap_or_else(|| self.start_of(self.last_stage() + 1));
        now.duration_until(due).try_into().unwrap_or_default()
    }

    pub fn render(&self, now: Timestamp) -> Value {
        let (verb, operation_type) = self.action.labels();
        let ended = self.end.as_ref().map(|end| end.time);
        let stages = (!self.hides_stages).then(|| self.progress(self.cancelled.or(ended).unwrap_or(now)));
        let metadata = json!({
            "createTime": self.started,
            "endTime": ended,
            "target": self.target,
            "verb": verb,
            "type": operation_type,
            "apiVersion": "v1",
            "requestedCancellation": self.cancelled.is_some(),
            "progress": stages.map(|stages| json!({"stages": stages})),
        });
        let metadata = typed("OperationMetadata", message::encode("OperationMetadata", &metadata));
        let mut operation = json!({"name": self.name, "metadata": metadata});
        if let Some(end) = &self.end {
            operation.put("done", json!(true));
            match &end.result {
                Ok(response) => operation.put("response", response.clone()),
                Err(status) => operation.put("error", status.in_operation()),
            }
        }
        operation
    }

    fn progress(&self, now: Timestamp) -> Vec<Value> {
        let current = (0..=self.last_stage()).rfind(|stage| self.start_of(*stage) <= now).unwrap_or_default();
        let stage = |(index, &stage): (usize, &Stage)| {
            if index > current {
                return json!({"stage": stage, "state": "PENDING"});
            }
            let start = self.start_of(index);
            let elapsed = now.duration_since(start).as_secs_f64() / self.stage_time.as_secs_f64();
            // A stage that a provisioner holds open past its time is never shown as complete.
            let so_far = elapsed.clamp(0.0, 0.999);
            let (state, end, fraction) = match &self.end {
                _ if index < current => ("SUCCEEDED", Some(self.start_of(index + 1)), 1.0),
                Some(End { time, result: Ok(_) }) => ("SUCCEEDED", Some(*time), 1.0),
                Some(End { time, result: Err(_) }) => ("FAILED", Some(*time), so_far),
                None => ("RUNNING", None, so_far),
            };
            let metrics = self.metrics(stage, fraction, state == "FAILED");
            let metrics: Value = metrics.iter().map(|(id, count)| json!({"metric": id, "intValue": count})).collect();
            json!({"stage": stage, "state": state, "startTime": start, "endTime": end, "metrics": metrics})
        };
        self.stages().iter().enumerate().map(stage).collect()
    }

    fn metrics(&self, stage: Stage, fraction: f64, failed: bool) -> Vec<(&'static str, usize)> {
        let total = if stage == Stage::PreflightCheck { preflight::CHECK_COUNT } else { self.machines };
        let done = match &self.outcome {
            Outcome::FailsPreflight { report, .. } if failed => total.saturating_sub(report.failed_checks()),
            _ => (total as f64 * fraction) as usize,
        };
        let (names, on_failure) = match stage {
            Stage::Configure => return Vec::new(),
            Stage::PreflightCheck => {
                (["PREFLIGHTS_TOTAL", "PREFLIGHTS_COMPLETED", "PREFLIGHTS_RUNNING"], "PREFLIGHTS_FAILED")
            }
            Stage::Update if self.action == Action::Upgrade => {
                (["NODES_TOTAL", "NODES_UPGRADED", "NODES_PENDING_UPGRADE"], "NODES_FAILED")
            }
            _ => (["NODES_TOTAL", "NODES_HEALTHY", "NODES_RECONCILING"], "NODES_FAILED"),
        };
        vec![(names[0], total), (names[1], done), (if failed { on_failure } else { names[2] }, total - done)]
    }
}

/// A message as a `google.protobuf.Any`.
pub(super) fn typed(schema: &str, mut message: Value) -> Value {
    if let Value::Object(fields) = &mut message {
        fields.shift_insert(0, "@type".to_owned(), json!(format!("{TYPE_PREFIX}{schema}")));
    }
    message
}
