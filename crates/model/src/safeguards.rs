//! What a stack's files say about deleting.

use serde::{Deserialize, Serialize};

use crate::{Address, Provenance, Selector};

/// What a stack's files say about deleting, beyond which resources they hold. Saved plans keep it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Safeguards {
    /// What `protect` names.
    pub protect: Vec<Selector>,
    /// The files and sources that are there and gave no resource.
    pub unread: Vec<Unread>,
}

/// A file or a source that gave no resource, with no sign that this was meant.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Unread {
    /// The source, as in [`Provenance`].
    pub source: String,
    /// The file, as in [`Provenance`]. `None` stands for the whole source.
    pub file: Option<String>,
    /// The entry of `clusters` that it was read for, if its source names one.
    pub cluster: Option<String>,
    /// A clause that names it, such as `db/key.yaml is blank`.
    pub fault: String,
}

impl Unread {
    /// Whether it was read for a site.
    pub fn is_on(&self, site: Option<&str>) -> bool {
        self.cluster.as_deref().zip(site).is_none_or(|(one, other)| one == other)
    }

    /// A resource that nobody remembers the file of may have come from any.
    pub fn may_have_held(&self, site: Option<&str>, provenance: Option<&Provenance>) -> bool {
        let is_its_place = |known: &Provenance| match &self.file {
            Some(file) => *file == known.file,
            None => self.source == known.source,
        };
        self.is_on(site) && provenance.is_none_or(is_its_place)
    }
}

impl Safeguards {
    /// Whether `protect` names a resource. A pattern with no namespace protects it in all.
    pub fn protects(&self, address: &Address) -> bool {
        self.protect.iter().any(|pattern| pattern.matches_in_any_scope(address))
    }
}
