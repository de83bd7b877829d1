//! The offline checks, and credentials against a local server. The provider is tested through the `windlass` command.
#![cfg(test)]

mod check;
mod credentials;
mod gateway;
mod server;
