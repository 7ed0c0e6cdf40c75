//! The counts behind [`Stats`]. Every access is Relaxed: a count publishes nothing but itself.

use super::Stats;
#[cfg(feature = "std")]
use super::lanes::Lanes;
#[cfg(feature = "std")]
use crate::once::OnceBox;
use crate::sync::{AtomicU64, Relaxed};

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

    fn get(&self, event: Event) -> u64 {
        self.0[event as usize].load(Relaxed)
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
        #[cfg(feature = "std")]
        let (tallies, bytes) =
            self.lanes.get().map_or((None, 0), |lanes| (Some(lanes.tallies()), size_of::<Lanes>()));
        #[cfg(not(feature = "std"))]
        let (tallies, bytes) = (None::<core::iter::Empty<&Tally>>, 0);

        let all = tallies.into_iter().flatten().chain([&self.common]);
        let total =
            |event| all.clone().fold(0, |sum: u64, tally| sum.wrapping_add(tally.get(event)));
        Stats {
            allowed: total(Event::Allowed),
            delayed: total(Event::Delayed),
            denied: total(Event::Denied),
            queue_full: total(Event::QueueFull),
            timed_out: total(Event::TimedOut),
            evicted_in_debt: total(Event::EvictedInDebt),
            keys: 0,
            bytes: bytes as u64,
        }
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
