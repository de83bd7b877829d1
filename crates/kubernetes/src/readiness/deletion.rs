//! Waiting until an object is gone, and naming what holds it.

use std::time::Duration;

use serde_json::Value;
use windlass_model::Problem;

use super::feed::Seen;
use super::follower::{Follower, Subject};
use super::verdict::{explain, items};
use super::waiter::{Waiter, spoken, unreadable};

impl Waiter {
    /// Waits until the object no longer exists. If the subject has a UID, another object of its name does not count.
    pub async fn gone(
        &self,
        subject: Subject<'_>,
        limit: Duration,
        progress: &(dyn Fn(&str) + Sync),
    ) -> Result<(), Problem> {
        if let Ok(result) = tokio::time::timeout(limit, self.follow_deletion(subject, progress)).await {
            return result;
        }
        match self.read_at_last(subject).await? {
            Some(object) if subject.is(&object) => Err(stuck(&object, limit)),
            _ => Ok(()),
        }
    }

    async fn follow_deletion(&self, subject: Subject<'_>, progress: &(dyn Fn(&str) + Sync)) -> Result<(), Problem> {
        let mut follower = Follower::start(&self.feeds, subject, true).await;
        let mut shown = String::new();
        loop {
            let state = match follower.seen() {
                Seen::Present(object) if subject.is(&object) => holder(&object),
                // Absence from a labelled list proves nothing, so the server is asked.
                _ => match subject.read(&self.client).await {
                    Ok(Some(object)) if subject.is(&object) => holder(&object),
                    Ok(_) => return Ok(()),
                    Err(error) if error.is_transient() => error.to_string(),
                    Err(error) => return Err(unreadable(&error)),
                },
            };
            if state != shown {
                progress(&state);
                shown = state;
            }
            follower.pause().await;
        }
    }
}

fn finalizers(object: &Value) -> Vec<&str> {
    // A Namespace has a second list, in its spec.
    items(&object["metadata"]["finalizers"])
        .chain(items(&object["spec"]["finalizers"]))
        .filter_map(Value::as_str)
        .collect()
}

fn holder(object: &Value) -> String {
    match finalizers(object)[..] {
        [] => "terminating".to_owned(),
        [one] => format!("held by the finalizer {one}"),
        ref several => format!("held by the finalizers {}", several.join(", ")),
    }
}

fn stuck(object: &Value, limit: Duration) -> Problem {
    let mut message = format!("still there {} after it was deleted: {}", spoken(limit), holder(object));
    // A Namespace or a CRD says in its conditions what is left inside it.
    let about_deletion = |name: &str| name.starts_with("Namespace") || name == "Terminating";
    for condition in items(&object["status"]["conditions"]) {
        if condition["status"] == "True" && condition["type"].as_str().is_some_and(about_deletion) {
            message += &format!("\n  {}", explain(condition));
        }
    }
    Problem::error(message).hint(match finalizers(object).first() {
        None => "check that its Node is up, then run the command again",
        Some(&"kubernetes") => "clear what is left in the Namespace, then run the command again",
        Some(&"kubernetes.io/pvc-protection") => "a Pod still uses the claim: stop it, then run the command again",
        Some(_) => "check that the finalizer's controller is running, then run the command again",
    })
}
