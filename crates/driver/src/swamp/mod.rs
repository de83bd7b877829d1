//! swamp's workflows and daily commands. The `swamp` crate has their rules, and this joins it to the store and to `run`.

pub mod data;
mod host;
pub mod validate;
pub mod workflow;
