//! Reaching PostgreSQL as psql does.
//!
//! sqlx trusts the system's authorities beside a pinned one, and its generic driver always sends a start-up parameter
//! that PgBouncer refuses. Neither can be turned off. So windlass makes the connection, and sqlx speaks through it.

mod relay;
mod server;

pub(crate) use self::relay::Relay;
pub(crate) use self::server::Server;
