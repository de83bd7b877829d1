//! The descriptions inside the binary, which `cargo xtask catalog` regenerates. Each is unpacked on first use.

use std::sync::LazyLock;

use crate::api::Api;
use crate::served::KubeVersion;

static KUBERNETES_1_17: LazyLock<Api> = LazyLock::new(|| unpack(include_bytes!("../data/kubernetes-1.17.bin")));
static KUBERNETES_1_21: LazyLock<Api> = LazyLock::new(|| unpack(include_bytes!("../data/kubernetes-1.21.bin")));
static KUBERNETES_1_34: LazyLock<Api> = LazyLock::new(|| unpack(include_bytes!("../data/kubernetes-1.34.bin")));
static GKE_ON_PREM: LazyLock<Api> = LazyLock::new(|| unpack(include_bytes!("../data/gkeonprem-v1.bin")));

fn unpack(packed: &[u8]) -> Api {
    Api::unpack(packed).expect("built-in data matches the model")
}

/// The built-in description that stands for this minor: see [`KubeVersion::schema_version`].
pub fn kubernetes(version: KubeVersion) -> &'static Api {
    match version.schema_version().minor() {
        17 => &KUBERNETES_1_17,
        21 => &KUBERNETES_1_21,
        _ => &KUBERNETES_1_34,
    }
}

/// The GKE On-Prem API, version 1.
pub fn gke_on_prem() -> &'static Api {
    &GKE_ON_PREM
}
