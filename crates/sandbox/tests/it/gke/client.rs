//! An emulator on a loopback port, and a plain client of it.

use std::time::Duration;

use serde_json::{Value, json};
use windlass_sandbox::gke::{Emulator, EmulatorSettings, Server};
use windlass_transport::header::AUTHORIZATION;
use windlass_transport::{Client, Request};

use super::samples;

pub const WEST: &str = "projects/acme/locations/us-west1";
pub const ADMIN: &str = "vmwareAdminClusters/admin";
pub const SITE: &str = "vmwareClusters/site";
pub const POOL: &str = "vmwareClusters/site/vmwareNodePools/workers";

/// The body of a reply, or of its `error`.
pub type Reply = Result<Value, Value>;

/// Paths are relative to [`WEST`], unless they start with `projects/`.
pub struct Api {
    pub emulator: Emulator,
    pub token: &'static str,
    http: Client,
    _server: Server,
}

impl Api {
    pub async fn new() -> Self {
        Self::with(EmulatorSettings::default()).await
    }

    pub async fn with(settings: EmulatorSettings) -> Self {
        let emulator = Emulator::start(settings).expect("the emulator starts");
        let server = emulator.serve(([127, 0, 0, 1], 0).into()).await.expect("a port is free");
        let http = Client::new(&server.url(), Default::default()).expect("the URL is valid");
        Self { emulator, token: "any", http, _server: server }
    }

    /// Adds a VMware admin cluster, user cluster and pool, all at one version.
    pub async fn with_site(self, version: &str) -> Self {
        self.create(ADMIN, samples::vmware_admin(version)).await.expect("the admin cluster is valid");
        self.create(SITE, samples::vmware_cluster(version)).await.expect("the cluster is valid");
        self.create(POOL, samples::vmware_pool()).await.expect("the pool is valid");
        self
    }

    pub async fn site() -> Self {
        Self::new().await.with_site(samples::V32).await
    }

    pub async fn send(&self, method: &str, path: &str, body: Value) -> Reply {
        let path = if path.starts_with("projects/") { path.to_owned() } else { format!("{WEST}/{path}") };
        let (path, query) = path.split_once('?').unwrap_or((&path, ""));
        let request = Request::new(method.parse().expect("a method"), format!("/v1/{path}"))
            .queries(url::form_urlencoded::parse(query.as_bytes()))
            .header(AUTHORIZATION, &format!("Bearer {}", self.token))
            .max_attempts(1);
        let request = if body.is_null() { request } else { request.json(&body) };
        let response = self.http.send(request).await.expect("the emulator answers");
        let status = response.status;
        let mut reply: Value = response.json().expect("the reply is JSON");
        if status.is_success() {
            return Ok(reply);
        }
        assert_eq!(reply["error"]["code"], status.as_u16());
        Err(reply["error"].take())
    }

    pub async fn try_get(&self, path: &str) -> Reply {
        self.send("GET", path, Value::Null).await
    }

    pub async fn get(&self, path: &str) -> Value {
        self.try_get(path).await.expect("the resource exists")
    }

    /// The operation once it is done.
    pub async fn wait(&self, operation: &Value) -> Value {
        let mut operation = operation.clone();
        let poll = async {
            while operation["done"] != true {
                tokio::time::sleep(Duration::from_millis(2)).await;
                operation = self.get(name(&operation)).await;
            }
        };
        tokio::time::timeout(Duration::from_secs(60), poll).await.expect("the operation ends");
        operation
    }

    /// Sends a write, and gives its operation's response or error.
    pub async fn write(&self, method: &str, path: &str, body: Value) -> Reply {
        let mut operation = self.wait(&self.send(method, path, body).await?).await;
        if operation["error"].is_null() { Ok(operation["response"].take()) } else { Err(operation["error"].take()) }
    }

    /// `path` names the new resource, and may be followed by `&` and more parameters.
    pub async fn create(&self, path: &str, body: Value) -> Reply {
        self.write("POST", &creation(path), body).await
    }

    pub async fn patch(&self, path: &str, mask: &str, body: Value) -> Reply {
        self.write("PATCH", &format!("{path}?updateMask={mask}"), body).await
    }

    pub async fn delete(&self, path: &str) -> Reply {
        self.write("DELETE", path, Value::Null).await
    }

    pub async fn enroll_admin(&self, platform: &str, id: &str) -> Value {
        let request = json!({format!("{platform}AdminClusterId"): id, "membership": samples::membership(id)});
        self.write("POST", &format!("{platform}AdminClusters:enroll"), request).await.expect("the name is free")
    }
}

/// The path and query that create the resource at `path`.
pub fn creation(path: &str) -> String {
    let (collection, id) = path.rsplit_once('/').expect("a resource's path");
    let kind = collection.rsplit('/').next().unwrap_or(collection).trim_end_matches('s');
    format!("{collection}?{kind}Id={id}")
}

pub fn name(resource: &Value) -> &str {
    resource["name"].as_str().expect("it has a name")
}

#[track_caller]
pub fn assert_refused(reply: Reply, status: &str, words: &str) {
    let error = reply.expect_err("the request is refused");
    assert_eq!(error["status"], status, "{error}");
    assert!(error["message"].as_str().is_some_and(|message| message.contains(words)), "{error}");
}
