//! The cancel-safe wait. It is a named type because an `impl Future` would capture the key's type,
//! and with it the key's lifetime.

use core::fmt;
use core::pin::Pin;
use core::task::{Context, Poll, ready};
use core::time::Duration;

use super::{Reservation, WaitError, WaitLimits};
use crate::clock::Clock;
use crate::raw::{Engine, KeyHash};

pin_project_lite::pin_project! {
    /// A wait for tokens, from `Limiter::take` or [`Limiter::take_with`](crate::Limiter::take_with).
    ///
    /// It holds no key, and is `Send` if the sleep is and the clock is `Sync`.
    #[must_use = "no tokens are taken until it is awaited"]
    pub struct Take<'a, C, F, M = fn(Duration) -> F> {
        start: Option<Start<'a, C, M>>,
        waiting: CancelOnDrop<'a>,
        #[pin]
        sleep: Option<F>,
    }
}

struct Start<'a, C, M> {
    engine: &'a Engine,
    clock: &'a C,
    key: KeyHash,
    n: u32,
    limits: WaitLimits,
    make_sleep: M,
}

struct CancelOnDrop<'a>(Option<Reservation<'a>>);

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        if let Some(reservation) = self.0.take() {
            reservation.cancel();
        }
    }
}

impl<'a, C, F, M> Take<'a, C, F, M> {
    pub(super) fn new(
        engine: &'a Engine,
        clock: &'a C,
        key: KeyHash,
        n: u32,
        limits: WaitLimits,
        make_sleep: M,
    ) -> Self {
        let start = Start { engine, clock, key, n, limits, make_sleep };
        Self { start: Some(start), waiting: CancelOnDrop(None), sleep: None }
    }
}

impl<C: Clock, F: Future, M: FnOnce(Duration) -> F> Future for Take<'_, C, F, M> {
    type Output = Result<Duration, WaitError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let mut this = self.project();
        if let Some(Start { engine, clock, key, n, limits, make_sleep }) = this.start.take() {
            let delay =
                this.waiting.0.insert(Reservation::new(engine, key, n, limits, clock)?).delay();
            this.sleep.set((!delay.is_zero()).then(|| make_sleep(delay)));
        }
        if let Some(sleep) = this.sleep.as_mut().as_pin_mut() {
            ready!(sleep.poll(context));
            this.sleep.set(None);
        }
        // Polled again after it has finished, it grants nothing more.
        this.waiting.0.take().map_or(Poll::Pending, |due| Poll::Ready(Ok(due.delay())))
    }
}

impl<C, F, M> fmt::Debug for Take<'_, C, F, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Take").field("waiting", &self.waiting.0).finish_non_exhaustive()
    }
}
