//! The emulator, with operations that a test can hold open, and a console to look and to meddle with.

use std::sync::{Arc, LazyLock, mpsc};
use std::time::Duration;

use futures::future::BoxFuture;
use serde_json::Value;
use tokio::runtime::{Builder, Runtime};
use tokio::sync::watch;
use windlass_sandbox::gke::{Emulator, EmulatorSettings, Provisioner, Server, UserCluster};
use windlass_transport::{Client, Credentials, Method, Request};

pub(super) const TOKEN: &str = "marker-in-google-token";

static RUNTIME: LazyLock<Runtime> =
    LazyLock::new(|| Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap());

/// Runs a future to its end. It may be called from a proxy's rule, where `block_on` may not.
pub fn wait<T: Send + 'static>(future: impl Future<Output = T> + Send + 'static) -> T {
    let (sender, receiver) = mpsc::channel();
    RUNTIME.spawn(async move { sender.send(future.await).is_ok() });
    receiver.recv().unwrap()
}

/// Whether operations on user clusters and pools are kept from ending.
struct Brake(watch::Sender<bool>);

impl Brake {
    fn released(&self) -> BoxFuture<'_, Result<(), String>> {
        Box::pin(async { self.0.subscribe().wait_for(|held| !held).await.map(drop).map_err(|error| error.to_string()) })
    }
}

impl Provisioner for Brake {
    fn provision(&self, _: UserCluster) -> BoxFuture<'_, Result<(), String>> {
        self.released()
    }

    fn retire(&self, _: String) -> BoxFuture<'_, Result<(), String>> {
        self.released()
    }
}

#[derive(Clone)]
pub struct Google {
    emulator: Emulator,
    brake: Arc<Brake>,
    server: Arc<Server>,
    console: Client,
}

impl Google {
    pub(super) fn start() -> Self {
        wait(async {
            let brake = Arc::new(Brake(watch::Sender::new(false)));
            let settings = EmulatorSettings {
                operation_time: Duration::from_millis(25),
                token: Some(TOKEN.into()),
                provisioner: Some(brake.clone()),
                ..EmulatorSettings::default()
            };
            let emulator = Emulator::start(settings).unwrap();
            let server = Arc::new(emulator.serve(([127, 0, 0, 1], 0).into()).await.unwrap());
            let settings = windlass_transport::ConnectionSettings {
                credentials: Credentials::bearer(TOKEN),
                ..Default::default()
            };
            Self { console: Client::new(&server.url(), settings).unwrap(), emulator, brake, server }
        })
    }

    pub(super) fn url(&self) -> String {
        self.server.url()
    }

    pub fn hold_operations(&self, held: bool) {
        self.brake.0.send_replace(held);
    }

    /// Each write that was accepted, oldest first, such as `create vmwareClusters/site`.
    pub fn writes(&self) -> Vec<String> {
        let line = |write: windlass_sandbox::gke::AcceptedWrite| {
            let words: Vec<_> = write.method.rsplit('.').collect();
            format!("{} {}/{}", words[0], words[1], write.target.rsplit('/').next().unwrap())
        };
        self.emulator.writes().into_iter().map(line).collect()
    }

    /// A resource or a collection in the stack's location.
    pub fn get(&self, path: &str) -> Value {
        self.send(Request::get(located(path)))
    }

    /// Writes as someone else would, and waits for the operation.
    pub fn meddle(&self, method: Method, path: &str, query: (&str, &str), body: &Value) {
        let request = Request::new(method, located(path)).query(query.0, query.1);
        let operation = self.send(if body.is_null() { request } else { request.json(body) });
        let path = format!("/v1/{}", operation["name"].as_str().unwrap_or_else(|| panic!("{operation}")));
        windlass_testkit::eventually("the operation ends", || self.send(Request::get(&path))["done"] == true);
    }

    fn send(&self, request: Request) -> Value {
        let console = self.console.clone();
        serde_json::from_slice(&wait(async move { console.send(request).await }).unwrap().body).unwrap()
    }
}

fn located(path: &str) -> String {
    format!("/v1/projects/acme/locations/us-west1/{path}")
}
