//! Vaults in real folders.

#![expect(clippy::unwrap_used, reason = "a helper of tests should panic where it fails")]

mod vaults;
