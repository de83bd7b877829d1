//! Keeps the secret values of delete hooks until their source has left the files.
//!
//! The inventory holds such a hook masked. The whole of it is in a Secret in the hook's own namespace, where no more
//! people can read it than could read the hook.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};
use windlass_kube_client::{ApiResource, DeleteOptions, WriteOptions};
use windlass_model::{FieldPath, Problem, SECRET};

use super::HOOK_OF;
use super::release::{SavedHook, short_digest};
use crate::Cluster;
use crate::rejection::failed;

fn secrets() -> ApiResource {
    ApiResource::new("v1", "Secret", "secrets", true)
}

impl Cluster {
    /// The namespace and the name of a hook's Secret.
    fn stash_of(&self, hook: &SavedHook) -> (String, String) {
        let namespace = hook.address.scope.as_ref().unwrap_or(&self.settings.namespace);
        let id = short_digest(&json!([hook.address.name, hook.address.task]));
        (namespace.clone(), format!("{}-hook-{id}", self.inventory.name))
    }

    /// Stores the hooks that are `current`, and removes the Secrets of those that no longer are.
    pub(super) async fn stash(&self, former: &[SavedHook], current: &[SavedHook]) -> Result<(), Problem> {
        let (api, kept): (_, Vec<_>) = (secrets(), current.iter().map(|hook| self.stash_of(hook)).collect());
        for (hook, (namespace, name)) in current.iter().zip(&kept) {
            let metadata = json!({"name": name, "labels": {HOOK_OF: self.inventory.id}});
            let data = json!({"hook": STANDARD.encode(hook.body.to_string())});
            let secret = json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data});
            let options = WriteOptions { force: true, metadata_only: true, ..WriteOptions::default() };
            let written = self.client.apply(api.object(Some(namespace), name), &secret, options).await;
            written.map_err(|error| failed(format!("cannot keep the delete hook {}", hook.address), &error))?;
        }
        let stashes = former.iter().filter(|hook| !hook.secret.is_empty()).map(|hook| self.stash_of(hook));
        for (namespace, name) in stashes.filter(|stash| !kept.contains(stash)).collect::<Vec<_>>() {
            let deleted = self.client.delete(api.object(Some(&namespace), &name), DeleteOptions::private()).await;
            deleted.map_err(|error| failed(format!("cannot delete Secret/{namespace}/{name}"), &error))?;
        }
        Ok(())
    }

    /// Puts the secret values back into a hook that has only their placeholders.
    pub(super) async fn restore_secrets(&self, hook: &mut SavedHook) -> Result<(), Problem> {
        let is_masked =
            |path: &FieldPath| path.get(&hook.body).and_then(Value::as_str).is_some_and(|it| it.contains(SECRET));
        if !hook.secret.iter().any(is_masked) {
            return Ok(());
        }
        let (api, (namespace, name)) = (secrets(), self.stash_of(hook));
        let secret = self.client.get::<Value>(api.object(Some(&namespace), &name)).await;
        let secret = secret.map_err(|error| failed(format!("cannot read Secret/{namespace}/{name}"), &error))?;
        let decode =
            |secret: Value| serde_json::from_slice(&STANDARD.decode(secret["data"]["hook"].as_str()?).ok()?).ok();
        hook.body = secret.and_then(decode).ok_or_else(|| {
            Problem::error(format!("this hook's secret values are not in Secret/{namespace}/{name}"))
                .hint("put its source back, apply it with or without the hook, and then remove the source again")
        })?;
        Ok(())
    }
}
