//! The flags that choose which API descriptions to look in.

use clap::Args;
use windlass_catalog::KubeVersion;
use windlass_driver::catalog::Lookup;

#[derive(Args, Clone, Copy)]
pub struct LookupFlags {
    /// The Kubernetes minor to describe, from 1.17 on [default: 1.34]
    #[arg(long, value_name = "VERSION", conflicts_with = "live")]
    kube_version: Option<KubeVersion>,
    /// Ask the cluster, which also knows its custom resources and describes each field in words
    #[arg(long)]
    live: bool,
}

impl From<LookupFlags> for Lookup {
    fn from(flags: LookupFlags) -> Self {
        Self { version: flags.kube_version, live: flags.live }
    }
}
