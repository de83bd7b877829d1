//! The little of a live object's metadata that the provider reads.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use windlass_model::{Address, Selector, digest};

use crate::field_set::FieldSet;
use crate::kinds::GroupKind;
use crate::marks::{MANAGER, Mark, PART_OF};

/// Managers that belong to the cluster itself.
const CONTROL_PLANE: [&str; 5] = ["kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "k3s"];

/// The managers that people work through, beside kubectl. Lens is `node-fetch`, and a browser `Mozilla`. Any other name
/// may be a controller's.
const HAND_TOOLS: [&str; 7] = ["oc", "curl", "k9s", "node-fetch", "headlamp", "dashboard", "Mozilla"];

/// An object of which only the metadata is wanted.
#[derive(Deserialize)]
pub(crate) struct Partial {
    pub metadata: Metadata,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Metadata {
    pub name: String,
    pub namespace: Option<String>,
    pub uid: String,
    pub resource_version: String,
    pub generation: Option<i64>,
    pub finalizers: Vec<String>,
    pub managed_fields: Vec<Entry>,
    pub owner_references: Vec<OwnerReference>,
    deletion_timestamp: Option<IgnoredAny>,
    labels: Labels,
    annotations: Annotations,
}

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct OwnerReference {
    api_version: String,
    pub kind: String,
    pub uid: String,
}

impl OwnerReference {
    pub fn group_kind(&self) -> GroupKind {
        let group = self.api_version.split_once('/').map_or("", |(group, _)| group);
        GroupKind { group: windlass_kube_convert::canonical_group(group, &self.kind).into(), kind: self.kind.clone() }
    }
}

#[derive(Clone, Debug, Default, Deserialize)]
struct Labels {
    #[serde(rename = "applyset.kubernetes.io/part-of")]
    part_of: Option<String>,
    #[serde(rename = "windlass/hook-of")]
    hook_of: Option<String>,
    #[serde(rename = "kustomize.toolkit.fluxcd.io/prune")]
    flux_prune: Option<String>,
}

#[derive(Clone, Debug, Default, Deserialize)]
struct Annotations {
    #[serde(rename = "windlass/applied")]
    applied: Option<String>,
    #[serde(rename = "windlass/keep")]
    keep: Option<String>,
    #[serde(rename = "windlass/depends-on")]
    depends_on: Option<String>,
    #[serde(rename = "kubernetes.io/service-account.name")]
    token_for: Option<String>,
    #[serde(rename = "helm.sh/resource-policy")]
    helm_policy: Option<String>,
    #[serde(rename = "kustomize.toolkit.fluxcd.io/prune")]
    flux_prune: Option<String>,
    #[serde(rename = "argocd.argoproj.io/sync-options")]
    argo_options: Option<String>,
    #[serde(rename = "meta.helm.sh/release-name")]
    helm_release: Option<String>,
}

/// One entry of `managedFields`. Its fields stay text until they are needed, which for most entries is never.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Entry {
    pub manager: String,
    pub operation: String,
    pub api_version: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub time: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subresource: Option<String>,
    fields_type: String,
    fields_v1: Option<Box<RawValue>>,
}

impl Entry {
    /// An entry for our apply that owns nothing yet.
    pub fn of_our_apply(api_version: &str) -> Self {
        let (manager, operation, fields_type) = (MANAGER.into(), "Apply".into(), "FieldsV1".into());
        Self { manager, operation, api_version: api_version.into(), fields_type, ..Self::default() }
    }

    pub fn is_ours(&self) -> bool {
        self.manager == MANAGER && self.is_apply() && self.subresource.is_none()
    }

    /// Whether this is from the patch that comes before some applies.
    pub fn is_our_patch(&self) -> bool {
        self.manager == MANAGER && !self.is_apply()
    }

    pub fn is_apply(&self) -> bool {
        self.operation == "Apply"
    }

    /// Whether this is the same manager's entry in another state of the object.
    pub fn continues(&self, other: &Entry) -> bool {
        (&self.manager, &self.operation, &self.subresource) == (&other.manager, &other.operation, &other.subresource)
            && (self.is_apply() || self.api_version == other.api_version)
    }

    pub fn fields(&self) -> FieldSet {
        serde_json::from_str(self.text()).unwrap_or_default()
    }

    pub fn with_fields(&self, fields: &FieldSet) -> Self {
        Self { fields_v1: serde_json::value::to_raw_value(fields).ok(), ..self.clone() }
    }

    fn text(&self) -> &str {
        self.fields_v1.as_deref().map_or("{}", RawValue::get)
    }

    pub fn is_control_plane(&self) -> bool {
        CONTROL_PLANE.contains(&self.manager.as_str())
    }

    /// Whether a person made this edit.
    pub fn is_by_hand(&self) -> bool {
        // The server gives this one all that `kubectl apply` had declared, when that is first run with `--server-side`.
        let is_kubectl = self.manager.starts_with("kubectl") && self.manager != "kubectl-last-applied";
        is_kubectl || HAND_TOOLS.contains(&self.manager.as_str())
    }

    /// Old servers name no subresource, so there a status update is known by its fields.
    fn is_edit(&self) -> bool {
        let reports_status = self.subresource.as_deref() == Some("status") || self.fields().at(&["status"]).is_some();
        self.is_ours() || !(reports_status || self.is_control_plane())
    }
}

impl Metadata {
    pub fn of(object: &Value) -> Self {
        Self::deserialize(&object["metadata"]).unwrap_or_default()
    }

    pub fn with_uid(uid: &str) -> Self {
        Self { uid: uid.into(), ..Self::default() }
    }

    /// What its `windlass/depends-on` names.
    pub fn depends_on(&self) -> Vec<Selector> {
        let text = self.annotations.depends_on.as_deref().unwrap_or_default();
        text.split(|c: char| c == ',' || c.is_whitespace()).filter_map(|word| word.parse().ok()).collect()
    }

    /// For a Secret that holds an account's token, the account's name.
    pub fn token_for(&self) -> Option<&str> {
        self.annotations.token_for.as_deref()
    }

    pub fn is_terminating(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    pub fn mark(&self) -> Option<Mark> {
        Mark::parse(self.annotations.applied.as_deref()?)
    }

    pub fn our_entry(&self) -> Option<&Entry> {
        self.managed_fields.iter().find(|entry| entry.is_ours())
    }

    /// Whether an update was cut short between its requests.
    pub fn has_unfinished_write(&self) -> bool {
        self.managed_fields.iter().any(Entry::is_our_patch)
    }

    /// Whether it was made for one of this stack's hooks.
    pub fn is_hook_of(&self, id: &str) -> bool {
        self.labels.hook_of.as_deref() == Some(id)
    }

    pub fn has_label(&self, id: &str) -> bool {
        self.labels.part_of.as_deref() == Some(id)
    }

    /// The fields that we own, if the object is this stack's. The label alone proves nothing, as controllers copy it.
    pub fn owned_by(&self, id: &str) -> Option<FieldSet> {
        let fields = self.our_entry().filter(|_| self.has_label(id))?.fields();
        fields.at(&["metadata", "labels", PART_OF]).is_some().then_some(fields)
    }

    /// Whether it asks to be released instead of deleted, in our words or in Helm's, Flux's or Argo CD's.
    pub fn is_kept(&self) -> bool {
        let says = |value: &Option<String>, word: &str| {
            value.iter().flat_map(|value| value.split(',')).any(|said| said.trim().eq_ignore_ascii_case(word))
        };
        [
            (&self.annotations.keep, "true"),
            (&self.annotations.helm_policy, "keep"),
            (&self.annotations.flux_prune, "disabled"),
            (&self.labels.flux_prune, "disabled"),
            (&self.annotations.argo_options, "Prune=false"),
            (&self.annotations.argo_options, "Delete=false"),
        ]
        .into_iter()
        .any(|(value, word)| says(value, word))
    }

    pub fn is_made_by_a_controller(&self) -> bool {
        let entries = &self.managed_fields;
        !self.owner_references.is_empty() || (!entries.is_empty() && entries.iter().all(Entry::is_control_plane))
    }

    /// Who has an object that is not this stack's, as far as can be told.
    pub fn keeper(&self, id: &str) -> Option<String> {
        let other_stack = self.mark().filter(|_| self.our_entry().is_some() && self.labels.part_of.is_some());
        if let Some(mark) = other_stack.filter(|_| !self.has_label(id)) {
            return Some(format!("the stack \"{}\"", mark.stack));
        }
        if let Some(release) = &self.annotations.helm_release {
            return Some(format!("the Helm release \"{release}\""));
        }
        let entry = self.managed_fields.iter().find(|entry| entry.manager != MANAGER && entry.subresource.is_none())?;
        Some(if entry.manager.starts_with("kubectl") { "kubectl".into() } else { entry.manager.clone() })
    }

    /// Changes when someone edits or re-creates the object, and not when a controller reports on it.
    pub fn revision(&self, address: &Address) -> String {
        // These have no generation, and no status either.
        let version = (address.is("", "ConfigMap") || address.is("", "Secret")).then_some(&self.resource_version);
        let edits = self.managed_fields.iter().filter(|entry| entry.is_edit());
        let edits: Vec<_> = edits.map(|entry| json!([entry.manager, entry.time, entry.fields()])).collect();
        digest(&json!([self.uid, self.generation, version, edits]))
    }
}
