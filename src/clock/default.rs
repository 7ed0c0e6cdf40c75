use core::fmt;

/// The clock of a limiter that is given none: the processor's counter, read through `quanta`.
///
/// The first one in a process calibrates itself, which can take up to 200 ms. It need not advance
/// while the machine sleeps. Without the `quanta` feature the type exists but cannot be made.
#[derive(Clone)]
#[non_exhaustive]
pub struct DefaultClock {
    #[cfg(feature = "quanta")]
    source: quanta::Clock,
    /// In 32.32 fixed point. quanta's own scaling is a call that does not inline.
    #[cfg(feature = "quanta")]
    nanos_per_tick: u64,
}

#[cfg(feature = "quanta")]
impl Default for DefaultClock {
    fn default() -> Self {
        let source = quanta::Clock::new();
        let nanos_per_tick = source.delta_as_nanos(0, 1 << 32);
        Self { source, nanos_per_tick }
    }
}

#[cfg(feature = "quanta")]
impl super::Clock for DefaultClock {
    #[inline]
    fn now_nanos(&self) -> u64 {
        ((u128::from(self.source.raw()) * u128::from(self.nanos_per_tick)) >> 32) as u64
    }
}

impl fmt::Debug for DefaultClock {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DefaultClock").finish_non_exhaustive()
    }
}
