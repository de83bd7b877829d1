//! The `windlass.yaml` that an import builds up, and the account of what did not go into it.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde_json::{Map, Value, json};
use windlass_model::Problem;

use super::Imported;
use super::objects::is_empty;

/// What stands around an expression until the end, when all other text is escaped.
const DEFERRED: [char; 2] = ['\u{e000}', '\u{e001}'];

pub(super) const CREDENTIALS: &str =
    "the credentials of repositories are not carried over: windlass uses those of your own git and Helm";

#[derive(Default)]
pub(super) struct Draft {
    sources: Vec<Entry>,
    /// The cluster that the next sources are for, if there are several.
    pub cluster: Option<String>,
    pub ignore: Vec<Value>,
    pub health: Vec<Value>,
    pub problems: Vec<Problem>,
    found: usize,
    complete: usize,
    partial: usize,
}

/// A source. Its name and its `depends-on` are settled last, when all are known.
#[derive(Default)]
pub(super) struct Source {
    /// Names for it, the best first.
    pub names: Vec<String>,
    /// Its other keys. Empty ones are left out.
    pub settings: Value,
    /// The other tool's names for what it is a part of.
    pub part_of: Vec<String>,
    /// The other tool's names for what it waits for.
    pub needs: Vec<String>,
}

struct Entry {
    source: Source,
    cluster: Option<String>,
}

impl Draft {
    pub fn add(&mut self, source: Source) {
        self.sources.push(Entry { source, cluster: self.cluster.clone() });
    }

    /// Counts one of the other tool's objects, with what its sources lack, or else why it has none.
    pub fn account(&mut self, what: &str, outcome: Result<Vec<String>, Problem>) {
        let what = self.cluster.as_ref().map_or(what.to_owned(), |cluster| format!("{what} on {cluster}"));
        self.found += 1;
        match outcome {
            Ok(gaps) if gaps.is_empty() => self.complete += 1,
            Ok(gaps) => {
                self.partial += 1;
                self.problems.extend(gaps.iter().map(|gap| Problem::warning(format!("{what}: {gap}"))));
            }
            Err(cause) => {
                let warning = Problem::warning(format!("{what} is not carried over: {}", cause.message));
                self.problems.push(Problem { hint: cause.hint, ..warning }.at(cause.location.map(|at| *at)));
            }
        }
    }

    pub fn note(&mut self, message: impl std::fmt::Display) {
        let note = Problem::warning(message);
        if !self.problems.contains(&note) {
            self.problems.push(note);
        }
    }

    /// The stack is named after its folder.
    pub fn finish(mut self, folder: &Path) -> Imported {
        let clusters: BTreeSet<_> = self.sources.iter().map(|entry| entry.cluster.clone()).collect();
        let cluster_of =
            |entry: &Entry| (clusters.len() > 1).then(|| slug(entry.cluster.as_deref().unwrap_or("default")));
        let names = self.names();
        let mut sources = Vec::new();
        for (position, entry) in self.sources.iter().enumerate() {
            let mut source = json!({"name": names[position]});
            let all =
                super::objects::entries(&entry.source.settings).map(|(key, value)| (key.as_str(), literal(value)));
            let ours = [("cluster", json!(cluster_of(entry))), ("depends-on", json!(self.awaited(position, &names)))];
            // The long ones read best at the end.
            let (long, short): (Vec<_>, Vec<_>) = all.partition(|(key, _)| ["vars", "values", "patches"].contains(key));
            for (key, value) in short.into_iter().chain(ours).chain(long).filter(|(_, value)| !is_empty(value)) {
                source[key] = value;
            }
            sources.push(source);
        }
        let name =
            slug(&folder.file_name().unwrap_or_default().to_string_lossy()).replace(['.', '_'], "-").to_lowercase();
        let mut config = json!({"name": name[..name.len().min(54)].trim_matches('-')});
        if clusters.len() > 1 {
            let entry = |entry: &Entry| {
                Some((cluster_of(entry)?, json!({"context": entry.cluster.as_deref().unwrap_or("default")})))
            };
            config["clusters"] = self.sources.iter().filter_map(entry).collect::<Map<_, _>>().into();
            self.note("the stack has several `clusters`: set the `context` of each to the one in your kubeconfig");
        } else if let Some(Some(cluster)) = clusters.first() {
            config["clusters"] = json!({slug(cluster): {"context": cluster}});
            self.note(format!("the stack is for the cluster {cluster}: check that your kubeconfig has that `context`"));
        }
        config["sources"] = sources.into();
        for (key, rows) in [("health", self.health), ("ignore", self.ignore)].into_iter().filter(|it| !it.1.is_empty())
        {
            config[key] = rows.into();
        }
        Imported { config, found: self.found, complete: self.complete, partial: self.partial, problems: self.problems }
    }

    /// For each source, a name that no other on its cluster has.
    fn names(&self) -> Vec<String> {
        let mut taken = BTreeMap::<_, BTreeSet<String>>::new();
        let name = |entry: &Entry| {
            let (taken, names) = (taken.entry(entry.cluster.clone()).or_default(), &entry.source.names);
            let last = names.last().map_or("source", String::as_str);
            let numbered = (2..).map(|number| format!("{:.56}-{number}", slug(last)));
            names
                .iter()
                .map(|name| slug(name))
                .chain(numbered)
                .find(|name| taken.insert(name.clone()))
                .unwrap_or_default()
        };
        self.sources.iter().map(name).collect()
    }

    /// The names of the sources that one waits for.
    fn awaited(&self, position: usize, names: &[String]) -> Vec<String> {
        let entry = &self.sources[position];
        let is_needed = |&other: &usize| {
            let Entry { source, cluster } = &self.sources[other];
            let is_named = |need: &String| source.part_of.contains(need) && !entry.source.part_of.contains(need);
            *cluster == entry.cluster && entry.source.needs.iter().any(is_named)
        };
        (0..self.sources.len()).filter(is_needed).map(|other| names[other].clone()).collect()
    }
}

/// Text as a name for a source or a cluster.
fn slug(text: &str) -> String {
    let kept = text.chars().map(|c| if c.is_ascii_alphanumeric() || matches!(c, '.' | '_') { c } else { '-' });
    let kept: String = kept.take(63).collect();
    Some(kept.trim_matches(['-', '.', '_'])).filter(|it| !it.is_empty()).unwrap_or("imported").to_owned()
}

/// A value in which users' text stays text, and only our expressions are expressions.
fn literal(value: &Value) -> Value {
    match value {
        Value::String(text) => {
            let escaped = text.replace("${{", "$${{");
            escaped.replace(DEFERRED[0], "${{ ").replace(DEFERRED[1], " }}").into()
        }
        Value::Array(items) => items.iter().map(literal).collect(),
        Value::Object(map) => map.iter().map(|(key, value)| (key.clone(), literal(value))).collect(),
        other => other.clone(),
    }
}

/// Text that becomes this expression in the new file.
pub(super) fn expression(text: &str) -> String {
    format!("{}{text}{}", DEFERRED[0], DEFERRED[1])
}
