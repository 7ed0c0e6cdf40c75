//! A limiter's parts, and the one way to apply a rule to a key.

use super::counters::{Counters, Event, Totals};
use super::credit::{CreditClock, Reading};
use super::mark::Level;
use super::request::{Full, Quick};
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
    #[inline]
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

    #[inline]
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
        self.credit.read(clock)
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

    /// The full path, of which all calls share this one copy.
    #[inline(never)]
    pub(super) fn visit_now(&self, key: KeyHash, clock: &dyn Clock, rule: &dyn Rule) -> Visit {
        let (request, mut visit) = (Full { credit: &self.credit, clock, rule }, Visit::default());
        self.table.update(key, &request, &self.counters, &mut visit);
        visit
    }

    /// The quick path: one attempt, which gives up on any race.
    #[inline(always)]
    pub(super) fn visit_quickly(&self, key: KeyHash, take: &Quick<'_, impl Rule>) -> Option<Visit> {
        (take.cost != 0).then_some(())?;
        let mut visit = Visit::default();
        self.table.attempt(key, take, &self.counters, &mut visit).ok().map(|()| visit)
    }
}
