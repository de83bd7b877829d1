//! Argo CD: each Application becomes a source, or one for each of its `sources`.

mod generators;
mod source;

use std::collections::{HashSet, VecDeque};
use std::path::Path;

use serde_json::{Value, json};
use windlass_model::{FieldPath, Problem};

use super::draft::{Draft, Source};
use super::objects::{given, group, is_empty, items, name, spelt, text};
use super::repository::{Repository, Written, is_chart, joined, walk};
use crate::programs::HELM;

/// The kinds that are for Argo CD itself. Argo's other projects share their group.
const KINDS: [&str; 3] = ["Application", "ApplicationSet", "AppProject"];

struct Argo<'a> {
    repository: &'a Repository,
    draft: &'a mut Draft,
    waiting: VecDeque<Pending>,
    /// The URLs that are taken for this repository.
    own_urls: HashSet<String>,
}

/// An Application, with its place among those that an Application of Applications has.
#[derive(Default)]
struct Pending {
    object: Value,
    part_of: Vec<String>,
    needs: Vec<String>,
}

pub(super) fn import(start: &Path, written: &[Written], repository: &Repository, draft: &mut Draft) {
    let mut found: Vec<_> = written.iter().filter(|it| is_for_argo(&it.value)).collect();
    let specs = || found.iter().flat_map(|it| sources(&it.value));
    let targets: Vec<_> = specs().filter_map(|it| Some(joined(&repository.root, given(&it["path"])?))).collect();
    // One that another Application builds may be patched on the way, so that form is met first.
    let is_built = |it: &Written| {
        let is_own =
            |target: &Path| sources(&it.value).iter().any(|own| joined(&repository.root, text(&own["path"])) == target);
        targets.iter().any(|target| it.file.starts_with(target) && !is_own(target))
    };
    found.sort_by_key(|it| is_built(it));
    let (first, rest) = found.split_at(found.iter().filter(|it| !is_built(it)).count());
    let [mut first, rest] = [first, rest].map(|part| Vec::from_iter(part.iter().map(|it| it.value.clone())));

    let folders = walk(start).flatten().map(|entry| entry.into_path());
    for chart in folders.filter(|it| it.is_dir() && makes_applications(it) && !targets.contains(it)) {
        match repository.run(&HELM, &["template", "applications", "."], &chart) {
            Ok(objects) => first.extend(objects),
            Err(cause) => draft.account(&format!("the chart {}", repository.name(&chart)), Err(cause)),
        }
    }
    let mut argo = Argo { repository, draft, waiting: VecDeque::new(), own_urls: HashSet::new() };
    let mut followed = HashSet::new();
    for objects in [first, rest] {
        argo.enqueue(objects, &Pending::default());
        while let Some(next) = argo.waiting.pop_front() {
            if followed.insert((name(&next.object).to_owned(), cluster(&next.object))) {
                argo.draft.cluster = cluster(&next.object);
                let outcome = argo.application(&next);
                argo.draft.account(&format!("Application {}", name(&next.object)), outcome);
            }
        }
    }
    argo.draft.cluster = None;
}

impl Argo<'_> {
    /// Takes in the Applications among some objects. Each waits for those of earlier sync waves.
    fn enqueue(&mut self, objects: Vec<Value>, parent: &Pending) {
        let mut applications = Vec::new();
        for object in objects.into_iter().filter(is_for_argo) {
            match text(&object["kind"]) {
                "Application" => applications.push(object),
                "ApplicationSet" => match generators::applications(&object, self.repository) {
                    Ok(made) => {
                        self.draft.note(format!(
                            "the ApplicationSet {} gives sources for what it generates today",
                            name(&object)
                        ));
                        applications.extend(made);
                    }
                    Err(cause) => self.draft.account(&format!("ApplicationSet {}", name(&object)), Err(cause)),
                },
                _ => self.draft.note("AppProjects are left out: windlass has the rights of whoever runs it"),
            }
        }
        let wave = |it: &Value| {
            spelt(&it["metadata"]["annotations"]["argocd.argoproj.io/sync-wave"]).trim().parse().unwrap_or(0_i64)
        };
        for object in &applications {
            let previous = applications.iter().map(wave).filter(|other| *other < wave(object)).max();
            let earlier = applications.iter().filter(|other| Some(wave(other)) == previous);
            self.waiting.push_back(Pending {
                object: object.clone(),
                part_of: [parent.part_of.clone(), vec![name(object).to_owned()]].concat(),
                needs: earlier.map(|other| name(other).to_owned()).chain(parent.needs.clone()).collect(),
            });
        }
    }

    /// Adds its sources, and returns what they lack.
    fn application(&mut self, pending: &Pending) -> Result<Vec<String>, Problem> {
        let (object, spec) = (&pending.object, &pending.object["spec"]);
        if sources(object).is_empty() {
            return Err(Problem::error("it has no `source`"));
        }
        let mut gaps = Vec::new();
        // One with only a `ref` lends its files to the others.
        let parts = sources(object)
            .iter()
            .filter(|it| it["ref"].is_null() || !is_empty(&it["path"]) || !is_empty(&it["chart"]));
        let made = parts.map(|part| self.source(part, pending, &mut gaps)).collect::<Result<Vec<_>, _>>()?;
        for mut settings in made.into_iter().flatten() {
            let (options, prunes) =
                (items(&spec["syncPolicy"]["syncOptions"]), &spec["syncPolicy"]["automated"]["prune"]);
            settings["namespace"] = spec["destination"]["namespace"].clone();
            let creates = options.contains(&json!("CreateNamespace=true")) && !is_empty(&settings["namespace"]);
            settings["create-namespace"] = json!(creates.then_some(true));
            // A sync by hand offers to prune, as a plan does. An automatic one without `prune` never does.
            settings["prune"] =
                json!((spec["syncPolicy"]["automated"].is_object() && *prunes != true).then_some(false));
            let names = vec![name(object).to_owned()];
            self.draft.add(Source { names, settings, part_of: pending.part_of.clone(), needs: pending.needs.clone() });
        }
        for entry in items(&spec["ignoreDifferences"]) {
            match ignore(entry, given(&spec["destination"]["namespace"])) {
                Some(row) => self.draft.ignore.push(row),
                None => gaps.push("of `ignoreDifferences`, only `jsonPointers` are carried over: use `ignore`".into()),
            }
        }
        if !is_empty(&spec["syncPolicy"]["managedNamespaceMetadata"]) {
            gaps.push("`managedNamespaceMetadata` has no counterpart: declare the Namespace".into());
        }
        Ok(gaps)
    }
}

/// An entry of `ignoreDifferences` as one of `ignore`.
fn ignore(entry: &Value, namespace: Option<&str>) -> Option<Value> {
    let field = |pointer: &Value| {
        let step = |key: &str| {
            key.parse::<usize>().map_or_else(|_| key.replace("~1", "/").replace("~0", "~").as_str().into(), Into::into)
        };
        FieldPath(text(pointer).split('/').skip(1).map(step).collect()).to_string()
    };
    let fields: Vec<_> = items(&entry["jsonPointers"]).iter().map(field).collect();
    let (kind, name) = (given(&entry["kind"]).unwrap_or("*"), given(&entry["name"]).unwrap_or("*"));
    let is_namespaced =
        |kind: &str| !windlass_catalog::Catalog::builtin().kinds().any(|it| it.gvk.kind == kind && !it.namespaced);
    let scope = given(&entry["namespace"]).or(namespace).filter(|_| is_namespaced(kind)).unwrap_or("*");
    let is_whole =
        !fields.is_empty() && is_empty(&entry["jqPathExpressions"]) && is_empty(&entry["managedFieldsManagers"]);
    is_whole.then(|| json!({"target": format!("{kind}/{scope}/{name}"), "fields": fields}))
}

fn is_for_argo(object: &Value) -> bool {
    group(object) == "argoproj.io" && KINDS.contains(&text(&object["kind"]))
}

fn sources(application: &Value) -> &[Value] {
    match (items(&application["spec"]["sources"]), &application["spec"]["source"]) {
        ([], only @ Value::Object(_)) => std::slice::from_ref(only),
        (several, _) => several,
    }
}

/// The name of an Application's cluster, unless that is the one that Argo CD runs in.
fn cluster(application: &Value) -> Option<String> {
    let destination = &application["spec"]["destination"];
    let name = given(&destination["name"]).or(given(&destination["server"]))?.trim_start_matches("https://");
    (name != "in-cluster" && !name.starts_with("kubernetes.default.svc")).then(|| name.to_owned())
}

/// Whether a folder is a chart with Applications among its templates.
fn makes_applications(folder: &Path) -> bool {
    let has_one = |text: String| text.contains("argoproj.io/") && text.contains("kind: Application");
    is_chart(folder)
        && walk(&folder.join("templates")).flatten().any(|it| std::fs::read_to_string(it.path()).is_ok_and(has_one))
}
