//! All that the live queue does with a key's bucket. None of it is counted unless asked.

use core::time::Duration;

use super::booking::{Turn, Unbooked, event};
use super::now::Now;
use super::position::Position;
use crate::clock::Clock;
use crate::raw::engine::Engine;
use crate::raw::mark::{LONGEST_QUEUE, Level};
use crate::raw::rule::{self, Visit};
use crate::raw::table::KeyHash;

/// One key of one limiter.
#[derive(Clone, Copy)]
pub(crate) struct Account<'a> {
    engine: &'a Engine,
    pub(crate) clock: &'a dyn Clock,
    pub(crate) key: KeyHash,
}

/// A bucket as a call found it.
#[derive(Clone, Copy)]
pub(crate) struct Quote(Visit);

impl Engine {
    pub(crate) fn account<'a>(&'a self, key: KeyHash, clock: &'a dyn Clock) -> Account<'a> {
        Account { engine: self, clock, key }
    }
}

impl Account<'_> {
    pub(crate) fn now(self, lead: Duration) -> Now {
        Now { reading: self.engine.read(self.clock), lead }
    }

    pub(crate) fn quote(self) -> Quote {
        Quote(self.engine.visit_now(self.key, self.clock, &|_, _| None))
    }

    /// Takes `cost` if the key holds it now.
    pub(crate) fn take(self, cost: Level) -> (Option<Turn>, Quote) {
        let Self { engine, clock, key } = self;
        let visit =
            engine.visit_now(key, clock, &|now, bucket| rule::take(now.gauge, bucket, cost));
        let taken = visit.after.map(|after| Turn {
            end: Position::of(&visit.reading, after.level),
            cost,
            ..Turn::free(key)
        });
        let is_free = cost == 0 || visit.reading.unlimited;
        (taken.or(is_free.then(|| Turn::free(key))), Quote(visit))
    }

    /// Books the key's last turn. It gives the turn's start and delay, unless the quota is
    /// unlimited.
    pub(crate) fn book(
        self,
        cost: Level,
        max_wait: Duration,
        has_place: bool,
    ) -> (Result<Option<(Position, Duration)>, Unbooked>, Quote) {
        let (booked, visit) =
            self.engine.try_book(self.key, cost, max_wait, &|_| has_place, self.clock);
        let place = |turn: Turn| (turn.cost != 0).then(|| (turn.end.plus(-cost), turn.delay));
        (booked.map(place), Quote(visit))
    }

    /// Books `more` behind `end`. If the mark has moved on from there, it books behind the mark,
    /// and no less than `at_least`. It gives the start and the amount, which is short only at the
    /// longest queue.
    pub(crate) fn extend(
        self,
        end: Position,
        more: Level,
        at_least: Level,
    ) -> Option<(Position, Level)> {
        let visit = self.engine.visit_now(self.key, self.clock, &|now, bucket| {
            let is_unbroken = Position::of(now, bucket.level) == end;
            let wanted = if is_unbroken { more } else { more.max(at_least) };
            let amount = wanted.min(LONGEST_QUEUE + bucket.level);
            (amount > 0).then(|| now.gauge.spend(bucket, amount))
        });
        let start = Position::of(&visit.reading, visit.before.level);
        visit.after.map(|after| (start, visit.before.level - after.level))
    }

    /// Gives back the `amount` before `end` if the mark still stands there, and says whether it did.
    pub(crate) fn give_back(self, end: Position, amount: Level) -> bool {
        self.engine.cancel(Turn { end, cost: amount, ..Turn::free(self.key) })
    }

    /// Lets nothing that is booked from now on start before `end`.
    pub(crate) fn hold_until(self, end: Position) {
        self.engine.hold_until(self.key, end, self.clock);
    }

    /// Counts a request that was delayed, or not, or refused (G6).
    pub(crate) fn count(self, quote: &Quote, cost: Level, delayed: Result<bool, Unbooked>) {
        self.engine.count_request(&quote.0, cost, event(delayed));
    }
}

impl Quote {
    pub(crate) fn is_over_the_burst(&self, cost: Level) -> bool {
        !self.0.reading.unlimited && cost > self.0.reading.gauge.burst()
    }

    /// How long until `requests` of `cost` each could have passed. `None` is never.
    pub(crate) fn wait(&self, cost: Level, requests: u32) -> Option<Duration> {
        if cost == 0 || self.0.reading.unlimited {
            return Some(Duration::ZERO);
        }
        let short = cost.saturating_mul(Level::from(requests)).saturating_sub(self.0.before.level);
        self.turn(short).filter(|_| !self.is_over_the_burst(cost))
    }

    /// How long `cost` takes to refill. `None` at rate 0.
    pub(crate) fn turn(&self, cost: Level) -> Option<Duration> {
        self.0.reading.pace.time_to_gain(cost)
    }
}
