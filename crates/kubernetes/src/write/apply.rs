//! The server-side apply itself, which dry-runs and writes both send.

use serde_json::Value;
use windlass_kube_client::{Error, ObjectRef, WriteOptions, Written};
use windlass_model::Step;

use super::MUST_NOT_EXIST;
use crate::desired::Desired;
use crate::metadata::Partial;
use crate::rejection::{Rejection, field_path};
use crate::{Cluster, json};

/// The minor version from which a Service is stored like any other kind.
const SERVICES_LIKE_OTHER_KINDS: u32 = 23;

impl Cluster {
    /// Applies an object in a namespace. The server answers with a conflict if there is one of its name.
    pub(crate) async fn apply_new(
        &self,
        desired: &Desired<'_>,
        namespace: Option<&str>,
        options: WriteOptions<'_>,
    ) -> Result<Written, Error> {
        let (place, mut object) =
            (desired.api.object(namespace, &desired.key.name), desired.as_new(&self.inventory.id));
        if let Some(namespace) = namespace {
            json::set(&mut object, &["metadata", "namespace"], namespace);
        }
        json::set(&mut object, &["metadata", "resourceVersion"], MUST_NOT_EXIST);
        // Old servers create a Service by another route, which refuses any version. It has to be looked for instead.
        if desired.key.is("", "Service")
            && self.client.version().await?.minor < SERVICES_LIKE_OTHER_KINDS
            && self.client.get_metadata::<Partial>(place).await?.is_none()
        {
            json::remove(&mut object, &["metadata", "resourceVersion"]);
        }
        self.apply(place, object, options).await
    }

    /// An apply that drops the nulls that a custom object's schema refuses, as the server does for other kinds of write.
    pub(crate) async fn apply(
        &self,
        place: ObjectRef<'_>,
        mut object: Value,
        options: WriteOptions<'_>,
    ) -> Result<Written, Error> {
        let error = match self.client.apply(place, &object, options).await {
            Err(error) if Rejection::of(&error).is_the_objects_fault() => error,
            result => return result,
        };
        let mut has_dropped = false;
        for cause in error.api().iter().flat_map(|refusal| &refusal.causes).filter(|it| it.message.contains("\"null\""))
        {
            let mut path = field_path(&cause.field, &object);
            if let (Some(Step::Key(key)), Some(Value::Object(map))) = (path.0.pop(), path.get_mut(&mut object)) {
                has_dropped |= map.get(&key).is_some_and(Value::is_null) && map.shift_remove(&key).is_some();
            }
        }
        if has_dropped { self.client.apply(place, &object, options).await } else { Err(error) }
    }
}
