//! Descriptions that the user added, one file each in `apis/` of windlass's home.

use std::fs;
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use windlass_catalog::{Api, Catalog, ImportError, nearest};
use windlass_model::Problem;

use crate::Home;

/// The version of [`Stored`].
const FORMAT: u32 = 1;

/// The publisher's own document is kept, rather than our model of it, so that every later release can read it.
#[derive(Serialize, Deserialize)]
struct Stored {
    format: u32,
    #[serde(default)]
    added: Timestamp,
    #[serde(default)]
    document: Value,
}

/// One description that was added.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Added {
    /// What `api diff` and `api remove` call it.
    pub name: String,
    /// Each kind, with its API version.
    pub kinds: Vec<String>,
    /// How many operations it has.
    pub operations: usize,
    /// Where a Google API's operations are sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub root_url: Option<String>,
    /// Whether it took the place of an earlier one.
    pub replaced: bool,
}

/// The built-in descriptions, with the added ones over them in the order in which they were added.
pub fn load(home: &Home) -> Result<Catalog, Problem> {
    let mut stored = names(home)?.iter().map(|name| open(home, name)).collect::<Result<Vec<_>, _>>()?;
    stored.sort_by_key(|(added, _)| *added);
    let mut catalog = Catalog::builtin();
    stored.into_iter().for_each(|(_, api)| catalog.add(api));
    Ok(catalog)
}

/// Stores every description in a file, each in place of an earlier one of the same name.
pub fn add(home: &Home, file: &Path) -> Result<Vec<Added>, Problem> {
    let store = |(api, document): (Api, Value)| {
        let name = name_of(&api);
        let target = path_of(home, &name);
        let replaced = target.exists();
        write(&folder(home), &target, &Stored { format: FORMAT, added: Timestamp::now(), document })
            .map_err(|error| unusable("write", &target, &error))?;
        Ok(Added {
            name,
            kinds: api.kinds().map(|kind| kind.gvk.to_string()).collect(),
            operations: api.operations().count(),
            root_url: api.root_url().map(str::to_owned),
            replaced,
        })
    };
    import(file)?.into_iter().map(store).collect()
}

/// Forgets an added description.
pub fn remove(home: &Home, name: &str) -> Result<(), Problem> {
    let names = names(home)?;
    if !names.iter().any(|known| known == name) {
        let hint = match nearest(name, names.iter().map(String::as_str)) {
            Some(close) => format!("did you mean `{close}`?"),
            None if names.is_empty() => "nothing has been added".to_owned(),
            None => format!("these were added: {}", names.join(", ")),
        };
        return Err(Problem::error(format!("no description named `{name}` was added")).hint(hint));
    }
    let path = path_of(home, name);
    fs::remove_file(&path).map_err(|error| unusable("remove", &path, &error))
}

/// The added description of this name, if there is one.
pub(super) fn find(home: &Home, name: &str) -> Result<Option<Api>, Problem> {
    let is_added = names(home)?.iter().any(|known| known == name);
    is_added.then(|| open(home, name).map(|(_, api)| api)).transpose()
}

/// The descriptions in a file, each with its document. Other objects, as in an operator's manifests, are passed over.
pub(super) fn import(file: &Path) -> Result<Vec<(Api, Value)>, Problem> {
    let unlist = |mut document: Value| match document.get_mut("items").map(Value::take) {
        Some(Value::Array(items)) => items,
        _ => vec![document],
    };
    let mut found = Vec::new();
    for document in windlass_sources::read_file(file, &mut Vec::new())?.into_iter().flat_map(unlist) {
        match Api::import(&document) {
            Ok(api) => found.push((api, document)),
            Err(ImportError::Unrecognised) => {}
            Err(error) => {
                return Err(
                    Problem::error(format!("{}: {error}", file.display())).hint("add it, or get the whole document")
                );
            }
        }
    }
    if found.is_empty() {
        let sorts = "CustomResourceDefinition, OpenAPI document or Google Discovery document";
        let hint = "`kubectl get crd -o yaml` and `kubectl get --raw /openapi/v2` print a cluster's own";
        return Err(Problem::error(format!("{} holds no {sorts}", file.display())).hint(hint));
    }
    Ok(found)
}

/// A name that is also a safe file name.
fn name_of(api: &Api) -> String {
    const LONGEST: usize = 200;
    let mut words = vec![api.name().to_owned(), api.version().to_owned()];
    // A server gives the same title and version to the OpenAPI v3 document of each of its groups.
    let mut versions = api.kinds().map(|kind| kind.gvk.api_version());
    if let Some(first) =
        versions.next().filter(|first| api.name().starts_with("Kubernetes") && versions.all(|other| other == *first))
    {
        words.push(first);
    }
    let safe = |c: char| if c.is_ascii_alphanumeric() || c == '.' { c.to_ascii_lowercase() } else { '-' };
    let name: String = words.join("-").chars().map(safe).take(LONGEST).collect();
    Some(name.trim_matches(['-', '.'])).filter(|name| !name.is_empty()).unwrap_or("api").to_owned()
}

fn folder(home: &Home) -> PathBuf {
    home.data().join("apis")
}

fn path_of(home: &Home, name: &str) -> PathBuf {
    folder(home).join(format!("{name}.json"))
}

fn names(home: &Home) -> Result<Vec<String>, Problem> {
    let entries = match fs::read_dir(folder(home)).and_then(Iterator::collect::<io::Result<Vec<_>>>) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => Vec::new(),
        other => other.map_err(|error| unusable("read", &folder(home), &error))?,
    };
    let name = |entry: fs::DirEntry| Some(entry.file_name().to_str()?.strip_suffix(".json")?.to_owned());
    let mut names: Vec<_> = entries.into_iter().filter_map(name).collect();
    names.sort();
    Ok(names)
}

fn open(home: &Home, name: &str) -> Result<(Timestamp, Api), Problem> {
    let path = path_of(home, name);
    let damaged = |cause: &dyn std::fmt::Display| {
        Problem::error(format!("{} is damaged: {cause}", path.display()))
            .hint(format!("add it again, or run `windlass api remove {name}`"))
    };
    let bytes = fs::read(&path).map_err(|error| unusable("read", &path, &error))?;
    let stored: Stored = serde_json::from_slice(&bytes).map_err(|error| damaged(&error))?;
    if stored.format > FORMAT {
        return Err(Problem::error(format!("{} was written by a newer windlass", path.display()))
            .hint(format!("upgrade windlass, or run `windlass api remove {name}`")));
    }
    Ok((stored.added, Api::import(&stored.document).map_err(|error| damaged(&error))?))
}

/// Another command may be reading, so the file appears whole or not at all.
fn write(folder: &Path, target: &Path, stored: &Stored) -> io::Result<()> {
    fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&serde_json::to_vec(stored)?)?;
    file.as_file().sync_all()?;
    file.persist(target)?;
    Ok(())
}

fn unusable(verb: &str, path: &Path, error: &io::Error) -> Problem {
    Problem::error(format!("cannot {verb} {}: {error}", path.display()))
        .hint("check it, or set WINDLASS_HOME to another folder")
}
