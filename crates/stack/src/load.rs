//! From the sources' texts to a stack's documents.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::json;
use windlass_model::secrecy::{is_literal, mark_secret_values};
use windlass_model::{FieldPath, KEEP, Marked, Origin, Part, Problem, Provenance, Unread};

use crate::bodies::Bodies;
use crate::budget::Cost;
use crate::config::input::ReadNamed;
use crate::config::{Config, Field, Source, variables};
use crate::expr::{Scope, has_expression};
use crate::manifest::{is_definition, is_gke, is_user_cluster};
use crate::root::Root;
use crate::source::{Batch, Gap, Input};
use crate::template::{self, Draft};
use crate::transform::unmatched_patches;
use crate::yaml::{Parsed, Reading};
use crate::{CONFIG_FILE, Document, Extent, LoadOptions, Loaded, Stack, discretion};

const DEPENDS_ON: &str = "windlass/depends-on";
const BUILT_IN_NAMESPACES: [&str; 4] = ["default", "kube-system", "kube-public", "kube-node-lease"];
/// An address, with its place and the problem that it may become, takes as much memory as this many values.
const REFERENCE_VALUES: usize = 20;

/// The files that are read before any source.
#[derive(Default)]
pub struct SettingsFiles {
    /// `windlass.yaml`, or nothing.
    pub config: Reading,
    /// Each `--var-file`, with its name.
    pub variables: Vec<(String, Reading)>,
}

/// Makes a draft of each swamp definition that stands for a resource, in the order given.
pub type Convert = fn(Vec<(Parsed, Scope)>, &Stack, &LoadOptions, &mut Vec<Problem>) -> Vec<Option<(Draft, Origin)>>;

/// A stack as far as it was read, with its swamp definitions as they are written.
pub struct Unconverted {
    /// The settings.
    pub stack: Stack,
    /// The other documents.
    pub documents: Vec<Document>,
    /// Each definition, with the names that its source gives it.
    pub definitions: Vec<(Parsed, Scope)>,
    /// The names that the whole stack has.
    pub scope: Scope,
}

/// A stack that is being read. It is handed the documents of each of its sources, and reports every problem in one run.
pub struct Loader {
    config: Config,
    documents: Vec<Document>,
    /// Swamp definitions refer to each other by name, so they are converted last.
    definitions: Vec<((Parsed, Scope), Setting)>,
    convert: Convert,
    problems: Vec<Problem>,
    root: Root,
    options: LoadOptions,
    bodies: Bodies,
    /// By position in [`Self::sources`].
    chart_versions: HashMap<usize, String>,
}

/// The source that a document came from, by position in [`Config::sources`], and whether the user asked for it.
#[derive(Clone, Copy)]
struct Setting {
    source: usize,
    selected: bool,
}

/// What one path or command gave.
#[derive(Default)]
struct Gathered {
    /// Each with whether the user asked for it, and with its file.
    documents: Vec<(Parsed, bool, Arc<str>)>,
    /// The files that had none.
    gaps: Vec<(Arc<str>, Gap)>,
    /// Whether there was no file at all.
    is_empty: bool,
}

impl Loader {
    /// Reads the settings.
    pub fn new(
        root: Root,
        options: &LoadOptions,
        files: SettingsFiles,
        read_named: ReadNamed,
        convert: Convert,
    ) -> Self {
        let mut problems = Vec::new();
        let config = Config::read(&root, options, files, read_named, &mut problems);
        let (documents, definitions, bodies, chart_versions) = Default::default();
        Self {
            config,
            documents,
            definitions,
            convert,
            problems,
            root,
            options: options.clone(),
            bodies,
            chart_versions,
        }
    }

    /// What there is to read: each entry of `sources`, for each of its clusters.
    pub fn sources(&self) -> &[Source] {
        &self.config.sources
    }

    /// Like [`Self::take`], for a chart of a known version.
    pub fn take_chart(&mut self, source: usize, version: Option<String>, batches: Vec<Batch>) {
        self.chart_versions.extend(version.map(|version| (source, version)));
        self.take(source, batches);
    }

    /// Takes what was read for one of [`Self::sources`].
    pub fn take(&mut self, source: usize, batches: Vec<Batch>) {
        let gathered = self.gather(batches, source);
        self.note_gaps(&gathered, source);
        for (document, selected, file) in gathered.documents {
            if self.root.budget.check().is_ok() {
                self.add(document, Setting { source, selected }, &file);
            }
        }
    }

    /// The settings, and the documents so far, for which swamp definitions are converted.
    pub fn so_far(&mut self) -> (&Stack, &[Document]) {
        self.convert_definitions();
        (&self.config.stack, &self.documents)
    }

    /// Whether anything so far stops the run.
    pub fn has_errors(&self) -> bool {
        self.problems.iter().any(Problem::is_error) || self.root.budget.check().is_err()
    }

    /// Ends the reading for a command that acts on one definition, and so must not evaluate the others.
    pub fn unconverted(mut self) -> Result<Unconverted, Vec<Problem>> {
        self.root.budget.close().map_err(|excess| vec![excess])?;
        self.problems.retain(Problem::is_error);
        if !self.problems.is_empty() {
            discretion::scrub(&mut self.problems, &self.config, &self.documents, &self.root);
            return Err(distinct(self.problems));
        }
        let definitions = self.definitions.into_iter().map(|(definition, _)| definition).collect();
        Ok(Unconverted { stack: self.config.stack, documents: self.documents, definitions, scope: self.config.scope })
    }

    /// The stack, once every source has been taken.
    pub fn finish(mut self) -> Loaded {
        if self.root.budget.check().is_ok() {
            self.convert_definitions();
            self.create_namespaces();
        }
        // Other problems may only be the consequence of an excess, so it is reported alone.
        if let Err(excess) = self.root.budget.close() {
            return excess.into();
        }
        if !self.options.config_only {
            self.check_whole();
        }
        self.problems.extend(self.config.scope.take_warnings());
        discretion::scrub(&mut self.problems, &self.config, &self.documents, &self.root);
        Loaded { stack: self.config.stack, documents: self.documents, problems: distinct(self.problems) }
    }

    fn gather(&mut self, batches: Vec<Batch>, source: usize) -> Gathered {
        let mut gathered = Gathered { is_empty: batches.is_empty(), ..Gathered::default() };
        for Batch { reading, selected, path, gap } in batches {
            let of_source = || self.config.sources[source].input.name(&self.root);
            let file: Arc<str> = path.map_or_else(of_source, |path| self.root.within(&path)).into();
            gathered.gaps.extend(gap.map(|gap| (file.clone(), gap)));
            gathered.documents.extend(reading.documents.into_iter().map(|document| (document, selected, file.clone())));
            self.problems.extend(reading.problems.into_iter().map(|problem| match problem.location {
                None if problem.is_error() => problem.at(self.config.sources[source].location.clone()),
                _ => problem,
            }));
        }
        gathered
    }

    /// Notes where a source gave no resource, unless that was meant.
    fn note_gaps(&mut self, Gathered { documents, gaps, is_empty }: &Gathered, source: usize) {
        let Source { input, cluster, optional, .. } = &self.config.sources[source];
        let name = input.name(&self.root);
        let unread = |file: Option<&str>, fault| Unread {
            source: name.clone(),
            file: file.map(str::to_owned),
            cluster: cluster.clone(),
            fault,
        };
        let all = &mut self.config.stack.safeguards.unread;
        all.extend(gaps.iter().filter_map(|(file, gap)| Some(unread(Some(file), gap.fault(file)?))));
        if documents.is_empty() && !optional && gaps.iter().all(|(_, gap)| *gap != Gap::Comments) {
            all.push(unread(None, format!("the source {name} gives no resource")));
        }
        if let (Input::Path(path), true) = (input, *is_empty && !optional && name != ".") {
            let warning = Problem::warning(format!("{} has no .yaml, .yml or .json file", self.root.name(path)));
            self.problems
                .push(warning.hint("remove the source if it is no longer needed, or give it `optional: true`"));
        }
    }

    fn add(&mut self, document: Parsed, setting: Setting, file: &str) {
        let source = &self.config.sources[setting.source];
        if is_definition(&document.value) {
            return self.definitions.push(((document, source.scope.clone()), setting));
        }
        let place = document.place.clone();
        let draft = if (source.expand || is_gke(&document.value)) && has_expression(&document.value) {
            template::draft(document, &source.scope, &mut self.problems)
        } else {
            self.problems.extend(unexpanded(&document));
            let mut body = Marked { secret: document.secret, ..document.value.into() };
            mark_secret_values(&mut body);
            Some(Draft { body, template: None })
        };
        let draft = draft.and_then(|draft| source.transform.apply(draft, &place, &mut self.problems));
        let Some(draft) = draft else { return };

        let annotation = &draft.body.value["metadata"]["annotations"][DEPENDS_ON];
        let annotation = (!annotation.is_null()).then(|| Field {
            value: annotation.clone(),
            place: place.join("metadata").join("annotations").join(DEPENDS_ON),
            name: DEPENDS_ON.into(),
        });
        if let Some(mut document) = self.place(draft, place.origin(), setting) {
            document.depends_on.extend(annotation.iter().flat_map(|field| field.references(&mut self.problems)));
            let referred = document.template.iter().flat_map(|template| template.references());
            let entries = &self.config.stack.sources;
            let provenance = Provenance {
                source: self.config.sources[setting.source].input.name(&self.root),
                file: file.to_owned(),
                depends_on: document.depends_on.iter().chain(referred).map(|it| it.selector.to_string()).collect(),
                name: entries[setting.source].name.clone(),
                after: entries[setting.source].after.iter().filter_map(|&it| entries[it].name.clone()).collect(),
                version: self.chart_versions.get(&setting.source).cloned(),
            };
            document.origin = document.origin.within(Arc::new(provenance));
            self.documents.push(document);
        }
    }

    /// Gives a draft its cluster and its source's settings.
    fn place(&mut self, draft: Draft, origin: Origin, setting: Setting) -> Option<Document> {
        let source = &self.config.sources[setting.source];
        let cluster = match (&source.cluster, &self.config.stack.clusters[..]) {
            (Some(named), _) => Some(named.clone()),
            (None, []) => None,
            (None, _) if is_gke(&draft.body.value) => None,
            (None, [only]) => Some(only.name.clone()),
            (None, [first, ..]) => {
                self.problems.push(no_cluster(source).at(source.location.clone().or(first.location.clone())));
                return None;
            }
        };
        let budget = &self.root.budget;
        budget.charge(Cost::ResourceValues, source.depends_on.len() * REFERENCE_VALUES).ok()?;
        Some(Document {
            body: self.bodies.share(draft.body, budget).ok()?,
            origin,
            cluster,
            namespace: source.namespace.clone(),
            source: source.index,
            depends_on: source.depends_on.clone(),
            template: draft.template,
            selected: setting.selected,
        })
    }

    /// Declares the Namespace of each source with `create-namespace`, unless a source has it already. As with Helm, it
    /// outlives the source.
    fn create_namespaces(&mut self) {
        if !self.config.sources.iter().any(|source| source.create_namespace) {
            return;
        }
        let (mut made, mut firsts, mut declared) = (Vec::new(), HashMap::new(), HashSet::new());
        let source_of = self.config.stack.source_finder();
        for document in &self.documents {
            firsts.entry(source_of(document)).or_insert(document);
            if document.body.value["kind"] == "Namespace" {
                declared.insert((&document.cluster, document.body.value["metadata"]["name"].as_str()));
            }
        }
        for (position, source) in self.config.sources.iter().enumerate().filter(|(_, it)| it.create_namespace) {
            let stack = &self.config.stack;
            let name = source.namespace.as_deref().or(stack.namespace.as_deref()).unwrap_or("default");
            let Some(&first) = firsts.get(&Some(position)) else { continue };
            if !BUILT_IN_NAMESPACES.contains(&name) && !declared.contains(&(&first.cluster, Some(name))) {
                let metadata = json!({"name": name, "annotations": {KEEP: "true"}});
                let body = Arc::new(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}).into());
                made.push(Document { body, template: None, depends_on: source.depends_on.clone(), ..first.clone() });
            }
        }
        self.documents.extend(made);
    }

    fn convert_definitions(&mut self) {
        let (definitions, settings): (Vec<_>, Vec<_>) = std::mem::take(&mut self.definitions).into_iter().unzip();
        let converted = (self.convert)(definitions, &self.config.stack, &self.options, &mut self.problems);
        for (converted, setting) in converted.into_iter().zip(settings) {
            let document = converted.and_then(|(draft, origin)| self.place(draft, origin, setting));
            self.documents.extend(document);
        }
    }

    /// Mistakes that only show once everything is read.
    fn check_whole(&mut self) {
        let stack = &self.config.stack;
        let (gke, objects): (Vec<_>, Vec<_>) = self.documents.iter().partition(|document| is_gke(&document.body.value));
        let cluster = gke.iter().find(|document| document.body.value["kind"].as_str().is_some_and(is_user_cluster));
        if let Some(cluster) = cluster.filter(|_| stack.clusters.is_empty() && !objects.is_empty()) {
            let text = |pointer| cluster.body.value.pointer(pointer).and_then(|text| text.as_str()).unwrap_or("NAME");
            self.problems.push(
                Problem::error(
                    "this stack has both a user cluster and Kubernetes objects, and does not say where the objects go",
                )
                .hint(format!(
                    "add `clusters: {{site: {{from: {}/{}}}}}` to {CONFIG_FILE}",
                    text("/kind"),
                    text("/metadata/name")
                ))
                .at(cluster.origin.locate(&FieldPath::keys(["kind"]), Part::Value)),
            );
        }
        if self.problems.iter().any(Problem::is_error) {
            return;
        }
        if let (Extent::Narrowed, Some(asked)) = (stack.extent, &self.root.asked)
            && !self.documents.iter().any(|document| document.selected)
        {
            let config = self.root.name(&self.root.folder.join(CONFIG_FILE));
            self.problems.push(
                Problem::error(format!("{} holds no resource of the stack in {config}", self.root.name(asked)))
                    .hint("give a path that one of its `sources` reads, or the stack's own folder"),
            );
        }
        let patches: Vec<_> = self.config.sources.iter().flat_map(|source| &*source.transform.patches).collect();
        self.problems.extend(unmatched_patches(&patches));
        self.problems.extend(variables::unused(&self.config.declared_variables, &self.options, &self.config.scope));
    }
}

fn no_cluster(source: &Source) -> Problem {
    Problem::error("the stack has several clusters, so each source of Kubernetes objects must say which it is for")
        .hint(match source.location {
            Some(_) => "add `cluster: NAME` to this source, or `cluster: \"*\"` for all of them",
            None => "add `sources`, such as `- {path: apps, cluster: \"*\"}`",
        })
}

/// A warning for a manifest that seems to expect expansion. A CI workflow kept in a ConfigMap has `${{` for its own reasons.
fn unexpanded(document: &Parsed) -> Option<Problem> {
    let written = document.place.text();
    let is_ours = |(at, open): &(usize, &str)| {
        let inside = written[at + open.len()..].trim_start();
        ["vars.", "cluster.", "ref(", "lookup(", "file(", "vault.get("].iter().any(|start| inside.starts_with(start))
    };
    if !has_expression(&document.value) || is_literal(&document.value) {
        return None;
    }
    let (at, open) = written.match_indices("${{").find(is_ours)?;
    Some(
        Problem::warning("this expression stays as text, because its source does not have `expand: true`")
            .hint(format!("list the source in {CONFIG_FILE}, as in `sources: [{{path: ., expand: true}}]`"))
            .at(document.place.within_text(at..at + open.len())),
    )
}

/// Drops repeats, as when a source has the same mistake for each of twenty clusters.
pub fn distinct(mut problems: Vec<Problem>) -> Vec<Problem> {
    let mut seen = HashSet::new();
    problems.retain(|problem| {
        let place = problem.location.as_ref().map(|at| (at.file.clone(), at.line, at.column));
        seen.insert((problem.message.clone(), place))
    });
    problems
}
