//! The Kubernetes provider, against real API servers.
#![cfg(test)]

mod check;
