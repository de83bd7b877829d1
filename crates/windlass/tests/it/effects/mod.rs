//! Each predicted effect, beside what the controllers then do.
