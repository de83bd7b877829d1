//! What can go wrong in the sandbox, and what to do about it.

use std::io;
use std::path::{Path, PathBuf};

/// A failure of the installer, a control plane or the background process.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A file or a program could not be used.
    #[error("cannot {action} {}: {cause}", path.display())]
    File {
        /// What was tried, such as `write`.
        action: &'static str,
        /// The file or program.
        path: PathBuf,
        /// The system's reason.
        cause: io::Error,
    },
    /// No build of the control plane is pinned for this machine.
    #[error(
        "the sandbox has no Kubernetes build to download for {0}; set WINDLASS_SANDBOX_BIN to a folder of its programs"
    )]
    UnsupportedPlatform(String),
    /// The folder of programs lacks one.
    #[error("WINDLASS_SANDBOX_BIN has no program {}", .0.display())]
    MissingProgram(PathBuf),
    /// A package could not be fetched, or is not the pinned one.
    #[error("cannot download {package}: {reason}")]
    Download {
        /// The package's file name.
        package: &'static str,
        /// Why not.
        reason: String,
    },
    /// A port on loopback could not be opened.
    #[error("cannot listen on {address}: {cause}")]
    Listen {
        /// The address that was tried.
        address: std::net::SocketAddr,
        /// The system's reason.
        cause: io::Error,
    },
    /// Keys or certificates could not be made.
    #[error("cannot generate the sandbox's credentials: {0}")]
    Credentials(String),
    /// A program ended, or never answered.
    #[error("{program} did not start: {reason}")]
    Start {
        /// The program's name.
        program: String,
        /// How it ended, or the last line of its log.
        reason: String,
        /// Its whole log.
        log: PathBuf,
    },
    /// A request to one of the sandbox's own servers got no answer.
    #[error("no answer from the sandbox: {0}")]
    Unreachable(String),
    /// An API server refused a request.
    #[error("the sandbox's API server answered {status}: {message}")]
    Refused {
        /// The HTTP status.
        status: u16,
        /// The server's reason.
        message: String,
    },
    /// The emulator cannot run.
    #[error(transparent)]
    Emulator(#[from] crate::gke::Error),
    /// A later release wrote the sandbox's files.
    #[error("the sandbox in {} is from a newer windlass", .0.display())]
    NewerFormat(PathBuf),
    /// The background process could not do what was asked.
    #[error("{message}")]
    Failed {
        /// What is wrong.
        message: String,
        /// What to do next.
        hint: Option<String>,
    },
}

impl Error {
    /// What the user can do next.
    pub fn hint(&self) -> Option<String> {
        const PROGRAMS: &str = "etcd, kube-apiserver, kube-controller-manager and kube-scheduler";
        match self {
            Self::UnsupportedPlatform(_) | Self::MissingProgram(_) => Some(format!("the folder must hold {PROGRAMS}")),
            Self::Download { .. } => Some(format!(
                "check the network and HTTPS_PROXY, or set WINDLASS_SANDBOX_BIN to a folder with {PROGRAMS}"
            )),
            Self::File { .. } => Some("check its permissions and the free space, or set WINDLASS_HOME".into()),
            Self::Listen { .. } => Some("choose another port, or port 0 for any free one".into()),
            Self::Start { log, .. } => {
                Some(format!("its log is {}; `windlass sandbox down --purge` starts afresh", log.display()))
            }
            Self::Unreachable(_) | Self::Refused { .. } => {
                Some("run the command again, which restarts a sandbox that has died".into())
            }
            Self::NewerFormat(_) => {
                Some("upgrade windlass, or start afresh with `windlass sandbox down --purge`".into())
            }
            Self::Failed { hint, .. } => hint.clone(),
            Self::Credentials(_) | Self::Emulator(_) => None,
        }
    }

    /// For `map_err`: says what was being done to which file.
    pub(crate) fn file(action: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self + use<> {
        let path = path.to_owned();
        move |cause| Self::File { action, path, cause }
    }
}

impl From<windlass_programs::Error> for Error {
    fn from(error: windlass_programs::Error) -> Self {
        match error {
            windlass_programs::Error::File { action, path, cause } => Self::File { action, path, cause },
            windlass_programs::Error::UnsupportedPlatform(platform) => Self::UnsupportedPlatform(platform),
            windlass_programs::Error::Download { package, reason } => Self::Download { package, reason },
        }
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        Self::Unreachable(root_cause(&error))
    }
}

impl From<rcgen::Error> for Error {
    fn from(error: rcgen::Error) -> Self {
        Self::Credentials(error.to_string())
    }
}

/// The innermost reason: an HTTP client's outer errors only say that a request failed.
pub(crate) fn root_cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
