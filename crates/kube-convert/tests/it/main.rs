//! Conversion of objects and of request paths.

mod objects;
mod properties;
mod routes;
mod servers;
