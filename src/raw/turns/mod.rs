//! Turns in a key's queue. A turn is a take that may push its mark ahead of the credit.

use core::time::Duration;

use super::counters::Event;
use super::credit::Reading;
use super::engine::Engine;
use super::mark::{LONGEST_QUEUE, Level, tokens};
use super::table::KeyHash;
use crate::clock::Clock;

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
    key: KeyHash,
    /// Where the turn left the key's mark.
    position: u64,
    /// 0 if nothing was taken.
    cost: Level,
}

impl Patience {
    /// The delay for `cost` from a bucket at `level`, if it is acceptable.
    fn delay(self, reading: &Reading, level: Level, cost: Level) -> Result<Duration, Unbooked> {
        if level >= cost {
            return Ok(Duration::ZERO);
        }
        let delay = reading.wait_for(cost, level).ok_or(Unbooked::Never)?;
        let waiters = level.min(0).unsigned_abs().div_ceil(cost as u64);
        if waiters >= u64::from(self.max_waiters) || cost - level > LONGEST_QUEUE {
            return Err(Unbooked::QueueFull);
        }
        (delay <= self.max_wait).then_some(delay).ok_or(Unbooked::TimedOut)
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
        let free = Turn { delay: Duration::ZERO, key, position: 0, cost: 0 };
        if self.is_unlimited() {
            return Ok(free);
        }
        if n == 0 {
            self.count(Event::Allowed);
            return Ok(free);
        }
        let cost = tokens(n);
        let visit = self.visit_now(key, clock, &|now, bucket| {
            patience.delay(now, bucket.level, cost).ok().map(|_| now.gauge.spend(bucket, cost))
        });
        if visit.reading.unlimited {
            return Ok(free);
        }
        let booked = patience.delay(&visit.reading, visit.before.level, cost).and_then(|delay| {
            // Acceptable and yet not written: the table had no room.
            let level = visit.after.ok_or(Unbooked::QueueFull)?.level;
            Ok(Turn { delay, key, position: visit.reading.gauge.position(level), cost })
        });
        let event = match booked {
            Ok(turn) if turn.delay.is_zero() => Event::Allowed,
            Ok(_) => Event::Delayed,
            Err(Unbooked::QueueFull) => Event::QueueFull,
            Err(Unbooked::TimedOut) => Event::TimedOut,
            Err(Unbooked::Never) => Event::Denied,
        };
        self.count_request(&visit, cost, event);
        booked
    }

    /// Gives a turn's tokens back, if nobody has taken or booked from its key since.
    pub(crate) fn cancel(&self, turn: Turn) {
        if turn.cost != 0 {
            self.move_back(turn.key, turn.position, turn.cost);
        }
    }

    /// Moves the key's mark back by `cost` if it still stands at `position`, and says whether it did.
    fn move_back(&self, key: KeyHash, position: u64, cost: Level) -> bool {
        self.table.move_back(key, position, cost)
    }
}
