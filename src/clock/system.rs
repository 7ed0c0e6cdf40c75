use std::time::Instant;

use super::{Clock, saturating_nanos};

/// The system's monotonic clock, read through [`Instant`].
///
/// It is slower to read than a [`DefaultClock`](crate::DefaultClock) on `quanta`. In return it
/// needs no calibration, and keeps exact step with the system's sleeps and timers. Like `Instant`,
/// it panics on `wasm32-unknown-unknown`.
///
/// ```
/// use stormgate::{Limiter, Quota, StdClock};
///
/// let limiter = Limiter::builder(Quota::per_day(2)).clock(StdClock::new()).build()?;
/// assert!(limiter.try_take("peer"));
/// # Ok::<(), stormgate::BuildError>(())
/// ```
#[derive(Clone, Debug)]
pub struct StdClock {
    origin: Instant,
}

impl StdClock {
    /// A clock that reads zero now.
    #[must_use]
    pub fn new() -> Self {
        Self { origin: Instant::now() }
    }
}

impl Default for StdClock {
    fn default() -> Self {
        Self::new()
    }
}

impl Clock for StdClock {
    #[inline]
    fn now_nanos(&self) -> u64 {
        saturating_nanos(self.origin.elapsed())
    }
}
