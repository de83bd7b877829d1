//! Joins files, providers and the store: one module per verb. It prints nothing.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.

mod blueprint;
pub mod call;
pub mod catalog;
mod charts;
mod converge;
pub mod doctor;
mod effects;
pub mod export;
mod files;
mod fleet;
pub mod history;
mod home;
mod lock;
mod report;
pub mod run;
mod session;
mod site;
mod sites;
pub mod stacks;
pub mod status;
pub mod swamp;
mod validate;
pub mod versions;

pub use blueprint::Narrowing;
pub use converge::{ApplyOptions, Commit, Mode, PlanOptions, Review, RolloutOptions, apply, plan};
pub use files::Files;
pub use home::Home;
pub use lock::{Locking, lock};
pub use report::{Report, ReportedChange, ReportedDrift, ReportedEffect};
pub use session::*;
use sites::SiteName;
pub use sites::{ReportedSite, SiteState};
pub use validate::{Rendering, Validation, render, validate};
pub use windlass_google::{ClientSettings, Defaults};
pub use windlass_kube_client::ConnectOptions;
pub use windlass_sources::Update;
pub use windlass_stack::Confinement;
