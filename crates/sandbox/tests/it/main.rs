//! The sandbox, through its public interface.

mod gke;
