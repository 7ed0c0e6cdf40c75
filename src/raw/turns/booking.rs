//! Booking a turn within a caller's limits, and cancelling it.

use core::time::Duration;

use super::position::Position;
use crate::clock::Clock;
use crate::raw::counters::Event;
use crate::raw::credit::Reading;
use crate::raw::engine::Engine;
use crate::raw::mark::{LONGEST_QUEUE, Level, tokens};
use crate::raw::rule::Visit;
use crate::raw::table::KeyHash;

/// How much waiting a caller will put up with.
#[derive(Clone, Copy)]
pub(crate) struct Patience {
    pub(crate) max_wait: Duration,
    pub(crate) max_waiters: u32,
}

/// Why no turn was booked.
#[derive(Clone, Copy)]
pub(crate) enum Unbooked {
    QueueFull,
    TimedOut,
    Never,
}

/// Tokens that are their holder's after a delay.
#[derive(Clone, Copy)]
pub(crate) struct Turn {
    pub(crate) delay: Duration,
    pub(super) key: KeyHash,
    /// Where the turn left the key's mark.
    pub(super) end: Position,
    /// 0 if nothing was taken.
    pub(super) cost: Level,
}

impl Turn {
    pub(super) fn free(key: KeyHash) -> Self {
        Self { delay: Duration::ZERO, key, end: Position(0), cost: 0 }
    }
}

/// How to count a request that was delayed, or not, or refused.
pub(super) fn event(delayed: Result<bool, Unbooked>) -> Event {
    match delayed {
        Ok(false) => Event::Allowed,
        Ok(true) => Event::Delayed,
        Err(Unbooked::QueueFull) => Event::QueueFull,
        Err(Unbooked::TimedOut) => Event::TimedOut,
        Err(Unbooked::Never) => Event::Denied,
    }
}

impl Engine {
    /// Takes `n` tokens now, or books a fixed appointment for them.
    pub(crate) fn book(
        &self,
        key: KeyHash,
        n: u32,
        patience: Patience,
        clock: &dyn Clock,
    ) -> Result<Turn, Unbooked> {
        if self.is_unlimited() {
            return Ok(Turn::free(key));
        }
        if n == 0 {
            self.count(Event::Allowed);
            return Ok(Turn::free(key));
        }
        let cost = tokens(n);
        // The mark keeps no count of waiters, so its debt stands for requests of this size.
        let has_place = |level: Level| {
            level.min(0).unsigned_abs().div_ceil(cost as u64) < u64::from(patience.max_waiters)
        };
        let (booked, visit) = self.try_book(key, cost, patience.max_wait, &has_place, clock);
        self.count_request(&visit, cost, event(booked.map(|turn| !turn.delay.is_zero())));
        booked
    }

    /// Gives a turn's tokens back if nobody has taken or booked from its key since, and says
    /// whether it did.
    pub(crate) fn cancel(&self, turn: Turn) -> bool {
        turn.cost != 0 && self.table.move_back(turn.key, turn.end.0, turn.cost)
    }

    /// Counts nothing. `has_place` is asked of the bucket's level if the turn has a delay.
    pub(super) fn try_book(
        &self,
        key: KeyHash,
        cost: Level,
        max_wait: Duration,
        has_place: &dyn Fn(Level) -> bool,
        clock: &dyn Clock,
    ) -> (Result<Turn, Unbooked>, Visit) {
        let delay = |reading: &Reading, level: Level| {
            if level >= cost {
                return Ok(Duration::ZERO);
            }
            let delay = reading.wait_for(cost, level).ok_or(Unbooked::Never)?;
            if !has_place(level) || cost - level > LONGEST_QUEUE {
                return Err(Unbooked::QueueFull);
            }
            (delay <= max_wait).then_some(delay).ok_or(Unbooked::TimedOut)
        };
        let visit = match self.hit(key, cost, self.credit.version(), self.credit.stamp(clock)) {
            Ok(granted) if granted.after.is_some() => granted,
            _ => self.visit_now(key, clock, &|now, bucket| {
                delay(now, bucket.level).ok().map(|_| now.gauge.spend(bucket, cost))
            }),
        };
        if visit.reading.unlimited {
            return (Ok(Turn::free(key)), visit);
        }
        let booked = delay(&visit.reading, visit.before.level).and_then(|delay| {
            // Acceptable and yet not written: the table had no room.
            let level = visit.after.ok_or(Unbooked::QueueFull)?.level;
            Ok(Turn { delay, key, end: Position::of(&visit.reading, level), cost })
        });
        (booked, visit)
    }
}
