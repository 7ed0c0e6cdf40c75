//! The highest mark that a shard has evicted, which is where every newcomer starts (T4).

use crate::raw::mark::{Gauge, Mark};
use crate::sync::{Acquire, AtomicU64, Relaxed, Release};

pub(super) struct Floor(AtomicU64);

impl Floor {
    pub(super) fn new() -> Self {
        Self(AtomicU64::new(Mark::NONE.0))
    }

    pub(super) fn load(&self) -> Mark {
        // Acquire pairs with `raise`: the line and time behind this mark are visible (C4).
        Mark(self.0.load(Acquire))
    }

    /// Makes the floor, last seen at `from`, at least `to`. `false` means look again.
    ///
    /// A refilled mark raises it too: to a thread with an earlier time, that mark is still in debt.
    #[must_use]
    pub(super) fn raise(&self, from: Mark, to: Mark, gauge: Gauge) -> bool {
        // Release pairs with `load`.
        gauge.age(from) <= gauge.age(to)
            || self.0.compare_exchange(from.0, to.position(), Release, Relaxed).is_ok()
    }
}
