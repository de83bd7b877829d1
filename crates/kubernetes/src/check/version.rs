//! Whether a cluster of some version serves an object's API version.

use serde_json::Value;
use windlass_catalog::{Availability, Catalog, KubeVersion};
use windlass_model::{Code, FieldPath, Part, Problem, Step};

use super::problems::Problems;

/// Reports a version that is not served, and gives the object as it would be converted.
pub(super) fn check(report: &mut Problems<'_>, catalog: &Catalog) -> Option<Value> {
    let (version, api_version, kind) = (catalog.version(), report.api_version(), report.kind());
    let availability = version.availability(api_version, kind)?;
    let what = format!("{api_version} {kind}");
    let at_version = FieldPath::keys(["apiVersion"]);
    let is_served = |api_version: &str, kind: &str| version.serves(api_version, kind);
    let problem = match (availability, windlass_kube_convert::convert(report.object(), is_served)) {
        (Availability::Served, _) => return None,
        (Availability::Since(since), _) => {
            Problem::error(format!("Kubernetes {version} does not serve {what}, which came with {since}"))
                .code(Code::UnknownKind)
                .hint(other_version_hint(version, kind))
        }
        (_, Ok(Some(converted))) => {
            let warning = Problem::warning(format!("on Kubernetes {version}, {}", converted.warning()));
            let hint = format!("`windlass render --kube-version {version}` prints the converted file");
            report.add(at_version, Part::Value, warning.hint(hint));
            return Some(converted.object);
        }
        (Availability::OffByDefault, _) => {
            Problem::warning(format!("Kubernetes {version} does not serve {what} by default"))
                .code(Code::UnknownKind)
                .hint(format!("the API server needs `--runtime-config={api_version}=true`"))
        }
        (Availability::RemovedIn(_), Err(error)) => {
            let path = error.field().map_or(at_version, field_path);
            report.add(path, Part::Value, Problem::error(&error).hint(error.hint()));
            return None;
        }
        (Availability::RemovedIn(removed), Ok(None)) => {
            Problem::error(format!("{what} was removed in Kubernetes {removed}"))
                .hint(other_version_hint(version, kind))
        }
    };
    report.add(at_version, Part::Value, problem);
    None
}

fn other_version_hint(version: KubeVersion, kind: &str) -> String {
    match version.kinds().find(|(gvk, availability)| gvk.kind == kind && *availability == Availability::Served) {
        Some((gvk, _)) => format!("{version} has it as `{}`", gvk.api_version()),
        None => "if the cluster has another version, name it with `--kube-version`".to_owned(),
    }
}

/// Reads a path such as `webhooks[0].sideEffects`.
fn field_path(text: &str) -> FieldPath {
    let words = text.split(['.', '[', ']']).filter(|word| !word.is_empty());
    FieldPath(words.map(|word| word.parse().map_or_else(|_| word.into(), Step::Index)).collect())
}
