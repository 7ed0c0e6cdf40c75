use alloc::sync::Arc;
use core::time::Duration;

use super::{Clock, saturating_nanos};
use crate::sync::{AtomicU64, Relaxed};

/// A clock for tests, which moves only when told to. Clones share one time.
///
/// ```
/// use std::time::Duration;
/// use stormgate::{Limiter, ManualClock, Quota};
///
/// let clock = ManualClock::new();
/// let limiter = Limiter::builder(Quota::per_second(1)).clock(clock.clone()).build()?;
/// assert!(limiter.try_take("peer"));
/// assert!(!limiter.try_take("peer"));
/// clock.advance(Duration::from_secs(1));
/// assert!(limiter.try_take("peer"));
/// # Ok::<(), stormgate::BuildError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct ManualClock {
    /// Relaxed throughout: the time publishes nothing but itself.
    nanos: Arc<AtomicU64>,
}

impl ManualClock {
    /// A clock that reads zero.
    #[must_use]
    pub fn new() -> Self {
        Self::default()
    }

    /// Moves the time forward, stopping at `u64::MAX` nanoseconds.
    pub fn advance(&self, by: Duration) {
        let by = saturating_nanos(by);
        let mut now = self.now_nanos();
        while let Err(moved) =
            self.nanos.compare_exchange(now, now.saturating_add(by), Relaxed, Relaxed)
        {
            now = moved;
        }
    }

    /// Sets the time since zero, which may be a step back.
    pub fn set(&self, to: Duration) {
        self.nanos.store(saturating_nanos(to), Relaxed);
    }
}

impl Clock for ManualClock {
    #[inline]
    fn now_nanos(&self) -> u64 {
        self.nanos.load(Relaxed)
    }
}
