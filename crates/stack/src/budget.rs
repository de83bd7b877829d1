//! What one run may spend on reading a stack. Each file has limits of its own, but many files add up.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use serde_json::Value;
use windlass_model::Problem;

use crate::limits::MIB;

/// The variable that multiplies every allowance, for a stack that really is that large.
pub const SCALE_VARIABLE: &str = "WINDLASS_LIMITS_SCALE";

/// Something that a run has only so much of.
#[derive(Clone, Copy)]
pub(crate) enum Cost {
    /// Keys and values in the files, with what aliases copy.
    ReadValues,
    /// Keys and values in the resources, with what expressions make and a copy for each cluster.
    ResourceValues,
    /// Bytes of the files and of all that is made of them.
    Text,
    /// The work of expressions, in the units of [`crate::limits::EXPRESSION_COST`].
    Work,
}

impl Cost {
    /// A value takes 100 to 160 bytes of memory, so reaching any of these takes well under 2 GB.
    fn allowance(self) -> usize {
        match self {
            Self::ReadValues => 4_000_000,
            Self::ResourceValues => 8_000_000,
            Self::Text => 512 * MIB,
            Self::Work => 1024 * MIB,
        }
    }

    fn excess(self, limit: usize) -> String {
        match self {
            Self::ReadValues => format!("the stack's files hold more than the limit of {limit} keys and values"),
            Self::ResourceValues => {
                format!("the resources of all clusters hold more than the limit of {limit} keys and values")
            }
            Self::Text => format!("the stack's files and resources hold more than the limit of {} MiB", limit / MIB),
            Self::Work => "the stack's expressions do more work than the limit allows".to_owned(),
        }
    }
}

/// The account that every file, command and expression of a run draws on.
#[derive(Default)]
pub struct Budget {
    scale: usize,
    spent: [AtomicUsize; 4],
    overdraft: OnceLock<Problem>,
    is_closed: AtomicBool,
}

impl Budget {
    /// One with so many times the usual allowances.
    pub fn scaled(scale: usize) -> Self {
        Self { scale, ..Self::default() }
    }

    /// Notes a cost. It fails from the first excess on, whichever cost that was.
    pub(crate) fn charge(&self, cost: Cost, amount: usize) -> Result<(), Problem> {
        if self.is_closed.load(Ordering::Relaxed) {
            return Ok(());
        }
        let limit = cost.allowance().saturating_mul(self.scale.max(1));
        if self.spent[cost as usize].fetch_add(amount, Ordering::Relaxed).saturating_add(amount) > limit {
            let hint = format!("split the stack, or set {SCALE_VARIABLE}=2 to allow twice as much");
            self.overdraft.get_or_init(|| Problem::error(cost.excess(limit)).hint(hint));
        }
        self.check()
    }

    /// Notes the size of a resource's body.
    pub(crate) fn charge_resource(&self, body: &Value) -> Result<(), Problem> {
        let (mut values, mut bytes, mut pending) = (0, 0, vec![body]);
        while let Some(value) = pending.pop() {
            values += 1;
            match value {
                Value::String(text) => bytes += text.len(),
                Value::Array(items) => pending.extend(items),
                Value::Object(map) => {
                    values += map.len();
                    bytes += map.keys().map(String::len).sum::<usize>();
                    pending.extend(map.values());
                }
                _ => {}
            }
        }
        self.charge(Cost::ResourceValues, values).and(self.charge(Cost::Text, bytes))
    }

    /// Fails if the budget is spent, so that no more work is begun.
    pub fn check(&self) -> Result<(), Problem> {
        self.overdraft.get().cloned().map_or(Ok(()), Err)
    }

    /// Ends the reading. A resource's expressions run again whenever its references change, and are paid for once.
    pub(crate) fn close(&self) -> Result<(), Problem> {
        self.is_closed.store(true, Ordering::Relaxed);
        self.check()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn costs_add_up_and_one_excess_stops_all_work() {
        let budget = Budget::scaled(2);
        (0..8).for_each(|_| budget.charge(Cost::ReadValues, 1_000_000).unwrap());
        assert!(budget.charge(Cost::ReadValues, 1).unwrap_err().message.contains("8000000 keys and values"));
        assert!(budget.charge(Cost::Text, 1).is_err() && budget.close().is_err());
    }

    #[test]
    fn nothing_is_counted_once_the_stack_is_read() {
        let budget = Budget::default();
        budget.close().unwrap();
        budget.charge(Cost::Work, usize::MAX).unwrap();
    }
}
