//! What a run tells whoever is watching.

use std::sync::Arc;

use windlass_model::{Address, Problem};

use crate::Action;

/// One moment of a run. Its texts hold no secret.
#[derive(Clone, Debug)]
pub enum Event {
    /// The run is about to make this many changes.
    Begun {
        /// The number of changes.
        changes: usize,
    },
    /// A change is being written.
    Started(Address, Action),
    /// A write, a wait or a slow check has got somewhere.
    Progress {
        /// The resource.
        address: Address,
        /// A few words, such as an operation's stage or `1/3 ready`.
        text: String,
        /// How many parts are done, and of how many.
        counts: Option<(u64, u64)>,
    },
    /// Work on a resource has ended. The action is `None` for one that was only waited for.
    Ended(Address, Option<Action>, Outcome),
    /// Something worth a line of its own, such as who holds the lock.
    Notice(String),
    /// A warning that came up while writing.
    Warning(Problem),
}

/// How a change ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Outcome {
    /// It was made.
    Done,
    /// It was tried, and failed or was cut short.
    Failed,
    /// It was not tried.
    Skipped,
}

/// Where events go. The default drops them.
#[derive(Clone, Default)]
pub struct Events(Option<Arc<dyn Fn(Event) + Send + Sync>>);

impl Events {
    /// Sends each event to a function, which must not block.
    pub fn new(listener: impl Fn(Event) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(listener)))
    }

    /// Sends one event.
    pub fn emit(&self, event: Event) {
        if let Some(listener) = &self.0 {
            listener(event);
        }
    }

    /// Sends [`Event::Progress`].
    pub fn progress(&self, address: &Address, text: impl Into<String>, counts: Option<(u64, u64)>) {
        self.emit(Event::Progress { address: address.clone(), text: text.into(), counts });
    }
}
