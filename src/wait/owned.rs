//! A wait that has joined the live queue already, and keeps its limiter alive.

use alloc::sync::Arc;
use core::fmt;
use core::hash::{BuildHasher, Hash};
use core::pin::Pin;
use core::task::{Context, Poll};
use core::time::Duration;

use tokio::time::{Sleep, sleep};

use super::limits::{WaitError, WaitLimits};
use super::sleeping::poll_wait;
use crate::clock::{Clock, DefaultClock};
use crate::hasher::DefaultHasher;
use crate::limiter::Limiter;
use crate::queue::Single;

impl<C: Clock, S: BuildHasher> Limiter<C, S> {
    /// Joins the live queue now, and returns the rest of the wait for you to move into a task.
    ///
    /// It never blocks, so a dispatcher can fix the order of a peer's messages without making other
    /// peers wait. The future is as [`take`](Self::take)'s, and `max_wait` runs from this call.
    ///
    /// ```
    /// use std::sync::Arc;
    /// use std::time::Duration;
    /// use stormgate::{Limiter, Quota, TokioClock, WaitLimits};
    ///
    /// # #[tokio::main(flavor = "current_thread", start_paused = true)]
    /// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
    /// let limiter = Arc::new(Limiter::builder(Quota::per_second(1)).clock(TokioClock::new()).build()?);
    /// let limits = WaitLimits::new(Duration::from_secs(30), 200);
    /// let first = tokio::spawn(limiter.take_owned("peer", 1, limits)?);
    /// let second = tokio::spawn(limiter.take_owned("peer", 1, limits)?);
    /// assert_eq!((first.await??, second.await??), (Duration::ZERO, Duration::from_secs(1)));
    /// # Ok(()) }
    /// ```
    ///
    /// # Errors
    ///
    /// If the wait would pass one of `limits` or could never end. Nothing is taken then.
    pub fn take_owned(
        self: &Arc<Self>,
        key: impl Hash,
        n: u32,
        limits: WaitLimits,
    ) -> Result<TakeOwned<C, S>, WaitError> {
        let joined = Single::join(self.site(), self.hash(key), n, limits.patience());
        let stage = match joined.map_err(WaitError::new)? {
            Some(wait) => Stage::Waiting(Waiting { limiter: self.clone(), wait }),
            None => Stage::Passed,
        };
        Ok(TakeOwned { stage, sleep: None })
    }
}

pin_project_lite::pin_project! {
    /// A wait for tokens, from [`Limiter::take_owned`]. It holds no key and borrows nothing.
    ///
    /// Dropping it while it waits passes its turn on. If it did not have to wait, its tokens were
    /// taken when it was made.
    #[must_use = "wait for it before acting"]
    pub struct TakeOwned<C = DefaultClock, S = DefaultHasher>
    where
        C: Clock,
    {
        stage: Stage<C, S>,
        #[pin]
        sleep: Option<Sleep>,
    }
}

enum Stage<C: Clock, S> {
    Passed,
    Waiting(Waiting<C, S>),
    Ended,
}

struct Waiting<C: Clock, S> {
    limiter: Arc<Limiter<C, S>>,
    wait: Single,
}

impl<C: Clock, S> Drop for Waiting<C, S> {
    fn drop(&mut self) {
        self.wait.give_up(self.limiter.site());
    }
}

impl<C: Clock, S> Future for TakeOwned<C, S> {
    type Output = Result<Duration, WaitError>;

    fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        let this = self.project();
        let outcome = match this.stage {
            Stage::Passed => Poll::Ready(Ok(Duration::ZERO)),
            Stage::Waiting(Waiting { limiter, wait }) => poll_wait(
                |bell, timer| wait.step(limiter.site(), bell, timer),
                this.sleep,
                sleep,
                context,
            ),
            Stage::Ended => Poll::Pending,
        };
        if outcome.is_ready() {
            *this.stage = Stage::Ended;
        }
        outcome
    }
}

impl<C: Clock, S> fmt::Debug for TakeOwned<C, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let waiting = matches!(self.stage, Stage::Waiting(_));
        f.debug_struct("TakeOwned").field("waiting", &waiting).finish_non_exhaustive()
    }
}
