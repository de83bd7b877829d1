//! What the schema finds, graded by what a server does about it.

use serde_json::Value;
use windlass_catalog::{
    Availability, Catalog, Fault, Finding, Gvk, KindRef, KubeVersion, Node, Shape, builtin, nearest,
};
use windlass_model::{Code, FieldPath, Part, Problem, SECRET, Severity, Step};

use super::problems::Problems;

pub(super) fn check(report: &mut Problems<'_>, catalog: &Catalog, kind: KindRef<'_>, converted: Option<&Value>) {
    let root = kind.schema();
    let mut findings = root.check(report.object());
    if let Some(later) = converted.and_then(|object| check_converted(catalog, object)) {
        // The old schema lacks the fields that came after it, and conversion carries those over.
        let is_still_unknown =
            |old: &Finding| later.iter().any(|new| new.fault == old.fault && new.path.0.last() == old.path.0.last());
        findings.retain(|finding| finding.fault != Fault::UnknownField || is_still_unknown(finding));
    }
    if let Some(earlier) = earlier_schema(catalog, kind) {
        // The field may have gone only after this minor.
        findings.retain(|finding| finding.fault != Fault::UnknownField || earlier.walk(&finding.path.0).is_err());
    }
    let is_outdated = !catalog.is_added(kind.api) && catalog.version() > KubeVersion::NEWEST;
    for finding in findings {
        add(report, root, finding, is_outdated);
    }
}

/// For a minor between two built-in descriptions, the kind's schema in the older of them.
fn earlier_schema(catalog: &Catalog, kind: KindRef<'_>) -> Option<Node<'static>> {
    let version = catalog.version();
    let is_between = version < version.schema_version() && !catalog.is_added(kind.api);
    let earlier = KubeVersion::BUILT_IN.into_iter().rfind(|built_in| is_between && *built_in < version)?;
    Some(builtin::kubernetes(earlier).kind(&kind.gvk.api_version(), &kind.gvk.kind)?.schema())
}

/// With no schema of its own, an object is checked in the version that it converts to, or else for its metadata alone.
pub(super) fn check_without_kind(report: &mut Problems<'_>, catalog: &Catalog, converted: Option<&Value>) {
    if let Some((object, kind)) = converted.and_then(|object| Some((object, kind_of(catalog, object)?))) {
        return kind.schema().check(object).into_iter().for_each(|finding| add(report, kind.schema(), finding, false));
    }
    if !report.has_problem_in(&FieldPath::keys(["apiVersion"])) {
        let (field, problem) = unknown_kind(catalog, &Gvk::new(report.api_version(), report.kind()));
        report.add(FieldPath::keys([field]), Part::Value, problem);
    }
    if let Some(any_kind) = builtin::kubernetes(catalog.version()).kind("v1", "ConfigMap") {
        let metadata = serde_json::json!({"metadata": report.object()["metadata"]});
        for finding in any_kind.schema().check(&metadata) {
            add(report, any_kind.schema(), finding, catalog.version() > KubeVersion::NEWEST);
        }
    }
}

fn kind_of<'c>(catalog: &'c Catalog, object: &Value) -> Option<KindRef<'c>> {
    catalog.kind(object["apiVersion"].as_str()?, object["kind"].as_str()?)
}

fn check_converted(catalog: &Catalog, object: &Value) -> Option<Vec<Finding>> {
    Some(kind_of(catalog, object)?.schema().check(object))
}

/// The field to point at, and the problem. Only a group whose kinds are all known can prove a mistake.
fn unknown_kind(catalog: &Catalog, gvk: &Gvk) -> (&'static str, Problem) {
    let version = catalog.version();
    let served = version.kinds().filter(|(_, availability)| *availability == Availability::Served);
    let added = catalog.layers().flat_map(|api| api.kinds()).map(|kind| kind.gvk.clone());
    let known: Vec<Gvk> = added.chain(served.map(|(gvk, _)| gvk)).collect();
    // A custom resource's group must have a dot.
    let is_own_group = !gvk.group.contains('.') || version.kinds().any(|(own, _)| own.group == gvk.group);
    let is_closed = is_own_group && version <= KubeVersion::NEWEST;
    let unchecked = || Problem::warning(format!("there is no schema for {gvk}, so its fields are not checked"));

    if version.availability(&gvk.api_version(), &gvk.kind).is_some() {
        return ("kind", unchecked().hint("import the cluster's OpenAPI document with `windlass api add FILE`"));
    }
    let same_kind = |other: &&Gvk| other.kind == gvk.kind && (is_closed || other.group == gvk.group);
    if let Some(other) = known.iter().find(same_kind) {
        let is_certain = is_closed || !is_own_group;
        let problem = if is_certain {
            Problem::error(format!("`{}` has no kind {}", gvk.api_version(), gvk.kind))
        } else {
            unchecked()
        };
        return ("apiVersion", problem.hint(format!("did you mean `{}`?", other.api_version())));
    }
    let siblings = known.iter().filter(|other| other.group == gvk.group).map(|other| other.kind.as_str());
    let hint = match nearest(&gvk.kind, siblings) {
        Some(kind) => format!("did you mean `{kind}`?"),
        None if is_closed => "`windlass explain` lists the kinds".to_owned(),
        None => "put its CustomResourceDefinition in the stack, or import it with `windlass api add FILE`".to_owned(),
    };
    let problem = if is_closed {
        Problem::error(format!("unknown kind `{}` in `{}`", gvk.kind, gvk.api_version()))
    } else {
        unchecked()
    };
    ("kind", problem.hint(hint))
}

fn add(report: &mut Problems<'_>, root: Node<'_>, finding: Finding, is_outdated: bool) {
    let path = finding.path.clone();
    let Some(severity) = severity(root, &finding, path.get(report.object()), is_outdated) else { return };
    let part = if matches!(finding.fault, Fault::UnknownField | Fault::Missing) { Part::Key } else { Part::Value };
    let is_string = root.walk(&finding.path.0).is_ok_and(|node| *node.shape() == Shape::String);
    let surprise = (finding.fault == Fault::WrongType && is_string).then(|| yaml_surprise(report, &path)).flatten();
    let problem = surprise.unwrap_or_else(|| Problem { hint: finding.suggestion, ..Problem::error(finding.message) });
    let code = if finding.fault == Fault::UnknownField { Code::UnknownField } else { Code::InvalidValue };
    report.add(path, part, Problem { severity, ..problem }.code(code));
}

/// `None` for what servers accept and is no mistake. `is_outdated` says that the server is newer than the schema.
fn severity(root: Node<'_>, finding: &Finding, value: Option<&Value>, is_outdated: bool) -> Option<Severity> {
    let Some((_, above)) = finding.path.0.split_last() else { return Some(Severity::Error) };
    let parent = root.walk(above).ok()?;
    let own_type = parent.kubernetes_type();
    let status = Step::from("status");
    Some(match finding.fault {
        // An object's status is never sent.
        Fault::UnknownField | Fault::WrongType if finding.path.0.first() == Some(&status) => Severity::Warning,
        _ if finding.path.0.first() == Some(&status) => return None,
        // Nor is the status of a claim's template judged.
        Fault::Missing | Fault::NotAChoice if own_type.is_some() && above.contains(&status) => return None,
        Fault::NotAChoice if own_type.is_some() && value.is_some_and(|value| value == "") => return None,
        Fault::UnknownField | Fault::NotAChoice if is_outdated && !finding.is_misspelt => Severity::Warning,
        // Below an object that names no fields, the server drops what it is sent instead of refusing it.
        Fault::UnknownField if parent.fields().next().is_none() => Severity::Warning,
        Fault::ReadOnly => Severity::Warning,
        _ => Severity::Error,
    })
}

/// Says what became of an expression, or of a bare word such as `no` or `0755`, where the author surely meant text.
fn yaml_surprise(report: &Problems<'_>, path: &FieldPath) -> Option<Problem> {
    let resource = report.resource();
    let (sort, read) = match path.get(report.object())? {
        Value::Bool(flag) => ("boolean", flag.to_string()),
        Value::Number(number) => ("number", number.to_string()),
        _ => return None,
    };
    let place = resource.origin.locate(path, Part::Value)?;
    let written: String = place.excerpt?.chars().skip(place.column.saturating_sub(1)).take(place.width).collect();
    let is_secret = resource.body.has_secret_at(path);
    if written.contains("${{") {
        let read = if is_secret { SECRET } else { &read };
        let message = format!("`{path}` must be a string, but its expression gives the {sort} {read}");
        return Some(Problem::error(message).hint("convert it inside the expression, with `string(…)`"));
    }
    let is_bare = !written.is_empty() && written.chars().all(|c| c.is_ascii_alphanumeric() || "+-._".contains(c));
    (is_bare && !is_secret).then(|| {
        Problem::error(format!("`{path}` must be a string, but YAML reads `{written}` as the {sort} {read}"))
            .hint(format!("put it in quotes: \"{written}\""))
    })
}
