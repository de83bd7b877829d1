//! An emulator behind a fault proxy, and a stack's folder that points at it.

use std::process::{Child, Stdio};
use std::time::Duration;

use serde_json::Value;
use tokio::runtime::Runtime;
use windlass_sandbox::gke::{Emulator, EmulatorSettings};
use windlass_testkit::FaultProxy;
use windlass_transport::{Client, Method, Request};

use crate::harness::{Project, Ran};

pub const PLACE: &str = "projects/acme-edge/locations/us-west1";
pub const CLUSTER: &str = "vmwareClusters/site";
pub const POOL: &str = "vmwareClusters/site/vmwareNodePools/workers";
pub const VERSION: &str = "1.31.100-gke.136";
/// Long enough for a test to act while an operation runs, also on a busy machine.
pub const SLOW: Duration = Duration::from_millis(2500);

pub fn document(kind: &str, metadata: &str, rest: &str) -> String {
    format!("---\napiVersion: gkeonprem.googleapis.com/v1\nkind: {kind}\nmetadata: {{{metadata}}}\n{rest}\n")
}

pub fn admin() -> String {
    let spec = format!(
        "spec:
  onPremVersion: {VERSION}
  networkConfig: {{podAddressCidrBlocks: [10.200.0.0/16], serviceAddressCidrBlocks: [10.96.232.0/24]}}"
    );
    document("VmwareAdminCluster", "name: admin", &spec)
}

pub fn enrolled_admin() -> String {
    document(
        "VmwareAdminCluster",
        "name: admin",
        "enroll: {membership: projects/acme-edge/locations/global/memberships/admin}",
    )
}

pub fn cluster(name: &str) -> String {
    let spec = format!(
        "spec:
  description: first
  adminClusterMembership: projects/acme-edge/locations/global/memberships/admin
  onPremVersion: {VERSION}
  vmTrackingEnabled: false
  networkConfig: {{podAddressCidrBlocks: [10.201.0.0/16], serviceAddressCidrBlocks: [10.96.0.0/20]}}"
    );
    document("VmwareCluster", &format!("name: {name}"), &spec)
}

pub fn pool(cluster: &str, name: &str) -> String {
    let spec = "spec:\n  displayName: Workers\n  config: {imageType: ubuntu_cgv2, replicas: 3, taints: []}";
    document("VmwareNodePool", &format!("name: {name}, parent: {cluster}"), spec)
}

pub struct Service {
    pub project: Project,
    pub proxy: FaultProxy,
    pub url: String,
    emulator: Emulator,
    runtime: Runtime,
}

impl Service {
    /// An empty service that answers with project numbers, and a stack named `edge` with no resources.
    pub fn new(operation_time: Duration) -> Self {
        Self::altered(
            EmulatorSettings { operation_time, project_numbers: true, ..EmulatorSettings::default() },
            |router| router,
        )
    }

    /// A service that `alter` makes behave differently from the emulator.
    pub fn altered(settings: EmulatorSettings, alter: impl FnOnce(axum::Router) -> axum::Router) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let (emulator, url) = runtime.block_on(async {
            let emulator = Emulator::start(settings).unwrap();
            let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
            let url = format!("http://{}", listener.local_addr().unwrap());
            tokio::spawn(axum::serve(listener, alter(emulator.router())).into_future());
            (emulator, url)
        });
        let proxy = FaultProxy::start(&url, None);
        let project = Project::new().with_env("GCP_API_ENDPOINT", proxy.url()).with_env("GCP_ACCESS_TOKEN", "token");
        project.write("windlass.yaml", "name: edge\ngoogle: {project: acme-edge, location: us-west1}\n");
        Self { project, proxy, url, emulator, runtime }
    }

    /// Adds the files of an admin cluster, the cluster `site` and its pool `workers`.
    pub fn with_files(self) -> Self {
        self.project
            .write("admin.yaml", &admin())
            .write("site.yaml", &cluster("site"))
            .write("pool.yaml", &pool("site", "workers"));
        self
    }

    /// Those three, already applied.
    pub fn applied() -> Self {
        let service = Self::new(Duration::ZERO).with_files();
        service.converges("");
        service
    }

    pub fn run(&self, line: &str) -> Ran {
        self.project.run(line)
    }

    /// Applies with these flags, and checks that nothing is then left to do. Returns the JSON report.
    #[track_caller]
    pub fn converges(&self, flags: &str) -> Ran {
        let applied = self.run(&format!("apply --yes -o json {flags}")).succeeds();
        self.run("plan --detailed-exitcode").succeeds();
        applied
    }

    /// Checks that a command fails and that the service accepts no write from it.
    #[track_caller]
    pub fn refuses(&self, line: &str) -> Ran {
        let before = self.writes();
        let ran = self.run(line).fails();
        assert_eq!(self.writes(), before);
        ran
    }

    /// Each accepted write as `method name`, such as `create site`.
    pub fn writes(&self) -> Vec<String> {
        let last = |text: &str, separator| text.rsplit(separator).next().unwrap().to_owned();
        self.emulator
            .writes()
            .iter()
            .map(|write| format!("{} {}", last(&write.method, '.'), last(&write.target, '/')))
            .collect()
    }

    /// Starts a command, and returns it once the service has accepted the write.
    pub fn start_until(&self, line: &str, write: &str) -> Child {
        let mut command = self.project.command(&line.split_whitespace().collect::<Vec<_>>());
        let before = self.writes().len();
        let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        windlass_testkit::eventually(write, || self.writes()[before..].iter().any(|done| done == write));
        child
    }

    /// Kills a command in the middle of a write, and loses its store.
    pub fn kill_during(&self, line: &str, write: &str) {
        let mut child = self.start_until(line, write);
        child.kill().unwrap();
        child.wait().unwrap();
        std::fs::remove_dir_all(self.project.home()).unwrap();
    }

    pub fn get(&self, name: &str) -> Value {
        self.send(Request::get(format!("/v1/{PLACE}/{name}")))
    }

    /// Changes one field behind windlass's back, as Google's console would.
    pub fn edit(&self, name: &str, field: &str, value: Value) {
        let body = field.rsplit('.').fold(value, |inner, key| serde_json::json!({key: inner}));
        self.operate(Request::new(Method::PATCH, format!("/v1/{PLACE}/{name}")).query("updateMask", field).json(&body));
    }

    /// Creates or enrolls something behind windlass's back. `path` may end in `?kindId=name`.
    pub fn post(&self, path: &str, body: Value) {
        let (path, query) = path.split_once('?').unwrap_or((path, ""));
        self.operate(
            Request::new(Method::POST, format!("/v1/{PLACE}/{path}")).queries(query.split_once('=')).json(&body),
        );
    }

    fn operate(&self, request: Request) {
        let operation = self.send(request);
        let name = operation["name"].as_str().unwrap_or_else(|| panic!("{operation}"));
        windlass_testkit::eventually(name, || self.send(Request::get(format!("/v1/{name}")))["done"] == true);
    }

    fn send(&self, request: Request) -> Value {
        let exchange = async { Client::new(&self.url, Default::default()).unwrap().send(request).await };
        self.runtime.block_on(exchange).unwrap().json().unwrap()
    }
}
