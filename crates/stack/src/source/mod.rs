//! Gets the documents of a folder, a file, a command or standard input.

mod command;
mod walk;

use std::path::{Path, PathBuf};
use std::time::Duration;

use rayon::prelude::*;
use windlass_engine::Problem;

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
}

impl Input {
    /// Reads everything. `excluded` holds the real paths of files that are known not to be resources.
    pub fn read(&self, root: &Root, excluded: &[PathBuf]) -> Vec<Batch> {
        let reading = match self {
            Self::Path(path) => {
                return walk::find(path, root, excluded).into_par_iter().map(|found| read_found(found, root)).collect();
            }
            Self::Command(arguments, timeout) => command::read_repeatably(arguments, root, *timeout),
            Self::Stdin => resources(Text::from_stdin(), Strictness::Required, &root.budget),
        };
        vec![Batch { reading, selected: root.extent != Extent::Narrowed }]
    }
}

fn read_found(found: Result<Found, Problem>, root: &Root) -> Batch {
    match root.budget.check().and(found) {
        Ok(Found::File(path, strictness)) => Batch {
            reading: resources(Text::open(&path, &root.name(&path)), strictness, &root.budget),
            selected: root.selects(&path),
        },
        Ok(Found::Kustomization(folder)) => {
            Batch { reading: kustomize(&folder, root), selected: root.selects(&folder) }
        }
        Err(problem) => Batch { reading: problem.into(), selected: false },
    }
}

fn kustomize(folder: &Path, root: &Root) -> Reading {
    let name = format!("<kubectl kustomize {}>", root.name(folder));
    let arguments = ["kubectl", "kustomize", "."].map(String::from);
    resources(command::output(&name, &arguments, folder, COMMAND_TIMEOUT), Strictness::Required, &root.budget)
}

fn resources(text: Result<Text, Problem>, strictness: Strictness, budget: &Budget) -> Reading {
    match text {
        // A redirection leaves such a file when its command fails, and what it held would then be pruned.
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
