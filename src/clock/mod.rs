//! Where time comes from.

#[cfg(feature = "quanta")]
mod calibration;
#[cfg(feature = "quanta")]
mod coarse;
#[cfg(feature = "quanta")]
mod counter;
mod default;
#[cfg(target_has_atomic = "ptr")]
mod manual;
#[cfg(feature = "quanta")]
mod reference;
#[cfg(feature = "std")]
mod system;
#[cfg(feature = "tokio")]
mod tokio;

use alloc::boxed::Box;

#[cfg(feature = "quanta")]
pub use coarse::CoarseClock;
pub use default::DefaultClock;
#[cfg(target_has_atomic = "ptr")]
pub use manual::ManualClock;
#[cfg(feature = "std")]
pub use system::StdClock;
#[cfg(feature = "tokio")]
pub use tokio::TokioClock;

/// A source of time for a [`Limiter`](crate::Limiter).
///
/// It may start anywhere, stall, jump ahead or step back. A step back of under a minute pauses
/// refill until the clock has caught up. A longer one is a new origin, from which refill goes on.
/// One call to the limiter may read the clock more than once.
///
/// To choose a clock at run time, use a `Box<dyn Clock>` or an `Arc<dyn Clock>`, with `Send` and
/// `Sync` if threads share the limiter.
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

// Not for every `Box<C>`: that would collide with a program's own impl for a box of its own type.
macro_rules! boxed {
    ($($clock:ty),*) => {$(
        impl Clock for Box<$clock> {
            #[inline]
            fn now_nanos(&self) -> u64 {
                (**self).now_nanos()
            }
        }
    )*};
}

boxed!(dyn Clock + '_, dyn Clock + Send + '_, dyn Clock + Send + Sync + '_);

#[cfg(target_has_atomic = "ptr")]
#[inline]
fn saturating_nanos(duration: core::time::Duration) -> u64 {
    duration.as_nanos().try_into().unwrap_or(u64::MAX)
}
