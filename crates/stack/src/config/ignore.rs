//! `ignore`: the fields that a stack leaves to others.

use windlass_model::{FieldPattern, Ignore, Problem};

use super::Field;

const EXAMPLE: &str = "- {target: Deployment/shop/*, fields: [spec.replicas]}";

pub(super) fn read(list: &Field, problems: &mut Vec<Problem>) -> Vec<Ignore> {
    list.items().iter().filter_map(|entry| row(entry, problems)).collect()
}

fn row(entry: &Field, problems: &mut Vec<Problem>) -> Option<Ignore> {
    entry.allow(&["target", "fields"], EXAMPLE, problems);
    let (target, fields) = (entry.get("target"), entry.get("fields").items());
    if entry.value.is_object() && (target.is_absent() || fields.is_empty()) {
        problems
            .push(entry.error("an entry of `ignore` needs `target` and `fields`", format!("for example, `{EXAMPLE}`")));
    }
    let fields = fields.iter().filter_map(|field| pattern(field, problems)).collect();
    let unusable = |error| target.error(error, "for example, Deployment/shop/*");
    let target = target.text(problems)?.parse().map_err(|error| problems.push(unusable(error))).ok()?;
    Some(Ignore { target, fields })
}

fn pattern(field: &Field, problems: &mut Vec<Problem>) -> Option<FieldPattern> {
    let text = field.text(problems)?;
    let problem = match text.parse::<FieldPattern>() {
        Ok(pattern) if !pattern.covers_identity() => return Some(pattern),
        Ok(_) => field.error(format!("`{text}` includes what names the resource"), "name the fields below it"),
        Err(error) => field.error(error, "`*` stands for every key or item"),
    };
    problems.push(problem);
    None
}
