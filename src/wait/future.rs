//! The cancel-safe wait. It is a named type because an `impl Future` would capture the key's type,
//! and with it the key's lifetime.

use core::fmt;
use core::hash::{BuildHasher, Hash};
use core::marker::PhantomData;
use core::pin::Pin;
use core::task::{Context, Poll};
use core::time::Duration;

use super::fixed::Fixed;
use super::limits::{WaitError, WaitLimits};
#[cfg(feature = "std")]
use super::live::Live;
use crate::clock::Clock;
use crate::limiter::Limiter;

impl<C: Clock, S: BuildHasher> Limiter<C, S> {
    /// Waits in the live queue for `n` tokens on tokio's timer, and resolves to the time waited.
    ///
    /// It is [`take_on`](Self::take_on) with tokio's sleep. If it must sleep, it panics outside a
    /// runtime with time enabled. Under paused time, give the limiter a
    /// [`TokioClock`](crate::TokioClock).
    ///
    /// ```
    /// use std::time::Duration;
    /// use stormgate::{Limiter, Quota, TokioClock, WaitLimits};
    ///
    /// # #[tokio::main(flavor = "current_thread", start_paused = true)]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let limiter = Limiter::builder(Quota::per_second(1)).clock(TokioClock::new()).build()?;
    /// let limits = WaitLimits::new(Duration::from_secs(30), 200);
    /// assert_eq!(limiter.take("peer", 1, limits).await?, Duration::ZERO);
    /// assert_eq!(limiter.take("peer", 1, limits).await?, Duration::from_secs(1));
    /// # Ok(()) }
    /// ```
    #[cfg(feature = "tokio")]
    pub fn take(
        &self,
        key: impl Hash,
        n: u32,
        limits: WaitLimits,
    ) -> Take<'_, C, tokio::time::Sleep> {
        self.take_on(key, n, limits, tokio::time::sleep)
    }

    /// Waits in the live queue for `n` tokens on any runtime, and resolves to the time waited.
    ///
    /// The key is hashed now, and the future joins the queue when it is first polled. It moves up
    /// when somebody ahead gives up, and follows retunes and pauses. Dropping it passes its turn on.
    ///
    /// `sleep` is called whenever the wait needs a new timer. Its future must not finish early, and
    /// need not be `Send`.
    ///
    /// It fails at once if the wait would pass one of `limits` or could never end. If a retune, a
    /// pause or a stall makes that so later, it fails by `max_wait`. Nothing is taken either way.
    #[cfg(feature = "std")]
    pub fn take_on<F: Future, M: FnMut(Duration) -> F>(
        &self,
        key: impl Hash,
        n: u32,
        limits: WaitLimits,
        sleep: M,
    ) -> Take<'_, C, F, M> {
        Take { kind: Kind::Live(Live::new(self, self.hash(key), n, limits, sleep)), sleep: None }
    }

    /// Makes a fixed appointment for `n` tokens, sleeps until it on any runtime, and resolves to
    /// its delay. It takes no lock, allocates nothing and needs no `std`.
    ///
    /// `sleep` is called at most once, and only if there is a delay. Its future must not finish
    /// early, and need not be `Send`. The key is hashed now, and the future
    /// [reserves](Self::reserve) when it is first polled. Dropping it while it waits
    /// [cancels](crate::Reservation::cancel), which loses the turn unless it is the last: under
    /// timeouts, use `take` or `take_on`.
    pub fn take_with<F: Future, M: FnOnce(Duration) -> F>(
        &self,
        key: impl Hash,
        n: u32,
        limits: WaitLimits,
        sleep: M,
    ) -> Take<'_, C, F, M> {
        let fixed = Fixed::new(self, self.hash(key), n, limits, sleep);
        Take { kind: Kind::Fixed(fixed, PhantomData), sleep: None }
    }
}

pin_project_lite::pin_project! {
    /// A wait for tokens, from `take`, `take_on` or [`Limiter::take_with`].
    ///
    /// It holds no key, and is `Send` if the sleep is and the clock is `Sync`.
    #[must_use = "no tokens are taken until it is awaited"]
    pub struct Take<'a, C, F, M = fn(Duration) -> F> {
        kind: Kind<'a, C, F, M>,
        #[pin]
        sleep: Option<F>,
    }
}

enum Kind<'a, C, F, M> {
    Fixed(Fixed<'a, C, M>, PhantomData<fn() -> F>),
    #[cfg(feature = "std")]
    Live(Live<'a, C, F, M>),
}

impl<C: Clock, F: Future, M: FnOnce(Duration) -> F> Future for Take<'_, C, F, M> {
    type Output = Result<Duration, WaitError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        match this.kind {
            Kind::Fixed(fixed, _) => fixed.poll(this.sleep, context),
            #[cfg(feature = "std")]
            Kind::Live(live) => live.poll(this.sleep, context),
        }
    }
}

impl<C, F, M> fmt::Debug for Take<'_, C, F, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Take").field("sleeping", &self.sleep.is_some()).finish_non_exhaustive()
    }
}
