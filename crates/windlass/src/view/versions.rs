//! The table of sites by source.
