//! Claims that bind only once a Pod uses them, and so must not be waited for.

use std::collections::HashMap;

use serde_json::Value;
use tokio::sync::Mutex;
use windlass_kube_client::{ApiResource, Client};

use super::diagnosis::events;

/// Set by the scheduler once a Pod wants the claim. From then on it should bind.
const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
const LAZY: &str = "WaitForFirstConsumer";

#[derive(Debug, Default)]
pub(super) struct Claims {
    /// Whether each class binds late; `None` if this user may not read it.
    classes: Mutex<HashMap<String, Option<bool>>>,
}

impl Claims {
    pub async fn awaits_consumer(&self, client: &Client, claim: &Value) -> bool {
        let metadata = &claim["metadata"];
        let class = claim["spec"]["storageClassName"].as_str().unwrap_or_default();
        let has_consumer = metadata["annotations"].get(SELECTED_NODE).is_some();
        if class.is_empty() || has_consumer || !metadata["deletionTimestamp"].is_null() {
            return false;
        }
        if let Some(binds_late) = self.binds_late(client, class).await {
            return binds_late;
        }
        // Rights to one namespace do not cover classes, but the claim's events say the same.
        let uid = metadata["uid"].as_str().unwrap_or_default();
        events(client, metadata["namespace"].as_str(), uid).await.iter().any(|event| event["reason"] == LAZY)
    }

    async fn binds_late(&self, client: &Client, name: &str) -> Option<bool> {
        let mut known = self.classes.lock().await;
        if let Some(answer) = known.get(name) {
            return *answer;
        }
        let classes = ApiResource::new("storage.k8s.io/v1", "StorageClass", "storageclasses", false);
        let answer = match client.get::<Value>(classes.object(None, name)).await {
            Ok(Some(class)) => Some(class["volumeBindingMode"] == LAZY),
            Err(error) if error.is_forbidden() => None,
            // The class may yet be created, so this is not remembered.
            Ok(None) | Err(_) => return Some(false),
        };
        known.insert(name.to_owned(), answer);
        answer
    }
}
