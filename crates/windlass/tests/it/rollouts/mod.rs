//! Rollouts, revisions and rollbacks across a fleet.
