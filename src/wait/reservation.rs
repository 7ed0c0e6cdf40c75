//! Joining a key's queue, and leaving it.

use core::fmt;
use core::time::Duration;

use super::{WaitError, WaitLimits};
use crate::clock::Clock;
use crate::raw::{Engine, KeyHash, Turn};

/// Tokens that are the holder's once [`delay`](Self::delay) has passed.
///
/// Dropping it keeps the tokens spent, so `sleep(limiter.reserve(..)?.delay())` is a correct wait.
#[must_use = "wait for its delay before acting"]
pub struct Reservation<'a> {
    engine: &'a Engine,
    turn: Turn,
}

impl<'a> Reservation<'a> {
    pub(super) fn new(
        engine: &'a Engine,
        key: KeyHash,
        n: u32,
        limits: WaitLimits,
        clock: &dyn Clock,
    ) -> Result<Self, WaitError> {
        let turn = engine.book(key, n, limits.patience(), clock).map_err(WaitError::new)?;
        Ok(Self { engine, turn })
    }

    /// How long to wait, from when the reservation was made. A retune does not move it.
    #[must_use]
    pub fn delay(&self) -> Duration {
        self.turn.delay
    }

    /// Gives up the tokens, and hands them back if nobody has taken or reserved from the key since.
    ///
    /// Otherwise they stay spent: later waiters have their delays already, and a new one would
    /// share a turn with one of them. Cancelling tokens that are already due, or that were reserved
    /// before a `reset`, counts as a refund.
    pub fn cancel(self) {
        self.engine.cancel(self.turn);
    }
}

impl fmt::Debug for Reservation<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Reservation").field("delay", &self.turn.delay).finish_non_exhaustive()
    }
}
