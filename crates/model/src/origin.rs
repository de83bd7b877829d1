//! Where a resource was written.

use std::fmt;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::FieldPath;

/// A place in a file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Location {
    /// The file as the user would name it.
    pub file: String,
    /// From 1.
    pub line: usize,
    /// From 1, in characters.
    pub column: usize,
    /// How many characters to underline.
    #[serde(skip)]
    pub width: usize,
    /// The line's text, with anything secret already hidden.
    #[serde(skip)]
    pub excerpt: Option<String>,
}

/// Which half of a map entry to point at.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    /// The field's name.
    Key,
    /// The field's value.
    Value,
}

/// Finds a field in the text that a document was read from.
pub trait Locate: Send + Sync {
    /// The place of the field, or of its nearest ancestor that was written.
    fn locate(&self, path: &FieldPath, part: Part) -> Location;

    /// Whether the field is written with `$${{`, which stands for the text `${{`.
    fn escapes_expression(&self, _path: &FieldPath) -> bool {
        false
    }

    /// Whether a chart made the field up, so that it may be different each time it is read.
    fn is_made_up(&self, _path: &FieldPath) -> bool {
        false
    }
}

/// What is remembered of where a resource was declared. It is the same from any folder, and is a stored format.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Provenance {
    /// The source's path from the stack's folder, or its command's program.
    pub source: String,
    /// The file's path from the stack's folder. For a command it is the same as the source.
    pub file: String,
    /// The addresses that it depended on or referred to, as they were typed. They outlive it when all are pruned.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub depends_on: Vec<String>,
    /// The source's `name`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The names of the sources that it depended on.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub after: Vec<String>,
    /// The version of the source's chart.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<String>,
}

impl Provenance {
    /// What users call its source.
    pub fn source_name(&self) -> &String {
        self.name.as_ref().unwrap_or(&self.source)
    }
}

/// The text behind a resource. One that came from the store has none.
#[derive(Clone, Default)]
pub struct Origin {
    text: Option<Arc<dyn Locate>>,
    provenance: Option<Arc<Provenance>>,
}

impl Origin {
    /// An origin in a file.
    pub fn new(document: Arc<dyn Locate>) -> Self {
        Self { text: Some(document), provenance: None }
    }

    /// The same origin, in a known source.
    pub fn within(self, provenance: Arc<Provenance>) -> Self {
        Self { provenance: Some(provenance), ..self }
    }

    /// Whether a chart made the field up.
    pub fn is_made_up(&self, path: &FieldPath) -> bool {
        self.text.as_ref().is_some_and(|text| text.is_made_up(path))
    }

    /// Its source and its file.
    pub fn provenance(&self) -> Option<&Provenance> {
        self.provenance.as_deref()
    }

    /// The place of the field, or of its nearest ancestor that was written. May be slow: call it only to report.
    pub fn locate(&self, path: &FieldPath, part: Part) -> Option<Location> {
        self.text.as_ref().map(|document| document.locate(path, part))
    }

    /// Whether the field was written with `$${{`. A resource from the store passed that test when it was read.
    pub fn escapes_expression(&self, path: &FieldPath) -> bool {
        self.text.as_ref().is_none_or(|document| document.escapes_expression(path))
    }
}

impl fmt::Debug for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Origin")
    }
}
