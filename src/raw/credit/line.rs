//! The credit as a straight line in time. Nothing here is atomic.
//!
//! Credit is a wrapping `u128` with 84 fraction bits, whose top half lines up with a mark. With
//! fewer, a slow rate would drift and every retune would lose a fraction.

use core::time::Duration;

use super::GRAIN;
use crate::quota::Quota;
use crate::raw::mark::{Bucket, Gauge, Level, Mark, STEP, tokens};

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
        let burst = if quota.is_unlimited() { u32::MAX } else { quota.burst };
        Self { base: 0, slope, full_age: Gauge::age_holding(tokens(burst)) }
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
            pace: Pace { fraction: credit % widen(STEP), slope: self.slope, lag },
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
    pub(crate) pace: Pace,
}

impl Reading {
    /// While the quota is unlimited, every bucket is full.
    #[inline]
    pub(crate) fn bucket(&self, mark: Mark) -> Bucket {
        self.gauge.bucket(if self.unlimited { Mark::NONE } else { mark })
    }

    /// The most that a bucket can look short by because another thread read a later time.
    #[inline]
    pub(crate) fn slack(&self) -> Level {
        ((self.pace.slope * u128::from(GRAIN)) >> 64) as Level + STEP
    }

    /// The wait until a bucket at `level` holds `cost`. `None` is never.
    pub(crate) fn wait_for(&self, cost: Level, level: Level) -> Option<Duration> {
        (cost <= self.gauge.burst()).then(|| self.pace.time_to_gain(cost - level))?
    }

    /// What a bucket gains in `span`, rounded up to a step, or `Level::MAX`.
    pub(crate) fn refill(&self, span: Duration) -> Level {
        let credit = self.pace.slope.saturating_mul(span.as_nanos());
        Level::try_from(credit.div_ceil(widen(STEP)) * STEP as u128).unwrap_or(Level::MAX)
    }
}

/// How fast the credit grows from one instant on.
#[derive(Clone, Copy)]
pub(crate) struct Pace {
    /// The credit too fine for the gauge.
    pub(super) fraction: u128,
    slope: u128,
    /// How far the clock is behind that instant.
    lag: u64,
}

impl Pace {
    pub(crate) const STILL: Self = Self { fraction: 0, slope: 0, lag: 0 };

    /// Rounded up, so that a take after it passes. `None` is never.
    pub(crate) fn time_to_gain(self, amount: Level) -> Option<Duration> {
        const SECOND: u128 = 1_000_000_000;
        if amount <= 0 {
            return Some(Duration::ZERO);
        }
        let credit = (self.slope != 0).then(|| widen(amount) - self.fraction)?;
        let nanos = credit.div_ceil(self.slope) + u128::from(self.lag);
        let seconds = u64::try_from(nanos / SECOND);
        Some(seconds.map_or(Duration::MAX, |secs| Duration::new(secs, (nanos % SECOND) as u32)))
    }
}
