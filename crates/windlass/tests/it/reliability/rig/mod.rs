//! A stack of clusters and objects, with an emulator of its own and a proxy in front of each API.
//!
//! The user cluster's entry has a `context`, so its objects go to the shared control plane. Every command runs with `-v`,
//! and when a test ends, all that its commands printed or stored is searched for the secrets in the stack.

mod google;
mod leaks;
mod running;
mod version;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;

use serde_json::Value;
use windlass_testkit::{Cluster, FaultProxy, Identity, ProxiedRequest, cluster};

pub use self::google::{Google, wait};
pub use self::running::Running;
pub use self::version::Version;
use crate::harness::{Project, Ran};

/// An apply with the consents that any two versions need.
pub const APPLY: &str = "apply --yes --replace --allow-data-loss";
/// The same, where the user cluster is replaced.
pub const REBUILD: &str = "apply --yes --replace=VmwareCluster/site --allow-data-loss";
pub const DESTROY: &str = "destroy --yes --allow-data-loss";

pub const SITE: &str = "vmwareClusters/site";
pub const POOLS: &str = "vmwareClusters/site/vmwareNodePools";

/// Where the stack's objects may be, as the root of the API and the collection.
const KINDS: [(&str, &str); 5] = [
    ("api/v1", "configmaps"),
    ("api/v1", "secrets"),
    ("apis/apps/v1", "deployments"),
    ("apis/rbac.authorization.k8s.io/v1", "rolebindings"),
    ("apis/coordination.k8s.io/v1", "leases"),
];

pub struct Rig {
    pub project: Project,
    /// The name of the stack and of its namespace.
    pub name: String,
    pub cluster: &'static Cluster,
    pub user: Identity,
    pub google: Google,
    pub google_proxy: FaultProxy,
    pub kube_proxy: FaultProxy,
    declares_home: bool,
    machine: Cell<usize>,
    commands: Cell<usize>,
}

impl Rig {
    /// The stack's namespace exists, and is not in its files.
    pub fn new() -> Self {
        Self::named(cluster().namespace("reliability"), false)
    }

    /// The stack's namespace is in its files, so the inventory and the lock come and go with it.
    pub fn with_own_namespace() -> Self {
        Self::named(cluster().unique_name("reliability"), true)
    }

    fn named(name: String, declares_home: bool) -> Self {
        let (cluster, google) = (cluster(), Google::start());
        let (google_proxy, kube_proxy) = (FaultProxy::start(&google.url(), None), FaultProxy::for_cluster(cluster));
        let user = cluster.new_admin();
        let project = Project::new()
            .with_env("KUBECONFIG", kube_proxy.kubeconfig(&user.token))
            .with_env("GCP_API_ENDPOINT", google_proxy.url())
            .with_env("GCP_ACCESS_TOKEN", google::TOKEN)
            .with_env("API_KEY", "marker-in-environment");
        let (machine, commands) = Default::default();
        let rig =
            Self { project, name, cluster, user, google, google_proxy, kube_proxy, declares_home, machine, commands };
        std::fs::create_dir(rig.kept("")).unwrap();
        rig.declare(Version::default());
        rig
    }

    /// The first version is live.
    pub fn applied() -> Self {
        let rig = Self::new();
        rig.run(APPLY).succeeds();
        rig
    }

    pub fn declare(&self, version: Version) -> &Self {
        version.write(&self.project.path(""), &self.name, self.declares_home);
        self
    }

    /// Writes a version in a teammate's own folder, and gives the flag that runs a command there.
    pub fn checkout(&self, version: Version) -> String {
        let folder = format!("edition-{}", version.edition);
        version.write(&self.project.scratch(&folder), &self.name, self.declares_home);
        format!("-C ../{folder}")
    }

    /// Later commands get an empty home, and so an empty store.
    pub fn change_machine(&self) -> &Self {
        self.machine.update(|machine| machine + 1);
        self
    }

    /// A path in the folder that is searched for secrets.
    pub fn kept(&self, name: &str) -> PathBuf {
        self.project.scratch("kept").join(name)
    }

    pub fn home(&self) -> PathBuf {
        self.kept(&format!("home-{}", self.machine.get()))
    }

    pub fn command(&self, line: &str) -> Command {
        // The tests may run under nohup, and an ignored signal is inherited.
        let mut command = self.project.program("/usr/bin/env");
        command.args(["--default-signal=HUP", env!("CARGO_BIN_EXE_windlass")]).args(line.split_whitespace());
        command.arg("-v").env("WINDLASS_HOME", self.home());
        command
    }

    pub fn spawn(&self, command: &mut Command) -> Running {
        self.commands.update(|commands| commands + 1);
        Running::start(command, self.kept(&format!("command-{}", self.commands.get())))
    }

    pub fn start(&self, line: &str) -> Running {
        self.spawn(&mut self.command(line))
    }

    pub fn run(&self, line: &str) -> Ran {
        self.start(line).finish()
    }

    /// The API path of something in the stack's namespace, such as `secrets/login`.
    pub fn path(&self, object: &str) -> String {
        let (root, _) = KINDS.iter().find(|(_, collection)| object.starts_with(collection)).unwrap();
        format!("/{root}/namespaces/{}/{object}", self.name)
    }

    pub fn lease_path(&self) -> String {
        self.path(&format!("leases/windlass-{}", self.name))
    }

    /// All that exists in both APIs, read without windlass.
    pub fn live(&self) -> BTreeSet<String> {
        let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
        let mut live = BTreeSet::new();
        for path in ["vmwareAdminClusters", "vmwareClusters", POOLS] {
            let collection = path.rsplit('/').next().unwrap();
            for resource in items(&self.google.get(path)[collection]) {
                let name = resource["name"].as_str().unwrap().rsplit('/').next().unwrap();
                live.insert(version::describe(collection, name, &resource));
            }
        }
        for (_, collection) in KINDS {
            for object in items(&self.cluster.get(&self.path(collection)).unwrap()["items"]) {
                let name = object["metadata"]["name"].as_str().unwrap().replace(&format!("-{}", self.name), "");
                live.insert(version::describe(collection, &name, &object));
            }
        }
        live.remove("configmaps/kube-root-ca.crt");
        // A part of a revision may be there as long as the inventory names it.
        let inventory = self.cluster.get(&self.path(&format!("configmaps/windlass-{}", self.name))).unwrap_or_default();
        let index: Value = serde_json::from_str(inventory["data"]["revisions"].as_str().unwrap_or("{}")).unwrap();
        for revision in items(&index["revisions"]) {
            live.remove(&format!("configmaps/windlass.revision.{}", revision["resources"]));
            live.remove(&format!("secrets/windlass.secrets.{}.{}", self.name, revision["secrets"][&self.name]));
        }
        live
    }

    /// Exactly this version is live, and a plan of it is empty.
    #[track_caller]
    pub fn assert_is(&self, version: Version) {
        let (live, expected) = (self.live(), version.expected());
        let (extra, missing): (Vec<_>, Vec<_>) =
            (live.difference(&expected).collect(), expected.difference(&live).collect());
        assert!(live == expected, "{version:?} has {extra:?} and lacks {missing:?}");
        self.run(&format!("plan --detailed-exitcode {}", self.checkout(version))).succeeds();
    }

    #[track_caller]
    pub fn assert_is_destroyed(&self) {
        assert_eq!(self.live(), BTreeSet::new());
        assert_eq!(self.cluster.get(&format!("/api/v1/namespaces/{}", self.name)).is_none(), self.declares_home);
        self.run("plan --destroy --detailed-exitcode").succeeds();
    }

    /// Does some work, and fails if Google's API accepted any write twice during it.
    #[track_caller]
    pub fn without_duplicates(&self, work: impl FnOnce()) {
        let before = self.google.writes().len();
        work();
        let writes = self.google.writes().split_off(before);
        assert_eq!(writes.iter().collect::<BTreeSet<_>>().len(), writes.len(), "a duplicate is among {writes:?}");
    }

    /// The writes that were sent to either API since the last call.
    pub fn take_writes(&self) -> Vec<String> {
        let requests = self.google_proxy.take_requests().into_iter().chain(self.kube_proxy.take_requests());
        requests.filter(is_write).map(|request| format!("{} {}", request.method, request.target)).collect()
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        if !std::thread::panicking() {
            leaks::assert_none(&self.kept(""), &[leaks::MARKER, &self.user.token]);
        }
    }
}

/// Whether a request is meant to change something.
pub fn is_write(request: &ProxiedRequest) -> bool {
    let only_asks =
        ["dryRun=", "validateOnly=", "reviews", ":queryVersionConfig"].iter().any(|word| request.target.contains(word));
    request.method != "GET" && !only_asks && !request.body.contains(r#""validateOnly":true"#)
}

/// Whether a request writes with this method to a path that has this text.
pub fn writes(method: &'static str, text: &'static str) -> impl Fn(&ProxiedRequest) -> bool + Send + Copy {
    move |request| is_write(request) && request.method == method && request.target.contains(text)
}

/// Whether a request has been made to fail.
pub fn has_faulted(proxy: &FaultProxy) -> bool {
    proxy.requests().iter().any(|request| request.fault.is_some())
}
