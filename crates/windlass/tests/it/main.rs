//! End-to-end tests: the real binary against real API servers.

#![expect(clippy::unwrap_used, reason = "a helper of tests should panic where it fails")]

mod bolt;
mod call;
mod catalogue;
mod connecting;
mod export_objects;
mod gke;
mod harness;
mod import;
mod kubernetes;
mod planted;
mod reliability;
mod sandbox;
mod secrecy;
mod sources;
mod stack;
mod waiting;
