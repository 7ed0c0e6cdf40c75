use alloc::sync::Arc;
use core::fmt;
use core::time::Duration;
use std::io;

use super::{Clock, saturating_nanos};

/// A cheaper clock: a background thread stores the time, and a take only loads it.
///
/// **It loosens G1.** A reading can be stale by the interval, plus however late the system runs
/// that thread. If the staleness is `d`, a key can get `burst + rate × (T + d)` tokens in a span
/// `T`. A take can also be refused for `d` after its quoted wait, and a wait can be `d` too long.
///
/// The thread is quanta's, of which a process has one. Clones share it, and it stops with the last
/// of them, whose drop can block for one interval.
///
/// ```
/// use std::time::Duration;
/// use stormgate::{CoarseClock, Limiter, Quota};
///
/// let clock = CoarseClock::start(Duration::from_millis(1))?;
/// let limiter = Limiter::builder(Quota::per_second(100)).clock(clock.clone()).build()?;
/// assert!(limiter.try_take("peer"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone)]
pub struct CoarseClock {
    source: quanta::Clock,
    origin: quanta::Instant,
    _thread: Arc<quanta::Handle>,
}

impl CoarseClock {
    /// Starts the thread, which stores the time every `interval`.
    ///
    /// # Errors
    ///
    /// If the interval is zero or over a second, the thread cannot be spawned, or it is running
    /// already: clone the first clock instead.
    pub fn start(interval: Duration) -> io::Result<Self> {
        if interval.is_zero() || interval > Duration::from_secs(1) {
            let fault = "a coarse clock's interval must be above zero and at most 1 s";
            return Err(io::Error::new(io::ErrorKind::InvalidInput, fault));
        }
        let source = quanta::Clock::new();
        let thread = quanta::Upkeep::new_with_clock(interval, source.clone())
            .start()
            .map_err(io::Error::other)?;
        Ok(Self { origin: source.recent(), source, _thread: Arc::new(thread) })
    }
}

impl Clock for CoarseClock {
    #[inline]
    fn now_nanos(&self) -> u64 {
        saturating_nanos(self.source.recent().saturating_duration_since(self.origin))
    }
}

impl fmt::Debug for CoarseClock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("CoarseClock").finish_non_exhaustive()
    }
}
