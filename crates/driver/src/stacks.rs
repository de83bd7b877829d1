//! `stacks`: what a cluster holds.
