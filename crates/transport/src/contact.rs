//! What all requests to one server know about reaching it.

use std::time::Duration;

use parking_lot::{Mutex, MutexGuard};
use tokio::time::Instant;

use crate::Error;

/// Once an outage has outlasted our patience, each failure to connect stands for all requests for this long.
const FAILURE_MEMORY: Duration = Duration::from_secs(1);

/// Requests share one clock for an outage, or a thousand queued behind it would each wait it out in turn.
pub(crate) struct Contact {
    patience: Duration,
    state: Mutex<State>,
}

enum State {
    Never,
    Answering,
    Lost { since: Instant, last_tried: Instant, error: Error },
}

impl Contact {
    pub(crate) fn new(patience: Duration) -> Self {
        Self { patience, state: Mutex::new(State::Never) }
    }

    pub(crate) fn answered(&self) {
        *self.state() = State::Answering;
    }

    /// Notes a failure, and returns how long a request may go on trying. `None` if it never answered.
    pub(crate) fn failed(&self, error: &Error) -> Option<Duration> {
        let mut state = self.state();
        let since = match *state {
            State::Never => return None,
            State::Answering => Instant::now(),
            State::Lost { since, .. } => since,
        };
        if matches!(error, Error::Unreachable { .. }) {
            *state = State::Lost { since, last_tried: Instant::now(), error: error.clone() };
        }
        Some(if since.elapsed() < self.patience { self.patience } else { Duration::ZERO })
    }

    /// Fails if there is no point in trying just now.
    pub(crate) fn check(&self) -> Result<(), Error> {
        match &*self.state() {
            State::Lost { since, last_tried, error }
                if since.elapsed() >= self.patience && last_tried.elapsed() < FAILURE_MEMORY =>
            {
                Err(error.clone())
            }
            _ => Ok(()),
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_outage_is_waited_out_once_and_forgotten_at_the_next_answer() {
        let refused = Error::Unreachable { server: "a".into(), cause: "refused".into() };
        let contact = Contact::new(Duration::from_millis(200));
        assert_eq!(contact.failed(&refused), None);
        contact.answered();
        contact.failed(&refused);
        std::thread::sleep(contact.patience);
        assert_eq!(contact.failed(&refused), Some(Duration::ZERO));
        assert!(contact.check().is_err());
        contact.answered();
        assert!(contact.check().is_ok());
    }
}
