//! The planner and the executor, on a provider in memory that can be made to fail.

#![expect(clippy::unwrap_used, reason = "a helper of tests should panic where it fails")]

mod behaviour;
mod properties;
mod world;
