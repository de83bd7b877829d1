//! What a hook's annotations ask for.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use windlass_model::{KEEP, Phase};

use self::Operation::{Delete, Install, Rollback, Upgrade};

/// What a run does to a release.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Operation {
    Install,
    Upgrade,
    Rollback,
    Delete,
}

/// A value of a hook annotation, when it runs, and in which operations.
type Event = (&'static str, Phase, &'static [Operation]);

/// The annotations of one tool.
struct Dialect {
    hook: &'static str,
    weight: &'static str,
    delete_policy: &'static str,
    /// The delete policies for a hook that has succeeded, and for one that has failed.
    policies: [&'static str; 2],
    events: &'static [Event],
    /// Whether it waits until objects are healthy, where Helm only waits for Jobs and Pods.
    awaits_health: bool,
}

/// Argo CD does not tell these apart.
const SYNC: &[Operation] = &[Install, Upgrade, Rollback];
const SYNC_WAVE: &str = "argocd.argoproj.io/sync-wave";

/// Argo CD's come first: it is the only tool that reads both, and its own win.
const DIALECTS: &[Dialect] = &[
    Dialect {
        hook: "argocd.argoproj.io/hook",
        weight: SYNC_WAVE,
        delete_policy: "argocd.argoproj.io/hook-delete-policy",
        policies: ["HookSucceeded", "HookFailed"],
        events: &[
            ("PreSync", Phase::Before, SYNC),
            ("Sync", Phase::Alongside, SYNC),
            ("PostSync", Phase::After, SYNC),
            ("SyncFail", Phase::OnFailure, SYNC),
            ("PreDelete", Phase::BeforeRemoval, &[Delete]),
            ("PostDelete", Phase::AfterRemoval, &[Delete]),
            ("Skip", Phase::Never, &[]),
        ],
        awaits_health: true,
    },
    Dialect {
        hook: "helm.sh/hook",
        weight: "helm.sh/hook-weight",
        delete_policy: "helm.sh/hook-delete-policy",
        policies: ["hook-succeeded", "hook-failed"],
        events: &[
            ("crd-install", Phase::Before, &[Install]),
            ("pre-install", Phase::Before, &[Install]),
            ("post-install", Phase::After, &[Install]),
            ("pre-upgrade", Phase::Before, &[Upgrade]),
            ("post-upgrade", Phase::After, &[Upgrade]),
            ("pre-rollback", Phase::Before, &[Rollback]),
            ("post-rollback", Phase::After, &[Rollback]),
            ("pre-delete", Phase::BeforeRemoval, &[Delete]),
            ("post-delete", Phase::AfterRemoval, &[Delete]),
        ],
        awaits_health: false,
    },
];

/// Kinds that are needed early when they are annotated as hooks, but are kept like any other object. Making one
/// again, as a hook is, would delete all that it holds.
const NEVER_REMADE: [&str; 4] = ["Namespace", "CustomResourceDefinition", "PersistentVolumeClaim", "PersistentVolume"];

fn annotation<'v>(body: &'v Value, key: &str) -> Option<&'v str> {
    body["metadata"]["annotations"][key].as_str().filter(|text| !text.trim().is_empty())
}

fn lists(body: &Value, key: &str, word: &str) -> bool {
    annotation(body, key).is_some_and(|list| list.split(',').any(|item| item.trim().eq_ignore_ascii_case(word)))
}

/// Both tools count whatever is not a whole number as 0.
fn number(body: &Value, key: &str) -> Option<i64> {
    annotation(body, key)?.trim().parse().ok()
}

fn dialect(body: &Value) -> Option<&'static Dialect> {
    DIALECTS.iter().find(|dialect| annotation(body, dialect.hook).is_some())
}

/// Whether a document or a live object is annotated as a hook of any tool, for any event.
pub(crate) fn has_hook_annotation(body: &Value) -> bool {
    dialect(body).is_some()
}

/// The events of a hook that no run has, such as Helm's `test`.
pub fn skipped_hook(body: &Value) -> Option<String> {
    let hook = Hook { body, dialect: dialect(body)? };
    annotation(body, hook.dialect.hook).filter(|_| hook.events().next().is_none()).map(str::to_owned)
}

/// An object's wave within its source.
pub(super) fn wave(body: &Value) -> i64 {
    number(body, SYNC_WAVE).unwrap_or(0)
}

/// A document that is run, and not kept.
#[derive(Clone, Copy)]
pub(crate) struct Hook<'v> {
    body: &'v Value,
    dialect: &'static Dialect,
}

impl<'v> Hook<'v> {
    pub fn of(body: &'v Value) -> Option<Self> {
        let hook = Self { body, dialect: dialect(body)? };
        let is_kept =
            NEVER_REMADE.iter().any(|kind| body["kind"] == *kind) && hook.events().any(|event| event.1.is_in_graph());
        (!is_kept).then_some(hook)
    }

    fn events(self) -> impl Iterator<Item = &'static Event> {
        self.dialect.events.iter().filter(move |(name, ..)| lists(self.body, self.dialect.hook, name))
    }

    pub(super) fn phases(self) -> Vec<Phase> {
        let mut phases: Vec<_> = self.events().map(|(_, phase, _)| *phase).collect();
        phases.sort();
        phases.dedup();
        if phases.contains(&Phase::Never) { vec![Phase::Never] } else { phases }
    }

    /// The name of the event for which it runs in this phase of an operation, if it does.
    pub(super) fn event(self, operation: Operation, phase: Phase) -> Option<&'static str> {
        self.events().find(|event| event.1 == phase && event.2.contains(&operation)).map(|event| event.0)
    }

    pub(super) fn weight(self) -> i64 {
        let own_first = std::iter::once(self.dialect).chain(DIALECTS);
        own_first.filter_map(|dialect| number(self.body, dialect.weight)).next().unwrap_or(0)
    }

    pub(super) fn awaits_health(self) -> bool {
        self.dialect.awaits_health
    }

    /// Whether its object is deleted once it has succeeded, or once it has failed.
    pub(super) fn is_deleted(self, has_succeeded: bool) -> bool {
        let policy = |dialect: &Dialect| dialect.policies[usize::from(!has_succeeded)];
        DIALECTS.iter().any(|dialect| lists(self.body, dialect.delete_policy, policy(dialect)))
    }

    /// Whether its object asks never to be deleted.
    pub(super) fn is_kept(self) -> bool {
        lists(self.body, "helm.sh/resource-policy", "keep") || lists(self.body, KEEP, "true")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn annotated(kind: &str, annotations: Value) -> Value {
        json!({"kind": kind, "metadata": {"annotations": annotations}})
    }

    #[test]
    fn each_event_belongs_to_its_own_operation() {
        let body = annotated("Job", json!({"helm.sh/hook": "post-install, Pre-Upgrade,test"}));
        let hook = Hook::of(&body).unwrap();
        assert_eq!(hook.phases(), [Phase::Before, Phase::After]);
        assert_eq!(hook.event(Install, Phase::After), Some("post-install"));
        assert_eq!(hook.event(Upgrade, Phase::Before), Some("pre-upgrade"));
        assert_eq!(hook.event(Install, Phase::Before).or(hook.event(Rollback, Phase::Before)), None);
        assert_eq!(skipped_hook(&body), None);
        assert_eq!(skipped_hook(&annotated("Pod", json!({"helm.sh/hook": "test"}))).as_deref(), Some("test"));
    }

    #[test]
    fn argo_cds_annotation_wins_over_helms() {
        let body = annotated("Job", json!({"helm.sh/hook": "pre-install", "argocd.argoproj.io/hook": "Skip"}));
        assert_eq!(Hook::of(&body).unwrap().phases(), [Phase::Never]);
    }

    #[test]
    fn what_holds_data_is_never_made_again() {
        assert!(Hook::of(&annotated("Namespace", json!({"helm.sh/hook": "pre-upgrade"}))).is_none());
    }
}
