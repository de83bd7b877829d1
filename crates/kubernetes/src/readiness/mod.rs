//! Whether an object is ready, waiting until it is ready or gone, and saying why it is not.
//!
//! The verdict is a pure function of the object, by its kind's row in `rules`. A [`Waiter`] applies it to what one
//! watch per kind delivers, and asks about Pods and events only when something is stuck.

mod claims;
mod conditions;
mod deletion;
mod diagnosis;
mod feed;
mod first_report;
mod follower;
mod health;
mod rules;
mod verdict;
mod waiter;
mod workloads;

pub use self::first_report::FOR_A_PREREQUISITE;
pub use self::follower::Subject;
pub use self::rules::{HealthCondition, HealthRule};
pub use self::waiter::{Patience, Readiness, Waiter};
pub use self::workloads::has_worked;
