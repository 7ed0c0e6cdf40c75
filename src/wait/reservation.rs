//! Joining a key's queue, and leaving it.

use core::fmt;
use core::time::Duration;

use super::{WaitError, WaitLimits};
use crate::clock::Clock;
use crate::raw::counters::Event;
use crate::raw::engine::Engine;
use crate::raw::mark::{Level, tokens};
use crate::raw::table::{KeyHash, Table};

/// Tokens that are the holder's once [`delay`](Self::delay) has passed.
///
/// Dropping it keeps the tokens spent, so `sleep(limiter.reserve(..)?.delay())` is a correct wait.
#[must_use = "wait for its delay before acting"]
pub struct Reservation<'a> {
    delay: Duration,
    /// `None` if nothing was taken: `n` was 0, or the quota unlimited.
    place: Option<Place<'a>>,
}

struct Place<'a> {
    table: &'a Table,
    key: KeyHash,
    /// Where this reservation left the key's mark.
    position: u64,
    cost: Level,
}

impl<'a> Reservation<'a> {
    const FREE: Self = Self { delay: Duration::ZERO, place: None };

    pub(super) fn new(
        engine: &'a Engine,
        key: KeyHash,
        n: u32,
        limits: WaitLimits,
        clock: &dyn Clock,
    ) -> Result<Self, WaitError> {
        if engine.credit.is_unlimited() {
            return Ok(Self::FREE);
        }
        if n == 0 {
            engine.counters.count(Event::Allowed);
            return Ok(Self::FREE);
        }
        let cost = tokens(n);
        let visit = engine.visit_now(key, clock, &|reading, bucket| {
            limits
                .delay(reading, bucket.level, cost)
                .ok()
                .map(|_| reading.gauge.spend(bucket, cost))
        });
        if visit.reading.unlimited {
            return Ok(Self::FREE);
        }
        let outcome = limits.delay(&visit.reading, visit.before.level, cost).and_then(|delay| {
            // Within the limits and yet not written: the table had no room.
            let level = visit.after.ok_or(WaitError::QueueFull)?.level;
            engine.credit.note_queue(-level);
            let position = visit.reading.gauge.position(level);
            Ok(Self { delay, place: Some(Place { table: &engine.table, key, position, cost }) })
        });
        engine.counters.count(match &outcome {
            Ok(reservation) if reservation.delay.is_zero() => Event::Allowed,
            Ok(_) => Event::Delayed,
            Err(WaitError::QueueFull) => Event::QueueFull,
            Err(WaitError::TimedOut) => Event::TimedOut,
            Err(WaitError::Never) => Event::Denied,
        });
        outcome
    }

    /// How long to wait, from when the reservation was made. A retune does not move it.
    #[must_use]
    pub fn delay(&self) -> Duration {
        self.delay
    }

    /// Gives up the tokens, and hands them back if nobody has taken or reserved from the key since.
    ///
    /// Otherwise they stay spent: later waiters have their delays already, and a new one would
    /// share a turn with one of them. Cancelling tokens that are already due, or that were reserved
    /// before a `reset`, counts as a refund.
    pub fn cancel(self) {
        if let Some(Place { table, key, position, cost }) = self.place {
            table.hand_back(key, position, cost);
        }
    }
}

impl fmt::Debug for Reservation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reservation").field("delay", &self.delay).finish_non_exhaustive()
    }
}
