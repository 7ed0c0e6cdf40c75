//! Waiting for tokens. A reservation is a take that may push its mark ahead of the credit, so the
//! queue needs no state of its own.

mod future;
mod limits;
mod reservation;

use core::hash::{BuildHasher, Hash};
use core::time::Duration;

pub use future::Take;
pub use limits::{WaitError, WaitLimits};
pub use reservation::Reservation;

use crate::clock::Clock;
use crate::limiter::Limiter;

impl<C: Clock, S: BuildHasher> Limiter<C, S> {
    /// Takes `n` tokens now or joins the key's queue for them, without blocking or allocating.
    ///
    /// The caller must wait for [`Reservation::delay`] before acting. Waiters are served in order
    /// of arrival, and `try_take` fails while any queue.
    ///
    /// # Errors
    ///
    /// If the wait would pass one of `limits` or could never end. Nothing is taken then.
    ///
    /// ```
    /// use std::time::Duration;
    /// use stormgate::{Limiter, ManualClock, Quota, WaitError, WaitLimits};
    ///
    /// let quota = Quota::per_second(10).with_burst(1);
    /// let limiter = Limiter::builder(quota).clock(ManualClock::new()).build()?;
    /// let limits = WaitLimits::new(Duration::from_secs(30), 1);
    /// let reserve = || limiter.reserve("peer", 1, limits).map(|turn| turn.delay());
    /// assert_eq!(reserve(), Ok(Duration::ZERO));
    /// assert_eq!(reserve(), Ok(Duration::from_millis(100)));
    /// assert_eq!(reserve(), Err(WaitError::QueueFull));
    /// # Ok::<(), stormgate::BuildError>(())
    /// ```
    pub fn reserve(
        &self,
        key: impl Hash,
        n: u32,
        limits: WaitLimits,
    ) -> Result<Reservation<'_>, WaitError> {
        Reservation::new(&self.engine, self.hash(key), n, limits, &self.clock)
    }

    /// Reserves, puts this thread to sleep once until the tokens are due, and returns that delay.
    ///
    /// # Errors
    ///
    /// At once, as [`reserve`](Self::reserve) does.
    #[cfg(feature = "std")]
    pub fn take_blocking(
        &self,
        key: impl Hash,
        n: u32,
        limits: WaitLimits,
    ) -> Result<Duration, WaitError> {
        let delay = self.reserve(key, n, limits)?.delay();
        if !delay.is_zero() {
            std::thread::sleep(delay);
        }
        Ok(delay)
    }

    /// Waits for `n` tokens on tokio's timer, and resolves to the delay that it waited.
    ///
    /// The key is hashed now, and the future joins the queue when it is first polled. Dropping it
    /// while it waits [cancels](Reservation::cancel). It fails at once, as
    /// [`reserve`](Self::reserve) does. Like any tokio sleep, it needs a runtime with time enabled.
    /// Under paused time, give the limiter a [`TokioClock`](crate::TokioClock).
    #[cfg(feature = "tokio")]
    pub fn take(
        &self,
        key: impl Hash,
        n: u32,
        limits: WaitLimits,
    ) -> Take<'_, C, tokio::time::Sleep> {
        self.take_with(key, n, limits, tokio::time::sleep)
    }

    /// Waits for `n` tokens on any runtime, and resolves to the delay that it waited.
    ///
    /// `sleep` is called at most once, and only if there is a delay. Its future must not finish
    /// early, and need not be `Send`. The rest is as for `take`: the key is hashed now, the queue
    /// is joined at the first poll, and a drop cancels.
    pub fn take_with<F: Future, M: FnOnce(Duration) -> F>(
        &self,
        key: impl Hash,
        n: u32,
        limits: WaitLimits,
        sleep: M,
    ) -> Take<'_, C, F, M> {
        Take::new(&self.engine, &self.clock, self.hash(key), n, limits, sleep)
    }
}
