//! The GKE On-Prem emulator, over HTTP.

mod alternatives;
mod client;
mod every_method;
mod failures;
mod lifecycle;
mod listing;
mod machines;
mod operations;
mod recorded;
mod requests;
mod restarts;
mod samples;
mod updates;
mod versions;
