//! `windlass serve`, with real git and real API servers.

mod bounds;
mod connections;
mod example;
mod following;
mod page;
pub mod rig;
mod rollouts;
mod soak;
