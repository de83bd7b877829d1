//! Kills, bad networks and teammates. `docs/reliability.md` states the promises, and `cargo xtask soak` runs the
//! seeded checks at full size.

mod kills;
mod networks;
mod races;
mod rig;
mod secrets;
mod signals;
mod stores;
mod teammates;

/// A seed or a size, from `WINDLASS_TEST_<name>`.
fn setting(name: &str, quick: u64) -> u64 {
    std::env::var(format!("WINDLASS_TEST_{name}")).map_or(quick, |value| value.parse().unwrap())
}
