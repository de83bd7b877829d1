//! The few Kubernetes requests that the sandbox makes for itself.

use std::time::Duration;

use axum::http::{Method, header};
use futures::{Stream, StreamExt, TryStreamExt};
use serde_json::Value;
use tokio_util::codec::{FramedRead, LinesCodec};
use tokio_util::io::StreamReader;

use crate::{Error, Upstream};

const TIMEOUT: Duration = Duration::from_secs(60);

/// A client of one control plane, with every right.
#[derive(Clone)]
pub struct Api {
    server: Upstream,
    token: String,
}

impl Api {
    pub(super) fn new(server: Upstream, token: &str) -> Self {
        Self { server, token: token.to_owned() }
    }

    /// Sends a request, with a JSON body of the given media type if any, and returns the reply if it is a success.
    pub async fn send(&self, method: Method, target: &str, body: Option<(&str, &Value)>) -> Result<Value, Error> {
        let mut request = self.server.request(method, target).bearer_auth(&self.token).timeout(TIMEOUT);
        if let Some((media_type, body)) = body {
            request = request.header(header::CONTENT_TYPE, media_type).json(body);
        }
        let text = accepted(request.send().await?).await?.text().await?;
        Ok(serde_json::from_str(&text).unwrap_or(Value::String(text)))
    }

    pub(crate) async fn get(&self, target: &str) -> Result<Value, Error> {
        self.send(Method::GET, target, None).await
    }

    pub(crate) async fn list(&self, target: &str) -> Result<Vec<Value>, Error> {
        Ok(serde_json::from_value(self.get(target).await?["items"].take()).unwrap_or_default())
    }

    pub(crate) async fn apply(&self, path: &str, object: &Value) -> Result<Value, Error> {
        let target = format!("{path}?fieldManager=windlass-sandbox&force=true");
        self.send(Method::PATCH, &target, Some(("application/apply-patch+yaml", object))).await
    }

    pub(crate) async fn patch(&self, path: &str, patch: &Value) -> Result<Value, Error> {
        self.send(Method::PATCH, path, Some(("application/strategic-merge-patch+json", patch))).await
    }

    /// Deletes this very object with no grace period. One that has gone already is no error.
    pub(crate) async fn delete(&self, path: &str, object: &Value) -> Result<(), Error> {
        let options = serde_json::json!({"gracePeriodSeconds": 0, "preconditions": {"uid": object["metadata"]["uid"]}});
        match self.send(Method::DELETE, path, Some(("application/json", &options))).await {
            Ok(_) | Err(Error::Refused { status: 404 | 409, .. }) => Ok(()),
            Err(error) => Err(error),
        }
    }

    /// Every object of a collection as it is now, and again after each change, until the server ends the watch.
    pub(crate) async fn watch(&self, path: &str) -> Result<impl Stream<Item = Result<Value, Error>> + use<>, Error> {
        let request =
            self.server.request(Method::GET, &format!("{path}?watch=true&resourceVersion=0")).bearer_auth(&self.token);
        let bytes = accepted(request.send().await?).await?.bytes_stream().map_err(std::io::Error::other);
        Ok(FramedRead::new(StreamReader::new(bytes), LinesCodec::new()).filter_map(async |line| match line {
            Err(error) => Some(Err(Error::Unreachable(error.to_string()))),
            Ok(line) => {
                let mut event: Value = serde_json::from_str(&line).ok()?;
                matches!(event["type"].as_str()?, "ADDED" | "MODIFIED").then(|| Ok(event["object"].take()))
            }
        }))
    }
}

async fn accepted(response: reqwest::Response) -> Result<reqwest::Response, Error> {
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let reply: Value = response.json().await.unwrap_or_default();
    Err(Error::Refused { status: status.as_u16(), message: reply["message"].as_str().unwrap_or_default().to_owned() })
}
