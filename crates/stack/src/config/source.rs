//! The entries of `sources`.

use std::path::PathBuf;
use std::time::Duration;

use globset::Glob;
use serde_json::Value;
use windlass_catalog::nearest;
use windlass_engine::{Location, Problem, Reference};

use super::{Cluster, Field, names};
use crate::expr::Scope;
use crate::root::Root;
use crate::source::{COMMAND_TIMEOUT, Input};

const KEYS: [&str; 9] =
    ["path", "command", "cluster", "when", "optional", "expand", "namespace", "depends-on", "timeout"];

/// One entry of `sources`, for one of its clusters.
pub struct Source {
    /// Its position in `sources`.
    pub index: usize,
    /// Where its text comes from.
    pub input: Input,
    /// The cluster that the entry asked for.
    pub cluster: Option<String>,
    pub(crate) scope: Scope,
    pub(crate) expand: bool,
    /// Whether its path may be missing or empty.
    pub optional: bool,
    /// The namespace of its objects that name none.
    pub namespace: Option<String>,
    pub(crate) depends_on: Vec<Reference>,
    /// Where the entry is written, unless it is the default one.
    pub location: Option<Location>,
}

impl Source {
    /// What a stack with no `sources` reads.
    pub(crate) fn default_for(root: &Root, scope: Scope) -> Self {
        Self {
            index: 0,
            input: root.default_input.clone(),
            cluster: None,
            scope,
            expand: false,
            optional: false,
            namespace: None,
            depends_on: Vec::new(),
            location: None,
        }
    }
}

/// An entry's copy for each cluster that it matches. `scope` is for an entry that names none.
pub(super) fn copies(
    index: usize,
    entry: &Field,
    root: &Root,
    clusters: &[Cluster],
    scope: &Scope,
    problems: &mut Vec<Problem>,
) -> Vec<Source> {
    let entry = Field { name: "a source".into(), ..entry.clone() };
    let known = problems.len();
    entry.allow(&KEYS, "- path: apps", problems);
    if entry.get("path").is_absent() == entry.get("command").is_absent() && problems.len() == known {
        problems.push(entry.error("a source needs either `path` or `command`", "give exactly one of them"));
    }
    if problems.len() > known {
        return Vec::new();
    }
    let targets = match entry.value.get("cluster") {
        None => vec![(None, scope)],
        Some(_) => {
            let matched = matching(&entry.get("cluster").expanded(scope, problems), clusters, problems);
            matched.into_iter().map(|cluster| (Some(cluster.entry.name.clone()), &cluster.scope)).collect()
        }
    };
    let targets: Vec<_> =
        targets.into_iter().filter(|(_, scope)| flag(&entry, "when", scope, problems) != Some(false)).collect();
    let is_turned_off = targets.is_empty();
    let copy = |(cluster, scope): (Option<String>, &Scope)| {
        let [path, command, timeout, namespace, depends_on] = ["path", "command", "timeout", "namespace", "depends-on"]
            .map(|key| entry.get(key).expanded(scope, problems));
        let [expand, optional] = ["expand", "optional"].map(|key| flag(&entry, key, scope, problems) == Some(true));
        if optional && path.is_absent() && !command.is_absent() {
            problems
                .push(entry.get("optional").error("only a `path` can be optional", "use `when` to turn a command off"));
        }
        let (namespace, depends_on) = (namespace.checked(names::namespace, problems), depends_on.references(problems));
        let (input, location) = match path.text(problems) {
            Some(text) => (Input::Path(root.folder.join(text).components().collect::<PathBuf>()), path.place.value()),
            None => {
                (Input::Command(arguments(&command, problems)?, duration(&timeout, problems)), command.place.value())
            }
        };
        let scope = scope.clone();
        Some(Source { index, input, cluster, scope, expand, optional, namespace, depends_on, location: Some(location) })
    };
    let copies: Vec<_> = targets.into_iter().filter_map(copy).collect();
    if copies.is_empty() && !is_turned_off && problems.len() == known {
        problems
            .push(entry.error("this source names nothing to read", "give it a `path` or a `command`, or remove it"));
    }
    copies
}

/// A key that is true or false, if it is there. Nothing else counts as false, since a source that is off is pruned.
fn flag(entry: &Field, key: &str, scope: &Scope, problems: &mut Vec<Problem>) -> Option<bool> {
    entry.value.get(key)?;
    let known = problems.len();
    let field = entry.get(key).expanded(scope, problems);
    if !field.value.is_boolean() && problems.len() == known {
        problems
            .push(field.wrong_type("true or false", &format!("write `{key}: true`, or an expression that compares")));
    }
    field.value.as_bool()
}

/// A pattern that matches nothing is an error: were it misspelt, the source's resources would be pruned.
fn matching<'c>(patterns: &Field, clusters: &'c [Cluster], problems: &mut Vec<Problem>) -> Vec<&'c Cluster> {
    let names = || clusters.iter().map(|cluster| cluster.entry.name.as_str());
    let mut matchers = Vec::new();
    for item in patterns.items() {
        let Some(pattern) = item.text(problems) else { continue };
        match Glob::new(&pattern).map(|glob| glob.compile_matcher()) {
            Ok(matcher) if names().any(|name| matcher.is_match(name)) => matchers.push(matcher),
            Ok(_) => problems.push(
                item.error(
                    format!("`{pattern}` matches no entry of `clusters`"),
                    nearest(&pattern, names())
                        .map_or("add the entry, or correct the name".into(), |near| format!("did you mean `{near}`?")),
                ),
            ),
            Err(error) => problems.push(item.error(error, "use a name, or a pattern such as \"shop-*\"")),
        }
    }
    if patterns.items().is_empty() && !problems.iter().any(Problem::is_error) {
        problems.push(patterns.error("`cluster` names no cluster", "give a name, a pattern, or a list of those"));
    }
    clusters.iter().filter(|cluster| matchers.iter().any(|matcher| matcher.is_match(&cluster.entry.name))).collect()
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
