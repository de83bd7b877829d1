//! Makes room for a file's value where it cannot stand beside someone else's, such as a port that they renumbered.

use serde_json::Value;
use windlass_kube_client::Cause;
use windlass_model::{FieldPath, Step};

use crate::rejection::field_path;

/// Takes out of a merged object what the server blamed and the file lacks. Returns whether anything changed.
pub(super) fn give_way(merged: &mut Value, file: &Value, causes: &[Cause]) -> bool {
    let blamed = causes.iter().map(|cause| field_path(&cause.field, merged));
    let blamed: Vec<_> = blamed.filter(|path| path.0.first() != Some(&"metadata".into())).collect();
    let mut foreign: Vec<_> = blamed.iter().filter_map(|path| first_foreign(path, merged, file)).collect();
    foreign.extend(causes.iter().flat_map(|cause| named_in_spec(cause, merged, file)));
    // From the back, so that no removal moves an item that is still to go.
    foreign.sort();
    foreign.dedup();
    if foreign.iter().rev().filter_map(|path| path.remove(merged)).count() > 0 {
        return true;
    }
    // The server blamed the file's half of the clash, so the other half is somewhere beside it.
    blamed.into_iter().filter_map(|path| reset_around(path, merged, file)).count() > 0
}

/// The outermost part on the way to a field that the file does not have.
fn first_foreign(path: &FieldPath, merged: &Value, file: &Value) -> Option<FieldPath> {
    let is_in_file = |path: &FieldPath| path.carried(merged, file).is_some_and(|path| path.get(file).is_some());
    let mut prefixes = (2..=path.0.len()).map(|length| FieldPath(path.0[..length].to_vec()));
    prefixes.find(|prefix| prefix.get(merged).is_some() && !is_in_file(prefix))
}

/// A complaint about `spec` as a whole names the fields in its text, and often in Go's spelling.
fn named_in_spec(cause: &Cause, merged: &Value, file: &Value) -> Vec<FieldPath> {
    // What comes before the closing brace is a dump of the whole value.
    let complaint = format!("{} {}", cause.field, cause.message.rsplit("}: ").next().unwrap_or_default());
    let is_named = |key: &str| complaint.split(|c: char| !c.is_alphanumeric()).any(|it| it.eq_ignore_ascii_case(key));
    let keys = merged["spec"].as_object().into_iter().flat_map(|spec| spec.keys());
    keys.filter(|key| cause.field.matches('.').count() <= 1 && is_named(key) && file["spec"].get(key).is_none())
        .map(|key| FieldPath::keys(["spec", key]))
        .collect()
}

/// Sets the map or the list around a field to the file's. All of `spec` would be too much.
fn reset_around(mut path: FieldPath, merged: &mut Value, file: &Value) -> Option<()> {
    path.0.pop();
    let wanted = |path: &FieldPath| path.carried(merged, file)?.get(file);
    if wanted(&path) == path.get(merged) {
        path.0.pop_if(|step| matches!(step, Step::Index(_)));
    }
    let wanted = wanted(&path).filter(|wanted| path.0.len() > 1 && Some(*wanted) != path.get(merged))?;
    *path.get_mut(merged)? = wanted.clone();
    Some(())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn settled(mut merged: Value, file: Value, field: &str, message: &str) -> Value {
        let cause = Cause { field: field.into(), message: message.into(), ..Cause::default() };
        give_way(&mut merged, &file, &[cause]);
        merged
    }

    #[test]
    fn only_the_blamed_stranger_goes() {
        let spec = |env: Value| json!({"spec": {"env": env}});
        let merged = spec(json!([{"name": "B", "value": "2"}, {"name": "A", "value": "1", "valueFrom": {}}]));
        assert_eq!(
            settled(merged, spec(json!([{"name": "A", "value": "1"}])), "spec.env[1].valueFrom", ""),
            spec(json!([{"name": "B", "value": "2"}, {"name": "A", "value": "1"}]))
        );
    }

    #[test]
    fn a_complaint_about_spec_takes_only_the_fields_that_it_names() {
        let merged = json!({"spec": {"minAvailable": 1, "maxUnavailable": 1, "selector": {}}});
        let message = "Invalid value: {Selector:{}}: minAvailable and maxUnavailable cannot be both set";
        assert_eq!(
            settled(merged, json!({"spec": {"minAvailable": 1}}), "spec", message),
            json!({"spec": {"minAvailable": 1, "selector": {}}})
        );
    }

    #[test]
    fn when_the_files_half_is_blamed_its_surroundings_are_reset() {
        let spec = |volume: Value| json!({"spec": {"volumes": [volume, {"name": "theirs"}]}});
        let file = json!({"spec": {"volumes": [{"name": "a", "secret": {}}]}});
        assert_eq!(
            settled(spec(json!({"name": "a", "emptyDir": {}, "secret": {}})), file, "spec.volumes[0].secret", ""),
            spec(json!({"name": "a", "secret": {}}))
        );
    }
}
