//! Virtual time under one quota, where it is a straight line in real time.
//!
//! Here it is a wrapping `u128` with 84 fraction bits, whose top half lines up with a bucket's
//! word. With fewer, a slow rate would drift and every retune would lose a fraction of a token.

use super::backlog::LongestBacklog;
use super::sequence::Sequence;
use super::timeline::{CLOCK_SLACK, Moment};
use crate::quota::Quota;
use crate::raw::gcra::{LEAST_LOOKAHEAD, View};
use crate::raw::plan::SHARED_BURST;
use crate::raw::reading::{Pace, PauseContext, Reading};
use crate::raw::word::{Level, STEP, TOKEN, tokens};
use crate::sync::{AtomicU64, Relaxed};

#[inline]
pub(in crate::raw) const fn widen(level: Level) -> u128 {
    (level as u128) << 64
}

#[derive(Clone, Copy)]
pub(super) struct Segment {
    /// Where the line crosses time zero. Only differences of virtual time mean anything.
    pub(super) intercept: u128,
    /// Virtual time per nanosecond.
    pub(super) slope: u128,
    pub(super) burst: Level,
    /// It follows from the slope, and is stored to spare each take the work.
    slack: Level,
    pub(super) quota: Quota,
    /// When the segment began.
    pub(super) since: u64,
}

impl Segment {
    pub(super) fn new(quota: Quota) -> Self {
        // Rounded up, so that a whole period yields its whole count. The excess over the
        // clock's entire range is under 2^-20 token.
        let slope = widen(tokens(quota.tokens)).div_ceil(quota.period_nanos.max(1).into());
        let burst = tokens(if quota.is_unlimited() { u32::MAX } else { quota.burst });
        Self { intercept: 0, slope, burst, slack: slack(slope), quota, since: 0 }
    }

    /// The one segment of an engine that holds plans.
    pub(super) fn for_plans(refills: bool) -> Self {
        let (slope, quota) = (if refills { widen(STEP) } else { 0 }, Quota::per_second(0));
        Self { slope, burst: SHARED_BURST, slack: slack(slope), ..Self::new(quota) }
    }

    #[inline]
    pub(super) fn at(self, time: u64) -> u128 {
        self.intercept.wrapping_add(self.slope.wrapping_mul(time.into()))
    }

    /// The same quota, beginning at `since` with the virtual time `start`.
    pub(super) fn starting(self, since: u64, start: u128) -> Self {
        Self { intercept: start.wrapping_sub(self.slope.wrapping_mul(since.into())), since, ..self }
    }

    /// The most that a leap may gain once the limiter's time is running out, with only `left` to go:
    /// enough to fill a bucket that is `backlog` below empty. It saves 1/1024 of `left` for later
    /// refills, unless the leap needs that to yield one token.
    pub(super) fn longest_leap(self, backlog: Level, left: u64) -> u64 {
        let time_for = |level| match widen(level).checked_div(self.slope) {
            Some(nanos) => u64::try_from(nanos + 1).unwrap_or(u64::MAX),
            None => 0,
        };
        let usable = time_for(TOKEN).max(left - left / 1024);
        time_for(self.burst + backlog).min(usable).min(left)
    }

    #[inline(always)]
    pub(super) fn read(self, at: Moment, backlog: LongestBacklog, sequence: Sequence) -> Reading {
        let now = self.at(at.time);
        let lookahead = LEAST_LOOKAHEAD + backlog.length_at(at.time, self.slope);
        Reading {
            view: View::new((now >> 64) as u64, self.burst, lookahead),
            base: 0,
            unlimited: sequence.is_unlimited(),
            pace: Pace { fraction: now % widen(STEP), slope: self.slope, lag: at.lag },
            slack: self.slack,
            time: at.time,
            sequence,
            longest_backlog: backlog,
            pauses: PauseContext { rate_since: self.since, latest_end: 0 },
            quota: self.quota,
        }
    }
}

/// What a bucket gains during the clock's slack, and a step for rounding.
fn slack(slope: u128) -> Level {
    ((slope * u128::from(CLOCK_SLACK)) >> 64) as Level + STEP
}

/// A segment in atomic words, in the order that keeps those of a take together.
///
/// Every access here and below is Relaxed. The seqlock orders them, and throws torn reads away.
#[derive(Default)]
#[repr(C)]
pub(super) struct SharedSegment {
    intercept: SharedWide,
    slope: SharedWide,
    burst: AtomicU64,
    slack: AtomicU64,
    pub(super) quota: SharedQuota,
    since: AtomicU64,
}

impl SharedSegment {
    /// All but `quota` and `since`, which a plain take does not need.
    #[inline(always)]
    pub(super) fn load_for_a_take(&self) -> Segment {
        Segment {
            intercept: self.intercept.load(),
            slope: self.slope.load(),
            burst: self.burst.load(Relaxed) as Level,
            slack: self.slack.load(Relaxed) as Level,
            quota: Quota::unlimited(),
            since: 0,
        }
    }

    pub(super) fn load(&self) -> Segment {
        let (quota, since) = (self.quota.load(), self.since.load(Relaxed));
        Segment { quota, since, ..self.load_for_a_take() }
    }

    pub(super) fn store(&self, segment: Segment) {
        self.intercept.store(segment.intercept);
        self.slope.store(segment.slope);
        self.burst.store(segment.burst as u64, Relaxed);
        self.slack.store(segment.slack as u64, Relaxed);
        self.quota.store(segment.quota);
        self.since.store(segment.since, Relaxed);
    }
}

#[derive(Default)]
pub(super) struct SharedQuota(SharedWide);

impl SharedQuota {
    #[inline]
    pub(super) fn load(&self) -> Quota {
        let bits = self.0.load();
        Quota { tokens: bits as u32, burst: (bits >> 32) as u32, period_nanos: (bits >> 64) as u64 }
    }

    pub(super) fn store(&self, Quota { tokens, burst, period_nanos }: Quota) {
        self.0.store(
            u128::from(tokens) + (u128::from(burst) << 32) + (u128::from(period_nanos) << 64),
        );
    }
}

#[derive(Default)]
pub(super) struct SharedWide {
    low: AtomicU64,
    high: AtomicU64,
}

impl SharedWide {
    #[inline]
    pub(super) fn load(&self) -> u128 {
        (u128::from(self.high.load(Relaxed)) << 64) + u128::from(self.low.load(Relaxed))
    }

    pub(super) fn store(&self, value: u128) {
        self.low.store(value as u64, Relaxed);
        self.high.store((value >> 64) as u64, Relaxed);
    }
}

#[test]
fn a_whole_period_yields_its_whole_count_and_no_sooner() {
    const DAY: u64 = 86_400_000_000_000;
    for count in [1, 3, 7, 1_000_003] {
        let gain = |nanos| (Segment::new(Quota::per_day(count)).at(nanos) >> 64) as Level & -STEP;
        assert_eq!(gain(1000 * DAY), tokens(count * 1000));
        assert!(gain(DAY - 1000) < tokens(count));
    }
}
