//! The agent: `apply` in a loop. What may be written where is for the driver to say, and nothing here has a rule on it.
//!
//! The loop ([`agent`]) follows a [`source`], and puts what comes of each [`cycle`] on a [`board`]. The [`page`] and the
//! [`metrics`] only read that board, so no request to the [`server`] can make the agent write.

mod agent;
mod board;
mod cycle;
mod folder;
mod inspection;
mod metrics;
mod page;
mod schedule;
mod server;
mod source;
mod webhook;

pub use agent::{Agent, Orders};
pub use server::Server;
pub use source::Source;
pub use webhook::Webhook;
