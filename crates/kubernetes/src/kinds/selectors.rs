//! Label selectors, and Node selectors, whose expressions have the same form.

use serde_json::Value;

use crate::json::items;

/// Whether labels have every pair of a map, such as a Service's selector.
pub(crate) fn has_all(pairs: &Value, labels: &Value) -> bool {
    pairs.as_object().into_iter().flatten().all(|(key, value)| labels[key] == *value)
}

/// Whether a selector selects these labels. An empty one selects all, and a missing one nothing.
pub(crate) fn selects(selector: &Value, labels: &Value) -> bool {
    selector.is_object()
        && has_all(&selector["matchLabels"], labels)
        && !items(&selector["matchExpressions"]).iter().any(|expression| excludes(expression, labels))
}

/// Whether one item of `matchExpressions` rules these labels out.
pub(crate) fn excludes(expression: &Value, labels: &Value) -> bool {
    let label = expression["key"].as_str().and_then(|key| labels.get(key));
    let is_listed = label.is_some_and(|label| items(&expression["values"]).contains(label));
    let number = |value: &Value| value.as_str()?.parse::<i64>().ok();
    let numbers = || label.and_then(number).zip(number(&expression["values"][0]));
    match expression["operator"].as_str() {
        Some("In") => !is_listed,
        Some("NotIn") => is_listed,
        Some("Exists") => label.is_none(),
        Some("DoesNotExist") => label.is_some(),
        Some("Gt") => numbers().is_none_or(|(label, bound)| label <= bound),
        Some("Lt") => numbers().is_none_or(|(label, bound)| label >= bound),
        _ => false,
    }
}
