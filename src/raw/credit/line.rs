//! The credit as a straight line in time. Nothing here is atomic.
//!
//! Credit is a wrapping `u128` with 84 fraction bits, whose top half lines up with a mark. With
//! fewer, a slow rate would drift and every retune would lose a fraction.

use core::time::Duration;

use super::reach::Reach;
use super::timeline::{GRAIN, Moment};
use super::version::Version;
use crate::quota::Quota;
use crate::raw::mark::{Bucket, Gauge, Level, MARGIN, Mark, STEP, TOKEN, tokens};

#[derive(Clone, Copy)]
pub(super) struct Line {
    /// The credit at time zero. Only differences of credit mean anything.
    pub(super) base: u128,
    /// Credit per nanosecond.
    pub(super) slope: u128,
    pub(super) burst: Level,
    /// The most that a bucket can look short by because another thread read a later time.
    pub(super) slack: Level,
}

impl Line {
    #[inline(never)]
    pub(super) fn new(quota: Quota) -> Self {
        // Rounded up, so that a whole period yields its whole count. The excess over the
        // clock's entire range is under 2^-20 token.
        let slope = widen(tokens(quota.tokens)).div_ceil(quota.period_nanos.max(1).into());
        let burst = if quota.is_unlimited() { u32::MAX } else { quota.burst };
        let slack = ((slope * u128::from(GRAIN)) >> 64) as Level + STEP;
        Self { base: 0, slope, burst: tokens(burst), slack }
    }

    #[inline]
    pub(super) fn credit_at(self, time: u64) -> u128 {
        self.base.wrapping_add(self.slope.wrapping_mul(time.into()))
    }

    /// The parallel line that has `credit` at `time`.
    pub(super) fn through(self, time: u64, credit: u128) -> Self {
        Self { base: credit.wrapping_sub(self.slope.wrapping_mul(time.into())), ..self }
    }

    /// How much of the time that is `left` a leap may use: enough to fill a bucket that is `debt`
    /// below empty. A part is kept for afterwards, unless the rest would not yield one token.
    pub(super) fn longest_leap(self, debt: Level, left: u64) -> u64 {
        let time_for = |level| match widen(level).checked_div(self.slope) {
            Some(nanos) => u64::try_from(nanos + 1).unwrap_or(u64::MAX),
            None => 0,
        };
        let spare = time_for(TOKEN).max(left - left / 1024);
        time_for(self.burst + debt).min(spare).min(left)
    }

    #[inline(always)]
    pub(super) fn read(self, at: Moment, reach: Reach, version: Version) -> Reading {
        self.read_with_band(at, MARGIN + reach.length_at(at.time, self.slope), reach, version)
    }

    #[inline(always)]
    pub(super) fn read_with_band(
        self,
        at: Moment,
        band: Level,
        reach: Reach,
        version: Version,
    ) -> Reading {
        let credit = self.credit_at(at.time);
        Reading {
            gauge: Gauge::new((credit >> 64) as u64, self.burst, band),
            unlimited: version.is_unlimited(),
            pace: Pace { fraction: credit % widen(STEP), slope: self.slope, lag: at.lag },
            slack: self.slack,
            basis: Basis { time: at.time, version, reach },
        }
    }
}

#[inline]
pub(super) fn widen(level: Level) -> u128 {
    (level as u128) << 64
}

/// One whole quota and its credit at one instant (G5).
#[derive(Clone, Copy, Default)]
pub(crate) struct Reading {
    pub(crate) gauge: Gauge,
    pub(crate) unlimited: bool,
    pub(crate) pace: Pace,
    slack: Level,
    pub(crate) basis: Basis,
}

/// What a reading was made from, which tells whether it is out of date.
#[derive(Clone, Copy, Default)]
pub(crate) struct Basis {
    pub(super) time: u64,
    pub(super) version: Version,
    pub(super) reach: Reach,
}

impl Reading {
    /// While the quota is unlimited, every bucket is full.
    #[inline]
    pub(crate) fn bucket(&self, mark: Mark) -> Bucket {
        self.gauge.bucket(if self.unlimited { Mark::NONE } else { mark })
    }

    /// How many retunes have been announced.
    pub(crate) fn retunes(&self) -> u64 {
        self.basis.version.retunes()
    }

    /// Whether a take of `cost` from a bucket at `level` can be answered on this reading alone: a
    /// grant that needs no cover, or a refusal that no later time could turn into a grant (G2).
    #[inline(always)]
    pub(crate) fn settles(&self, level: Level, cost: Level) -> bool {
        if level >= cost { self.covers(level - cost) } else { cost - level > self.slack }
    }

    /// Whether a bucket left at `level` is within the margin, even to the earliest reader (C6).
    #[inline(always)]
    pub(super) fn covers(&self, level: Level) -> bool {
        level + MARGIN >= self.slack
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
#[derive(Clone, Copy, Default)]
pub(crate) struct Pace {
    /// The credit too fine for the gauge.
    pub(super) fraction: u128,
    pub(super) slope: u128,
    /// How far the clock is behind that instant.
    lag: u64,
}

impl Pace {
    pub(crate) const STILL: Self = Self { fraction: 0, slope: 0, lag: 0 };
    /// For a key that lacks a slot and not tokens: any amount takes 10 ms.
    pub(crate) const SOON: Self = Self { fraction: 0, slope: u128::MAX, lag: 9_999_999 };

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

#[cfg(test)]
mod tests {
    use super::*;

    fn level_after(quota: Quota, nanos: u64) -> Level {
        let read =
            |time| Line::new(quota).read(Moment { time, lag: 0 }, Reach::NONE, Version(0)).gauge;
        read(nanos).level_at(read(0).position(0))
    }

    #[test]
    fn a_whole_period_yields_its_whole_count_and_no_sooner() {
        const DAY: u64 = 86_400_000_000_000;
        for count in [1, 3, 7, 1_000_003] {
            assert_eq!(level_after(Quota::per_day(count), 1000 * DAY), tokens(count * 1000));
            assert!(level_after(Quota::per_day(count), DAY - 1000) < tokens(count));
        }
    }

    #[test]
    fn a_wait_is_rounded_up() {
        let pace = Pace { slope: Line::new(Quota::per_second(3)).slope, ..Pace::STILL };
        assert_eq!(pace.time_to_gain(tokens(1)), Some(Duration::from_nanos(333_333_334)));
        assert_eq!(Pace::STILL.time_to_gain(STEP), None);
        assert_eq!(Pace::SOON.time_to_gain(tokens(u32::MAX)), Some(Duration::from_millis(10)));
    }
}
