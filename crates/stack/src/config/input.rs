//! What a source reads: a path, a command, a URL, a git repository or a chart.

use std::path::{Component, Path, PathBuf};
use std::time::Duration;

use serde_json::Value;
use windlass_model::{Location, Marked, Problem};

use super::variables::without_excerpt;
use super::{Field, names};
use crate::expr::{Scope, expand_now};
use crate::yaml::{Parsed, Reading};

/// How long a command may run, unless its source has a `timeout`.
pub const COMMAND_TIMEOUT: Duration = Duration::from_secs(120);

/// The keys that say what to read. A `path` beside `git` lies in that repository.
const KINDS: [&str; 5] = ["git", "path", "command", "url", "chart"];

/// The keys that only some kinds of source have.
const OWN_KEYS: [(&str, &[&str]); 7] = [
    ("ref", &["git"]),
    ("components", &["path", "git"]),
    ("optional", &["path"]),
    ("repository", &["chart"]),
    ("version", &["chart"]),
    ("release", &["chart"]),
    ("values", &["chart"]),
];

/// Where a source's text comes from.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Input {
    /// A file or a folder. Absolute.
    Path(PathBuf),
    /// A program with its arguments, and how long it may run.
    Command(Vec<String>, Duration),
    /// Standard input.
    Stdin,
    /// A file to download.
    Url(String),
    /// A repository to fetch.
    Git(Git),
    /// A Helm chart.
    Chart(Chart),
}

/// A file or folder in a git repository.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Git {
    /// The repository, as `git clone` takes it.
    pub url: String,
    /// A branch, a tag or a commit. Without one, the default branch.
    pub reference: Option<String>,
    /// A relative path with no `..`. Without one, the repository's root.
    pub path: Option<String>,
}

/// A Helm chart.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Chart {
    /// Where it is.
    pub location: ChartLocation,
    /// A version, or a range of them.
    pub version: Option<String>,
}

/// Where a chart is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum ChartLocation {
    /// A folder or an archive. Absolute.
    Local(PathBuf),
    /// In a registry, with `oci://` in front.
    Oci(String),
    /// In a repository with an `index.yaml`.
    Repository {
        /// The repository.
        url: String,
        /// The chart's name there.
        name: String,
    },
}

/// How a chart is installed on one cluster.
#[derive(Clone, Debug)]
pub struct Release {
    /// Without one, the chart's name.
    pub name: Option<String>,
    /// Later ones win.
    pub values: Vec<Values>,
}

/// One item of a chart's `values`, with where it is written.
#[derive(Clone, Debug)]
pub enum Values {
    /// A file. Absolute.
    File(PathBuf, Location),
    /// A map, with its expressions replaced and its secrets marked.
    Inline(Marked, Location),
}

/// Which of [`KINDS`] an entry is. It must be one, and have no key of another.
pub(super) fn kind(entry: &Field, problems: &mut Vec<Problem>) -> Option<&'static str> {
    let has = |key: &str| !entry.get(key).is_absent();
    let kinds: Vec<_> = KINDS.into_iter().filter(|&key| has(key) && !(key == "path" && has("git"))).collect();
    let [kind] = kinds[..] else {
        let message = "a source needs `path`, `chart`, `git`, `url` or `command`";
        problems.push(entry.error(message, "give exactly one of them"));
        return None;
    };
    for (key, owners) in OWN_KEYS.into_iter().filter(|(key, owners)| has(key) && !owners.contains(&kind)) {
        let problem = Problem::error(format!("only a `{}` can have `{key}`", owners.join("` or `")));
        let hint = if key == "optional" { "use `when` to turn this source off" } else { "remove it" };
        problems.push(problem.hint(hint).at(entry.get(key).place.key()));
    }
    Some(kind)
}

/// What one copy of an entry reads.
pub(super) fn read(
    entry: &Field,
    kind: &str,
    folder: &Path,
    scope: &Scope,
    problems: &mut Vec<Problem>,
) -> Option<Input> {
    let [main, path, reference, repository, version, timeout] =
        [kind, "path", "ref", "repository", "version", "timeout"].map(|key| entry.get(key).expanded(scope, problems));
    Some(match kind {
        "path" => Input::Path(below(folder, &main.text(problems)?)),
        "command" => Input::Command(arguments(&main, problems)?, duration(&timeout, problems)),
        "url" => Input::Url(main.checked(web_address, problems)?),
        "git" => Input::Git(Git {
            url: main.checked(argument, problems)?,
            reference: reference.checked(argument, problems),
            path: path.checked(inner_path, problems),
        }),
        _ => Input::Chart(Chart {
            location: chart_location(&main, &repository, folder, problems)?,
            version: version.checked(argument, problems),
        }),
    })
}

fn chart_location(
    chart: &Field,
    repository: &Field,
    folder: &Path,
    problems: &mut Vec<Problem>,
) -> Option<ChartLocation> {
    let name = chart.checked(argument, problems)?;
    let any_address = |url: &str| if url.starts_with("oci://") { Ok(()) } else { web_address(url) };
    match repository.checked(any_address, problems) {
        None if name.starts_with("oci://") => Some(ChartLocation::Oci(name)),
        _ if name.contains("://") => {
            let hint = "write `chart: oci://HOST/NAME` alone, or `chart: NAME` beside `repository: URL`";
            problems.push(chart.error("`chart` cannot be this URL", hint));
            None
        }
        None => Some(ChartLocation::Local(below(folder, &name))),
        Some(url) if url.starts_with("oci://") => {
            Some(ChartLocation::Oci(format!("{}/{name}", url.trim_end_matches('/'))))
        }
        Some(url) => Some(ChartLocation::Repository { url, name }),
    }
}

/// How one copy of a chart's entry is installed.
pub(super) fn release(entry: &Field, folder: &Path, scope: &Scope, problems: &mut Vec<Problem>) -> Release {
    let name = entry.get("release").expanded(scope, problems).checked(names::release, problems);
    let values = |item: &Field| {
        let (expansion, location) = (expand_now(&item.value, scope), item.place.value());
        problems.extend(expansion.problems(&item.place));
        match &expansion.body.value {
            _ if !expansion.faults.is_empty() => None,
            Value::Object(_) => Some(Values::Inline(expansion.body, location)),
            Value::String(path) if expansion.body.secret.is_empty() && !path.contains('\n') => {
                Some(Values::File(below(folder, path), location))
            }
            _ => {
                let hint = "for example, `values: [till.yaml, {replicas: 2}]`";
                problems.push(item.error("an item of `values` must be a file's path or a map", hint));
                None
            }
        }
    };
    Release { name, values: entry.get("values").items().iter().filter_map(values).collect() }
}

/// Reads a file that a source names for its `vars` or its `patches`, and decrypts it.
pub type ReadNamed<'a> = &'a dyn Fn(&Path) -> Reading;

/// The way to those files.
#[derive(Clone, Copy)]
pub(super) struct NamedFiles<'a> {
    pub folder: &'a Path,
    pub read: ReadNamed<'a>,
}

impl NamedFiles<'_> {
    /// The documents of the file that a setting names.
    pub fn documents(self, setting: &Field, scope: &Scope, problems: &mut Vec<Problem>) -> Vec<Parsed> {
        let Some(path) = setting.expanded(scope, problems).text(problems) else { return Vec::new() };
        let reading = (self.read)(&below(self.folder, &path));
        if reading.documents.is_empty() && reading.problems.is_empty() {
            problems.push(setting.error(format!("{path} is empty"), "check that it was written in full"));
        }
        let place =
            |problem: Problem| if problem.location.is_none() { problem.at(setting.place.value()) } else { problem };
        problems.extend(reading.problems.into_iter().map(without_excerpt).map(place));
        reading.documents
    }
}

/// A path as `windlass.yaml` has it, from the stack's folder.
fn below(folder: &Path, path: &str) -> PathBuf {
    folder.join(path).components().collect()
}

fn web_address(url: &str) -> Result<(), String> {
    let is_web = ["https://", "http://"].iter().any(|scheme| url.starts_with(scheme));
    is_web.then_some(()).ok_or("start it with https://".into())
}

/// Text that git or Helm will not take for a flag.
fn argument(text: &str) -> Result<(), String> {
    (!text.starts_with('-')).then_some(()).ok_or("it cannot start with `-`".into())
}

fn inner_path(path: &str) -> Result<(), String> {
    let is_inner = Path::new(path).components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir));
    is_inner.then_some(()).ok_or("write it from the repository's root, with no `..` and no `/` in front".into())
}

fn arguments(command: &Field, problems: &mut Vec<Problem>) -> Option<Vec<String>> {
    if !command.is_absent() && !command.value.is_array() {
        let hint = "no shell is used, so write each argument as an item: [helm, template, charts/mesh]";
        problems.push(command.wrong_type("a list", hint));
        return None;
    }
    let argument = |item: &Field| match &item.value {
        Value::String(text) => Some(text.clone()),
        // A number would not keep its spelling: 1.10 is read as 1.1, and 0644 as 420.
        _ => {
            problems.push(
                Field { name: "an argument".into(), ..item.clone() }
                    .wrong_type("text", "put it in quotes, or in string()"),
            );
            None
        }
    };
    command.items().iter().map(argument).collect::<Option<Vec<_>>>().filter(|arguments| !arguments.is_empty())
}

fn duration(timeout: &Field, problems: &mut Vec<Problem>) -> Duration {
    let parsed = timeout.value.as_str().and_then(|text| humantime::parse_duration(text).ok());
    if parsed.is_none() && !timeout.is_absent() {
        problems.push(timeout.error("`timeout` is not a duration", "write it like 30s or 10m"));
    }
    parsed.unwrap_or(COMMAND_TIMEOUT)
}
