//! Helm's hooks, which `helm template` prints as ordinary objects.

use std::collections::BTreeMap;

use serde_json::Value;
use windlass_engine::{Dependency, Resource, Until};

use crate::kinds;

const HOOK: &str = "helm.sh/hook";
const WEIGHT: &str = "helm.sh/hook-weight";

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Phase {
    Before,
    Main,
    After,
}

fn events(body: &Value) -> impl Iterator<Item = &str> {
    let listed = body["metadata"]["annotations"][HOOK].as_str().unwrap_or_default();
    listed.split(',').map(str::trim).filter(|event| !event.is_empty())
}

/// When a hook runs in an apply. One that asks for both sides runs once, on the earlier.
fn phase(body: &Value) -> Option<Phase> {
    let of_event = |event: &str| match event.to_ascii_lowercase().as_str() {
        "crd-install" | "pre-install" | "pre-upgrade" => Some(Phase::Before),
        "post-install" | "post-upgrade" => Some(Phase::After),
        _ => None,
    };
    events(body).filter_map(of_event).min()
}

/// Whether a hook that runs before the rest can count on an earlier release, as Helm never runs it before an install.
fn expects_a_release(body: &Value) -> bool {
    phase(body) == Some(Phase::Before) && !events(body).any(|event| event.eq_ignore_ascii_case("pre-install"))
}

pub(crate) fn is_hook(body: &Value) -> bool {
    phase(body).is_some()
}

/// The events of a hook that no apply should run, such as `pre-delete` or `test`.
pub fn skipped_hook(body: &Value) -> Option<String> {
    let events: Vec<_> = events(body).collect();
    (!events.is_empty() && !is_hook(body)).then(|| events.join(", "))
}

/// Puts the hooks of one source before or after its other resources, in order of weight.
pub fn hook_dependencies(resources: &[&Resource]) -> Vec<Dependency> {
    if !resources.iter().any(|resource| is_hook(&resource.body.value)) {
        return Vec::new();
    }
    let mut groups: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (position, resource) in resources.iter().enumerate() {
        // Hooks need these too, and every object already waits for its own.
        if kinds::is_namespace(&resource.address) || kinds::is_definition(&resource.address) {
            continue;
        }
        let rank = phase(&resource.body.value).map_or((Phase::Main, 0, false), |phase| {
            let weight = resource.annotation(WEIGHT).and_then(|weight| weight.trim().parse::<i64>().ok());
            // At one weight, a Job still needs its account and its roles first.
            (phase, weight.unwrap_or(0), kinds::runs_once(&resource.address))
        });
        groups.entry(rank).or_default().push(position);
    }
    let expects = |position: usize| expects_a_release(&resources[position].body.value);
    let mut dependencies = Vec::new();
    // Each waits for all before it, and not only the last, as a new one in between may not wait.
    for (number, (&(_, _, runs), earlier)) in groups.iter().enumerate() {
        for &dependant in groups.values().skip(number + 1).flatten() {
            let until = |on: usize| match runs {
                _ if expects(on) && !is_hook(&resources[dependant].body.value) => Until::ReadyUnlessNew,
                _ if expects(on) && !expects(dependant) => Until::ReadyOnUpgrade,
                // As in Helm, only a hook that runs is waited for. A workload may need a later hook in order to become ready.
                true => Until::Ready,
                false => Until::Written,
            };
            dependencies.extend(earlier.iter().map(|&on| Dependency { dependant, on, until: until(on) }));
        }
    }
    dependencies
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::order::tests::{printed, resource};

    fn hook(events: &str, weight: &str) -> Value {
        json!({"metadata": {"annotations": {HOOK: events, WEIGHT: weight}}})
    }

    #[test]
    fn hooks_run_around_the_rest_by_weight() {
        let resources = [
            resource("batch/v1", "Job", "announce", hook("post-install", "0")),
            resource("apps/v1", "Deployment", "web", json!({})),
            resource("batch/v1", "Job", "migrate", hook("pre-install, pre-upgrade", "10")),
            resource("batch/v1", "Job", "backup", hook("pre-upgrade", "-5")),
            resource("v1", "ServiceAccount", "account", hook("post-install,pre-install", "-5")),
            resource("v1", "Namespace", "shop", json!({})),
        ];
        let found = printed(&resources, hook_dependencies);
        let expected = [
            "backup > account Written",
            "migrate > backup ReadyOnUpgrade",
            "web > backup ReadyUnlessNew",
            "web > migrate Ready",
            "announce > web Written",
        ];
        assert!(expected.iter().all(|edge| found.contains(&edge.to_string())), "{found:?}");
        assert!(!found.iter().any(|edge| edge.contains("shop") || edge.starts_with("account")), "{found:?}");
    }

    #[test]
    fn a_hook_is_skipped_only_if_no_apply_would_run_it() {
        assert_eq!(skipped_hook(&hook("pre-delete,test", "")).as_deref(), Some("pre-delete, test"));
        assert_eq!(skipped_hook(&hook("pre-rollback,pre-upgrade", "")), None);
        assert_eq!(skipped_hook(&json!({})), None);
    }
}
