//! A line, kept in atomic words.
//!
//! Every access is Relaxed. The credit clock's version orders them and throws torn reads away.

use super::line::Line;
use crate::quota::Quota;
use crate::sync::{AtomicU64, Relaxed};

pub(super) struct SharedLine {
    base: SharedWide,
    slope: SharedWide,
    /// The tokens above the burst.
    counts: AtomicU64,
    period_nanos: AtomicU64,
}

impl SharedLine {
    pub(super) fn new(line: Line) -> Self {
        let shared = Self {
            base: SharedWide::default(),
            slope: SharedWide::default(),
            counts: AtomicU64::new(0),
            period_nanos: AtomicU64::new(0),
        };
        shared.store(line);
        shared
    }

    #[inline]
    pub(super) fn load(&self) -> Line {
        Line { base: self.base.load(), slope: self.slope.load(), quota: self.quota() }
    }

    #[inline]
    pub(super) fn quota(&self) -> Quota {
        let counts = self.counts.load(Relaxed);
        Quota {
            tokens: (counts >> 32) as u32,
            burst: counts as u32,
            period_nanos: self.period_nanos.load(Relaxed),
        }
    }

    pub(super) fn store(&self, line: Line) {
        self.base.store(line.base);
        self.slope.store(line.slope);
        self.counts
            .store((u64::from(line.quota.tokens) << 32) + u64::from(line.quota.burst), Relaxed);
        self.period_nanos.store(line.quota.period_nanos, Relaxed);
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
