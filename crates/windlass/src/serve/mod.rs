//! The agent: `apply` in a loop.
