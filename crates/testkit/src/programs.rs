//! The programs that tests run, installed on first use into the user's cache.

use std::path::PathBuf;

use etcetera::BaseStrategy;
use windlass_sandbox::install::{KUBERNETES, Package, Programs};

use crate::runtime::wait;

/// A Kubernetes release that tests can run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    /// 1.17.5, with every API that it has turned on.
    V1_17,
    /// 1.21.2, with every API that it has turned on.
    V1_21,
    /// 1.34.3, or whatever `WINDLASS_SANDBOX_BIN` holds.
    V1_34,
}

const KUBERNETES_1_17: Package = Package {
    file: "kubernetes-server-1.17.5-haa36a5b_0.tar.bz2",
    sha256: "9f492349206901f06a84aa00186a696cbbf32e58ddf05536b09738fd761dcf7c",
    size: 62_348_692,
    ..KUBERNETES
};

const KUBERNETES_1_21: Package = Package {
    file: "kubernetes-server-1.21.2-h77c71de_0.tar.bz2",
    sha256: "2fa5773051e42b38df8ef9a20485ebbe5920e1ce3789e38568b7121766a13005",
    size: 73_965_196,
    ..KUBERNETES
};

const KUBECTL: Package = Package {
    file: "kubernetes-client-1.34.3-h6950dcc_0.conda",
    sha256: "1d64241b9bc5bd6513094543b98e19ce80918b9df392cee6e001aebaafadcc8e",
    size: 26_335_888,
    programs: &["kubectl"],
};

impl Version {
    pub(crate) fn programs(self) -> Programs {
        let package = match (self, own_folder()) {
            (Self::V1_17, _) => KUBERNETES_1_17,
            (Self::V1_21, _) => KUBERNETES_1_21,
            (Self::V1_34, None) => KUBERNETES,
            (Self::V1_34, Some(folder)) => return Programs::in_folder(&folder).expect("the folder is complete"),
        };
        wait(async move { Programs::install(&cache(), &package, &|_| ()).await }).expect("Kubernetes installs")
    }
}

fn cache() -> PathBuf {
    etcetera::choose_base_strategy().expect("the user has a home").cache_dir().join("windlass/programs")
}

fn own_folder() -> Option<PathBuf> {
    std::env::var_os("WINDLASS_SANDBOX_BIN").filter(|folder| !folder.is_empty()).map(PathBuf::from)
}

/// The path of kubectl 1.34.3, or of the one in `WINDLASS_SANDBOX_BIN`. It is alone in its folder, which suits `PATH`.
pub fn kubectl_path() -> PathBuf {
    own_folder().map(|folder| folder.join("kubectl")).filter(|own| own.is_file()).unwrap_or_else(|| {
        wait(async { KUBECTL.install(&cache(), &|_| ()).await }).expect("kubectl installs").join("kubectl")
    })
}

/// A folder for `WINDLASS_SANDBOX_BIN`, so that a sandbox in a temporary home downloads nothing.
pub fn sandbox_bin() -> PathBuf {
    own_folder().unwrap_or_else(|| {
        let Programs { etcd, kubernetes } = Version::V1_34.programs();
        match std::os::unix::fs::symlink(etcd.join("etcd"), kubernetes.join("etcd")) {
            Err(error) if error.kind() != std::io::ErrorKind::AlreadyExists => panic!("cannot link etcd: {error}"),
            _ => kubernetes,
        }
    })
}
