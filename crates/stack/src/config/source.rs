//! The entries of `sources`.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use windlass_catalog::nearest;
use windlass_model::{ClusterPattern, Location, Problem, Reach, Reference, SourcePattern, Subset};

use super::input::{self, Input, NamedFiles, Release};
use super::{Cluster, Field, names, patches, variables};
use crate::SourceEntry;
use crate::expr::Scope;
use crate::root::Root;
use crate::transform::{Substitution, Transform};

const KEYS: [&str; 25] = [
    "name",
    "path",
    "command",
    "url",
    "git",
    "ref",
    "chart",
    "repository",
    "version",
    "release",
    "create-namespace",
    "values",
    "cluster",
    "namespace",
    "depends-on",
    "expand",
    "vars",
    "substitute",
    "components",
    "patches",
    "when",
    "optional",
    "wait",
    "prune",
    "timeout",
];

/// One entry of `sources`, for one of its clusters.
pub struct Source {
    /// Its position in `sources`.
    pub index: usize,
    /// Its `name`.
    pub name: Option<String>,
    /// Where its text comes from.
    pub input: Input,
    /// Set for a chart.
    pub release: Option<Release>,
    /// Folders of kustomize components, from the stack's folder or from the root of the source's repository.
    pub components: Vec<String>,
    /// The cluster that the entry asked for.
    pub cluster: Option<String>,
    pub(crate) scope: Scope,
    pub(crate) expand: bool,
    /// Whether its path may be missing or empty.
    pub optional: bool,
    /// The namespace of its objects that name none.
    pub namespace: Option<String>,
    pub(crate) create_namespace: bool,
    pub(crate) depends_on: Vec<Reference>,
    /// The sources in its `depends-on`.
    after: Vec<(SourcePattern, Option<Location>)>,
    wait: bool,
    /// What is done to each of its documents.
    pub(crate) transform: Transform,
    /// Where the entry is written, unless it is the default one.
    pub location: Option<Location>,
}

impl Source {
    fn new(index: usize, input: Input, scope: Scope) -> Self {
        Self {
            index,
            name: None,
            input,
            release: None,
            components: Vec::new(),
            cluster: None,
            scope,
            expand: false,
            optional: false,
            namespace: None,
            create_namespace: false,
            depends_on: Vec::new(),
            after: Vec::new(),
            wait: true,
            transform: Transform::default(),
            location: None,
        }
    }

    /// What a stack with no `sources` reads.
    pub(crate) fn default_for(root: &Root, scope: Scope) -> Self {
        Self::new(0, root.default_input.clone(), scope)
    }
}

/// The clusters of each name of a source.
type Named<'a> = BTreeMap<String, Vec<Option<&'a str>>>;

/// The copies of all entries that are turned on. `scope` is for an entry with no `cluster`.
pub(super) fn read(
    list: &Field,
    files: NamedFiles,
    clusters: &[Cluster],
    scope: &Scope,
    problems: &mut Vec<Problem>,
) -> Vec<Source> {
    let (known, mut sources, mut named, mut taken) = (problems.len(), Vec::new(), Named::new(), HashSet::new());
    for (index, entry) in list.items().into_iter().enumerate() {
        let (entry, known) = (Field { name: "a source".into(), ..entry }, problems.len());
        entry.allow(&KEYS, "- path: apps", problems);
        let kind = (problems.len() == known).then(|| input::kind(&entry, problems)).flatten();
        let Some(kind) = kind.filter(|_| problems.len() == known) else { continue };
        let targets = match entry.value.get("cluster") {
            None => vec![(None, scope)],
            Some(_) => {
                let matched = matching(&entry.get("cluster").expanded(scope, problems), clusters, problems);
                matched.into_iter().map(|cluster| (Some(cluster.entry.name.as_str()), &cluster.scope)).collect()
            }
        };
        for (cluster, scope) in targets {
            let name = entry.get("name").expanded(scope, problems).checked(names::cluster, problems);
            name.iter().for_each(|name| named.entry(name.clone()).or_default().push(cluster));
            if entry.flag("when", scope, problems) == Some(false) {
                continue;
            }
            if let Some(name) = name.as_ref().filter(|&name| !taken.insert((name.clone(), cluster))) {
                problems.push(entry.get("name").error(format!("two sources are named `{name}`"), "rename one"));
            }
            match copy(index, &entry, kind, files, scope, problems) {
                Some(copy) => sources.push(Source { name, cluster: cluster.map(str::to_owned), ..copy }),
                None if problems.len() > known => {}
                None => problems
                    .push(entry.error("this source names nothing to read", format!("fill in `{kind}`, or remove it"))),
            }
        }
    }
    // An entry with a mistake gave no name.
    if !problems[known..].iter().any(Problem::is_error) {
        problems.extend(sources.iter().flat_map(|source| unknown_names(source, &named)));
    }
    sources
}

fn copy(
    index: usize,
    entry: &Field,
    kind: &str,
    files: NamedFiles,
    scope: &Scope,
    problems: &mut Vec<Problem>,
) -> Option<Source> {
    let (scope, own_variables) = variables::of_source(&entry.get("vars"), files, scope, problems);
    let [namespace, depends_on, components] =
        ["namespace", "depends-on", "components"].map(|key| entry.get(key).expanded(&scope, problems));
    let [expand, optional, substitute, wait, prune] =
        ["expand", "optional", "substitute", "wait", "prune"].map(|key| entry.flag(key, &scope, problems));
    let namespace = namespace.checked(names::namespace, problems);
    let transform = Transform {
        patches: patches::read(&entry.get("patches"), files, &scope, problems).into(),
        namespace: namespace.clone(),
        substitution: (substitute == Some(true)).then(|| Substitution::new(scope.clone(), own_variables)),
        keep: prune == Some(false),
    };
    let mut source = Source {
        release: (kind == "chart").then(|| input::release(entry, files.folder, &scope, problems)),
        components: components.items().iter().filter_map(|item| item.text(problems)).collect(),
        expand: expand == Some(true),
        optional: optional == Some(true),
        namespace,
        create_namespace: entry.flag("create-namespace", &scope, problems) == Some(true),
        wait: wait != Some(false),
        transform,
        location: Some(entry.get(kind).place.value()),
        ..Source::new(index, input::read(entry, kind, files.folder, &scope, problems)?, scope.clone())
    };
    for (subset, location) in depends_on.words(problems) {
        match subset {
            Subset::Resources(selector) => {
                source.depends_on.push(Reference { selector, reach: Reach::Stack, location })
            }
            Subset::Sources(pattern) => source.after.push((pattern, location)),
        }
    }
    Some(source)
}

/// An error for each name in `depends-on` that no entry has. One that `when` turns off is known, and is not waited for.
fn unknown_names(source: &Source, named: &Named) -> Vec<Problem> {
    let check = |(pattern, location): &(SourcePattern, Option<Location>)| {
        let others = || named.iter().filter(|(name, _)| pattern.has_cluster() || Some(*name) != source.name.as_ref());
        let is_there = |clusters: &[Option<&str>]| clusters.iter().any(|cluster| pattern.matches_cluster(*cluster));
        if others().any(|(name, clusters)| pattern.matches_name(name) && is_there(clusters)) {
            return None;
        }
        let hint = match nearest(&pattern.to_string(), others().map(|(name, _)| name.as_str())) {
            Some(near) => format!("did you mean `{near}`?"),
            None => "give that source a `name`, or write an address such as Deployment/ops/operator".into(),
        };
        Some(Problem::error(format!("no other source is named `{pattern}`")).hint(hint).at(location.clone()))
    };
    source.after.iter().filter_map(check).collect()
}

/// The position of each copy, by its entry and then by its cluster.
type Copies<'a> = BTreeMap<usize, BTreeMap<Option<&'a str>, usize>>;

/// What the stack keeps of its sources once they are read.
pub(super) fn entries(sources: &[Source]) -> Vec<SourceEntry> {
    let mut copies = Copies::new();
    for (position, source) in sources.iter().enumerate() {
        copies.entry(source.index).or_default().insert(source.cluster.as_deref(), position);
    }
    let entry = |source: &Source| SourceEntry {
        index: source.index,
        cluster: source.cluster.clone(),
        name: source.name.clone(),
        path: if let Input::Path(path) = &source.input { Some(path.clone()) } else { None },
        substitute: source.transform.substitution.is_some(),
        wait: source.wait,
        after: source.after.iter().flat_map(|(pattern, _)| awaited(source, pattern, sources, &copies)).collect(),
    };
    sources.iter().map(entry).collect()
}

/// The copies that a name in `depends-on` stands for: those on the same cluster, unless the two entries share none.
fn awaited(source: &Source, pattern: &SourcePattern, sources: &[Source], copies: &Copies) -> BTreeSet<usize> {
    let is_named = |position: &usize| {
        let other = &sources[*position];
        !std::ptr::eq(other, source)
            && other.name.as_ref().is_some_and(|name| pattern.matches_name(name))
            && if pattern.has_cluster() {
                pattern.matches_cluster(other.cluster.as_deref())
            } else {
                other.name != source.name
            }
    };
    let (own, mut awaited) = (&copies[&source.index], BTreeSet::new());
    for theirs in copies.values() {
        let (fewer, more) = if own.len() < theirs.len() { (own, theirs) } else { (theirs, own) };
        let share_a_cluster = || fewer.keys().any(|cluster| more.contains_key(cluster));
        if !pattern.has_cluster() && source.cluster.is_some() && !theirs.contains_key(&None) && share_a_cluster() {
            awaited.extend(theirs.get(&source.cluster.as_deref()).copied().filter(is_named));
        } else {
            awaited.extend(theirs.values().copied().filter(is_named));
        }
    }
    awaited
}

/// A pattern that matches nothing is an error: were it misspelt, the source's resources would be pruned or spread.
fn matching<'c>(list: &Field, clusters: &'c [Cluster], problems: &mut Vec<Problem>) -> Vec<&'c Cluster> {
    let entries = || clusters.iter().map(|cluster| &cluster.entry);
    let (known, mut patterns) = (problems.len(), Vec::new());
    for item in list.items() {
        let Some(text) = item.text(problems) else { continue };
        match text.parse::<ClusterPattern>() {
            Ok(pattern) if entries().any(|entry| pattern.names(&entry.name, &entry.labels)) => patterns.push(pattern),
            Ok(_) => {
                let labels = entries().flat_map(|entry| &entry.labels).map(|(key, value)| format!("{key}={value}"));
                let choices: Vec<_> = entries().map(|entry| entry.name.clone()).chain(labels).collect();
                let hint = match nearest(text.trim_start_matches('!'), choices.iter().map(String::as_str)) {
                    Some(near) => format!("did you mean `{near}`?"),
                    None => "add the entry or the label, or correct the pattern".into(),
                };
                problems.push(item.error(format!("`{text}` matches no entry of `clusters`"), hint));
            }
            Err(error) => problems.push(item.error(error, "for example, \"shop-*\" or ring=canary")),
        }
    }
    if problems.len() > known {
        return Vec::new();
    }
    let is_chosen = |cluster: &&Cluster| {
        !patterns.is_empty() && ClusterPattern::choose(&patterns, &cluster.entry.name, &cluster.entry.labels)
    };
    let chosen: Vec<_> = clusters.iter().filter(is_chosen).collect();
    if chosen.is_empty() && !problems.iter().any(Problem::is_error) {
        let hint = "give a name, a pattern, or a list of those; a pattern that starts with `!` needs quotes";
        problems.push(list.error("`cluster` names no cluster", hint));
    }
    chosen
}
