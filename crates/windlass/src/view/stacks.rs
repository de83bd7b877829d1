//! The stacks in a cluster.
