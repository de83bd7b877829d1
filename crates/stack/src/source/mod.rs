//! Gets the documents of a folder, a file, a command or standard input.

mod command;
mod gap;
mod walk;

use std::io::ErrorKind;
use std::path::{Path, PathBuf};
use std::time::Duration;

use rayon::prelude::*;
use windlass_engine::Problem;

pub(crate) use self::gap::Gap;
use self::walk::Found;
use crate::Extent;
use crate::budget::Budget;
use crate::manifest::{self, Strictness};
use crate::root::Root;
use crate::yaml::{self, Reading, Text};

/// How long a command may run, unless its source has a `timeout`.
pub(crate) const COMMAND_TIMEOUT: Duration = Duration::from_secs(120);

/// Where a source's text comes from.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(crate) enum Input {
    Path(PathBuf),
    Command(Vec<String>, Duration),
    Stdin,
}

/// The resources of one file or one command, with Lists already opened.
#[derive(Default)]
pub(crate) struct Batch {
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
        }
    }

    /// Whether there is surely nothing at its path. A broken link is something.
    pub fn is_missing(&self) -> bool {
        matches!(self, Self::Path(path) if path.symlink_metadata().is_err_and(|it| it.kind() == ErrorKind::NotFound))
    }

    /// Reads everything. `excluded` holds the real paths of files that are known not to be resources.
    pub fn read(&self, root: &Root, excluded: &[PathBuf]) -> Vec<Batch> {
        let reading = match self {
            Self::Path(path) => {
                return walk::find(path, root, excluded).into_par_iter().map(|found| read_found(found, root)).collect();
            }
            Self::Command(arguments, timeout) => command::read_repeatably(arguments, root, *timeout),
            Self::Stdin => resources(Text::from_stdin(), Strictness::Required, &root.budget),
        };
        vec![Batch { reading, selected: root.extent != Extent::Narrowed, ..Batch::default() }]
    }
}

fn read_found(found: Result<Found, Problem>, root: &Root) -> Batch {
    match root.budget.check().and(found) {
        Ok(Found::File(path, strictness)) => {
            let text = Text::open(&path, &root.name(&path));
            let gap = text.as_ref().ok().map(|text| Gap::of(&text.content));
            let reading =
                if gap == Some(Gap::Comments) { Reading::default() } else { resources(text, strictness, &root.budget) };
            let gap = gap.filter(|_| reading.documents.is_empty());
            Batch { reading, selected: root.selects(&path), path: Some(path), gap }
        }
        Ok(Found::Kustomization(folder)) => {
            Batch { reading: kustomize(&folder, root), selected: root.selects(&folder), path: Some(folder), gap: None }
        }
        Err(problem) => Batch { reading: problem.into(), ..Batch::default() },
    }
}

fn kustomize(folder: &Path, root: &Root) -> Reading {
    let name = format!("<kubectl kustomize {}>", root.name(folder));
    let arguments = ["kubectl", "kustomize", "."].map(String::from);
    command::read(&name, &arguments, folder, COMMAND_TIMEOUT, root)
}

fn resources(text: Result<Text, Problem>, strictness: Strictness, budget: &Budget) -> Reading {
    match text {
        Ok(text) if text.content.is_empty() && strictness == Strictness::Optional => {
            Problem::warning(format!("{} is empty", text.name))
                .hint("check that it was written in full, or remove it")
                .into()
        }
        Ok(text) => {
            let name = text.name.clone();
            manifest::resources(&name, yaml::read(text, budget), strictness)
        }
        Err(problem) => problem.into(),
    }
}
