//! A line, kept in atomic words.
//!
//! Every access is Relaxed. The credit clock's version orders them and throws torn reads away.

use super::line::Line;
use crate::quota::Quota;
use crate::raw::mark::Level;
use crate::sync::{AtomicU64, Relaxed};

/// In this order, so that a take reads only the first six words.
#[derive(Default)]
#[repr(C)]
pub(super) struct SharedLine {
    base: SharedWide,
    slope: SharedWide,
    burst: AtomicU64,
    slack: AtomicU64,
    /// The quota as it was given: its tokens above its burst, and its period.
    counts: AtomicU64,
    period_nanos: AtomicU64,
}

impl SharedLine {
    #[inline]
    pub(super) fn load(&self) -> Line {
        Line {
            base: self.base.load(),
            slope: self.slope.load(),
            burst: self.burst.load(Relaxed) as Level,
            slack: self.slack.load(Relaxed) as Level,
        }
    }

    pub(super) fn quota(&self) -> Quota {
        let counts = self.counts.load(Relaxed);
        Quota {
            tokens: (counts >> 32) as u32,
            burst: counts as u32,
            period_nanos: self.period_nanos.load(Relaxed),
        }
    }

    pub(super) fn store(&self, line: Line, quota: Quota) {
        self.base.store(line.base);
        self.slope.store(line.slope);
        self.burst.store(line.burst as u64, Relaxed);
        self.slack.store(line.slack as u64, Relaxed);
        self.counts.store((u64::from(quota.tokens) << 32) + u64::from(quota.burst), Relaxed);
        self.period_nanos.store(quota.period_nanos, Relaxed);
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
