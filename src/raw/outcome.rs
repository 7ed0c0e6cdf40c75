//! A take's outcome in the caller's units: whole tokens and durations.

use core::time::Duration;

use super::credit::Pace;
use super::mark::{Bucket, Level, tokens};
use super::rule::Visit;

/// The durations are left undivided, because most callers never ask for them.
#[derive(Clone, Copy)]
pub(crate) struct Outcome {
    pub(crate) allowed: bool,
    pub(crate) first_denial: bool,
    left: Level,
    cost: Level,
    burst: Level,
    pace: Pace,
}

impl Outcome {
    pub(crate) const UNLIMITED: Self = Self {
        allowed: true,
        first_denial: false,
        left: tokens(u32::MAX),
        cost: 0,
        burst: tokens(u32::MAX),
        pace: Pace::STILL,
    };

    #[inline]
    pub(super) fn new(visit: &Visit, cost: Level) -> Self {
        let left = visit.left();
        Self {
            allowed: visit.before.holds(cost),
            first_denial: left.denied && !visit.before.denied,
            left: left.level,
            cost,
            burst: visit.reading.gauge.burst(),
            pace: visit.reading.pace,
        }
    }

    /// What a take would come to, from a visit that only looked.
    pub(super) fn foreseen(visit: &Visit, cost: Level) -> Self {
        let outcome = Self::new(visit, cost);
        let spent = if outcome.allowed && !visit.reading.unlimited { cost } else { 0 };
        Self { left: outcome.left - spent, ..outcome }
    }

    #[inline]
    pub(crate) fn remaining(&self) -> u32 {
        Bucket { level: self.left, denied: false }.whole_tokens()
    }

    pub(crate) fn retry_after(&self) -> Option<Duration> {
        if self.allowed {
            return Some(Duration::ZERO);
        }
        (self.cost <= self.burst).then(|| self.pace.time_to_gain(self.cost - self.left))?
    }

    pub(crate) fn full_after(&self) -> Option<Duration> {
        self.pace.time_to_gain(self.burst - self.left)
    }
}
