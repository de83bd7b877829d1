//! `windlass.yaml`, joined with the command line.

mod fields;
mod health;
mod ignore;
pub(crate) mod input;
mod names;
mod patches;
mod rollout;
mod source;
pub(crate) mod variables;

use serde_json::{Value, json};
use windlass_model::{FieldPath, Labels, Marked, Problem, Safeguards, Selector};

pub(crate) use self::fields::Field;
pub use self::health::{HealthCheck, object_test};
use self::input::{NamedFiles, ReadNamed};
pub use self::source::Source;
use crate::expr::{Respelt, Scope, graft};
use crate::manifest::is_user_cluster;
use crate::root::Root;
use crate::yaml::{Place, Reading};
use crate::{CONFIG_FILE, ClusterEntry, LoadOptions, SettingsFiles, Stack};

const KEYS: [&str; 11] =
    ["name", "namespace", "vars", "google", "clusters", "protect", "sources", "health", "ignore", "drift", "rollout"];

/// A stack's settings.
pub(crate) struct Config {
    pub stack: Stack,
    /// Empty if a mistake in the settings would only cause false errors in the sources.
    pub sources: Vec<Source>,
    pub scope: Scope,
    pub declared_variables: Vec<String>,
}

struct Cluster {
    entry: ClusterEntry,
    hold: Option<String>,
    scope: Scope,
}

impl Config {
    pub fn read(
        root: &Root,
        options: &LoadOptions,
        files: SettingsFiles,
        read: ReadNamed,
        problems: &mut Vec<Problem>,
    ) -> Self {
        let file = only_document(files.config, problems);
        let is_readable = !problems.iter().any(Problem::is_error);
        file.allow(&KEYS, "name: shops", problems);
        let has_known_keys = !problems.iter().any(Problem::is_error);

        let mut variable_problems = Vec::new();
        let declared = file.get("vars").entries("vars: {workers: 3}", problems);
        let scope = Scope::new(root);
        let vars = variables::gather(&declared, files.variables, options, &scope, &mut variable_problems);
        let scope = scope.with("vars", vars.values).with_respelt("vars", vars.respelt);
        let entries = file.get("clusters").entries("clusters: {lab: {context: lab}}", problems);
        let clusters: Vec<_> =
            entries.iter().map(|entry| cluster(entry, &scope, problems, &mut variable_problems)).collect();
        problems.extend(check_former_names(&clusters));
        let has_variables = !variable_problems.iter().any(Problem::is_error);

        let entries: Vec<_> = clusters.iter().map(|cluster| cluster.entry.clone()).collect();
        let holds = clusters.iter().filter_map(|it| Some((it.entry.name.clone(), it.hold.clone()?))).collect();
        let stack = Stack {
            root: root.folder.clone(),
            rollout: rollout::read(&file.get("rollout").expanded(&scope, problems), &entries, holds, problems),
            clusters: entries,
            extent: root.extent,
            safeguards: Safeguards { protect: protect(&file.get("protect"), &scope, problems), unread: Vec::new() },
            health: health::read(&file.get("health"), problems),
            ignore: ignore::read(&file.get("ignore"), problems),
            reverts_drift: reverts_drift(&file.get("drift"), problems),
            ..settings(&file, options, &scope, problems)
        };
        // Destroying a stack should not need the passwords that went into it, only what says where it is.
        if !options.config_only || problems.iter().any(Problem::is_error) || !options.var_files.is_empty() {
            problems.append(&mut variable_problems);
        }

        let only_scope = if let [only] = &clusters[..] { &only.scope } else { &scope };
        let sources = match file.value.get("sources") {
            _ if options.config_only || !is_readable || !has_variables => Vec::new(),
            // The unknown key may be a misspelt `sources`, and then the whole folder is not what was meant.
            None if !has_known_keys => Vec::new(),
            None => vec![Source::default_for(root, only_scope.clone())],
            Some(Value::Array(items)) if !items.is_empty() => source::read(
                &file.get("sources"),
                NamedFiles { folder: &root.folder, read },
                &clusters,
                only_scope,
                problems,
            ),
            Some(_) => {
                let hint = "list entries such as `- path: apps`, or remove `sources` to read the whole folder";
                problems.push(file.get("sources").error("`sources` must be a list with at least one entry", hint));
                Vec::new()
            }
        };
        let stack = Stack { sources: source::entries(&sources), ..stack };
        Self { stack, sources, scope, declared_variables: declared.into_iter().map(|field| field.name).collect() }
    }
}

fn only_document(reading: Reading, problems: &mut Vec<Problem>) -> Field {
    problems.extend(reading.problems);
    let mut documents = reading.documents.into_iter();
    let (value, place) =
        documents.next().map_or_else(|| (Value::Null, Place::nowhere()), |first| (first.value, first.place));
    if let Some(second) = documents.next() {
        let message = format!("{CONFIG_FILE} holds more than one document");
        problems.push(Problem::error(message).hint("put resources in files of their own").at(second.place.value()));
    }
    Field { value, place, name: CONFIG_FILE.into() }
}

fn protect(patterns: &Field, scope: &Scope, problems: &mut Vec<Problem>) -> Vec<Selector> {
    let patterns = patterns.expanded(scope, problems);
    let pattern = |item: &Field| {
        let refuse = |error| item.error(error, "for example, `protect: [\"Database/*\"]`");
        item.text(problems)?.parse::<Selector>().map_err(|error| problems.push(refuse(error))).ok()
    };
    patterns.items().iter().filter_map(pattern).collect()
}

fn reverts_drift(drift: &Field, problems: &mut Vec<Problem>) -> bool {
    let choice = drift.text(problems);
    if choice.as_ref().is_some_and(|choice| choice != "report" && choice != "revert") {
        problems.push(drift.error("`drift` must be `report` or `revert`", "`revert` removes what people add by hand"));
    }
    choice.is_some_and(|choice| choice == "revert")
}

/// The name, the namespace and the Google defaults.
fn settings(file: &Field, options: &LoadOptions, scope: &Scope, problems: &mut Vec<Problem>) -> Stack {
    let mut flag = |what: &str, value: &Option<String>, check: fn(&str) -> Result<(), String>| {
        let value = value.as_ref()?;
        let invalid = |hint| Problem::error(format!("`{value}` is not a valid {what}")).hint(hint);
        check(value).map_err(|hint| problems.push(invalid(hint))).ok().map(|()| value.clone())
    };
    let name_flag = flag("stack name", &options.name, names::stack);
    let namespace_flag = flag("namespace", &options.namespace, names::namespace);

    let name = match options.name {
        Some(_) => {
            let written = file.get("name").expanded(scope, &mut Vec::new()).value;
            if let (Some(written), Some(given)) = (written.as_str(), &name_flag)
                && options.name_is_from_environment
                && written != given
            {
                let message = format!("WINDLASS_STACK is `{given}`, and this stack is named `{written}`");
                problems.push(file.get("name").error(message, "unset it, or pass --stack if you mean that stack"));
            }
            name_flag
        }
        None => file.get("name").expanded(scope, problems).checked(names::stack, problems),
    };
    let namespace = file.get("namespace").expanded(scope, problems).checked(names::namespace, problems);
    if let (Some(written), Some(flag)) = (&namespace, &namespace_flag)
        && written != flag
    {
        let message = format!("-n {flag} contradicts the stack's namespace, `{written}`");
        problems.push(file.get("namespace").error(message, "leave out -n: the namespace holds the stack's inventory"));
    }

    let google = file.get("google");
    google.allow(&["project", "location"], "google: {project: acme-edge, location: us-west1}", problems);
    let [project, location] = [("project", &options.project), ("location", &options.location)].map(|(key, default)| {
        let written = google.get(key).expanded(scope, problems).text(problems);
        if let (Some(written), Some(default)) = (&written, default)
            && written != default
        {
            let problem = if key == "project" && options.project_is_from_environment {
                Problem::warning(format!("the {key} `{default}` is only a default, and the stack names `{written}`"))
            } else {
                Problem::error(format!("--{key} {default} contradicts the stack's {key}, `{written}`"))
            };
            let hint = format!("change `google.{key}` to work in another {key}");
            problems.push(problem.hint(hint).at(google.get(key).place.value()));
        }
        written.or_else(|| default.clone())
    });
    let names_google = !google.get("project").is_absent();
    Stack { name, namespace: namespace.or(namespace_flag), project, location, names_google, ..Stack::default() }
}

fn cluster(entry: &Field, scope: &Scope, problems: &mut Vec<Problem>, variable_problems: &mut Vec<Problem>) -> Cluster {
    let (name, location) = (entry.name.clone(), entry.place.key());
    if let Err(hint) = names::cluster(&name) {
        problems.push(Problem::error(format!("`{name}` is not a valid cluster name")).hint(hint).at(location.clone()));
    }
    entry.allow(&["from", "context", "uid", "renamed-from", "labels", "vars", "hold"], "lab: {context: lab}", problems);

    let labels = labels(&entry.get("labels").expanded(scope, problems), problems);

    let mut cluster = Marked::from(json!({"name": name, "labels": labels}));
    let own = entry.get("vars").entries("vars: {vip: 10.1.0.10}", problems);
    let own = variables::expand_entries(&own, &scope.with("cluster", cluster.clone()), variable_problems);
    cluster.value["vars"] = graft(&mut cluster, &FieldPath::keys(["vars"]), own.values);
    let mut respelt = Respelt::default();
    respelt.graft(&FieldPath::keys(["vars"]), own.respelt);
    let scope = scope.with("cluster", cluster).with_respelt("cluster", respelt);

    let [from, context, uid, renamed_from] =
        ["from", "context", "uid", "renamed-from"].map(|key| entry.get(key).expanded(&scope, problems).text(problems));
    let from = from.and_then(|text| {
        let selector = text.parse::<Selector>().ok();
        let selector =
            selector.filter(|from| is_user_cluster(&from.kind) && from.scope.is_none() && from.cluster.is_none());
        if selector.is_none() {
            let hint = "write VmwareCluster/NAME or BareMetalCluster/NAME";
            problems.push(entry.get("from").error(format!("`{text}` is not the address of a user cluster"), hint));
        }
        selector
    });
    let hold = rollout::hold(&entry.get("hold").expanded(&scope, problems), problems);
    Cluster {
        entry: ClusterEntry { name, from, context, uid, renamed_from, labels, location: Some(location) },
        hold,
        scope,
    }
}

/// A label goes into patterns as a name does, so the same characters are allowed, and a key may have a `/`.
fn labels(map: &Field, problems: &mut Vec<Problem>) -> Labels {
    let entries = map.entries("labels: {ring: canary}", problems);
    let label = |entry: &Field| {
        // `release: 1.10` is the label that `release=1.10` chooses.
        let exact = entry.place.numbers_and_booleans().find(|(path, _)| path.0.is_empty());
        let value = exact.map(|(_, written)| written.to_owned()).or_else(|| entry.text(problems))?;
        let checked = entry.name.split('/').chain([&*value]).try_for_each(names::cluster);
        match checked {
            Ok(()) => return Some((entry.name.clone(), value)),
            Err(hint) => problems.push(entry.error(format!("`{}={value}` is not a valid label", entry.name), hint)),
        }
        None
    };
    entries.iter().filter_map(label).collect()
}

/// A former name that is still in use, or that two entries give, would let one entry take another's cluster.
fn check_former_names(clusters: &[Cluster]) -> Vec<Problem> {
    let entries = || clusters.iter().map(|cluster| &cluster.entry);
    let check = |entry: &ClusterEntry| {
        let former = entry.renamed_from.as_ref()?;
        let uses = entries().flat_map(|other| other.renamed_from.iter().chain([&other.name]));
        let problem = Problem::error(format!("`renamed-from` names `{former}`, which `clusters` still uses"))
            .hint("remove it; entries that change places say so with `uid`");
        (uses.filter(|name| *name == former).count() > 1).then(|| problem.at(entry.location.clone()))
    };
    entries().filter_map(check).collect()
}
