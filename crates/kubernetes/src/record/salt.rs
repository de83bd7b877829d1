//! A random value in a Secret, without which guesses cannot be tried against the digest of a Job that holds a secret.
//!
//! A Job that removes itself leaves no value to compare with, so only a digest can tell that its secret has changed.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use ring::rand::{SecureRandom, SystemRandom};
use serde_json::{Value, json};
use tokio::sync::Mutex;
use windlass_kube_client::{ApiResource, Client, DeleteOptions, Error, ObjectRef, WriteOptions};
use windlass_model::Problem;

use crate::rejection::failed;

pub(crate) struct Salt {
    client: Client,
    api: ApiResource,
    namespace: String,
    name: String,
    making: Mutex<()>,
}

impl Salt {
    pub fn new(client: &Client, namespace: &str, name: String) -> Self {
        let api = ApiResource::new("v1", "Secret", "secrets", true);
        Self { client: client.clone(), api, namespace: namespace.into(), name, making: Mutex::default() }
    }

    pub async fn read(&self) -> Result<Option<String>, Problem> {
        let secret = self.client.get::<Value>(self.object()).await.map_err(|error| self.failure("read", &error))?;
        Ok(secret.and_then(|secret| secret["data"]["salt"].as_str().map(str::to_owned)))
    }

    pub async fn read_or_make(&self) -> Result<String, Problem> {
        let _only_one = self.making.lock().await;
        if let Some(salt) = self.read().await? {
            return Ok(salt);
        }
        let mut bytes = [0; 32];
        SystemRandom::new().fill(&mut bytes).map_err(|_| Problem::error("the system has no source of randomness"))?;
        let salt = STANDARD.encode(bytes);
        let secret =
            json!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": self.name}, "data": {"salt": salt}});
        let written = self.client.apply(self.object(), &secret, WriteOptions::default()).await;
        written.map(|_| salt).map_err(|error| self.failure("write", &error))
    }

    pub async fn delete(&self) -> Result<(), Problem> {
        // Most stacks have none, and some have no rights over Secrets.
        if !matches!(self.read().await, Ok(Some(_))) {
            return Ok(());
        }
        let deleted = self.client.delete(self.object(), DeleteOptions::private()).await;
        deleted.map(drop).map_err(|error| self.failure("delete", &error))
    }

    fn object(&self) -> ObjectRef<'_> {
        self.api.object(Some(&self.namespace), &self.name)
    }

    fn failure(&self, verb: &str, error: &Error) -> Problem {
        let Self { namespace, name, .. } = self;
        failed(
            format!("cannot {verb} Secret/{namespace}/{name}, which tells whether a Job's secret has changed"),
            error,
        )
    }
}
