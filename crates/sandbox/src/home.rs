//! The sandbox's folder, through which commands and the background process find each other.

use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::control_plane::random_token;
use crate::install::Programs;
use crate::{Error, private_files};

/// The version of the folder's layout and of every file in it that has none of its own.
const FORMAT: u32 = 1;

/// How the sandbox behaves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SandboxSettings {
    /// The least time that a GKE On-Prem operation takes.
    pub operation_time: Duration,
    /// What Connect Gateway allows.
    pub quota: Quota,
}

impl Default for SandboxSettings {
    fn default() -> Self {
        Self { operation_time: Duration::from_secs(2), quota: Quota::default() }
    }
}

/// Connect Gateway's limits, for all clusters together. By default there are none.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Quota {
    /// Requests in any one minute.
    pub requests_per_minute: Option<u32>,
    /// Watches and followed logs that are open at once.
    pub streams: Option<u32>,
}

/// What the background process is started with. It outlasts a kill, but not `down`.
#[derive(Serialize, Deserialize)]
pub(crate) struct Launch {
    pub programs: Programs,
    pub settings: SandboxSettings,
}

/// What stays the same between starts, so that a shell's exports remain good.
#[derive(Serialize, Deserialize)]
pub(crate) struct Identity {
    format: u32,
    pub token: String,
    pub port: u16,
}

/// The background process's description of itself, which it writes into its lock file.
#[derive(Serialize, Deserialize)]
pub(crate) struct Presence {
    pub pid: u32,
    pub url: String,
    pub token: String,
    pub release: String,
}

#[derive(Clone, Debug)]
pub(crate) struct Home(PathBuf);

impl Home {
    pub fn new(folder: &Path) -> Result<Self, Error> {
        std::path::absolute(folder).map(Self).map_err(Error::file("find", folder))
    }

    pub fn folder(&self) -> &Path {
        &self.0
    }

    /// Held by a command while it starts or stops the background process.
    pub fn command_lock(&self) -> PathBuf {
        self.0.join("command.lock")
    }

    /// Held by the background process for as long as it lives.
    pub fn daemon_lock(&self) -> PathBuf {
        self.0.join("daemon.lock")
    }

    pub fn log(&self) -> PathBuf {
        self.0.join("daemon.log")
    }

    pub fn launch_file(&self) -> PathBuf {
        self.0.join("launch.json")
    }

    pub fn identity_file(&self) -> PathBuf {
        self.0.join("sandbox.json")
    }

    pub fn emulator_file(&self) -> PathBuf {
        self.0.join("gke.json")
    }

    pub fn clusters(&self) -> PathBuf {
        self.0.join("clusters")
    }

    /// The folder of each control plane, running or not.
    pub fn cluster_folders(&self) -> Vec<PathBuf> {
        let entries = std::fs::read_dir(self.clusters()).into_iter().flatten().flatten();
        entries.map(|entry| entry.path()).filter(|path| path.is_dir()).collect()
    }

    /// The saved identity, or a new one with no port yet.
    pub fn identity(&self) -> Result<Identity, Error> {
        #[derive(Deserialize)]
        struct Versioned {
            format: u32,
        }
        let path = self.identity_file();
        if private_files::read_json(&path)?.is_some_and(|Versioned { format }| format > FORMAT) {
            return Err(Error::NewerFormat(self.0.clone()));
        }
        match private_files::read_json(&path)? {
            Some(identity) => Ok(identity),
            None => Ok(Identity { format: FORMAT, token: random_token()?, port: 0 }),
        }
    }

    /// The background process, if one lives and has announced itself. A dead one's file is never believed.
    pub fn presence(&self) -> Result<Option<Presence>, Error> {
        let path = self.daemon_lock();
        let file = match File::open(&path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
            opened => opened.map_err(Error::file("open", &path))?,
        };
        match file.try_lock_shared() {
            Ok(()) => Ok(None),
            Err(TryLockError::WouldBlock) => Ok(serde_json::from_reader(io::BufReader::new(file)).ok()),
            Err(TryLockError::Error(error)) => Err(Error::file("lock", &path)(error)),
        }
    }
}
