//! What a source reads, and what comes of it.

mod address;
mod gap;

use std::path::PathBuf;

use windlass_model::secrecy::url;

pub use self::address::public_address;
pub use self::gap::Gap;
use crate::config::input::ChartLocation;
pub(crate) use crate::config::input::Input;
use crate::root::Root;
use crate::yaml::Reading;

/// The resources of one file or one command, with Lists already opened.
#[derive(Clone, Default)]
pub struct Batch {
    /// The resources, and what is wrong.
    pub reading: Reading,
    /// Whether it lies in the path that the user gave.
    pub selected: bool,
    /// The file, or the folder of a kustomization.
    pub path: Option<PathBuf>,
    /// For a file that gave no resource, what it has instead.
    pub gap: Option<Gap>,
}

impl Input {
    /// What the stack calls it, the same on any machine. A command's later arguments may hold passwords.
    pub fn name(&self, root: &Root) -> String {
        match self {
            Self::Path(path) => root.within(path),
            Self::Command(arguments, _) => arguments.first().cloned().unwrap_or_default(),
            Self::Stdin => "-".into(),
            Self::Url(url) => public_address(url),
            Self::Git(git) => format!("{}//{}", public_address(&git.url), git.path.as_deref().unwrap_or_default()),
            Self::Chart(chart) => match &chart.location {
                ChartLocation::Local(path) => root.within(path),
                ChartLocation::Oci(url) => url::masked(url).into_owned(),
                ChartLocation::Repository { name, .. } => name.clone(),
            },
        }
    }
}
