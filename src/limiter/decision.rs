//! A take's outcome, explained.

use core::fmt;
use core::time::Duration;

use crate::quota::Quota;
use crate::raw::{Account, Answer, Level, Outcome, Visit};

/// The outcome of [`Limiter::decide`](crate::Limiter::decide).
///
/// Two decisions are equal if they give the caller the same answers, whatever their quotas.
#[derive(Clone, Copy)]
#[must_use = "the request may have been refused"]
pub struct Decision(pub(crate) Outcome);

impl Answer for Decision {
    const EXPLAINS: bool = true;

    #[inline]
    fn unlimited() -> Self {
        Self(Outcome::UNLIMITED)
    }

    #[inline(always)]
    fn conclude_as(allowed: bool, account: Account<'_>, visit: &Visit, cost: Level) -> Self {
        bool::conclude_as(allowed, account, visit, cost);
        Self(account.outcome_as(allowed, visit, cost))
    }
}

impl Decision {
    /// Whether the tokens were taken.
    #[inline]
    #[must_use]
    pub fn is_allowed(&self) -> bool {
        self.0.is_allowed()
    }

    /// The whole tokens that the key has left; `u32::MAX` while the quota is unlimited.
    #[inline]
    #[must_use]
    pub fn remaining(&self) -> u32 {
        self.0.remaining()
    }

    /// Whether this refusal begins a storm, and so is the one to log.
    ///
    /// It is true for one `decide`, however many threads race, and not again until the key's
    /// bucket has been full. The grants that trickle through a storm do not end it, unless each
    /// takes the whole burst. `try_take` neither reports a first denial nor uses it up.
    ///
    /// The memory of it lives in the key's slot. An evicted key can be reported again, and a key
    /// with no slot is not reported once the table has none to spare, as after many keys.
    #[inline]
    #[must_use]
    pub fn is_first_denial(&self) -> bool {
        self.0.is_first_denial()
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
        self.0.retry_after()
    }

    /// How long until the key's bucket is full again, if nothing else takes from it.
    ///
    /// It is rounded up. `None` when it never would be, because the rate is 0.
    #[must_use]
    pub fn full_after(&self) -> Option<Duration> {
        self.0.full_after()
    }

    /// The quota that it was made under, which a retune may have replaced since.
    #[inline]
    #[must_use]
    pub fn quota(&self) -> Quota {
        self.0.quota
    }
}

impl PartialEq for Decision {
    fn eq(&self, other: &Self) -> bool {
        self.is_allowed() == other.is_allowed()
            && self.remaining() == other.remaining()
            && self.is_first_denial() == other.is_first_denial()
            && self.retry_after() == other.retry_after()
            && self.full_after() == other.full_after()
    }
}

impl Eq for Decision {}

impl fmt::Debug for Decision {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Decision")
            .field("allowed", &self.is_allowed())
            .field("remaining", &self.remaining())
            .field("first_denial", &self.is_first_denial())
            .field("retry_after", &self.retry_after())
            .field("full_after", &self.full_after())
            .finish()
    }
}
