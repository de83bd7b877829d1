//! A cluster or a node pool: what its owner set, and what the service knows of it.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::fields::Fields;
use super::kinds::{Kind, Machines};
use super::message;
use super::name::Name;
use super::preflight::ValidationCheck;
use super::status::{Code, Status};

/// The state of a cluster or a node pool.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum ClusterState {
    /// Being created or enrolled.
    Provisioning,
    /// Usable.
    Running,
    /// Being updated, and usable meanwhile.
    Reconciling,
    /// Being deleted or unenrolled.
    Stopping,
    /// Its last operation failed.
    Error,
    /// Usable, and in need of repair.
    Degraded,
}

#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Resource {
    pub name: Name,
    pub kind: &'static Kind,
    pub uid: String,
    /// The fields that a caller may set, with the defaults filled in.
    pub spec: Value,
    pub state: ClusterState,
    /// Why the state is `Error` or `Degraded`.
    pub problem: Option<String>,
    /// Whether its machines exist.
    pub deployed: bool,
    /// The version that it runs, which trails the one in `spec` during an upgrade.
    pub running_version: String,
    /// Whether it is only the record that `allowPreflightFailure` leaves, which reads show only with `allowMissing`.
    #[serde(default)]
    pub only_recorded: bool,
    /// Whether enrolling made it up. Such an admin cluster suits user clusters of every version.
    #[serde(default)]
    pub invented: bool,
    /// What replies show in place of `spec` until the running update ends.
    #[serde(skip)]
    pub earlier_spec: Option<Value>,
    /// The versions that an admin cluster can give its user clusters.
    pub bundles: BTreeSet<String>,
    /// Whether replies have `platformConfig`. Terraform's provider plans to remove one that it did not ask for.
    pub shows_bundles: bool,
    pub membership: Option<Name>,
    pub admin_cluster: Option<Name>,
    pub local_name: String,
    pub preflight: Option<ValidationCheck>,
    pub iam_policy: Value,
    pub etag: String,
    pub created: Timestamp,
    pub updated: Timestamp,
}

impl Resource {
    pub fn new(name: Name, kind: &'static Kind, spec: Value, now: Timestamp) -> Self {
        let hex = format!("{:032x}", fastrand::u128(..));
        Self {
            uid: format!("{}-{}-4{}-a{}-{}", &hex[..8], &hex[8..12], &hex[13..16], &hex[17..20], &hex[20..]),
            local_name: name.id().to_owned(),
            name,
            kind,
            spec,
            state: ClusterState::Provisioning,
            problem: None,
            deployed: false,
            running_version: String::new(),
            only_recorded: false,
            invented: false,
            earlier_spec: None,
            bundles: BTreeSet::new(),
            shows_bundles: false,
            membership: None,
            admin_cluster: None,
            preflight: None,
            iam_policy: json!({"etag": "ACAB"}),
            etag: new_etag(),
            created: now,
            updated: now,
        }
    }

    /// Marks a change, so that an etag read before it is stale.
    pub fn touch(&mut self, now: Timestamp) {
        self.etag = new_etag();
        self.updated = now;
    }

    /// An empty `etag` asks for no check.
    pub fn check_etag(&self, etag: &str) -> Result<(), Status> {
        if etag.is_empty() || etag == self.etag {
            return Ok(());
        }
        Err(Status::new(Code::Aborted, format!("the etag is stale: {} has changed; read it again", self.name)))
    }

    /// The version asked for. A bare metal pool has none of its own.
    pub fn version(&self) -> &str {
        self.spec.text(self.kind.platform.version_field)
    }

    /// How many machines it has: a pool's workers, or a cluster's control plane.
    pub fn machine_count(&self) -> usize {
        match self.kind.machines {
            Machines::Physical { config } => self.spec.at(config).list("nodeConfigs").len(),
            Machines::Virtual { size, .. } => {
                let mut replicas = self.spec.at(size).integer("replicas");
                let autoscaling = self.spec.at("nodePoolAutoscaling");
                if autoscaling.has("maxReplicas") {
                    replicas = replicas.min(autoscaling.integer("maxReplicas")).max(autoscaling.integer("minReplicas"));
                }
                usize::try_from(replicas).unwrap_or_default()
            }
        }
    }

    /// The resource as the API returns it. Fields that its kind lacks are dropped by the schema.
    pub fn render(&self) -> Value {
        use ClusterState::{Provisioning, Reconciling, Running, Stopping};
        let mut body = self.earlier_spec.as_ref().filter(|_| self.state == Reconciling).unwrap_or(&self.spec).clone();
        let ready = if self.state == Running { "STATE_TRUE" } else { "STATE_FALSE" };
        let output = [
            ("name", json!(self.name)),
            ("uid", json!(self.uid)),
            ("state", json!(self.state)),
            ("reconciling", json!(matches!(self.state, Provisioning | Reconciling | Stopping))),
            ("createTime", json!(self.created)),
            ("updateTime", json!(self.updated)),
            ("etag", json!(self.etag)),
            ("localName", json!(self.local_name)),
            ("localNamespace", json!(format!("cluster-{}", self.local_name))),
            ("adminClusterName", json!(self.admin_cluster)),
            ("fleet.membership", json!(self.membership)),
            ("endpoint", self.spec.at("loadBalancer.vipConfig.controlPlaneVip").clone()),
            ("status.version", json!(self.running_version)),
            ("status.errorMessage", json!(self.problem)),
            (
                "status.conditions",
                json!([{"type": "Ready", "state": ready, "message": self.problem, "lastTransitionTime": self.updated}]),
            ),
        ];
        for (path, value) in output {
            body.put(path, value);
        }
        if let Some(report) = &self.preflight {
            body.put("validationCheck.scenario", json!(report.scenario));
            body.put("validationCheck.status.result", json!(report.failures));
        }
        if self.shows_bundles {
            let installed = self.kind.platform.versions.iter().filter(|version| self.bundles.contains(**version));
            body.put("platformConfig.platformVersion", json!(installed.clone().next_back()));
            body.put("platformConfig.bundles", installed.map(|version| json!({"version": version})).collect());
        }
        message::encode(self.kind.schema, &body)
    }
}

fn new_etag() -> String {
    format!("{:016x}", fastrand::u64(..))
}
