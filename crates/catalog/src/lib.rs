//! API descriptions: operations, schemas, checks and requests.
//!
//! Kubernetes OpenAPI documents, CustomResourceDefinitions and Google Discovery documents are imported into one
//! model, the [`Api`]. A [`Catalog`] layers such descriptions over the built-in ones. Nothing here does I/O.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.

mod api;
mod arguments;
mod body;
pub mod builtin;
mod catalog;
mod check;
pub mod formats;
mod import;
mod model;
mod names;
mod node;
mod packed;
mod pod_template;
mod request;
mod route;
mod schema;
mod served;

pub use api::{Api, Family, KindRef, OperationRef};
pub use arguments::{ArgumentError, Arguments};
pub use catalog::{Catalog, UnknownOperation};
pub use check::{Fault, Finding};
pub use import::ImportError;
pub use model::{Gvk, Kind, Location, Method, Operation, Parameter};
pub use names::{nearest, snake_case};
pub use node::{Node, WalkError};
pub use pod_template::{PodTemplate, pod_spec_keys, pod_template};
pub use request::Request;
pub use route::Route;
pub use schema::{Bounds, Format, List, ListType, Object, Pattern, Schema, Shape};
pub use served::{Availability, InvalidKubeVersion, KubeVersion};
