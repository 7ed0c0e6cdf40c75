//! Where time comes from.

#[cfg(feature = "quanta")]
mod coarse;
mod default;
#[cfg(target_has_atomic = "ptr")]
mod manual;
#[cfg(feature = "tokio")]
mod tokio;

#[cfg(feature = "quanta")]
pub use coarse::CoarseClock;
pub use default::DefaultClock;
#[cfg(target_has_atomic = "ptr")]
pub use manual::ManualClock;
#[cfg(feature = "tokio")]
pub use tokio::TokioClock;

/// A source of time for a [`Limiter`](crate::Limiter).
///
/// It may start anywhere, stall, jump ahead or step back. A step back pauses refill until the
/// clock has caught up. One call to the limiter may read the clock more than once.
pub trait Clock {
    /// Nanoseconds since any fixed origin.
    fn now_nanos(&self) -> u64;
}

impl<C: Clock + ?Sized> Clock for &C {
    #[inline]
    fn now_nanos(&self) -> u64 {
        (**self).now_nanos()
    }
}

#[cfg(target_has_atomic = "ptr")]
impl<C: Clock + ?Sized> Clock for alloc::sync::Arc<C> {
    #[inline]
    fn now_nanos(&self) -> u64 {
        (**self).now_nanos()
    }
}

#[cfg(target_has_atomic = "ptr")]
#[inline]
fn saturating_nanos(duration: core::time::Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}
