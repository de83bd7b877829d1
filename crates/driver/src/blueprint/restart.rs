//! `windlass/restart-on`: a digest of some ConfigMaps and Secrets in a Pod template, so that their change rolls it.

use std::sync::Arc;

use serde_json::{Value, json};
use windlass_engine::{Input, Node, Template};
use windlass_kubernetes::RESTART_DIGEST as DIGEST;
use windlass_model::{FieldPath, Marked, Part, Problem, Reach, Reference, Resolve, Selector, UNKNOWN, digest};

use super::identify::annotate;

const RESTART_ON: &str = "windlass/restart-on";
const CONTENT: [&str; 3] = ["data", "binaryData", "stringData"];

/// The node's template with the digest added, if the node has the annotation.
pub(super) fn with_restart_on(
    node: &Node,
    is_declared: impl Fn(&Selector) -> bool,
) -> Result<Option<Template>, Problem> {
    let resource = &node.resource;
    let Some(list) = resource.annotation(RESTART_ON) else { return Ok(None) };
    let path = FieldPath::keys(["metadata", "annotations", RESTART_ON]);
    let refuse = |problem: Problem| resource.locate(problem, &path, Part::Value);
    let pod_template =
        windlass_catalog::pod_template(&resource.body.value).map(|(keys, _)| FieldPath::keys(keys.iter().copied()));
    let pod_template =
        pod_template.ok_or_else(|| refuse(Problem::error(format!("`{RESTART_ON}` needs a Pod template to roll"))))?;
    let inner = node.template.as_ref().map(|template| template.resolver.clone());
    let mut references = inner.as_ref().map_or_else(Vec::new, |inner| inner.references().to_vec());
    let own_from = references.len();
    for text in list.split([',', ' ', '\n']).filter(|text| !text.is_empty()) {
        let mut selector: Selector = text.parse().map_err(|error| refuse(Problem::error(error)))?;
        if !["ConfigMap", "Secret"].iter().any(|kind| selector.kind.eq_ignore_ascii_case(kind)) {
            return Err(refuse(Problem::error(format!("{selector} is neither a ConfigMap nor a Secret"))));
        }
        selector.scope = selector.scope.or(resource.address.scope.clone());
        let reach = if is_declared(&selector) { Reach::Stack } else { Reach::Live };
        references.push(Reference { selector, reach, location: resource.origin.locate(&path, Part::Value) });
    }
    let resolver = Arc::new(RestartOn { body: resource.body.clone(), inner, references, own_from, pod_template });
    Ok(Some(Template { resolver, inputs: Vec::new() }))
}

/// Takes the marks off a recorded body's digest, which `relink` has made anew.
pub(crate) fn unmark(body: &mut Marked) {
    for marks in [&mut body.secret, &mut body.unknown] {
        marks.retain(|mark| mark.0.last() != Some(&DIGEST.into()));
    }
}

/// Gives recorded nodes their templates again, so that a rollback of a ConfigMap rolls its workloads too.
pub(crate) fn relink(nodes: &mut [Node]) -> Result<(), Problem> {
    for position in 0..nodes.len() {
        let target = nodes[position].target;
        let find = |selector: &Selector| {
            nodes.iter().position(|other| other.target == target && selector.matches(&other.resource.address))
        };
        let Some(mut template) = with_restart_on(&nodes[position], |selector| find(selector).is_some())? else {
            continue;
        };
        let input = |Reference { selector, .. }: &Reference| {
            find(selector).map_or_else(|| Input::Live(target, selector.clone()), Input::Node)
        };
        template.inputs = template.resolver.references().iter().map(input).collect();
        nodes[position].template = Some(template);
    }
    Ok(())
}

struct RestartOn {
    body: Arc<Marked>,
    inner: Option<Arc<dyn Resolve>>,
    /// The inner template's references, then ours.
    references: Vec<Reference>,
    own_from: usize,
    pod_template: FieldPath,
}

impl Resolve for RestartOn {
    fn references(&self) -> &[Reference] {
        &self.references
    }

    fn sources(&self) -> Value {
        self.inner.as_ref().map(|inner| inner.sources()).into()
    }

    fn resolve(&self, values: &[Marked]) -> Result<Marked, Vec<Problem>> {
        let (for_inner, watched) = values.split_at(self.own_from);
        let mut body =
            self.inner.as_ref().map_or_else(|| Ok(Marked::clone(&self.body)), |inner| inner.resolve(for_inner))?;
        let any_content = |is_marked: fn(&Marked, &FieldPath) -> bool| {
            watched.iter().any(|value| CONTENT.iter().any(|field| is_marked(value, &FieldPath::keys([*field]))))
        };
        let (unknown, secret) = (any_content(Marked::has_unknown_at), any_content(Marked::has_secret_at));
        // Only those who may read a Secret know its UID, so others cannot test guesses against the digest.
        let content = |value: &Marked| {
            let salt = if value.secret.is_empty() { &Value::Null } else { &value.value["metadata"]["uid"] };
            json!([salt, value.value["data"], value.value["binaryData"]])
        };
        let text = if unknown { UNKNOWN.into() } else { digest(&watched.iter().map(content).collect()) };
        let pod_template = self.pod_template.get_mut(&mut body.value).filter(|template| template.is_object());
        if pod_template.is_some_and(|template| annotate(&mut template["metadata"], DIGEST, &text)) {
            let path = self.pod_template.join("metadata").join("annotations").join(DIGEST);
            body.unknown.extend(unknown.then(|| path.clone()));
            body.secret.extend((secret && !unknown).then_some(path));
        }
        Ok(body)
    }
}
