//! Bounds what aliases expand to, since a few lines of them can stand for gigabytes.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::syntax::Remark;
use crate::limits::{COPIED_BYTES, COPIED_VALUES, MIB};

/// How many keys and values a node has, and how much text.
#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    pub values: usize,
    pub bytes: usize,
}

/// What the anchors and aliases of one file have copied so far.
#[derive(Default)]
pub(super) struct Copies {
    values: AtomicUsize,
    bytes: AtomicUsize,
}

impl Copies {
    pub fn exhausted(&self) -> bool {
        self.values.load(Ordering::Relaxed) > COPIED_VALUES || self.bytes.load(Ordering::Relaxed) > COPIED_BYTES
    }

    pub fn charge(&self, size: Size, at: &Range<usize>) -> Result<(), Remark> {
        self.values.fetch_add(size.values, Ordering::Relaxed);
        self.bytes.fetch_add(size.bytes, Ordering::Relaxed);
        if self.exhausted() {
            let message =
                format!("aliases expand past the limit of {COPIED_VALUES} values or {} MiB", COPIED_BYTES / MIB);
            return Err(Remark::error(at, message, "use fewer aliases, or split the file"));
        }
        Ok(())
    }
}
