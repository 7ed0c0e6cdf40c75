//! The counts behind [`Stats`]. Every access is Relaxed: a count publishes nothing but itself.

#[cfg(feature = "std")]
mod lanes;

use crate::limiter::stats::Stats;
#[cfg(feature = "std")]
use crate::raw::once::OnceBox;
use crate::sync::{AtomicU64, Relaxed};
#[cfg(feature = "std")]
use lanes::Lanes;

#[derive(Clone, Copy)]
pub(crate) enum Event {
    Allowed,
    Delayed,
    Denied,
    QueueFull,
    TimedOut,
    EvictedInDebt,
}

#[derive(Default)]
pub(super) struct Tally([AtomicU64; 6]);

impl Tally {
    pub(super) fn add(&self, event: Event) {
        self.0[event as usize].fetch_add(1, Relaxed);
    }

    /// For a tally that only this thread writes.
    #[cfg(feature = "std")]
    #[inline]
    pub(super) fn add_alone(&self, event: Event) {
        let count = &self.0[event as usize];
        count.store(count.load(Relaxed).wrapping_add(1), Relaxed);
    }

    // Inlined, it is unrolled for every lane, which costs 3 KiB of code.
    #[inline(never)]
    pub(super) fn add_to(&self, stats: &mut Stats) {
        let totals = [
            (Event::Allowed, &mut stats.allowed),
            (Event::Delayed, &mut stats.delayed),
            (Event::Denied, &mut stats.denied),
            (Event::QueueFull, &mut stats.queue_full),
            (Event::TimedOut, &mut stats.timed_out),
            (Event::EvictedInDebt, &mut stats.evicted_in_debt),
        ];
        for (event, total) in totals {
            *total = total.wrapping_add(self.0[event as usize].load(Relaxed));
        }
    }
}

pub(crate) struct Counters {
    #[cfg(feature = "std")]
    lanes: OnceBox<Lanes>,
    /// For when there are no lanes: without `std`, or without the memory.
    common: Tally,
}

impl Counters {
    pub(crate) fn new() -> Self {
        Self {
            #[cfg(feature = "std")]
            lanes: OnceBox::new(),
            common: Tally::default(),
        }
    }

    /// Allocates now what counting would allocate later. `None` if the allocator refuses.
    pub(crate) fn allocate(&self) -> Option<()> {
        #[cfg(feature = "std")]
        self.lanes()?;
        Some(())
    }

    #[inline]
    pub(crate) fn count(&self, event: Event) {
        #[cfg(feature = "std")]
        if let Some(tally) = self.lanes.get().and_then(Lanes::own) {
            return tally.add_alone(event);
        }
        self.count_without_own_lane(event);
    }

    /// The counts, and the heap that they take in `bytes`.
    pub(crate) fn stats(&self) -> Stats {
        let mut stats = Stats::default();
        self.common.add_to(&mut stats);
        #[cfg(feature = "std")]
        if let Some(lanes) = self.lanes.get() {
            lanes.add_to(&mut stats);
        }
        stats
    }

    #[cold]
    fn count_without_own_lane(&self, event: Event) {
        #[cfg(feature = "std")]
        if let Some(lanes) = self.lanes() {
            return lanes.count(event);
        }
        self.common.add(event);
    }

    #[cfg(feature = "std")]
    fn lanes(&self) -> Option<&Lanes> {
        self.lanes.get_or_try(|| Some(Lanes::default()))
    }
}
