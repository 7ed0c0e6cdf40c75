use core::fmt;

/// The clock of a limiter that is given none: the processor's counter, read through `quanta`.
///
/// The first one in a process is calibrated against the system's clock, which usually takes about
/// 20 ms and at most 400. The result is rounded so that this clock is never the slower of the two:
/// whoever sleeps for a quoted wait is not early. It gains a few parts in a million instead. It
/// does not follow later corrections to the system's pace, as `StdClock` does, and need not advance
/// while the machine sleeps.
///
/// With `std` but without `quanta` it reads a `StdClock`. Without either, the type exists but
/// cannot be made.
#[derive(Clone)]
#[non_exhaustive]
pub struct DefaultClock {
    #[cfg(feature = "quanta")]
    source: super::counter::Counter,
    #[cfg(all(feature = "std", not(feature = "quanta")))]
    source: super::StdClock,
}

#[cfg(feature = "quanta")]
impl Default for DefaultClock {
    fn default() -> Self {
        Self { source: super::counter::Counter::new() }
    }
}

#[cfg(feature = "quanta")]
impl super::Clock for DefaultClock {
    #[inline]
    fn now_nanos(&self) -> u64 {
        self.source.nanos()
    }
}

#[cfg(all(feature = "std", not(feature = "quanta")))]
impl Default for DefaultClock {
    fn default() -> Self {
        // One origin, since any two of these clocks agree on quanta too.
        static SOURCE: std::sync::OnceLock<super::StdClock> = std::sync::OnceLock::new();
        Self { source: SOURCE.get_or_init(super::StdClock::new).clone() }
    }
}

#[cfg(all(feature = "std", not(feature = "quanta")))]
impl super::Clock for DefaultClock {
    #[inline]
    fn now_nanos(&self) -> u64 {
        self.source.now_nanos()
    }
}

impl fmt::Debug for DefaultClock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DefaultClock").finish_non_exhaustive()
    }
}
