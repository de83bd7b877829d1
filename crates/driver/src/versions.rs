//! `status --versions`: what each site runs of each source.
