//! Workflows, data and definitions.
