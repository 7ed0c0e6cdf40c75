//! How fast a bucket refills and how much it holds.

mod decimal;
mod error;
#[cfg(feature = "serde")]
mod length;
#[cfg(feature = "serde")]
mod serde;
mod text;
mod units;
mod words;

use core::time::Duration;

pub use error::QuotaError;
#[cfg(feature = "serde")]
pub(crate) use length::Length;

const SECOND: u64 = 1_000_000_000;
const MINUTE: u64 = 60 * SECOND;
const HOUR: u64 = 60 * MINUTE;
const DAY: u64 = 24 * HOUR;

/// What each key may take: a refill rate, and a burst that caps what a bucket holds.
///
/// A rate of 0 never refills, and a burst of 0 refuses everything. Two quotas are equal when
/// their count, period and burst are: `60/min` is not `1/s burst 60`, though they act alike.
///
/// # Text form
///
/// A count, `/` or `per`, a period, then optionally `burst` and a whole number; or `unlimited`.
/// Case and spacing do not matter. `Display` parses back to an equal quota.
///
/// | Part | Written as |
/// |---|---|
/// | Count | `10`, `2.5`, `10,000`, `10k`, `2 million`, `900 requests` |
/// | Period | `min`, `90s`, `1.5 h`, `1m30s`, `15-minute window`; or `60 rpm`, `5 qps`, `100 daily` |
/// | Unit | `ns`, `us`, `ms`, `s`, `min`, `h`, `day`, `week`, `month` (30 days), `year` (365), short or spelled out. `m` and `M` are a minute. |
/// | Burst | `burst 20`, `(burst: 20)`, `with a burst of 20`. Without one it is the count, rounded up. |
/// | nginx's form | `rate=10r/s burst=20 nodelay`. The burst is the bucket's size: nginx lets one more through. |
///
/// A fraction is kept exactly, over a longer period: `2.5/s` is `5/2s burst 3`. A window is a rate
/// like any other, and [no hard cap](crate::manual::recipes#a-hard-cap-for-a-window). What could be
/// read in two ways, such as `1.000/h`, is an error.
///
/// ```
/// use stormgate::Quota;
///
/// let quota = Quota::per_minute(10).with_burst(20);
/// assert_eq!(quota.to_string(), "10/min burst 20");
/// assert_eq!("10 per minute, burst 20".parse(), Ok(quota));
/// assert_eq!("10/60s".parse(), Ok(Quota::per_minute(10)));
/// assert_eq!("2.5 rps".parse::<Quota>()?.to_string(), "5/2s burst 3");
/// # Ok::<(), stormgate::QuotaError>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Quota {
    pub(crate) tokens: u32,
    pub(crate) burst: u32,
    /// Zero means unlimited, and then the other fields are zero too.
    pub(crate) period_nanos: u64,
}

impl Quota {
    /// `tokens` every `period`, spread evenly, with a burst of `tokens`.
    ///
    /// # Errors
    ///
    /// If the period is zero or past `u64::MAX` nanoseconds (584 years), or the rate is over
    /// 2^32 tokens a second.
    pub const fn new(tokens: u32, period: Duration) -> Result<Self, QuotaError> {
        Self::checked(tokens, period.as_nanos())
    }

    /// `tokens` a second, with a burst of `tokens`.
    #[must_use]
    pub const fn per_second(tokens: u32) -> Self {
        Self::per(tokens, SECOND)
    }

    /// `tokens` a minute, with a burst of `tokens`.
    #[must_use]
    pub const fn per_minute(tokens: u32) -> Self {
        Self::per(tokens, MINUTE)
    }

    /// `tokens` an hour, with a burst of `tokens`.
    #[must_use]
    pub const fn per_hour(tokens: u32) -> Self {
        Self::per(tokens, HOUR)
    }

    /// `tokens` every 24 hours, with a burst of `tokens`.
    #[must_use]
    pub const fn per_day(tokens: u32) -> Self {
        Self::per(tokens, DAY)
    }

    /// Allows everything, touches no bucket and counts nothing. Keys are full when it ends.
    #[must_use]
    pub const fn unlimited() -> Self {
        Self::per(0, 0)
    }

    /// The same rate with a bucket that holds `burst` tokens. An unlimited quota stays unlimited.
    #[must_use]
    pub const fn with_burst(self, burst: u32) -> Self {
        if self.is_unlimited() { self } else { Self { burst, ..self } }
    }

    /// How many tokens refill in each [`period`](Self::period). 0 if unlimited.
    #[must_use]
    pub const fn tokens(self) -> u32 {
        self.tokens
    }

    /// The time in which [`tokens`](Self::tokens) refill. Zero if unlimited.
    #[must_use]
    pub const fn period(self) -> Duration {
        Duration::from_nanos(self.period_nanos)
    }

    /// The most that a bucket holds. 0 if unlimited, so ask
    /// [`is_unlimited`](Self::is_unlimited) first.
    #[must_use]
    pub const fn burst(self) -> u32 {
        self.burst
    }

    /// Whether this is [`Quota::unlimited`].
    #[must_use]
    pub const fn is_unlimited(self) -> bool {
        self.period_nanos == 0
    }

    const fn per(tokens: u32, period_nanos: u64) -> Self {
        Self { tokens, burst: tokens, period_nanos }
    }

    const fn checked(tokens: u32, period_nanos: u128) -> Result<Self, QuotaError> {
        if period_nanos == 0 {
            Err(QuotaError::ZeroPeriod)
        } else if period_nanos > u64::MAX as u128 {
            Err(QuotaError::PeriodTooLong)
        } else if tokens as u128 * SECOND as u128 > period_nanos << 32 {
            Err(QuotaError::RateTooHigh)
        } else {
            Ok(Self::per(tokens, period_nanos as u64))
        }
    }
}
