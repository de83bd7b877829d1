//! A stack's life through the binary: first steps, whole sites, fleets, saved plans and history.

mod charts;
mod composition;
mod edge_site;
mod first_steps;
mod fleet;
mod guides;
mod history;
mod limits;
mod narrowing;
mod references;
mod rollback;
pub mod samples;
mod saved_plans;
mod sources;
mod wrong_place;
