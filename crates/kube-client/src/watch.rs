//! A watch that outlives its connections.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;
use tokio::time::Instant;
use windlass_transport::{Lines, header};

use crate::{ApiError, ApiResource, Client, Error, ListOptions};

const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";
/// The server is asked to end each stream after this long, so a longer silence means a dead connection.
const STREAM_LIFE: Duration = Duration::from_secs(240);
const GRACE: Duration = Duration::from_secs(15);
/// Keeps a stream that ends at once from being reopened in a tight loop.
const REOPEN_INTERVAL: Duration = Duration::from_millis(500);

/// What a [`Watch`] saw.
#[derive(Debug, Clone)]
pub enum WatchEvent {
    /// Everything that matches now. It comes first, and again whenever changes may have been missed.
    Listed(Vec<Value>),
    /// An object was added or changed.
    Changed(Value),
    /// An object was deleted, or no longer matches the selector. This is its last state.
    Deleted(Value),
}

/// A list followed by its changes. It reconnects and lists again as needed.
#[derive(Debug)]
pub struct Watch {
    client: Client,
    resource: ApiResource,
    options: ListOptions,
    resource_version: Option<String>,
    stream: Option<Lines>,
    opened: Option<Instant>,
}

#[derive(Deserialize)]
struct Line {
    r#type: String,
    object: Value,
}

impl Client {
    /// Prepares a watch. Its first event costs a list, and only its second opens a stream.
    pub fn watch(&self, resource: &ApiResource, options: ListOptions) -> Watch {
        let (client, resource) = (self.clone(), resource.clone());
        Watch { client, resource, options, resource_version: None, stream: None, opened: None }
    }
}

impl Watch {
    /// Waits for the next event. Safe to cancel, and to call again after an error.
    pub async fn next(&mut self) -> Result<WatchEvent, Error> {
        loop {
            match self.step().await {
                Ok(Some(event)) => return Ok(event),
                Ok(None) => {}
                Err(error) => {
                    self.stream = None;
                    let expired = error.code() == Some(410) && self.resource_version.is_some();
                    self.resource_version = None;
                    if !expired {
                        return Err(error);
                    }
                }
            }
        }
    }

    async fn step(&mut self) -> Result<Option<WatchEvent>, Error> {
        let Some(resource_version) = self.resource_version.clone() else {
            let list = self.client.list(&self.resource, &self.options).await?;
            self.resource_version = Some(list.resource_version);
            return Ok(Some(WatchEvent::Listed(list.items)));
        };
        let Some(stream) = &mut self.stream else {
            self.stream = Some(self.open(resource_version).await?);
            return Ok(None);
        };
        // A stream that ends, breaks or is cut within a line resumes after the last whole event.
        let line = stream.next().await.ok().flatten();
        let Some(Line { r#type, object }) = line.and_then(|line| serde_json::from_slice(&line).ok()) else {
            self.stream = None;
            return Ok(None);
        };
        if r#type == "ERROR" {
            return Err(ApiError::from_status(object).into());
        }
        if let Some(seen) = object["metadata"]["resourceVersion"].as_str() {
            self.resource_version = Some(seen.to_owned());
        }
        Ok(match r#type.as_str() {
            "ADDED" | "MODIFIED" => Some(WatchEvent::Changed(object)),
            "DELETED" => Some(WatchEvent::Deleted(object)),
            _ => None,
        })
    }

    async fn open(&mut self, resource_version: String) -> Result<Lines, Error> {
        if let Some(opened) = self.opened {
            tokio::time::sleep_until(opened + REOPEN_INTERVAL).await;
        }
        self.opened = Some(Instant::now());
        let mut request = (self.options.request(&self.resource)?)
            .queries([("watch", "true"), ("allowWatchBookmarks", "true")])
            .query("resourceVersion", resource_version)
            .query("timeoutSeconds", STREAM_LIFE.as_secs().to_string())
            .timeout(STREAM_LIFE + GRACE);
        if self.options.metadata_only {
            request = request.header(header::ACCEPT, METADATA_ONLY);
        }
        self.client.open(request).await
    }
}
