//! A take's outcome, explained.

use core::fmt;
use core::time::Duration;

use crate::raw::credit::Wait;
use crate::raw::mark::Level;
use crate::raw::request::Visit;

/// The outcome of [`Limiter::decide`](crate::Limiter::decide).
#[derive(Clone, Copy)]
#[must_use = "the request may have been refused"]
pub struct Decision {
    allowed: bool,
    first_denial: bool,
    remaining: u32,
    wait: Option<Wait>,
}

impl Decision {
    pub(crate) const UNLIMITED: Self = Self::allowed(u32::MAX);

    #[inline]
    const fn allowed(remaining: u32) -> Self {
        Self { allowed: true, first_denial: false, remaining, wait: Some(Wait::ZERO) }
    }

    #[inline]
    pub(crate) fn new(visit: &Visit, cost: Level) -> Self {
        let left = visit.left();
        if cost == 0 || visit.takes_tokens() {
            return Self::allowed(left.whole_tokens());
        }
        Self {
            allowed: false,
            first_denial: left.denied && !visit.before.denied,
            remaining: left.whole_tokens(),
            wait: visit.reading.wait_for(cost, left.level),
        }
    }

    /// Whether the tokens were taken.
    #[inline]
    #[must_use]
    pub fn is_allowed(&self) -> bool {
        self.allowed
    }

    /// The whole tokens that the key has left; `u32::MAX` while the quota is unlimited.
    #[inline]
    #[must_use]
    pub fn remaining(&self) -> u32 {
        self.remaining
    }

    /// Whether this refusal begins a storm, and so is the one to log.
    ///
    /// It is true for one `decide`, however many threads race, and not again until the key's
    /// bucket has been full. The grants that trickle through a storm do not end it, unless each
    /// takes the whole burst. `try_take` neither reports a first denial nor uses it up.
    ///
    /// The memory of it lives in the key's slot. An evicted key can be reported again, and a key
    /// refused by an overloaded table that has no slot to spare is not reported.
    #[inline]
    #[must_use]
    pub fn is_first_denial(&self) -> bool {
        self.first_denial
    }

    /// How long until the same request would pass, if nothing else takes from the key.
    ///
    /// Zero when it was allowed. `None` when it never would: `n` is over the burst, or the rate is
    /// 0. It is rounded up; round up again if you send whole seconds.
    ///
    /// ```
    /// # use stormgate::{Limiter, ManualClock, Quota};
    /// # let limiter = Limiter::builder(Quota::per_second(5)).clock(ManualClock::new()).build()?;
    /// assert!(limiter.try_take_n("client", 5));
    /// let wait = limiter.decide("client", 1).retry_after();
    /// let header = wait.map(|wait| wait.as_nanos().div_ceil(1_000_000_000));
    /// assert_eq!(header, Some(1)); // 200 ms is `Retry-After: 1`, not 0
    /// # Ok::<(), stormgate::BuildError>(())
    /// ```
    #[must_use]
    pub fn retry_after(&self) -> Option<Duration> {
        self.wait.map(Wait::duration)
    }
}

impl fmt::Debug for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Decision")
            .field("allowed", &self.allowed)
            .field("remaining", &self.remaining)
            .field("first_denial", &self.first_denial)
            .field("retry_after", &self.retry_after())
            .finish()
    }
}
