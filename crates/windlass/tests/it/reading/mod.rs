//! Plans as a reviewer reads them.
