//! The calls that answer at once. A take tries the hit path, and else the full one.

use super::counters::Event;
use super::credit::{Reading, Stamp};
use super::engine::Engine;
use super::mark::{Bucket, Level, tokens};
use super::outcome::Outcome;
use super::request::{Asks, Hit};
use super::rule::{self, Visit};
use super::table::KeyHash;
use crate::clock::Clock;

impl Engine {
    #[inline(always)]
    pub(crate) fn try_take(&self, key: KeyHash, n: u32, clock: &impl Clock) -> bool {
        self.try_take_at(key, tokens(n), self.credit.stamp(clock), clock)
    }

    #[inline(always)]
    pub(crate) fn decide(&self, key: KeyHash, n: u32, clock: &impl Clock) -> Outcome {
        let (cost, now) = (tokens(n), self.credit.stamp(clock));
        // A first denial has to be written down, which the hit path does not do.
        match self.hit(key, cost, now).filter(|visit| visit.after.is_some() || visit.before.denied)
        {
            Some(visit) => self.conclude(&visit, cost),
            None => self.decide_in_full(key, cost, now, clock),
        }
    }

    pub(crate) fn try_take_each(
        &self,
        keys: &[KeyHash],
        allowed: &mut [bool],
        clock: &dyn Clock,
    ) -> usize {
        if self.is_unlimited() {
            allowed.fill(true);
            return keys.len();
        }
        // A CAS waits for its cache line and holds up later loads, so ask for all the lines first.
        keys.iter().for_each(|key| self.table.warm(*key));
        let now = self.credit.stamp(clock);
        let mut passed = 0;
        for (key, allowed) in keys.iter().zip(allowed) {
            *allowed = self.try_take_at(*key, tokens(1), now, clock);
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
    fn try_take_at(&self, key: KeyHash, cost: Level, now: Stamp, clock: &dyn Clock) -> bool {
        match self.hit(key, cost, now) {
            Some(visit) => self.count_take(&visit, cost),
            None => self.try_take_in_full(key, cost, now, clock),
        }
    }

    #[inline(always)]
    fn hit(&self, key: KeyHash, cost: Level, now: Stamp) -> Option<Visit> {
        (cost != 0).then(|| self.table.try_hit(key, Hit { credit: &self.credit, now, cost }))?
    }

    #[cold]
    #[inline(never)]
    fn try_take_in_full(&self, key: KeyHash, cost: Level, now: Stamp, clock: &dyn Clock) -> bool {
        let take = |now: &Reading, bucket| rule::take(now.gauge, bucket, cost);
        self.count_take(&self.visit(key, now, clock, Asks::Whether(cost), take), cost)
    }

    #[cold]
    #[inline(never)]
    fn decide_in_full(&self, key: KeyHash, cost: Level, now: Stamp, clock: &dyn Clock) -> Outcome {
        let take = |now: &Reading, bucket| rule::take_or_deny(now.gauge, bucket, cost);
        self.conclude(&self.visit_at(key, now, clock, Asks::When(cost), &take), cost)
    }

    #[inline(always)]
    fn conclude(&self, visit: &Visit, cost: Level) -> Outcome {
        self.count_take(visit, cost);
        Outcome::new(visit, cost)
    }
}
