//! A limiter's parts, and the one way to apply a rule to a key.

use super::counters::{Counters, Event, Totals};
use super::credit::{CreditClock, Reading, Stamp};
use super::mark::Level;
use super::request::{Asks, Reader, Request};
use super::rule::{Rule, Visit};
use super::table::{KeyHash, Table};
use crate::clock::Clock;
use crate::quota::Quota;

pub(crate) struct Engine {
    pub(super) credit: CreditClock,
    pub(super) table: Table,
    counters: Counters,
}

impl Engine {
    /// An engine that allocates on first use.
    pub(crate) fn new(quota: Quota, capacity: usize, inherit: bool) -> Self {
        Self {
            credit: CreditClock::new(quota),
            table: Table::new(capacity, inherit),
            counters: Counters::new(),
        }
    }

    /// Allocates all that a new engine will ever need. `None` if the allocator refuses.
    pub(crate) fn allocate(&mut self) -> Option<()> {
        self.table.allocate()?;
        self.counters.allocate()
    }

    pub(crate) fn capacity(&self) -> usize {
        self.table.capacity()
    }

    pub(crate) fn quota(&self) -> Quota {
        self.credit.quota()
    }

    pub(crate) fn set_quota(&self, quota: Quota, clock: &dyn Clock) {
        self.credit.set_quota(quota, clock);
    }

    /// A shortcut past the hash and the clock. Every call is right without it.
    #[inline]
    pub(crate) fn is_unlimited(&self) -> bool {
        self.credit.is_unlimited()
    }

    #[inline]
    pub(crate) fn count(&self, event: Event) {
        self.counters.count(event);
    }

    pub(crate) fn totals(&self) -> Totals {
        self.counters.totals()
    }

    pub(crate) fn keys_short_of_full(&self, clock: &dyn Clock) -> usize {
        self.table.keys_short_of_full(&self.read(clock))
    }

    pub(crate) fn heap_bytes(&self) -> usize {
        self.table.heap_bytes() + self.counters.heap_bytes()
    }

    pub(super) fn read(&self, clock: &dyn Clock) -> Reading {
        self.credit.read(self.credit.stamp(clock), clock)
    }

    /// Counts a request for `cost` that came to `event` (G6), unless the quota was unlimited.
    #[inline]
    pub(super) fn count_request(&self, visit: &Visit, cost: Level, event: Event) {
        if !visit.reading.unlimited {
            self.count(event);
            if event.is_refusal() && visit.crowds_out(cost) {
                self.count(Event::CrowdedOut);
            }
        }
    }

    pub(super) fn visit_now(&self, key: KeyHash, clock: &dyn Clock, rule: &dyn Rule) -> Visit {
        self.visit_at(key, self.credit.stamp(clock), clock, Asks::Exactly, rule)
    }

    /// The full path for all calls but `try_take`, which share this one copy of it.
    #[inline(never)]
    pub(super) fn visit_at(
        &self,
        key: KeyHash,
        now: Stamp,
        clock: &dyn Clock,
        asks: Asks,
        rule: &dyn Rule,
    ) -> Visit {
        self.visit(key, now, clock, asks, rule)
    }

    #[inline(always)]
    pub(super) fn visit(
        &self,
        key: KeyHash,
        now: Stamp,
        clock: &dyn Clock,
        asks: Asks,
        rule: impl Rule,
    ) -> Visit {
        let reader = Reader { credit: &self.credit, clock, now };
        let mut request = Request { reader, asks, rule, evicted_in_debt: 0 };
        let visit = self.table.update(key, &mut request);
        for _ in 0..request.evicted_in_debt {
            self.count(Event::EvictedInDebt);
        }
        visit
    }
}
