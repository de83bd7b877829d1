//! Whether an object is ready, waiting until it is ready or gone, and saying why it is not.
//!
//! The verdict is a pure function of the object, after the kstatus conventions. A [`Waiter`] applies it to what one
//! watch per kind delivers, and asks about Pods and events only when something is stuck.

mod claims;
mod deletion;
mod diagnosis;
mod feed;
mod follower;
mod health;
mod verdict;
mod waiter;
mod workloads;

pub use self::follower::Subject;
pub use self::verdict::needs_wait;
pub use self::waiter::Waiter;
