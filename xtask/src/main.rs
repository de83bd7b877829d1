//! Regenerates the catalogue, runs benchmarks and builds release archives.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.

fn main() {}
