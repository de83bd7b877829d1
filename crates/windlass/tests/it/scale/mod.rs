//! How requests and memory grow with the fleet.
