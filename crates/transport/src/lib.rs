//! HTTP with timeouts, retries, request budgets and guarded credentials.
//!
//! A [`Client`] is bound to one base URL and sends its [`Credentials`] nowhere else: it follows no redirect, and
//! refuses plain HTTP except to loopback. Every reply, whatever its status, is a [`Response`]; an [`Error`] means
//! that no reply came.
//!
//! This crate's errors and its log (target `windlass::http`) hold no header and no body. Servers do quote request
//! bodies in their replies, so a caller that builds an error from a reply must keep secrets out of it, as must a
//! [`TokenSource`] in its [`TokenError`].
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.

mod body;
mod budget;
mod client;
mod connector;
mod contact;
mod credentials;
mod endpoint;
mod error;
mod lines;
mod pagination;
mod permit;
mod plugin;
mod proxy;
mod request;
mod response;
mod retry;
mod tls;

pub use budget::Budget;
pub use client::{Client, ConnectionSettings, Opened, Timeouts};
pub use connector::Connections;
pub use credentials::{Credentials, Token, TokenError, TokenSource};
pub use endpoint::is_loopback;
pub use error::Error;
pub use http::{HeaderMap, HeaderName, HeaderValue, Method, StatusCode, header};
pub use lines::Lines;
pub use pagination::Pagination;
pub use permit::Permit;
pub use plugin::plugin_output;
pub use request::Request;
pub use response::Response;
pub use tls::{Handshake, Identity, Tls, TlsFault, Trust};
