//! The calls that answer at once. A take tries the hit path, then the quick one, then the full one.

use super::counters::Event;
use super::credit::{Reading, Stamp, Version};
use super::engine::Engine;
use super::mark::{Bucket, Level, tokens};
use super::outcome::Outcome;
use super::request::{Hit, Miss, Quick};
use super::rule::{self, Rule, Visit};
use super::table::KeyHash;
use crate::clock::Clock;

const SPINS_AFTER_A_RACE: u32 = 12;

impl Engine {
    /// While the quota is unlimited, it neither hashes the key nor reads the clock.
    #[inline(always)]
    pub(crate) fn try_take(
        &self,
        key: impl FnOnce() -> KeyHash,
        n: u32,
        clock: &impl Clock,
    ) -> bool {
        let version = self.credit.version();
        version.is_unlimited()
            || self.try_take_at(key(), tokens(n), version, self.credit.stamp(clock), clock)
    }

    #[inline(always)]
    pub(crate) fn decide(
        &self,
        key: impl FnOnce() -> KeyHash,
        n: u32,
        clock: &impl Clock,
    ) -> Outcome {
        let version = self.credit.version();
        if version.is_unlimited() {
            return Outcome::UNLIMITED;
        }
        let (key, cost, now) = (key(), tokens(n), self.credit.stamp(clock));
        match self.hit(key, cost, version, now) {
            // A first denial has to be written down, which the hit path does not do.
            Ok(visit) if visit.after.is_some() || visit.before.denied => {
                self.conclude(&visit, cost)
            }
            missed => {
                let miss = missed.err().unwrap_or(Miss::NotPlain);
                let now = matches!(miss, Miss::NotNear).then_some(now);
                self.conclude(&self.decide_after_a_miss(key, cost, miss, now, clock), cost)
            }
        }
    }

    pub(crate) fn try_take_each(
        &self,
        keys: &[KeyHash],
        allowed: &mut [bool],
        clock: &dyn Clock,
    ) -> usize {
        let version = self.credit.version();
        if version.is_unlimited() {
            allowed.fill(true);
            return keys.len();
        }
        // A CAS waits for its cache line and holds up later loads, so ask for all the lines first.
        keys.iter().for_each(|key| self.table.warm(*key));
        let now = self.credit.stamp(clock);
        let mut passed = 0;
        for (key, allowed) in keys.iter().zip(allowed) {
            *allowed = self.try_take_at(*key, tokens(1), version, now, clock);
            passed += usize::from(*allowed);
        }
        passed
    }

    pub(crate) fn peek(&self, key: KeyHash, n: u32, clock: &dyn Clock) -> Outcome {
        Outcome::foreseen(&self.visit_now(key, clock, &|_, _| None), tokens(n))
    }

    pub(crate) fn refund(&self, key: KeyHash, n: u32, clock: &dyn Clock) {
        self.visit_now(key, clock, &|now, bucket| rule::refund(now.gauge, bucket, tokens(n)));
    }

    pub(crate) fn reset(&self, key: KeyHash, clock: &dyn Clock) {
        self.visit_now(key, clock, &|now, _| {
            Some(Bucket { level: now.gauge.burst(), denied: false })
        });
    }

    /// Counts a take of `cost`, and says whether it was granted.
    #[inline(always)]
    pub(super) fn count_take(&self, visit: &Visit, cost: Level) -> bool {
        let allowed = visit.before.holds(cost);
        self.count_request(visit, cost, if allowed { Event::Allowed } else { Event::Denied });
        allowed
    }

    #[inline(always)]
    pub(super) fn hit(
        &self,
        key: KeyHash,
        cost: Level,
        version: Version,
        now: Stamp,
    ) -> Result<Visit, Miss> {
        if cost == 0 {
            return Err(Miss::NotPlain);
        }
        self.table.try_hit(key, Hit { credit: &self.credit, version, now, cost })
    }

    /// Applies a rule that takes `cost` or refuses it, for a call that quotes a wait.
    #[inline(never)]
    pub(super) fn visit_to_decide(
        &self,
        key: KeyHash,
        cost: Level,
        now: Stamp,
        clock: &dyn Clock,
        rule: &dyn Rule,
    ) -> Visit {
        let take = Quick { credit: &self.credit, now, cost, rule, quotes_a_wait: true };
        self.visit_quickly(key, &take).unwrap_or_else(|| self.visit_now(key, clock, rule))
    }

    #[inline(always)]
    fn try_take_at(
        &self,
        key: KeyHash,
        cost: Level,
        version: Version,
        now: Stamp,
        clock: &dyn Clock,
    ) -> bool {
        match self.hit(key, cost, version, now) {
            Ok(visit) => self.count_take(&visit, cost),
            Err(Miss::NotNear) => self.try_take_quickly(key, cost, now, clock),
            Err(Miss::Raced) => {
                self.try_take_quickly(key, cost, self.stamp_after_a_race(clock), clock)
            }
            Err(Miss::NotPlain) => self.try_take_in_full(key, cost, clock),
        }
    }

    #[cold]
    #[inline(never)]
    fn try_take_quickly(&self, key: KeyHash, cost: Level, now: Stamp, clock: &dyn Clock) -> bool {
        let rule = move |now: &Reading, bucket| rule::take(now.gauge, bucket, cost);
        let take = Quick { credit: &self.credit, now, cost, rule, quotes_a_wait: false };
        match self.visit_quickly(key, &take) {
            Some(visit) => self.count_take(&visit, cost),
            None => self.try_take_in_full(key, cost, clock),
        }
    }

    #[cold]
    #[inline(never)]
    fn try_take_in_full(&self, key: KeyHash, cost: Level, clock: &dyn Clock) -> bool {
        let take = |now: &Reading, bucket| rule::take(now.gauge, bucket, cost);
        self.count_take(&self.visit_now(key, clock, &take), cost)
    }

    /// `now` is kept only where it costs the hit path no register.
    #[cold]
    #[inline(never)]
    fn decide_after_a_miss(
        &self,
        key: KeyHash,
        cost: Level,
        miss: Miss,
        now: Option<Stamp>,
        clock: &dyn Clock,
    ) -> Visit {
        let take = |now: &Reading, bucket| rule::take_or_deny(now.gauge, bucket, cost);
        match now.or_else(|| matches!(miss, Miss::Raced).then(|| self.stamp_after_a_race(clock))) {
            Some(now) => self.visit_to_decide(key, cost, now, clock, &take),
            None => self.visit_now(key, clock, &take),
        }
    }

    /// Lets the winner keep the cache line for a moment, which is quicker for both.
    #[cold]
    fn stamp_after_a_race(&self, clock: &dyn Clock) -> Stamp {
        (0..SPINS_AFTER_A_RACE).for_each(|_| core::hint::spin_loop());
        self.credit.stamp(clock)
    }

    #[inline(always)]
    fn conclude(&self, visit: &Visit, cost: Level) -> Outcome {
        self.count_take(visit, cost);
        Outcome::new(visit, cost)
    }
}
