//! `validate` and `render`: what can be said of the files with no cluster.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use serde::Serialize;
use serde_json::Value;
use windlass_catalog::{Catalog, KubeVersion};
use windlass_engine::{Graph, Node, Plan, TargetId, TargetState};
use windlass_kubernetes::check;
use windlass_model::{Failure, Problem, Resource};
use windlass_stack::Loaded;

use crate::blueprint::{Blueprint, Scopes};
use crate::{Files, Report, Session};

/// The result of `validate`.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Validation {
    /// The stack's name and its problems.
    #[serde(flatten)]
    pub report: Report,
    /// How many resources were checked.
    pub resources: usize,
    /// How many errors were found, which may be more than are listed.
    pub errors: usize,
    /// The same for warnings.
    pub warnings: usize,
    /// The version of Kubernetes whose served APIs they were checked against.
    pub kube_version: String,
    /// The version whose schema their fields were checked against.
    pub schema_version: String,
}

/// Checks the files, and reports every problem.
pub async fn validate(session: &Session, files: &Files, version: Option<KubeVersion>) -> Validation {
    let Loaded { stack, documents, mut problems } = files.load(session, version.unwrap_or_default()).await;
    let catalog = known_apis(&mut problems).for_version(version.unwrap_or_default());
    let scopes = Scopes::offline(&documents, &catalog);
    let (nodes, _) = Blueprint::build_partial(&stack, documents, &scopes, &mut problems);
    let mut targets: BTreeMap<_, Vec<_>> = BTreeMap::new();
    nodes.iter().for_each(|Node { target, resource, .. }| targets.entry(*target).or_default().push(&**resource));
    let of_google = targets.remove(&TargetId::Platform).unwrap_or_default();
    problems.extend(of_google.iter().filter_map(|resource| resource.check_placeholders().err()));
    problems.extend(windlass_google::check(&of_google));
    for resources in without_repeats(targets.into_values()) {
        problems.extend(resources.iter().filter_map(|resource| resource.check_placeholders().err()));
        problems.extend(check::stack(&resources, &catalog, version));
    }
    if nodes.is_empty() && !problems.iter().any(Problem::is_error) {
        problems
            .push(Problem::error("there are no resources here").hint("check the path, and `sources` in windlass.yaml"));
    }
    problems.sort_by_cached_key(|problem| problem.location.as_ref().map(|at| (at.file.clone(), at.line, at.column)));
    let mut report = Report { stack: stack.name, ..Report::default() };
    report.add(problems);
    let errors = report.problems.iter().filter(|problem| problem.is_error()).count();
    let warnings = report.problems.len() - errors;
    let version = catalog.version();
    Validation {
        report,
        resources: nodes.len(),
        errors,
        warnings,
        kube_version: version.to_string(),
        schema_version: version.schema_version().to_string(),
    }
}

/// The objects of each cluster, less the copies that an earlier one with the same CRDs has: they have the same problems
/// in the same places. The CRDs stay, since the rest is checked against them.
fn without_repeats<'r>(clusters: impl Iterator<Item = Vec<&'r Resource>>) -> impl Iterator<Item = Vec<&'r Resource>> {
    let is_definition = |resource: &Resource| resource.address.is("apiextensions.k8s.io", "CustomResourceDefinition");
    let copy = |it: &'r Resource| (Arc::as_ptr(&it.body).addr(), it.origin.provenance().map(|from| &from.file));
    let mut seen: BTreeMap<Vec<_>, HashSet<_>> = BTreeMap::new();
    clusters.filter_map(move |mut resources| {
        let seen =
            seen.entry(resources.iter().copied().filter(|it| is_definition(it)).map(copy).collect()).or_default();
        let known = seen.len();
        resources.retain(|resource| seen.insert(copy(resource)) || is_definition(resource));
        (seen.len() > known).then_some(resources)
    })
}

/// The catalogue with what `api add` stored. If that cannot be read, the rest is still worth checking.
fn known_apis(problems: &mut Vec<Problem>) -> Catalog {
    let Ok(home) = crate::Home::find() else { return Catalog::builtin() };
    crate::catalog::load(&home).map_err(|problem| problems.push(problem)).unwrap_or_default()
}

/// The offline problems of clusters and pools, and of objects whose cluster does not exist yet and so cannot judge them.
pub(crate) fn unjudged(graph: &Graph, plan: &Plan) -> Vec<Problem> {
    let (mut of_google, mut on_new_clusters) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for (Node { target, .. }, planned) in graph.nodes.iter().zip(&plan.nodes) {
        if *target == TargetId::Platform {
            of_google.push(planned);
        } else if plan.targets[*target] == TargetState::ToBeCreated {
            on_new_clusters.entry(target).or_default().push(&*planned.resource);
        }
    }
    let mut problems = windlass_google::check_planned(&of_google);
    if !on_new_clusters.is_empty() {
        let (catalog, clusters) = (known_apis(&mut problems), without_repeats(on_new_clusters.into_values()));
        problems.extend(clusters.flat_map(|resources| check::stack(&resources, &catalog, None)));
    }
    problems
}

/// The result of `render`.
pub struct Rendering {
    /// Each document, with the entry of `clusters` that it is for.
    pub documents: Vec<(Option<String>, Value)>,
    /// What is worth saying about them.
    pub warnings: Vec<Problem>,
}

/// The documents as they are read, converted to what `version` serves if one is given.
pub async fn render(
    session: &Session,
    files: &Files,
    version: Option<KubeVersion>,
    show_secrets: bool,
) -> Result<Rendering, Failure> {
    let Loaded { documents, mut problems, .. } = files.load(session, version.unwrap_or_default()).await;
    let mut rendered = Vec::new();
    for document in documents.into_iter().filter(|document| document.selected) {
        let mut body = Arc::unwrap_or_clone(document.body);
        if show_secrets {
            body.secret.clear();
        }
        let mut value = if show_secrets { body.without_marked_parts() } else { body.masked() };
        let place =
            || document.origin.locate(&windlass_model::FieldPath::keys(["apiVersion"]), windlass_model::Part::Value);
        match version.map(|version| {
            windlass_kube_convert::convert(&value, |api_version, kind| version.serves(api_version, kind))
        }) {
            Some(Ok(Some(converted))) => {
                problems.push(Problem::warning(converted.warning()).at(place()));
                value = converted.object;
            }
            Some(Err(error)) => problems.push(Problem::error(&error).hint(error.hint()).at(place())),
            Some(Ok(None)) | None => {}
        }
        rendered.push((document.cluster, value));
    }
    crate::files::stop_at_errors(&mut problems)?;
    Ok(Rendering { documents: rendered, warnings: problems })
}
