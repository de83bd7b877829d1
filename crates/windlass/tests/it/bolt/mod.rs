//! The tasks, through Bolt's protocol and against real API servers, and the module that holds them.

mod caller;
mod engine;
mod faults;
mod general;
mod installed;
mod module;
mod named;
mod puppet;
mod sweep;
