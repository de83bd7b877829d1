//! What each run left in a cluster.
