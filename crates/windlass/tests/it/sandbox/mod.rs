//! `windlass sandbox`, with real processes.

mod commands;
mod gateway;
mod home;
#[cfg(target_os = "linux")]
mod recovery;
mod stacks;
