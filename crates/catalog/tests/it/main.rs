//! The catalogue, through its public API.
#![cfg(test)]

mod checks;
mod imports;
mod lookups;
mod requests;
mod versions;

use proptest::test_runner::{Config, RngSeed};

fn seeded() -> Config {
    Config { cases: 128, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
