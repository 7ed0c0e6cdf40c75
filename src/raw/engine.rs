//! The limiter once its key is hashed. Nothing here is generic over keys, clocks or hashers, so a
//! program has one copy of it.

use crate::clock::Clock;
use crate::limiter::decision::Decision;
use crate::limiter::stats::Stats;
use crate::quota::Quota;
use crate::raw::counters::{Counters, Event};
use crate::raw::credit::{CreditClock, Reading};
use crate::raw::mark::{Bucket, Level, tokens};
use crate::raw::request::{Hit, Request, Rule, Visit};
use crate::raw::table::{KeyHash, Table};

pub(crate) struct Engine {
    pub(crate) credit: CreditClock,
    pub(crate) table: Table,
    pub(crate) counters: Counters,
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

    #[inline(always)]
    pub(crate) fn try_take(&self, key: KeyHash, n: u32, now: u64, clock: &dyn Clock) -> bool {
        match self.hit(n, now).and_then(|take| self.table.try_hit(key, take)) {
            Some(visit) => self.count_take(visit.after.is_some()),
            None => self.try_take_in_full(key, n, now, clock),
        }
    }

    #[inline(always)]
    pub(crate) fn decide(&self, key: KeyHash, n: u32, now: u64, clock: &dyn Clock) -> Decision {
        match self
            .hit(n, now)
            .and_then(|take| self.table.try_hit(key, take))
            .filter(needs_no_denial)
        {
            Some(visit) => self.conclude(&visit, n),
            None => self.decide_in_full(key, n, now, clock),
        }
    }

    pub(crate) fn try_take_each(
        &self,
        keys: &[KeyHash],
        allowed: &mut [bool],
        clock: &dyn Clock,
    ) -> usize {
        if self.credit.is_unlimited() {
            allowed.fill(true);
            return keys.len();
        }
        // A CAS waits for its cache line and holds up later loads, so ask for all the lines first.
        keys.iter().for_each(|key| self.table.warm(*key));
        let now = clock.now_nanos();
        let mut passed = 0;
        for (key, allowed) in keys.iter().zip(allowed) {
            *allowed = self.try_take(*key, 1, now, clock);
            passed += usize::from(*allowed);
        }
        passed
    }

    pub(crate) fn available(&self, key: KeyHash, clock: &dyn Clock) -> u32 {
        let visit = self.visit_now(key, clock, &|_, _| None);
        if visit.reading.unlimited { u32::MAX } else { visit.before.whole_tokens() }
    }

    /// Adds `amount(reading)` tokens, up to full. Added to a queue, they would let a new waiter
    /// share a turn with an old one.
    pub(crate) fn refund(
        &self,
        key: KeyHash,
        clock: &dyn Clock,
        amount: &dyn Fn(&Reading) -> Level,
    ) {
        self.visit_now(key, clock, &|reading, bucket| {
            let level = reading.gauge.burst().min(bucket.level + amount(reading));
            (bucket.level >= 0).then_some(Bucket { level, ..bucket })
        });
    }

    pub(crate) fn reset(&self, key: KeyHash, clock: &dyn Clock) {
        self.visit_now(key, clock, &|reading, _| {
            Some(Bucket { level: reading.gauge.burst(), denied: false })
        });
    }

    /// `bytes` is only the heap.
    pub(crate) fn stats(&self, clock: &dyn Clock) -> Stats {
        let reading = self.credit.read(clock.now_nanos(), clock);
        let mut stats = self.counters.stats();
        stats.bytes += self.table.heap_bytes() as u64;
        if !reading.unlimited {
            stats.keys = self.table.keys_short_of_full(reading.gauge) as u64;
        }
        stats
    }

    pub(crate) fn visit_now(&self, key: KeyHash, clock: &dyn Clock, rule: &dyn Rule) -> Visit {
        self.visit_at(key, clock.now_nanos(), clock, rule)
    }

    #[inline]
    pub(crate) fn count_take(&self, allowed: bool) -> bool {
        self.counters.count(if allowed { Event::Allowed } else { Event::Denied });
        allowed
    }

    #[inline(always)]
    fn hit(&self, n: u32, now: u64) -> Option<Hit<'_>> {
        (n != 0).then_some(Hit { credit: &self.credit, now, cost: tokens(n) })
    }

    #[cold]
    #[inline(never)]
    fn try_take_in_full(&self, key: KeyHash, n: u32, now: u64, clock: &dyn Clock) -> bool {
        let visit = self
            .visit(key, now, clock, |reading: &Reading, bucket| take(reading, bucket, tokens(n)));
        visit.reading.unlimited || self.count_take(n == 0 || visit.after.is_some())
    }

    #[cold]
    #[inline(never)]
    fn decide_in_full(&self, key: KeyHash, n: u32, now: u64, clock: &dyn Clock) -> Decision {
        let visit = self
            .visit_at(key, now, clock, &|reading, bucket| take_or_deny(reading, bucket, tokens(n)));
        if visit.reading.unlimited { Decision::UNLIMITED } else { self.conclude(&visit, n) }
    }

    #[inline(always)]
    fn conclude(&self, visit: &Visit, n: u32) -> Decision {
        let decision = Decision::new(visit, tokens(n));
        self.count_take(decision.is_allowed());
        decision
    }

    /// The full path for all calls but `try_take`, which share this one copy of it.
    #[inline(never)]
    fn visit_at(&self, key: KeyHash, now: u64, clock: &dyn Clock, rule: &dyn Rule) -> Visit {
        self.visit(key, now, clock, rule)
    }

    #[inline(always)]
    fn visit(&self, key: KeyHash, now: u64, clock: &dyn Clock, rule: impl Rule) -> Visit {
        let mut request = Request { credit: &self.credit, clock, now, rule, evicted_in_debt: 0 };
        let visit = self.table.update(key, &mut request);
        for _ in 0..request.evicted_in_debt {
            self.counters.count(Event::EvictedInDebt);
        }
        visit
    }
}

/// A first denial has to be written down, which the hit path does not do.
#[inline]
fn needs_no_denial(visit: &Visit) -> bool {
    visit.after.is_some() || visit.before.denied
}

#[inline]
fn take(reading: &Reading, bucket: Bucket, cost: Level) -> Option<Bucket> {
    (cost != 0 && bucket.level >= cost).then(|| reading.gauge.spend(bucket, cost))
}

pub(crate) fn take_or_deny(reading: &Reading, bucket: Bucket, cost: Level) -> Option<Bucket> {
    take(reading, bucket, cost).or((cost != 0).then_some(Bucket { denied: true, ..bucket }))
}
