//! Real control planes and fault injection for the tests.
//!
//! Every call blocks and works from `#[test]` and `#[tokio::test]` alike. Failures panic, as befits a test.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.

mod audit;
mod browser;
mod cluster;
mod programs;
mod proxy;
mod runtime;
mod transcript;

pub use audit::{AuditEntry, AuditMark};
pub use browser::Browser;
pub use cluster::{Cluster, Identity, cluster, cluster_at, cluster_with_nodes, second_cluster_with_nodes};
pub use programs::{Version, kubectl_path, sandbox_bin};
pub use proxy::{Fault, FaultProxy, ProxiedRequest};
pub use runtime::eventually;
pub use transcript::steady;
