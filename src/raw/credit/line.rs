//! The credit as a straight line in time. Nothing here is atomic.
//!
//! Credit is a wrapping `u128` with 84 fraction bits, whose top half lines up with a mark. With
//! fewer, a slow rate would drift and every retune would lose a fraction.

use core::time::Duration;

use super::GRAIN;
use crate::quota::Quota;
use crate::raw::mark::{Gauge, Level, STEP, tokens};

#[derive(Clone, Copy)]
pub(super) struct Line {
    /// The credit at time zero. Only differences of credit mean anything.
    pub(super) base: u128,
    /// Credit per nanosecond.
    pub(super) slope: u128,
    /// The burst, in the form that a gauge uses.
    pub(super) full_age: u64,
}

impl Line {
    pub(super) fn new(quota: Quota) -> Self {
        // Rounded up, so that a whole period yields its whole count. The excess over the
        // clock's entire range is under 2^-20 token.
        let slope = widen(tokens(quota.tokens)).div_ceil(quota.period_nanos.max(1).into());
        Self { base: 0, slope, full_age: Gauge::age_holding(tokens(quota.burst)) }
    }

    #[inline]
    pub(super) fn credit_at(self, time: u64) -> u128 {
        self.base.wrapping_add(self.slope.wrapping_mul(time.into()))
    }

    /// The parallel line that has `credit` at `time`.
    pub(super) fn through(self, time: u64, credit: u128) -> Self {
        Self { base: credit.wrapping_sub(self.slope.wrapping_mul(time.into())), ..self }
    }

    #[inline]
    pub(super) fn read(self, time: u64, lag: u64, unlimited: bool) -> Reading {
        let credit = self.credit_at(time);
        Reading {
            gauge: Gauge::new((credit >> 64) as u64, self.full_age),
            unlimited,
            fraction: credit % widen(STEP),
            slope: self.slope,
            lag,
        }
    }
}

#[inline]
pub(super) fn widen(level: Level) -> u128 {
    (level as u128) << 64
}

/// One whole quota and its credit at one instant (G5).
#[derive(Clone, Copy)]
pub(crate) struct Reading {
    pub(crate) gauge: Gauge,
    pub(crate) unlimited: bool,
    /// The credit too fine for the gauge.
    fraction: u128,
    slope: u128,
    /// How far the clock is behind the time that this reading is for.
    lag: u64,
}

impl Reading {
    /// The most that a bucket can look short by because another thread read a later time.
    #[inline]
    pub(crate) fn slack(&self) -> Level {
        ((self.slope * u128::from(GRAIN)) >> 64) as Level + STEP
    }

    /// The wait until a bucket at `level`, which is less than `cost`, holds `cost`. `None` is never.
    #[inline]
    pub(crate) fn wait_for(&self, cost: Level, level: Level) -> Option<Wait> {
        (cost <= self.gauge.burst() && self.slope != 0).then(|| Wait {
            credit: widen(cost - level) - self.fraction,
            slope: self.slope,
            lag: self.lag,
        })
    }
}

/// A wait, left undivided because most callers never ask for it.
#[derive(Clone, Copy)]
pub(crate) struct Wait {
    credit: u128,
    slope: u128,
    lag: u64,
}

impl Wait {
    pub(crate) const ZERO: Self = Self { credit: 0, slope: 1, lag: 0 };

    /// Rounded up, so that a take after it passes.
    pub(crate) fn duration(self) -> Duration {
        const SECOND: u128 = 1_000_000_000;
        let nanos = self.credit.div_ceil(self.slope) + u128::from(self.lag);
        u64::try_from(nanos / SECOND)
            .map_or(Duration::MAX, |secs| Duration::new(secs, (nanos % SECOND) as u32))
    }
}
