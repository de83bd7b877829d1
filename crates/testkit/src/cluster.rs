//! Control planes for tests, and ways to look into them.

use std::io::{Seek, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock};

use serde_json::{Value, json};
use windlass_catalog::Catalog;
use windlass_sandbox::Error;
use windlass_sandbox::control_plane::{Components, ControlPlane, Options, Purpose, Rights, User, kubeconfig};
use windlass_sandbox::simulator::{self, Infrastructure};

use crate::runtime::{RUNTIME, wait};
use crate::{Version, kubectl_path};

/// The API server reads its tokens once, so the users that tests may ask for are made beforehand.
const SPARE_USERS: usize = 500;

/// This test binary's shared 1.34 cluster. It has controllers and no Nodes, so no Pod ever runs.
pub fn cluster() -> &'static Cluster {
    cluster_at(Version::V1_34)
}

/// This test binary's shared cluster of one version. It has controllers and no Nodes.
pub fn cluster_at(version: Version) -> &'static Cluster {
    static SHARED: [OnceLock<Cluster>; 3] = [const { OnceLock::new() }; 3];
    SHARED[version as usize].get_or_init(|| Cluster::start(version))
}

/// This test binary's shared 1.34 cluster with three simulated Nodes, which is not the same as [`cluster`].
///
/// Pods run, Jobs complete, claims bind and load balancers get an address. A Pod with the annotation
/// `sandbox.windlass/fail: image-pull` or `crash` fails that way.
pub fn cluster_with_nodes() -> &'static Cluster {
    static SHARED: OnceLock<Cluster> = OnceLock::new();
    SHARED.get_or_init(start_with_nodes)
}

/// Another like [`cluster_with_nodes`], for the tests of fleets.
pub fn second_cluster_with_nodes() -> &'static Cluster {
    static SHARED: OnceLock<Cluster> = OnceLock::new();
    SHARED.get_or_init(start_with_nodes)
}

fn start_with_nodes() -> Cluster {
    let cluster = Cluster::start_with(Version::V1_34, Components::All);
    let api = cluster.plane.api();
    let prepared = wait(async move { simulator::prepare(&api, &Infrastructure::standard()).await.map(|()| api) });
    let api = prepared.expect("the Nodes register");
    RUNTIME.spawn(async move { simulator::run(&api, &Infrastructure::standard()).await });
    cluster
}

/// A user of a cluster that no other test has.
#[derive(Clone, Debug)]
pub struct Identity {
    /// The name in the audit log and in role bindings.
    pub name: String,
    /// The bearer token.
    pub token: String,
    /// A kubeconfig file for this user.
    pub kubeconfig: PathBuf,
}

/// A real control plane. Its processes and files go when it is dropped, or when the test process ends in any way.
pub struct Cluster {
    plane: ControlPlane,
    folder: PathBuf,
    nobody: User,
    spare_admins: Mutex<Vec<User>>,
    spare_users: Mutex<Vec<User>>,
    _janitor: Child,
}

impl Cluster {
    /// Starts a cluster of the caller's own, with controllers. That costs seconds: prefer [`cluster`].
    pub fn start(version: Version) -> Self {
        Self::start_with(version, Components::Controllers)
    }

    /// Starts an API server of the caller's own, with no controllers.
    pub fn start_without_controllers(version: Version) -> Self {
        Self::start_with(version, Components::ApiServer)
    }

    fn start_with(version: Version, components: Components) -> Self {
        let programs = version.programs();
        let root = tempfile::Builder::new().prefix("windlass-test-").tempdir().expect("a temporary folder").keep();
        let janitor = remove_when_dropped(&root);
        let user = |name, rights| User::new(name, rights).expect("tokens can be made");
        let spare =
            |prefix, rights| (0..SPARE_USERS).map(|n| user(format!("{prefix}-{n}"), rights)).collect::<Vec<_>>();
        let (admins, users) = (spare("admin", Rights::All), spare("user", Rights::None));
        let nobody = user("nobody".into(), Rights::None);
        let folder = root.join("cluster");
        let options = Options {
            name: "test".into(),
            folder: folder.clone(),
            programs,
            purpose: Purpose::Test,
            components,
            users: admins.iter().chain(&users).chain([&nobody]).cloned().collect(),
        };
        let plane = wait(async move { ControlPlane::start(&options).await }).expect("the control plane starts");
        let (spare_admins, spare_users) = (admins.into(), users.into());
        Self { plane, folder, nobody, spare_admins, spare_users, _janitor: janitor }
    }

    /// The API server's URL, `https://127.0.0.1:PORT`.
    pub fn url(&self) -> &str {
        self.plane.url()
    }

    /// The certificate authority, in PEM.
    pub fn ca_pem(&self) -> &str {
        self.plane.authority()
    }

    /// The certificate authority's PEM file.
    pub fn ca_file(&self) -> PathBuf {
        self.folder.join("ca.crt")
    }

    /// The token of `admin`, who has every right.
    pub fn token(&self) -> &str {
        &self.plane.admin().token
    }

    /// The token of `nobody`, who has no rights.
    pub fn nobody_token(&self) -> &str {
        &self.nobody.token
    }

    /// The PEM files of `admin`'s client certificate and of its key.
    pub fn client_certificate(&self) -> (PathBuf, PathBuf) {
        (self.folder.join("admin.crt"), self.folder.join("admin.key"))
    }

    /// A kubeconfig file for `admin`, whose one context is `test`.
    pub fn kubeconfig(&self) -> PathBuf {
        self.folder.join("kubeconfig")
    }

    /// The audit log, with one JSON line for each request that is not the control plane's own.
    pub fn audit_log(&self) -> PathBuf {
        self.folder.join("audit.log")
    }

    /// A user with every right, whose requests can be told from other tests' in the audit log.
    pub fn new_admin(&self) -> Identity {
        self.take_identity(&self.spare_admins)
    }

    /// A user with no rights, to bind roles to.
    pub fn new_user(&self) -> Identity {
        self.take_identity(&self.spare_users)
    }

    fn take_identity(&self, spare: &Mutex<Vec<User>>) -> Identity {
        let User { name, token, .. } = spare.lock().expect("not poisoned").pop().expect("spare users remain");
        let path = self.folder.join(format!("{name}.kubeconfig"));
        let config = kubeconfig("test", self.url(), self.ca_pem(), &token);
        std::fs::write(&path, config.to_string()).expect("the kubeconfig is written");
        Identity { name, token, kubeconfig: path }
    }

    /// A name that begins with `prefix` and that no other test has.
    pub fn unique_name(&self, prefix: &str) -> String {
        static COUNT: AtomicUsize = AtomicUsize::new(0);
        format!("{prefix}-{}", COUNT.fetch_add(1, Ordering::Relaxed))
    }

    /// Creates a Namespace with a [`Cluster::unique_name`], and returns the name.
    pub fn namespace(&self, prefix: &str) -> String {
        let name = self.unique_name(prefix);
        self.create("/api/v1/namespaces", &json!({"metadata": {"name": name}}));
        name
    }

    /// Reads an API path, such as `/api/v1/nodes`. A 404 is `None`.
    #[track_caller]
    pub fn get(&self, path: &str) -> Option<Value> {
        match self.request("GET", path, None) {
            Err(Error::Refused { status: 404, .. }) => None,
            reply => Some(reply.expect("the read succeeds")),
        }
    }

    /// Posts an object to a collection's path, and returns what was stored.
    #[track_caller]
    pub fn create(&self, path: &str, object: &Value) -> Value {
        self.request("POST", path, Some(("application/json", object))).expect("the object is created")
    }

    /// Changes an object with a JSON merge patch, and returns what was stored.
    #[track_caller]
    pub fn patch(&self, path: &str, patch: &Value) -> Value {
        self.request("PATCH", path, Some(("application/merge-patch+json", patch))).expect("the object is patched")
    }

    /// What the server says against a dry run of applying an object, in `default` if its kind has namespaces.
    pub fn refusal(&self, catalog: &Catalog, object: &Value) -> Option<String> {
        let text = |pointer| object.pointer(pointer).and_then(Value::as_str).expect("the object says what it is");
        let kind = catalog.kind(text("/apiVersion"), text("/kind")).expect("the kind is known");
        let root = if kind.gvk.group.is_empty() { "api" } else { "apis" };
        let scope = if kind.namespaced { "namespaces/default/" } else { "" };
        let path = format!("/{root}/{}/{scope}{}/{}", text("/apiVersion"), kind.plural, text("/metadata/name"));
        let body = Some(("application/apply-patch+yaml", object));
        self.request("PATCH", &format!("{path}?fieldManager=test&dryRun=All"), body)
            .err()
            .map(|error| error.to_string())
    }

    /// Sends any request, with a body of the given media type. It is far cheaper than kubectl, and is not audited.
    pub fn request(&self, method: &str, path: &str, body: Option<(&'static str, &Value)>) -> Result<Value, Error> {
        let (api, method, path) = (self.plane.api(), method.parse().expect("an HTTP method"), path.to_owned());
        let body = body.map(|(media_type, body)| (media_type, body.clone()));
        wait(async move { api.send(method, &path, body.as_ref().map(|(media_type, body)| (*media_type, body))).await })
    }

    /// A kubectl command that acts as `admin`.
    pub fn kubectl_command(&self) -> Command {
        let mut command = Command::new(kubectl_path());
        command.env("KUBECONFIG", self.kubeconfig()).env("KUBECACHEDIR", self.folder.join("kubectl-cache"));
        command
    }

    /// Runs kubectl, which must succeed, and returns its output.
    #[track_caller]
    pub fn kubectl(&self, arguments: &[&str]) -> String {
        self.kubectl_with_input(arguments, "")
    }

    /// Like [`Cluster::kubectl`], with text on standard input, as for `apply -f -`.
    #[track_caller]
    pub fn kubectl_with_input(&self, arguments: &[&str], input: &str) -> String {
        let mut stdin = tempfile::tempfile().expect("a temporary file");
        stdin.write_all(input.as_bytes()).and_then(|()| stdin.rewind()).expect("the input is written");
        let output = self.kubectl_command().args(arguments).stdin(stdin).output().expect("kubectl runs");
        assert!(output.status.success(), "kubectl {arguments:?}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8_lossy(&output.stdout).into_owned()
    }
}

/// Statics are never dropped and a test process may be killed, so a shell that waits on a pipe does the cleaning.
fn remove_when_dropped(folder: &Path) -> Child {
    Command::new("/bin/sh")
        .args(["-c", r#"read -r line; sleep 1; rm -rf "$0""#])
        .arg(folder)
        .process_group(0)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::null())
        .spawn()
        .expect("a shell starts")
}
