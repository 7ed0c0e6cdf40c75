//! One counter for each kind of event.

use crate::sync::{AtomicU64, Relaxed};

#[derive(Clone, Copy)]
pub(crate) enum Event {
    Allowed,
    Delayed,
    Denied,
    QueueFull,
    TimedOut,
    Abandoned,
    CrowdedOut,
    EvictedInDebt,
}

const EVENTS: usize = Event::EvictedInDebt as usize + 1;

impl Event {
    #[inline]
    pub(in crate::raw) fn is_refusal(self) -> bool {
        matches!(self, Self::Denied | Self::QueueFull | Self::TimedOut)
    }
}

/// The sum of some tallies.
#[derive(Clone, Copy, Default)]
pub(crate) struct Totals([u64; EVENTS]);

impl Totals {
    pub(crate) fn of(&self, event: Event) -> u64 {
        self.0[event as usize]
    }

    pub(crate) fn plus(self, other: Self) -> Self {
        Self(core::array::from_fn(|event| self.0[event].wrapping_add(other.0[event])))
    }
}

#[derive(Default)]
pub(super) struct Tally([AtomicU64; EVENTS]);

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

    pub(super) fn add_to(&self, totals: &mut Totals) {
        for (total, count) in totals.0.iter_mut().zip(&self.0) {
            *total = total.wrapping_add(count.load(Relaxed));
        }
    }
}
