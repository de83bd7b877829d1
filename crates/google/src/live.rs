//! What a resource, as the API returns it, says about itself.

use serde_json::{Value, json};
use windlass_engine::Condition;
use windlass_model::{FieldPath, Marked, Problem, digest};

use crate::client::items;
use crate::document::Document;
use crate::error::with_failed_checks;
use crate::kind::{CONTROL_PLANE_ONLY, Kind, SERVER_ANNOTATIONS};
use crate::marks::{self, Marks};
use crate::spec::at;

/// A cluster or a pool, as the API returns it.
#[derive(Clone, Copy)]
pub(crate) struct Live<'a>(pub &'a Value);

impl<'a> Live<'a> {
    pub fn state(self) -> &'a str {
        self.0["state"].as_str().unwrap_or("STATE_UNSPECIFIED")
    }

    pub fn condition(self) -> Condition {
        match self.state() {
            "RUNNING" if self.0["reconciling"] != true => Condition::Healthy,
            "RUNNING" | "PROVISIONING" | "RECONCILING" | "STOPPING" => Condition::Progressing,
            "ERROR" | "DEGRADED" => Condition::Unhealthy,
            _ => Condition::Unknown,
        }
    }

    pub fn is_leaving(self) -> bool {
        self.state() == "STOPPING"
    }

    /// Its state with the service's own account of it, unless it is healthy.
    pub fn trouble(self) -> Option<String> {
        let state = match self.condition() {
            Condition::Healthy => return None,
            Condition::Progressing if self.state() == "RUNNING" => return Some("it is being reconciled".into()),
            _ => format!("state is {}", self.state()),
        };
        let status = &self.0["status"];
        let unmet = items(&status["conditions"]).find(|condition| condition["state"] == "STATE_FALSE");
        let cause = status["errorMessage"].as_str().or_else(|| unmet?["message"].as_str());
        Some(self.with_secrets().scrub(&cause.map_or(state.clone(), |cause| format!("{state}: {cause}"))))
    }

    /// An error unless it is healthy.
    pub fn verdict(self) -> Result<(), Problem> {
        let Some(trouble) = self.trouble() else { return Ok(()) };
        let otherwise = match self.state() {
            "DEGRADED" => "--target can still change a cluster's pools and objects",
            _ => "to start afresh, destroy it with --target",
        };
        Err(Problem::error(with_failed_checks(&trouble, &self.0["validationCheck"]))
            .hint(format!("mend the cause in the files or on the machines and apply again; {otherwise}")))
    }

    pub fn annotation(self, key: &str) -> Option<&'a str> {
        self.0["annotations"][key].as_str()
    }

    pub fn stack(self) -> Option<&'a str> {
        self.annotation(marks::STACK)
    }

    pub fn is_enrolled(self) -> bool {
        self.annotation(marks::ENROLLED).is_some()
    }

    pub fn is_kept(self) -> bool {
        self.annotation(marks::KEEP) == Some("true")
    }

    pub fn etag(self) -> Option<&'a str> {
        self.0["etag"].as_str()
    }

    pub fn version(self, kind: &Kind) -> Option<&'a str> {
        self.0[kind.version_field?].as_str()
    }

    /// Whether its upgrades leave its pools as they are.
    pub fn spares_pools(self) -> bool {
        *at(self.0, CONTROL_PLANE_ONLY) == true
    }

    /// Whether it spares its pools because windlass said so.
    pub fn has_our_policy(self) -> bool {
        self.spares_pools() && self.marks().is_ok_and(|marks| !at(&marks.spec, CONTROL_PLANE_ONLY).is_null())
    }

    /// Whether windlass has set any of its fields.
    pub fn is_marked(self) -> bool {
        self.annotation(marks::FIELDS).is_some()
    }

    /// Which fields windlass set.
    pub fn marks(self) -> Result<Marks, Problem> {
        Marks::decode(self.annotation(marks::FIELDS)).map_err(|marks::NewerFormat| {
            Problem::error("it was last applied by a newer release of windlass").hint("upgrade windlass")
        })
    }

    /// The paths below `root` of fields that were set from secrets.
    pub fn secret_paths(self, root: &FieldPath) -> Vec<FieldPath> {
        marks::secret_paths(&self.marks().unwrap_or_default().secrets(), root)
    }

    pub fn with_secrets(self) -> Marked {
        Marked { value: self.0.clone(), secret: self.secret_paths(&FieldPath::default()), unknown: Vec::new() }
    }

    /// Changes when the resource is edited or re-created. Unlike the etag, it does not change with the status.
    pub fn revision(self, kind: &Kind, document: Option<Document>) -> String {
        let mut spec = kind.settable(self.0);
        if let Some(Value::Object(annotations)) = spec.get_mut("annotations") {
            annotations.retain(|key, _| !is_server_annotation(key));
        }
        let mut secret = self.secret_paths(&FieldPath::keys(["spec"]));
        secret.extend(document.iter().flat_map(|document| document.secret_fields()));
        digest(&Marked { value: json!({"uid": self.0["uid"], "spec": spec}), secret, unknown: Vec::new() }.masked())
    }
}

/// The fields that were set from secrets, in every cluster and pool that a reply holds.
pub fn secret_parts(reply: &Value) -> Vec<FieldPath> {
    secrets_below(reply, &FieldPath::default())
}

fn secrets_below(value: &Value, path: &FieldPath) -> Vec<FieldPath> {
    match value {
        _ if Live(value).is_marked() => Live(value).secret_paths(path),
        Value::Object(fields) => {
            fields.iter().flat_map(|(key, it)| secrets_below(it, &path.join(key.as_str()))).collect()
        }
        Value::Array(items) => {
            items.iter().enumerate().flat_map(|(at, it)| secrets_below(it, &path.join(at))).collect()
        }
        _ => Vec::new(),
    }
}

pub(crate) fn is_server_annotation(key: &str) -> bool {
    SERVER_ANNOTATIONS.iter().any(|prefix| key.starts_with(prefix))
}
