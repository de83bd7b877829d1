//! When something that recurs is next due. It backs off while it fails.

use std::time::Duration;

use tokio::time::Instant;

const MOST_DOUBLINGS: u32 = 3;
const LONGEST_BACK_OFF: Duration = Duration::from_secs(600);

pub struct Schedule {
    period: Duration,
    failures: u32,
    pub due: Instant,
}

impl Schedule {
    /// One that is due now.
    pub fn new(period: Duration) -> Self {
        Self { period, failures: 0, due: Instant::now() }
    }

    pub fn is_due(&self) -> bool {
        self.due <= Instant::now()
    }

    /// Notes that it has just been done, and returns the time until it is due again.
    pub fn done(&mut self, failed: bool) -> Duration {
        self.failures = if failed { (self.failures + 1).min(MOST_DOUBLINGS + 1) } else { 0 };
        let doubled = self.period * 2_u32.pow(self.failures.saturating_sub(1));
        let wait = doubled.min(LONGEST_BACK_OFF).max(self.period);
        self.due = Instant::now() + wait;
        wait
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn minutes(period: u64, failures: [bool; 6]) -> [u64; 6] {
        let mut schedule = Schedule::new(Duration::from_secs(60 * period));
        failures.map(|failed| schedule.done(failed).as_secs() / 60)
    }

    #[test]
    fn failures_double_the_wait_up_to_a_limit_and_a_success_restores_it() {
        let failures = [true, true, true, true, true, false];
        assert_eq!(minutes(1, failures), [1, 2, 4, 8, 8, 1]);
        assert_eq!(minutes(4, failures), [4, 8, 10, 10, 10, 4]);
        assert_eq!(minutes(60, failures), [60; 6]);
    }
}
