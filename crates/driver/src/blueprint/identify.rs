//! Gives each document its address.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use serde_json::Value;
use windlass_catalog::Catalog;
use windlass_engine::{Coverage, Node, Template};
use windlass_google::Defaults;
use windlass_kube_convert::canonical_group;
use windlass_model::{Address, FieldPath, Marked, Part, Problem, Reference, Resolve, Resource};
use windlass_stack::{Document, Stack};

use super::sources::{self, Declaration};
use super::{Entries, target_of};
use crate::files::defaults_of;

const DEPENDS_ON: &str = "windlass/depends-on";

/// Whether each kind of object, by group and kind, lives in a namespace.
#[derive(Default)]
pub(crate) struct Scopes(HashMap<(String, String), Option<bool>>);

impl Scopes {
    /// What the catalogue and the stack's own CRDs say of the stack's kinds.
    pub fn offline(documents: &[Document], catalog: &Catalog) -> Self {
        let mut scopes = Self::default();
        for body in documents.iter().map(|document| &document.body.value).filter(|body| !is_google(body)) {
            let in_catalog =
                || catalog.kind(text(&body["apiVersion"]), text(&body["kind"])).map(|kind| kind.namespaced);
            scopes.0.entry(group_kind(body)).or_insert_with(in_catalog);
            if body["kind"] == "CustomResourceDefinition" {
                let spec = &body["spec"];
                scopes.learn(text(&spec["group"]), text(&spec["names"]["kind"]), spec["scope"] != "Cluster");
            }
        }
        scopes
    }

    /// The group and kind of an object that only its cluster knows about.
    pub fn unknown(&self, body: &Value) -> Option<(String, String)> {
        let kind = group_kind(body);
        matches!(self.0.get(&kind), Some(None)).then_some(kind)
    }

    pub fn learn(&mut self, group: &str, kind: &str, namespaced: bool) {
        self.0.insert((group.to_owned(), kind.to_owned()), Some(namespaced));
    }

    /// Of a kind that nobody knows, only the object itself can tell.
    fn is_namespaced(&self, body: &Value) -> bool {
        self.0.get(&group_kind(body)).copied().flatten().unwrap_or_else(|| body["metadata"]["namespace"].is_string())
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn group_kind(body: &Value) -> (String, String) {
    let (group, kind) =
        (text(&body["apiVersion"]).rsplit_once('/').map_or("", |(group, _)| group), text(&body["kind"]));
    (canonical_group(group, kind).to_owned(), kind.to_owned())
}

pub(crate) fn is_google(body: &Value) -> bool {
    text(&body["apiVersion"]).split('/').next() == Some(windlass_google::GROUP)
}

pub(crate) fn step_of(resource: &Resource) -> u8 {
    if is_google(&resource.body.value) { 0 } else { windlass_kubernetes::step(resource) }
}

/// What turns one document's body into the form that its provider takes.
#[derive(Clone, PartialEq, Eq, Hash)]
enum Identifier {
    Google { project: Option<String>, location: Option<String> },
    Object { namespace: String, namespaced: bool, depends_on: Option<String> },
}

impl Identifier {
    fn new(stack: &Stack, document: &Document, body: &Value, scopes: &Scopes) -> Self {
        if is_google(body) {
            let Defaults { project, location } = defaults_of(stack);
            return Self::Google { project, location };
        }
        let sources = document.origin.provenance().into_iter().flat_map(|provenance| provenance.after.clone());
        let depends_on: Vec<_> = document.depends_on.iter().map(|it| it.selector.to_string()).chain(sources).collect();
        Self::Object {
            namespace: document.namespace.as_deref().or(stack.namespace.as_deref()).unwrap_or("default").to_owned(),
            namespaced: scopes.is_namespaced(body),
            depends_on: (!depends_on.is_empty() && scopes.unknown(body).is_some()).then(|| depends_on.join(",")),
        }
    }

    fn identify(&self, body: &mut Marked) -> Result<Address, Problem> {
        match self {
            Self::Google { project, location } => {
                windlass_google::identify(body, &Defaults { project: project.clone(), location: location.clone() })
            }
            Self::Object { namespace, namespaced, depends_on } => {
                let address = windlass_kubernetes::identify(body, namespace, *namespaced)?;
                // This is how the provider learns from a source's `depends-on` that a kind is still to be installed.
                if let Some(depends_on) = depends_on {
                    annotate(&mut body.value["metadata"], DEPENDS_ON, depends_on);
                }
                Ok(address)
            }
        }
    }
}

/// Sets an annotation. Metadata of the wrong shape is left for the schema check to report.
pub(super) fn annotate(metadata: &mut Value, key: &str, value: &str) -> bool {
    let is_map = |value: &Value| value.is_object() || value.is_null();
    let fits = is_map(metadata) && is_map(&metadata["annotations"]);
    if fits {
        metadata["annotations"][key] = value.into();
    }
    fits
}

/// A document's template, whose bodies are identified as the document's own was.
struct Identified(Arc<dyn Resolve>, Identifier);

impl Resolve for Identified {
    fn references(&self) -> &[Reference] {
        self.0.references()
    }

    fn sources(&self) -> Value {
        self.0.sources()
    }

    fn resolve(&self, values: &[Marked]) -> Result<Marked, Vec<Problem>> {
        let mut body = self.0.resolve(values)?;
        self.1.identify(&mut body).map_err(|problem| vec![problem])?;
        Ok(body)
    }
}

/// What became of the bodies that several documents share, so that their resources share one too.
#[derive(Default)]
struct Shared(HashMap<(usize, Identifier), SharedBody>);

struct SharedBody {
    /// Its place in memory is the key, and must not be given to another.
    _original: Arc<Marked>,
    identified: (Address, Arc<Marked>),
}

impl Shared {
    fn identify(&mut self, body: Arc<Marked>, identifier: &Identifier) -> Result<(Address, Arc<Marked>), Problem> {
        let identify = |mut body: Marked| Ok((identifier.identify(&mut body)?, Arc::new(body)));
        let body = match Arc::try_unwrap(body) {
            Ok(own) => return identify(own),
            Err(shared) => shared,
        };
        let shared = match self.0.entry((Arc::as_ptr(&body).addr(), identifier.clone())) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                new.insert(SharedBody { identified: identify(Marked::clone(&body))?, _original: body })
            }
        };
        Ok(shared.identified.clone())
    }
}

/// The nodes of the usable documents. Templates have no inputs yet.
pub(super) fn nodes(
    stack: &Stack,
    entries: &Entries,
    mut documents: Vec<Document>,
    scopes: &Scopes,
    problems: &mut Vec<Problem>,
) -> Vec<Declaration> {
    let (mut read, mut shared, taken) = (Vec::with_capacity(documents.len()), Shared::default(), Arc::default());
    for document in &mut documents {
        let (body, document) = (std::mem::replace(&mut document.body, Arc::clone(&taken)), &*document);
        let identifier = Identifier::new(stack, document, &body.value, scopes);
        match node(entries, document, body, identifier, &mut shared) {
            Err(problem) => problems.push(problem),
            Ok(node) => {
                if !is_google(&node.resource.body.value) {
                    problems.extend(windlass_kubernetes::check_annotations(&node.resource).err());
                }
                read.push((node, document));
            }
        }
    }
    let mut declarations = sources::join(stack, read, problems);
    qualify_clashes(&mut declarations);
    declarations
}

fn node(
    entries: &Entries,
    document: &Document,
    body: Arc<Marked>,
    identifier: Identifier,
    shared: &mut Shared,
) -> Result<Node, Problem> {
    let place = |problem: Problem| problem.at(document.origin.locate(&FieldPath::keys(["metadata"]), Part::Key));
    if let Some(hook) = windlass_kubernetes::skipped_hook(&body.value) {
        let (kind, name) = (text(&body.value["kind"]), text(&body.value["metadata"]["name"]));
        return Err(place(Problem::warning(format!(
            "{kind}/{name} is a `{hook}` hook, which no run has, and is skipped"
        ))));
    }
    let (mut address, body) = shared.identify(body, &identifier).map_err(place)?;
    if matches!(identifier, Identifier::Object { .. }) {
        address = address.on(document.cluster.as_deref());
    }
    let target = target_of(entries, &address);
    let resource = Resource { address, body, origin: document.origin.clone() };
    let template = |resolver| Template { resolver: Arc::new(Identified(resolver, identifier)), inputs: Vec::new() };
    Ok(Node {
        target: target
            .ok_or_else(|| resource.blame(Problem::error("its source does not say which cluster it is for")))?,
        site: document.cluster.as_deref().or(entries.site_of(&resource.address)).map(str::to_owned),
        step: step_of(&resource),
        template: document.template.clone().map(template),
        coverage: if document.selected { Coverage::Selected } else { Coverage::Outside },
        sources: Vec::new(),
        wait: true,
        resource: Arc::new(resource),
    })
}

/// Makes addresses print their group where two kinds have one name.
fn qualify_clashes(nodes: &mut [Declaration]) {
    let kinds: HashSet<_> = nodes
        .iter()
        .map(|Declaration { node, .. }| (&node.resource.address.kind, &node.resource.address.group))
        .collect();
    let mut names = HashSet::new();
    let clashing: HashSet<String> =
        kinds.into_iter().filter(|(kind, _)| !names.insert(*kind)).map(|(kind, _)| kind.clone()).collect();
    for node in nodes.iter_mut().map(|it| &mut it.node).filter(|node| clashing.contains(&node.resource.address.kind)) {
        Arc::make_mut(&mut node.resource).address.qualified = true;
    }
}
