//! Turns texts into desired resources that remember where they were written. It does no I/O: the `sources` crate gets
//! the texts, and hands over what `file()` and `env` see.
//!
//! A [`Loader`] reads `windlass.yaml` (`config`), takes each source's documents (`source`, `yaml`, `manifest`), and
//! expands their expressions (`template`, `expr`). It sets swamp's definitions aside for the `swamp` crate.
//!
//! Internal to windlass: this crate offers no Rust API to outsiders, and any release may change it.

mod bodies;
mod budget;
mod config;
mod confinement;
mod discretion;
pub mod expr;
mod limits;
mod load;
mod manifest;
mod model;
mod root;
mod source;
mod template;
mod transform;
mod yaml;

pub use budget::{Budget, SCALE_VARIABLE};
pub use config::Source;
pub use config::input::{COMMAND_TIMEOUT, Chart, ChartLocation, Git, Input, ReadNamed, Release, Values};
pub use config::variables::{Field, typed};
pub use config::{HealthCheck, object_test};
pub use confinement::Confinement;
pub use load::{Convert, Loader, SettingsFiles, Unconverted, distinct};
pub use manifest::{GKE_GROUP, Strictness, is_gke, resources};
pub use model::{ClusterEntry, Document, Extent, LoadOptions, Loaded, SourceEntry, Stack};
pub use root::{ReadFile, ReadSecret, Root};
pub use source::{Batch, Gap, public_address};
pub use template::{Draft, IDENTITY_FIELDS, answers_from, unsettled};
pub use transform::{has_variable, patch_objects, substitute_object};
pub use yaml::{Parsed, Place, Reading, Text, read as parse, read_text, read_text_warning, to_yaml};

/// The file that makes a folder a stack.
pub const CONFIG_FILE: &str = "windlass.yaml";
