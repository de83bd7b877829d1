//! End-to-end tests: the real binary against real API servers.

#![expect(clippy::unwrap_used, reason = "a helper of tests should panic where it fails")]

mod bolt;
mod call;
mod catalogue;
mod connecting;
mod effects;
mod export_objects;
mod gke;
mod harness;
mod import;
mod kubernetes;
mod planted;
mod reading;
mod reliability;
mod rollouts;
mod sandbox;
mod scale;
mod secrecy;
mod serve;
mod sources;
mod stack;
mod swamp;
mod waiting;
