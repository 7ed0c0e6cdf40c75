//! The traits that each type had, the automatic ones included.

use std::error::Error;
use std::fmt::{Debug, Display};
use std::future::Ready;
use std::hash::{BuildHasher, Hash};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::str::FromStr;
use std::time::Duration;

use stormgate::{
    Allocate, BuildError, Builder, Claim, Clock, CoarseClock, Decision, DefaultClock,
    DefaultHasher, Limiter, ManualClock, Quota, QuotaError, Refusal, Reservation, Stats, Take,
    TokioClock, WaitError, WaitLimits, WhenFull,
};

macro_rules! have {
    ([$($type:ty),*]: $($bounds:tt)*) => {{
        fn check<T: $($bounds)*>() {}
        $(check::<$type>();)*
    }};
}

pub fn check() {
    have!([Quota, WaitLimits, WhenFull, Allocate, Stats, QuotaError, BuildError, WaitError]: Copy + Eq);
    have!([Decision, Refusal]: Copy);
    have!([Quota]: Hash + Display + FromStr<Err = QuotaError>);
    have!([QuotaError, BuildError, WaitError, Refusal]: Error + 'static);
    have!([WhenFull, Allocate, Stats, DefaultClock, ManualClock, TokioClock, DefaultHasher]: Default);
    have!([DefaultClock, CoarseClock, ManualClock, TokioClock]: Clock + Clone);
    have!([DefaultHasher]: BuildHasher + Clone);
    have!([Builder, Builder<ManualClock>, Builder<ManualClock, DefaultHasher>]: Clone);
    have!([
        Allocate, BuildError, Builder, CoarseClock, Decision, DefaultClock, DefaultHasher, Limiter,
        Limiter<ManualClock>, ManualClock, Quota, QuotaError, Refusal, Reservation<'_>, Stats,
        TokioClock, WaitError, WaitLimits, WhenFull, Take<'_, ManualClock, Ready<()>>
    ]: Debug + Send + Sync + Unpin + UnwindSafe + RefUnwindSafe);
    have!([Claim<'_>]: Debug + Unpin);
    have!([Take<'_, TokioClock, tokio::time::Sleep>]:
        Debug + Send + Sync + Future<Output = Result<Duration, WaitError>>);
}
