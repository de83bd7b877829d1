//! Which objects a patch is for: kustomize's `target`.

use regex::Regex;
use serde_json::Value;

use super::Seals;

/// Anchored regular expressions for an object's identity, and selectors for its labels and annotations.
#[derive(Clone, Default)]
pub(crate) struct Target {
    identity: Vec<(&'static str, Regex)>,
    requirements: Vec<Requirement>,
}

/// One part of a label selector, such as `tier=web`, `tier notin (db,cache)` or `!tier`.
#[derive(Clone)]
struct Requirement {
    /// `labels` or `annotations`.
    map: &'static str,
    key: String,
    /// With none, the key only has to be there.
    values: Option<Vec<String>>,
    is_negated: bool,
}

impl Target {
    pub const KEYS: [&str; 7] =
        ["group", "version", "kind", "name", "namespace", "labelSelector", "annotationSelector"];

    pub fn new(written: &Value) -> Result<Self, String> {
        let mut target = Self::default();
        for key in Self::KEYS.into_iter().filter(|key| !written[key].is_null() && written[key] != "") {
            let text = written[key].as_str().ok_or(format!("the target's `{key}` must be text"))?;
            match key {
                "labelSelector" => target.requirements.extend(requirements("labels", text)?),
                "annotationSelector" => target.requirements.extend(requirements("annotations", text)?),
                _ => {
                    let unusable = |_| format!("the target's `{key}` is not a regular expression, such as `web-.*`");
                    target.identity.push((key, Regex::new(&format!("^(?:{text})$")).map_err(unusable)?));
                }
            }
        }
        Ok(target)
    }

    /// The object that a patch names by its own `kind` and `metadata`.
    pub fn named_by(patch: &Value) -> Option<Self> {
        let (kind, name) = (patch["kind"].as_str()?, patch["metadata"]["name"].as_str()?);
        let group = patch["apiVersion"].as_str().map(|version| group_and_version(version).0);
        let namespace = patch["metadata"]["namespace"].as_str();
        let exactly = |(key, text): (&'static str, Option<&str>)| {
            Some((key, Regex::new(&format!("^{}$", regex::escape(text?))).ok()?))
        };
        let parts = [("group", group), ("kind", Some(kind)), ("name", Some(name)), ("namespace", namespace)];
        Some(Self { identity: parts.into_iter().filter_map(exactly).collect(), ..Self::default() })
    }

    /// `namespace` is where an object goes that names none.
    pub(super) fn matches(&self, object: &Value, namespace: Option<&str>, seals: &Seals) -> bool {
        let (metadata, (group, version)) = (&object["metadata"], group_and_version(seals.text(&object["apiVersion"])));
        let fits = |(key, pattern): &(&str, Regex)| match *key {
            "group" => pattern.is_match(group),
            "version" => pattern.is_match(version),
            "kind" => pattern.is_match(seals.text(&object["kind"])),
            "namespace" if metadata["namespace"].is_null() => pattern.is_match(namespace.unwrap_or("default")),
            key => pattern.is_match(seals.text(&metadata[key])),
        };
        let is_met = |Requirement { map, key, values, is_negated }: &Requirement| {
            let is_listed = |value| values.as_ref().is_none_or(|all| all.iter().any(|it| it == seals.text(value)));
            metadata[map].get(key).is_some_and(is_listed) != *is_negated
        };
        self.identity.iter().all(fits) && self.requirements.iter().all(is_met)
    }
}

fn group_and_version(api_version: &str) -> (&str, &str) {
    api_version.rsplit_once('/').unwrap_or(("", api_version))
}

fn requirements(map: &'static str, selector: &str) -> Result<Vec<Requirement>, String> {
    let mut is_in_list = false;
    let parts = selector.split(|c| {
        is_in_list = c == '(' || (is_in_list && c != ')');
        c == ',' && !is_in_list
    });
    let read =
        |part: &str| requirement(map, part.trim()).ok_or(format!("`{part}` is not a selector, such as tier=web"));
    parts.map(read).collect()
}

fn requirement(map: &'static str, text: &str) -> Option<Requirement> {
    let (is_absent, text) = text.strip_prefix('!').map_or((false, text), |rest| (true, rest.trim_start()));
    let (key, test) = text.split_at(text.find([' ', '=', '!']).unwrap_or(text.len()));
    let after = |operator: &str| test.trim_start().strip_prefix(operator).map(str::trim);
    let list = |operator| after(operator)?.strip_prefix('(')?.strip_suffix(')');
    let (is_negated, values) = match (after("!=").or(list("notin")), after("==").or(after("=")).or(list("in"))) {
        _ if test.is_empty() => (is_absent, None),
        _ if is_absent => return None,
        (Some(values), _) => (true, Some(values)),
        (None, values) => (false, Some(values?)),
    };
    let values = values.map(|values| values.split(',').map(|value| value.trim().to_owned()).collect());
    (!key.is_empty() && !key.ends_with(':')).then(|| Requirement { map, key: key.to_owned(), values, is_negated })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_target_selects_as_in_kustomize() {
        let object = json!({"apiVersion": "apps/v1", "kind": "Deployment",
            "metadata": {"name": "web-1", "labels": {"tier": "web"}, "annotations": {"a/b": "c"}}});
        let matches = |target| Target::new(&target).unwrap().matches(&object, Some("shop"), &Seals::default());
        assert!(matches(json!({"group": "apps", "version": "v1", "name": "db|web-.*", "namespace": "shop"})));
        assert!(matches(json!({"labelSelector": "tier in (db, web),!x,y!=1,tier", "annotationSelector": "a/b==c"})));
        for target in [
            json!({"name": "web"}),
            json!({"namespace": "default"}),
            json!({"labelSelector": "tier notin (web)"}),
            json!({"labelSelector": "a/b"}),
        ] {
            assert!(!matches(target.clone()), "{target}");
        }
        assert!(Target::new(&json!({"labelSelector": "tier: web"})).is_err());
    }
}
