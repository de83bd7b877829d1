//! All that the agent tells of itself. The loop writes it, and the server reads it. Nothing in it grows with time.

use std::collections::BTreeMap;
use std::sync::Arc;

use jiff::Timestamp;
use parking_lot::Mutex;
use tokio::sync::Notify;
use windlass_driver::{Report, SiteState};
use windlass_engine::Event;

use super::cycle::{Cycle, Outcome, pending, pending_at};
use super::inspection::Inspection;

#[derive(Default)]
pub struct Board {
    state: Mutex<State>,
    /// Rung for each view of the page.
    pub viewed: Notify,
}

#[derive(Clone, Default)]
pub struct State {
    /// Rises with every change.
    pub edition: u64,
    pub source: String,
    pub observes: bool,
    /// The last name that the files gave.
    pub stack: Option<String>,
    /// The hash and the subject of the commit that is followed.
    pub commit: Option<(String, String)>,
    pub is_unfetched: bool,
    pub last: Option<Cycle>,
    pub next: Option<Timestamp>,
    /// The last report that reached the sites. One for files that cannot be read says nothing of them.
    pub planned: Option<Arc<Report>>,
    pub running: Option<Running>,
    pub inspection: Arc<Inspection>,
    pub cycles: BTreeMap<Outcome, u64>,
    pub last_in_sync: Option<Timestamp>,
    pub lost_messages: u64,
}

/// A run that is under way.
#[derive(Clone, Default)]
pub struct Running {
    pub plan: Option<Arc<Report>>,
    pub done: usize,
    pub notice: Option<String>,
    /// What each resource is waited for.
    pub waits: BTreeMap<String, String>,
}

impl Board {
    pub fn read(&self) -> State {
        self.state.lock().clone()
    }

    pub fn write<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        state.edition += 1;
        change(&mut state)
    }
}

impl State {
    pub fn record(&mut self, cycle: Cycle) {
        *self.cycles.entry(cycle.outcome).or_default() += 1;
        self.stack = cycle.report.stack.clone().or(self.stack.take());
        if cycle.report.target.is_some() {
            self.planned = Some(cycle.report.clone());
        }
        let ended = self.last.insert(cycle).ended;
        if self.is_in_sync() {
            self.last_in_sync = Some(ended);
        }
    }

    /// Whether the last cycle left everything that it reached as the latest files say. A site on hold is meant to lag.
    pub fn is_in_sync(&self) -> bool {
        self.last.as_ref().is_some_and(|Cycle { report, .. }| {
            let held = report.sites.iter().filter(|site| site.state == SiteState::Held);
            !report.failed() && pending(report).count() == held.map(|site| pending_at(report, site)).sum::<usize>()
        })
    }

    /// Follows a run's progress.
    pub fn hear(&mut self, event: &Event) {
        match (event, &mut self.running) {
            (Event::Notice(line), running) => running.get_or_insert_default().notice = Some(line.clone()),
            (Event::Progress { address, text, .. }, Some(running)) => {
                running.waits.insert(address.to_string(), text.clone());
            }
            (Event::Ended(address, action, outcome), Some(running)) => {
                running.waits.remove(&address.to_string());
                running.done += usize::from(action.is_some() && *outcome == windlass_engine::Outcome::Done);
            }
            _ => {}
        }
    }
}
