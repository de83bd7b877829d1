//! Finds the control plane's programs, or installs conda-forge's builds of them.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
pub use windlass_programs::{Download, OnProgress, Package};

use crate::Error;

/// The Kubernetes release of the sandbox's clusters.
pub const KUBERNETES: Package = Package {
    file: "kubernetes-server-1.34.3-h6950dcc_0.conda",
    sha256: "631a0431adb3dde7c9599b4dc0f8b8b2c53d2c7bb3b1dc558f66adef0024c907",
    size: 62_080_794,
    programs: &["kube-apiserver", "kube-controller-manager", "kube-scheduler"],
};

const ETCD: Package = Package {
    file: "etcd-3.4.16-ha8f183a_0.tar.bz2",
    sha256: "0ecaf7feef2caa0eb0d9f7fb5054c40a54d269167020ec870f8697617361e8a4",
    size: 23_939_076,
    programs: &["etcd"],
};

/// Where a control plane's programs are.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Programs {
    /// The folder that holds `etcd`.
    pub etcd: PathBuf,
    /// The folder that holds the API server, the controller manager and the scheduler.
    pub kubernetes: PathBuf,
}

impl Programs {
    /// The user's own programs, all in one folder.
    pub fn in_folder(folder: &Path) -> Result<Self, Error> {
        let folder = std::path::absolute(folder).map_err(Error::file("find", folder))?;
        let mut programs = ETCD.programs.iter().chain(KUBERNETES.programs).map(|name| folder.join(name));
        match programs.find(|program| !program.is_file()) {
            Some(missing) => Err(Error::MissingProgram(missing)),
            None => Ok(Self { etcd: folder.clone(), kubernetes: folder }),
        }
    }

    /// Installs etcd and a Kubernetes release into `cache`, unless they are there.
    pub async fn install(cache: &Path, kubernetes: &Package, progress: OnProgress<'_>) -> Result<Self, Error> {
        let (etcd, kubernetes) = tokio::try_join!(ETCD.install(cache, progress), kubernetes.install(cache, progress))?;
        Ok(Self { etcd, kubernetes })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_folder_that_lacks_a_program_names_it() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("etcd"), "").unwrap();
        assert!(Programs::in_folder(folder.path()).unwrap_err().to_string().ends_with("kube-apiserver"));
    }
}
