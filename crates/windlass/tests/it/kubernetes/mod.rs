//! The Kubernetes provider, through the binary: one file for each kind of trap.

mod adoption;
mod data_loss;
mod drift;
mod guarantee;
mod hooks;
pub mod lab;
mod locking;
mod old_servers;
mod ordering;
mod proxies;
mod pruning;
mod races;
mod rejections;
mod removal_order;
mod replacing;
mod rights;
mod secrets;
mod shared_corpus;
mod sharing;
mod truth;
mod unblocking;
mod unread_files;
