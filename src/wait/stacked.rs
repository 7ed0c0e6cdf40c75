//! Waiting for several limits together.

use core::hash::{BuildHasher, Hash};
use core::marker::PhantomData;
use core::time::Duration;

use super::limits::{WaitError, WaitLimits};
use super::sleeping::block;
use crate::clock::Clock;
use crate::limiter::Limiter;
use crate::queue::{Stacked, WaitClaim};

impl<C: Clock + Sync, S: BuildHasher> Limiter<C, S> {
    /// A request for `n` of the key's tokens, to pass to `take_all` or [`take_all_blocking`].
    pub fn wait_claim(&self, key: impl Hash, n: u32) -> WaitClaim<'_> {
        WaitClaim::new(&self.engine, &self.clock, &self.queue, self.hash(key), n)
    }
}

/// Waits on tokio's timer until it can take every claim at one moment, and resolves to the time
/// waited. The claims may be an array or a `Vec`, and their limiters' clocks may differ.
///
/// Two `take`s in a row would break the first limit whenever the second releases its waiters in a
/// bunch. Here every limit is charged at the release, so each holds on the times that the work
/// really starts. Equal claims are served in order. It queues only on the limit that is holding it
/// up, so it delays nobody on the others, and dropping it costs nothing.
///
/// `max_waiters` counts the waits with equal claims, and those in the line of the limit that holds
/// it up. Each limiter counts it as allowed or delayed, but only the one at fault counts a refusal.
///
/// ```
/// use std::time::Duration;
/// use stormgate::{Limiter, Quota, TokioClock, WaitLimits, take_all};
///
/// # #[tokio::main(flavor = "current_thread", start_paused = true)]
/// # async fn main() -> Result<(), Box<dyn std::error::Error>> {
/// let limiter = |quota| Limiter::builder(quota).clock(TokioClock::new()).build();
/// let recipients = limiter(Quota::per_second(1))?;
/// let account = limiter(Quota::per_second(10).with_burst(1))?;
/// let limits = WaitLimits::new(Duration::from_secs(30), 200);
/// let send = |to| take_all([recipients.wait_claim(to, 1), account.wait_claim((), 1)], limits);
///
/// assert_eq!(send("ann").await?, Duration::ZERO);
/// assert_eq!(send("bob").await?, Duration::from_millis(100)); // for the account
/// assert_eq!(send("ann").await?, Duration::from_millis(900)); // for Ann
/// # Ok(()) }
/// ```
///
/// # Errors
///
/// As for [`Limiter::take_on`], and nothing is taken from any limit.
#[cfg(feature = "tokio")]
pub fn take_all<'a, L: AsMut<[WaitClaim<'a>]>>(
    claims: L,
    limits: WaitLimits,
) -> impl Future<Output = Result<Duration, WaitError>> + use<'a, L> {
    on_tokio::TakeAll::new(Waiting::new(claims), limits)
}

/// Parks this thread until it can take every claim at one moment, and returns the time waited. The
/// rest is as for `take_all`.
///
/// ```
/// use std::time::Duration;
/// use stormgate::{Limiter, Quota, WaitLimits, take_all_blocking};
///
/// let (recipients, account) = (Limiter::new(Quota::per_second(1)), Limiter::new(Quota::per_second(80)));
/// let limits = WaitLimits::new(Duration::from_secs(30), 200);
/// take_all_blocking([recipients.wait_claim("ann", 1), account.wait_claim((), 1)], limits)?;
/// # Ok::<(), stormgate::WaitError>(())
/// ```
///
/// # Errors
///
/// As for [`Limiter::take_on`], and nothing is taken from any limit.
pub fn take_all_blocking<'a, L: AsMut<[WaitClaim<'a>]>>(
    claims: L,
    limits: WaitLimits,
) -> Result<Duration, WaitError> {
    let mut waiting = Waiting::new(claims);
    waiting.join(limits)?;
    let Some(wait) = &mut waiting.wait else { return Ok(Duration::ZERO) };
    let claims = waiting.claims.as_mut();
    block(&mut |bell, timer| wait.step(claims, bell, timer))
}

/// Gives up when it is dropped.
struct Waiting<'a, L: AsMut<[WaitClaim<'a>]>> {
    claims: L,
    wait: Option<Stacked>,
    limiters: PhantomData<&'a ()>,
}

impl<'a, L: AsMut<[WaitClaim<'a>]>> Waiting<'a, L> {
    fn new(claims: L) -> Self {
        Self { claims, wait: None, limiters: PhantomData }
    }

    fn join(&mut self, limits: WaitLimits) -> Result<(), WaitError> {
        self.wait =
            Stacked::join(self.claims.as_mut(), limits.patience()).map_err(WaitError::new)?;
        Ok(())
    }
}

impl<'a, L: AsMut<[WaitClaim<'a>]>> Drop for Waiting<'a, L> {
    fn drop(&mut self) {
        if let Some(wait) = &mut self.wait {
            wait.give_up(self.claims.as_mut());
        }
    }
}

#[cfg(feature = "tokio")]
mod on_tokio {
    use core::pin::Pin;
    use core::task::{Context, Poll};

    use tokio::time::{Sleep, sleep};

    use super::{Duration, WaitClaim, WaitError, WaitLimits, Waiting};
    use crate::wait::sleeping::poll_wait;

    pin_project_lite::pin_project! {
        pub(super) struct TakeAll<'a, L>
        where
            L: AsMut<[WaitClaim<'a>]>,
        {
            // `None` once it has joined.
            limits: Option<WaitLimits>,
            waiting: Waiting<'a, L>,
            #[pin]
            sleep: Option<Sleep>,
        }
    }

    impl<'a, L: AsMut<[WaitClaim<'a>]>> TakeAll<'a, L> {
        pub(super) fn new(waiting: Waiting<'a, L>, limits: WaitLimits) -> Self {
            Self { limits: Some(limits), waiting, sleep: None }
        }
    }

    impl<'a, L: AsMut<[WaitClaim<'a>]>> Future for TakeAll<'a, L> {
        type Output = Result<Duration, WaitError>;

        fn poll(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
            let this = self.project();
            if let Some(limits) = this.limits.take() {
                this.waiting.join(limits)?;
                if this.waiting.wait.is_none() {
                    return Poll::Ready(Ok(Duration::ZERO));
                }
            }
            let Some(wait) = &mut this.waiting.wait else { return Poll::Pending };
            let claims = this.waiting.claims.as_mut();
            poll_wait(|bell, timer| wait.step(claims, bell, timer), this.sleep, sleep, context)
        }
    }
}
