//! The readiness of a custom object, by the conventions that controllers follow.

use serde_json::Value;

use super::verdict::{Verdict, explain, items, lags, unobserved};

/// Each of these must be true if it is reported.
const NEEDED: [&str; 4] = ["Ready", "Available", "Accepted", "Programmed"];

/// The lists of `status` whose items have conditions of their own: those of the Gateway API's routes, policies and
/// Gateways.
const PARTS: [&str; 3] = ["parents", "ancestors", "listeners"];

pub(super) fn judge(object: &Value) -> Verdict {
    let status = &object["status"];
    if says_nothing(status) {
        return Verdict::Unreported;
    }
    let parts = PARTS.iter().flat_map(|list| items(&status[list])).filter(|part| is_still_asked_for(part, object));
    let reports: Vec<_> = std::iter::once(status).chain(parts).collect();
    let conditions: Vec<_> = reports.iter().flat_map(|report| conditions(report)).collect();
    let of_type = |names: &'static [&str]| {
        conditions.iter().filter(move |(name, _)| names.contains(name)).map(|&(_, condition)| condition)
    };
    let raised = |names| of_type(names).find(|it| is_true(&it["status"]) && !lags(object, it));
    if reports.iter().any(|report| lags(object, report)) {
        unobserved()
    } else if let Some(stalled) = raised(&["Stalled"]) {
        Verdict::Stalled(explain(stalled))
    } else if of_type(&NEEDED).any(|it| lags(object, it)) {
        unobserved()
    } else if let Some(unmet) = of_type(&NEEDED).find(|it| !is_true(&it["status"])).or(raised(&["Reconciling"])) {
        Verdict::Pending(explain(unmet))
    } else if status["ready"] == false {
        Verdict::Pending("`status.ready` is false".into())
    } else {
        Verdict::ready()
    }
}

/// Whether a status is missing, or only has the empty lists and maps that a schema's defaults leave.
fn says_nothing(status: &Value) -> bool {
    match status {
        Value::Object(fields) => fields.values().all(says_nothing),
        Value::Array(items) => items.is_empty(),
        other => other.is_null(),
    }
}

/// A controller may leave its report on a parent that the route has since dropped.
fn is_still_asked_for(part: &Value, object: &Value) -> bool {
    let (parent, wanted) = (&part["parentRef"], &object["spec"]["parentRefs"]);
    let is_it = |wanted: &Value| ["name", "sectionName"].iter().all(|key| wanted[key] == parent[key]);
    parent.is_null() || wanted.is_null() || items(wanted).any(is_it)
}

/// Each condition with its type. Most controllers keep them in a list, and some in a map by type.
fn conditions(report: &Value) -> Vec<(&str, &Value)> {
    match &report["conditions"] {
        Value::Object(by_type) => by_type.iter().map(|(name, condition)| (name.as_str(), condition)).collect(),
        list => items(list).filter_map(|condition| Some((condition["type"].as_str()?, condition))).collect(),
    }
}

fn is_true(status: &Value) -> bool {
    *status == true || status.as_str().is_some_and(|text| text.eq_ignore_ascii_case("true"))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn widget(status: Value) -> Verdict {
        judge(&json!({"metadata": {"generation": 2}, "spec": {"parentRefs": [{"name": "edge"}]}, "status": status}))
    }

    fn one(name: &str, status: impl Into<Value>) -> Value {
        json!([{"type": name, "status": status.into(), "reason": "Why"}])
    }

    #[test]
    fn each_standard_condition_counts_however_it_is_spelt() {
        let with = |name, status: Value| widget(json!({"conditions": one(name, status)}));
        for name in NEEDED {
            for status in [json!("True"), json!("true"), json!(true)] {
                assert_eq!(with(name, status), Verdict::ready());
            }
            for status in [json!("False"), json!("Unknown"), json!(false)] {
                assert_eq!(with(name, status), Verdict::Pending("Why".into()));
            }
        }
        assert_eq!(with("Reconciling", "True".into()), Verdict::Pending("Why".into()));
        assert_eq!(with("Stalled", "True".into()), Verdict::Stalled("Why".into()));
        assert_eq!(with("Stalled", "False".into()), Verdict::ready());
        let by_type = json!({"conditions": {"Ready": {"status": "False", "reason": "Why"}}});
        assert_eq!(widget(by_type), Verdict::Pending("Why".into()));
        assert!(matches!(widget(json!({"ready": false})), Verdict::Pending(_)));
    }

    #[test]
    fn a_route_is_judged_by_each_parent_that_it_still_names() {
        let refused_by =
            |name| json!({"parents": [{"parentRef": {"name": name}, "conditions": one("Accepted", "False")}]});
        assert_eq!(widget(refused_by("edge")), Verdict::Pending("Why".into()));
        assert_eq!(widget(refused_by("former")), Verdict::ready());
    }

    #[test]
    fn a_status_of_an_earlier_generation_is_not_believed() {
        for generation in [json!(1), json!("1")] {
            let status = json!({"observedGeneration": generation, "conditions": one("Ready", "True")});
            assert_eq!(widget(status), unobserved());
        }
        let old = json!([{"type": "Programmed", "status": "True", "observedGeneration": 1}]);
        assert_eq!(widget(json!({"conditions": old})), unobserved());
        assert_eq!(widget(json!({"ancestors": [{"conditions": old}]})), unobserved());
    }

    #[test]
    fn an_empty_status_is_no_report() {
        for status in [Value::Null, json!({}), json!({"conditions": [], "parents": []})] {
            assert_eq!(widget(status), Verdict::Unreported);
        }
    }
}
