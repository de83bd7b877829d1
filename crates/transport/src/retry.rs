//! Whether to try again, and when.

use std::time::Duration;

use http::StatusCode;
use tokio::time::Instant;

use crate::{Error, Request, Response};

const FIRST_DELAY: Duration = Duration::from_millis(20);
const GROWTH: f64 = 1.7;
const LONGEST_DELAY: Duration = Duration::from_secs(5);
/// With one request in five failing, ten in a row do so once in ten million. They take about three seconds.
const SERVER_ERROR_ATTEMPTS: u32 = 10;
/// A server that has never answered is more likely a wrong address than an outage.
const FIRST_CONTACT_PATIENCE: Duration = Duration::from_secs(1);
/// Long enough for a quota that is counted by the minute to refill.
const THROTTLE_PATIENCE: Duration = Duration::from_secs(150);

/// The failures of one request so far.
pub(crate) struct Retries<'a> {
    request: &'a Request,
    attempts: u32,
    server_errors: u32,
    first_failure: Option<Instant>,
}

impl<'a> Retries<'a> {
    pub(crate) fn new(request: &'a Request) -> Self {
        Self { request, attempts: 0, server_errors: 0, first_failure: None }
    }

    /// Time spent waiting for a turn in the budget says nothing about the server, so it uses up no patience.
    pub(crate) fn stood_in_queue(&mut self, time: Duration) {
        self.first_failure = self.first_failure.map(|moment| moment + time);
    }

    /// How long to wait before trying again after this reply, if at all.
    pub(crate) fn after_reply(&mut self, response: &Response) -> Option<Duration> {
        let retry = match response.status {
            StatusCode::TOO_MANY_REQUESTS | StatusCode::REQUEST_TIMEOUT => true,
            _ if response.may_have_been_done() => {
                self.server_errors += 1;
                self.request.repeatable && self.server_errors < SERVER_ERROR_ATTEMPTS
            }
            _ => false,
        };
        if !retry {
            return None;
        }
        let patience = (self.request.patience)(response).unwrap_or(THROTTLE_PATIENCE);
        self.delay(response.retry_after().unwrap_or_default(), patience)
    }

    /// The same for a failure. `outage` is how long to wait for a server that has answered before.
    pub(crate) fn after_error(&mut self, error: &Error, outage: Option<Duration>) -> Option<Duration> {
        if !error.is_transient() || (error.may_have_been_done() && !self.request.repeatable) {
            return None;
        }
        self.delay(Duration::ZERO, outage.unwrap_or(FIRST_CONTACT_PATIENCE))
    }

    fn delay(&mut self, at_least: Duration, patience: Duration) -> Option<Duration> {
        let backoff = (FIRST_DELAY.as_secs_f64() * GROWTH.powf(self.attempts.into())).min(LONGEST_DELAY.as_secs_f64());
        let delay = at_least.saturating_add(Duration::from_secs_f64(backoff * (0.5 + fastrand::f64() / 2.0)));
        let waited = self.first_failure.get_or_insert_with(Instant::now).elapsed();
        self.attempts += 1;
        (self.attempts < self.request.max_attempts && waited.saturating_add(delay) <= patience).then_some(delay)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_queue_between_two_resets_is_no_outage() {
        let (request, patience) = (Request::get("/"), Duration::from_secs(10));
        let reset = Error::ReplyLost { server: "a".into(), cause: "reset".into() };
        let mut retries = Retries { first_failure: Some(Instant::now() - patience), ..Retries::new(&request) };
        assert_eq!(retries.after_error(&reset, Some(patience)), None);
        retries.stood_in_queue(patience);
        assert!(retries.after_error(&reset, Some(patience)).is_some());
    }
}
