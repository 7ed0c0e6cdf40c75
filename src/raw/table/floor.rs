//! The highest mark that a shard has evicted, which is where every newcomer starts (T4).

use crate::raw::mark::{Gauge, Mark};
use crate::raw::step::{Step, raced_unless};
use crate::sync::{Acquire, AtomicU64, Relaxed, Release};

pub(super) struct Floor(AtomicU64);

impl Floor {
    pub(super) fn new() -> Self {
        Self(AtomicU64::new(Mark::NONE.0))
    }

    #[inline]
    pub(super) fn load(&self) -> Mark {
        // Acquire pairs with `raise`: the line and time behind this mark are visible (C4).
        Mark(self.0.load(Acquire))
    }

    /// Makes the floor, last seen at `from`, at least `to`.
    ///
    /// A refilled mark raises it too: to a thread with an earlier time, that mark is still in debt.
    #[inline]
    pub(super) fn raise(&self, from: Mark, to: Mark, gauge: Gauge) -> Step {
        // Release pairs with `load`.
        let swap = || self.0.compare_exchange(from.0, to.position(), Release, Relaxed).is_ok();
        raced_unless(gauge.age(from) <= gauge.age(to) || swap())
    }
}
