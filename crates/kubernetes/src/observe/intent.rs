//! What an update of a live object is to bring about: its file and its previous file, less what is left to others.

use serde_json::{Value, json};
use windlass_model::{FieldPath, Problem};

use super::handover::Handover;
use super::live::Live;
use super::merge::Files;
use super::{addresses, drift};
use crate::Cluster;
use crate::desired::Desired;
use crate::field_set::FieldSet;
use crate::ignore::{Subject, leave_to_others};
use crate::json;
use crate::marks::{MANAGER, strip_bookkeeping};
use crate::survey::View;

pub(crate) struct Intent {
    pub file: Value,
    pub previous: Value,
    /// Whether the count of replicas is left to an autoscaler.
    pub is_autoscaled: bool,
    /// Amounts that the file lowers, and that cannot shrink.
    pub too_large: Vec<FieldPath>,
    /// What people added, and `drift: revert` takes away.
    pub reverted: Vec<FieldPath>,
}

impl Intent {
    pub fn files(&self) -> Files<'_> {
        Files::new(&self.previous, &self.file)
    }
}

impl Cluster {
    pub(crate) async fn intent(&self, desired: &Desired<'_>, live: &Live, view: &View) -> Result<Intent, Problem> {
        let mut file = desired.body.value.clone();
        let mut previous = as_owned(live, &file);
        // Someone may have wiped `managedFields`, which takes away the proof that it is ours and not what we applied.
        if live.metadata.has_label(&self.inventory.id)
            && let Some(recorded) = self.records.previous_file(&view.record, desired, &live.metadata.uid).await?
        {
            previous = Files::new(&json!({}), &recorded).merge(&previous, &FieldSet::of_everyone(&live.object));
        }
        let additions = if self.settings.reverts_drift { drift::additions(desired, live) } else { Vec::new() };
        let reverted: Vec<_> = additions.into_iter().map(|addition| addition.at).collect();
        // They then go as if they had left the file.
        reverted.iter().for_each(|path| path.copy(&live.object, &mut previous));
        for keys in [&["apiVersion"][..], &["kind"], &["metadata", "name"]] {
            json::set(&mut previous, keys, json::at(&file, keys).clone());
        }
        let [count, wanted, before] = [&live.object, &file, &previous].map(|it| &it["spec"]["replicas"]);
        let is_at_stake = !count.is_null() && count != wanted && !(wanted.is_null() && before.is_null());
        let is_autoscaled = is_at_stake && self.autoscaled(view).await.contains(&desired.key);
        let subject = Subject { address: &desired.key, live: &live.object, metadata: &live.metadata, is_autoscaled };
        let too_large = leave_to_others(&desired.ignored, &subject, &mut previous, &mut file);
        Ok(Intent { file, previous: addresses::without(previous), is_autoscaled, too_large, reverted })
    }
}

/// The previous file as far as `managedFields` tell it. They are all there is for an object that another tool or an
/// earlier release applied, and they are ahead of the record after a kill. They forget what someone has since changed.
fn as_owned(live: &Live, file: &Value) -> Value {
    let handover = Handover::of(live);
    let mut fields = handover.inheritance(&live.metadata);
    let ours = live.metadata.managed_fields.iter().filter(|entry| entry.manager == MANAGER);
    ours.for_each(|entry| fields.merge(&entry.fields()));
    let mut previous = match handover.last_applied {
        // Old servers record no managers until the first server-side apply.
        Some(mut manifest) if live.metadata.managed_fields.is_empty() => {
            json::remove(&mut manifest, &["metadata", "finalizers"]);
            manifest
        }
        _ if fields.is_empty() => json!({}),
        _ => fields.extract(&live.object, file),
    };
    strip_bookkeeping(&mut previous);
    previous
}
