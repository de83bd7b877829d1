//! The API server that everything is measured on, near and far.

use std::cell::Cell;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::Result;
use tempfile::TempDir;
use windlass_testkit::{AuditEntry, Cluster, Identity};

use super::delay;
use super::measure::Usage;
use super::stack::Stack;

pub const APPLY: [&str; 3] = ["apply", "--yes", "--no-wait"];
pub const PLAN: [&str; 2] = ["plan", "--detailed-exitcode"];

/// The server at one distance.
pub struct Route {
    pub name: &'static str,
    pub url: String,
    pub kubeconfig: PathBuf,
}

pub struct Lab {
    pub binary: PathBuf,
    pub cluster: Cluster,
    pub user: Identity,
    /// On loopback, and one round trip away.
    pub routes: [Route; 2],
    folder: TempDir,
    serial: Cell<usize>,
}

/// [`Lab::observe`], on any cluster.
pub fn observe(cluster: &Cluster, user: &Identity, command: &Command) -> Result<(Usage, Vec<AuditEntry>)> {
    let mark = cluster.audit_mark();
    Ok((Usage::of(command)?, cluster.requests_since(mark, &user.name)))
}

impl Lab {
    /// Starts an API server with no controllers, so that only the measured tool makes it work.
    pub fn start(binary: PathBuf) -> Result<Self> {
        let (cluster, folder) =
            (Cluster::start_without_controllers(windlass_testkit::Version::V1_34), tempfile::tempdir()?);
        let user = cluster.new_admin();
        let near = Route { name: "loopback", url: cluster.url().into(), kubeconfig: user.kubeconfig.clone() };
        let far = Route { name: "20 ms", url: delay::far_from(cluster.url())?, kubeconfig: folder.path().join("far") };
        std::fs::write(&far.kubeconfig, std::fs::read_to_string(&near.kubeconfig)?.replace(&near.url, &far.url))?;
        Ok(Self { binary, cluster, user, routes: [near, far], folder, serial: Cell::new(0) })
    }

    /// A path that nothing has used.
    pub fn scratch(&self) -> PathBuf {
        self.folder.path().join(format!("s{}", self.serial.replace(self.serial.get() + 1)))
    }

    /// A stack whose Namespaces are new.
    pub fn stack(&self, size: usize) -> Result<Stack> {
        Stack::generate(self.folder.path(), &format!("b{}", self.serial.replace(self.serial.get() + 1)), size)
    }

    /// windlass with an empty home, as on a CI runner.
    pub fn windlass(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(&self.binary);
        command.args(arguments).env("WINDLASS_HOME", self.scratch());
        command
    }

    pub fn windlass_on(&self, route: &Route, arguments: &[&str], name: &str, folder: &Path) -> Command {
        let mut command = self.windlass(arguments);
        command.arg(folder).args(["--stack", name]).env("KUBECONFIG", &route.kubeconfig);
        command
    }

    /// kubectl keeps its cache of discovery between runs, which is in its favour.
    pub fn kubectl(&self, route: &Route, arguments: &[&str]) -> Command {
        let mut command = Command::new(windlass_testkit::kubectl_path());
        command
            .args(arguments)
            .env("KUBECONFIG", &route.kubeconfig)
            .env("KUBECACHEDIR", self.folder.path().join("kubectl"));
        command
    }

    /// What a command takes, and what it asks of the server, by its audit log.
    pub fn observe(&self, command: &Command) -> Result<(Usage, Vec<AuditEntry>)> {
        observe(&self.cluster, &self.user, command)
    }

    /// Removes a stack's objects, so that the next tool finds the server as this one did.
    pub fn clear(&self, stack: &Stack) -> Result<()> {
        let collections: BTreeSet<_> = stack.objects.iter().map(|object| object.collection.as_str()).collect();
        for collection in collections.into_iter().filter(|collection| !collection.ends_with("/namespaces")) {
            self.cluster.request("DELETE", collection, None)?;
        }
        // Where Helm keeps its releases.
        self.cluster.request("DELETE", "/api/v1/namespaces/default/secrets", None)?;
        Ok(())
    }
}
