//! The annotation by which a user rehearses a failure.

use serde_json::Value;

use super::status::Status;

const ANNOTATION: &str = "sandbox.windlass/fail";

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Rehearsal {
    Preflight,
    Deploy,
    Degraded,
}

impl Rehearsal {
    pub fn asked_by(spec: &Value) -> Result<Option<Self>, Status> {
        match spec["annotations"][ANNOTATION].as_str() {
            None => Ok(None),
            Some("preflight") => Ok(Some(Self::Preflight)),
            Some("deploy") => Ok(Some(Self::Deploy)),
            Some("degraded") => Ok(Some(Self::Degraded)),
            Some(other) => Err(Status::invalid(
                "annotations",
                format!("{ANNOTATION} is {other:?}, and must be preflight, deploy or degraded"),
            )),
        }
    }
}

pub(super) fn explain(failure: &str) -> String {
    format!("{failure}, as the annotation {ANNOTATION} asks; remove it to succeed")
}
