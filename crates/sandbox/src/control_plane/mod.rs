//! A real Kubernetes control plane on loopback, which needs no root and never dials out.

mod api;
mod credentials;
mod flags;
mod processes;

use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::time::Duration;

pub use api::Api;
use credentials::Credentials;
pub(crate) use credentials::random_token;
pub use credentials::{Rights, User, kubeconfig};
use processes::Group;
pub(crate) use processes::end_leftovers;

use crate::install::Programs;
use crate::{Error, Upstream, private_files};

const API_SERVER: &str = "kube-apiserver";
const CONTROLLER_MANAGER: &str = "kube-controller-manager";
/// Generous, since many control planes may be starting on a small machine.
const START_TIMEOUT: Duration = Duration::from_secs(300);

/// What a control plane is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// A user's rehearsal: its data is synced to disk, and admission webhooks are ignored.
    Sandbox,
    /// Tests: nothing is synced, requests go to `audit.log`, and a Pod needs no ServiceAccount.
    Test,
}

/// Which programs run beside etcd and the API server.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Components {
    /// None.
    ApiServer,
    /// The controller manager.
    Controllers,
    /// The controller manager and the scheduler.
    All,
}

/// How to start a control plane.
#[derive(Clone)]
pub struct Options {
    /// The name of its kubeconfig context.
    pub name: String,
    /// Holds its data, credentials and logs. A later start in the same folder resumes it, on the same port if free.
    pub folder: PathBuf,
    /// The programs to run.
    pub programs: Programs,
    /// What it is for.
    pub purpose: Purpose,
    /// Which programs run.
    pub components: Components,
    /// Users to know beside `admin`.
    pub users: Vec<User>,
}

/// A running control plane. Its processes end when it is dropped, or when this process ends in any way.
///
/// Its folder has `kubeconfig`, `ca.crt`, and the client certificate `admin.crt` with `admin.key`.
pub struct ControlPlane {
    group: Group,
    server: Upstream,
    credentials: Credentials,
}

impl ControlPlane {
    /// Starts the programs, and waits until the API server and the controllers work.
    pub async fn start(options: &Options) -> Result<Self, Error> {
        private_files::create_dir(&options.folder)?;
        let minor = minor_version(&options.programs.kubernetes.join(API_SERVER)).await?;
        let mut attempts = 0;
        loop {
            attempts += 1;
            match Self::start_once(options, minor).await {
                // Someone took the port between our look at it and the server's start.
                Err(Error::Start { reason, .. }) if reason.contains("address already in use") && attempts < 5 => {}
                result => return result,
            }
        }
    }

    async fn start_once(options: &Options, minor: u32) -> Result<Self, Error> {
        let group = Group::new(&options.folder).await?;
        let credentials = Credentials::open(&options.folder)?;
        let port = choose_port(&options.folder)?;
        let server = Upstream::new(&format!("https://127.0.0.1:{port}"), Some(&credentials.authority))?;
        let mut plane = Self { group, server, credentials };
        plane.write_configuration(options, minor)?;
        match plane.run_programs(options, minor, port).await {
            Ok(()) => Ok(plane),
            Err(error) => {
                plane.stop().await;
                Err(error)
            }
        }
    }

    fn write_configuration(&self, options: &Options, minor: u32) -> Result<(), Error> {
        let file = |name| options.folder.join(name);
        let Credentials { authority, admin, system } = &self.credentials;
        private_files::write(&file("tokens.csv"), self.credentials.token_file(&options.users))?;
        private_files::write_json(&file("egress.json"), &flags::egress(minor, self.url()))?;
        private_files::write_json(&file("audit-policy.json"), &flags::audit_policy())?;
        for (name, user) in [("kubeconfig", admin), ("system.kubeconfig", system)] {
            private_files::write_json(&file(name), &kubeconfig(&options.name, self.url(), authority, &user.token))?;
        }
        Ok(())
    }

    async fn run_programs(&mut self, options: &Options, minor: u32, port: u16) -> Result<(), Error> {
        let Programs { etcd, kubernetes } = &options.programs;
        // etcd will not replace the sockets that it left when it was killed.
        for socket in [flags::ETCD_SOCKET, flags::PEER_SOCKET] {
            private_files::remove_file(&options.folder.join(socket))?;
        }
        self.group.spawn(etcd, "etcd", &flags::etcd(options))?;
        self.group.spawn(kubernetes, API_SERVER, &flags::api_server(options, minor, port))?;
        self.wait_for(API_SERVER, &["/readyz", "/api/v1/namespaces/default", "/api/v1/namespaces/kube-system"]).await?;
        if options.components >= Components::All {
            self.group.spawn(kubernetes, "kube-scheduler", &flags::scheduler(minor))?;
        }
        if options.components >= Components::Controllers {
            self.group.spawn(kubernetes, CONTROLLER_MANAGER, &flags::controller_manager(minor))?;
            self.wait_for(CONTROLLER_MANAGER, &["/api/v1/namespaces/default/serviceaccounts/default"]).await?;
        }
        Ok(())
    }

    /// Waits until each of `paths` can be read, which shows that `program` works.
    async fn wait_for(&mut self, program: &'static str, paths: &[&str]) -> Result<(), Error> {
        let api = self.api();
        let answers = async {
            for path in paths {
                while api.get(path).await.is_err() {
                    tokio::time::sleep(Duration::from_millis(100)).await;
                }
            }
        };
        let (program, reason) = tokio::select! {
            () = answers => return Ok(()),
            () = tokio::time::sleep(START_TIMEOUT) => (program, format!("no answer in {} s", START_TIMEOUT.as_secs())),
            (program, status) = self.group.first_exit() => {
                let status = status.map_or("it ended".into(), |status| status.to_string());
                let said = private_files::last_line(&self.group.log(program));
                (program, said.map_or_else(|| status.clone(), |said| format!("{status}: {said}")))
            }
        };
        Err(Error::Start { program: program.into(), reason, log: self.group.log(program) })
    }

    /// The API server's URL.
    pub fn url(&self) -> &str {
        self.server.url()
    }

    /// The certificate, in PEM, that signs the API server's.
    pub fn authority(&self) -> &str {
        &self.credentials.authority
    }

    /// The user `admin`, who has every right.
    pub fn admin(&self) -> &User {
        &self.credentials.admin
    }

    /// A client whose requests stay out of the audit log.
    pub fn api(&self) -> Api {
        Api::new(self.server.clone(), &self.credentials.system.token)
    }

    /// The API server, for passing requests on to.
    pub(crate) fn server(&self) -> &Upstream {
        &self.server
    }

    /// Waits until any of the processes ends.
    pub(crate) async fn broken(&mut self) {
        self.group.first_exit().await;
    }

    /// Ends the processes and waits until they are gone. The data stays.
    pub async fn stop(mut self) {
        self.group.kill().await;
    }
}

/// The port of the last start if it is free, or else a new one.
///
/// New ones lie below the range that systems hand out to clients, so they are likely to stay free between starts.
fn choose_port(folder: &Path) -> Result<u16, Error> {
    let file = folder.join("port");
    let mut port = private_files::read_json(&file).ok().flatten().unwrap_or_else(|| fastrand::u16(20_000..30_000));
    let mut attempts = 0;
    while let Err(cause) = TcpListener::bind((Ipv4Addr::LOCALHOST, port)) {
        attempts += 1;
        if attempts == 100 {
            return Err(Error::Listen { address: (Ipv4Addr::LOCALHOST, port).into(), cause });
        }
        port = fastrand::u16(20_000..30_000);
    }
    private_files::write_json(&file, &port)?;
    Ok(port)
}

/// Asks the API server for its minor version, on which the flags depend.
async fn minor_version(program: &Path) -> Result<u32, Error> {
    let output = tokio::process::Command::new(program).arg("--version").output().await;
    let output = output.map_err(Error::file("run", program))?;
    let text = String::from_utf8_lossy(&output.stdout);
    let minor = text.split('.').nth(1).and_then(|minor| minor.parse().ok());
    minor.ok_or_else(|| {
        Error::file("read the version of", program)(std::io::Error::other(format!("it printed {text:?}")))
    })
}
