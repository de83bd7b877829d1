//! A stack in a temporary folder.

use std::fs;
use std::path::PathBuf;

use serde_json::Value;
use tempfile::TempDir;
use windlass_model::Problem;
use windlass_sources::blocking::load;
use windlass_stack::{Document, LoadOptions, Loaded, Stack};

pub struct Folder(TempDir);

/// A stack's settings, with its documents.
pub struct Read {
    settings: Stack,
    pub documents: Vec<Document>,
}

impl From<Loaded> for Read {
    fn from(loaded: Loaded) -> Self {
        Self { settings: loaded.stack, documents: loaded.documents }
    }
}

impl std::ops::Deref for Read {
    type Target = Stack;

    fn deref(&self) -> &Stack {
        &self.settings
    }
}

impl Folder {
    pub fn with(files: &[(&str, &str)]) -> Self {
        let folder = Self(TempDir::new().expect("a temporary folder"));
        for (name, text) in files {
            folder.write(name, text);
        }
        folder
    }

    pub fn write(&self, name: &str, bytes: impl AsRef<[u8]>) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().expect("a parent"))
            .and_then(|()| fs::write(&path, bytes))
            .expect("a writable folder");
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn options(&self) -> LoadOptions {
        LoadOptions { path: self.path(""), ..LoadOptions::default() }
    }

    pub fn load(&self) -> Loaded {
        load(&self.options())
    }

    /// The stack, which must have no problem at all.
    #[track_caller]
    pub fn stack(&self) -> Read {
        clean(self.load())
    }

    /// The one problem that there must be.
    #[track_caller]
    pub fn problem(&self) -> Problem {
        only(self.load().problems)
    }
}

#[track_caller]
pub fn clean(loaded: Loaded) -> Read {
    assert_eq!(loaded.problems, []);
    loaded.into()
}

#[track_caller]
pub fn only(mut problems: Vec<Problem>) -> Problem {
    assert_eq!(problems.len(), 1, "{problems:#?}");
    problems.remove(0)
}

/// Checks that a problem's message, or its hint, has some words.
#[track_caller]
pub fn says(problem: &Problem, words: &str) {
    assert!(
        format!("{} / {}", problem.message, problem.hint.as_deref().unwrap_or_default()).contains(words),
        "{problem:#?}"
    );
}

#[track_caller]
pub fn line_and_column(problem: &Problem) -> (usize, usize) {
    problem.location.as_ref().map(|at| (at.line, at.column)).expect("a location")
}

/// Three lines that make a resource.
pub fn object(name: &str) -> String {
    format!("apiVersion: v1\nkind: ConfigMap\nmetadata: {{name: \"{name}\"}}\n")
}

/// Each document as `cluster:name`, or `name`.
pub fn names(stack: &Read) -> Vec<String> {
    let name = |body: &Value| body["metadata"]["name"].as_str().unwrap_or_default().to_owned();
    let prefix = |cluster: &Option<String>| cluster.as_ref().map(|cluster| format!("{cluster}:")).unwrap_or_default();
    stack.documents.iter().map(|document| prefix(&document.cluster) + &name(&document.body.value)).collect()
}

pub fn pairs(pairs: &[(&str, &str)]) -> Vec<(String, String)> {
    pairs.iter().map(|&(name, value)| (name.into(), value.into())).collect()
}
