//! A take's outcome in the caller's units: whole tokens and durations.

use core::time::Duration;

use super::reading::Pace;
use super::visit::Visit;
use super::word::{Level, TOKEN, tokens};
use crate::quota::Quota;

/// Nothing is divided until it is asked for, because most callers never ask.
#[derive(Clone, Copy)]
pub(crate) struct Outcome {
    ruling: Ruling,
    pub(crate) quota: Quota,
    left: Level,
    cost: Level,
    burst: Level,
    token: Level,
    pace: Pace,
}

/// A whole word, so that one store writes it and no padding.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u64)]
enum Ruling {
    Allowed,
    Denied,
    FirstDenial,
}

impl Outcome {
    pub(crate) const UNLIMITED: Self = Self {
        ruling: Ruling::Allowed,
        quota: Quota::unlimited(),
        left: tokens(u32::MAX),
        cost: 0,
        burst: tokens(u32::MAX),
        token: TOKEN,
        pace: Pace::STILL,
    };

    /// `token` is what one token costs.
    #[inline]
    pub(super) fn new(allowed: bool, visit: &Visit, cost: Level, token: Level) -> Self {
        if visit.reading.unlimited {
            return Self::UNLIMITED;
        }
        Self {
            ruling: match allowed {
                true => Ruling::Allowed,
                false if visit.left().denied && !visit.before.denied => Ruling::FirstDenial,
                false => Ruling::Denied,
            },
            quota: visit.reading.quota,
            // Not taken from `after`, so that a visit which only looked foresees the take.
            left: visit.before.level - if allowed { cost } else { 0 },
            cost,
            burst: visit.reading.burst(),
            token,
            pace: visit.reading.pace,
        }
    }

    #[inline]
    pub(crate) fn is_allowed(&self) -> bool {
        self.ruling == Ruling::Allowed
    }

    #[inline]
    pub(crate) fn is_first_denial(&self) -> bool {
        self.ruling == Ruling::FirstDenial
    }

    #[inline]
    pub(crate) fn remaining(&self) -> u32 {
        let left = self.left.max(0);
        // A constant divisor is a shift, and only plans have another.
        (if self.token == TOKEN { left / TOKEN } else { left / self.token }) as u32
    }

    pub(crate) fn retry_after(&self) -> Option<Duration> {
        if self.is_allowed() {
            return Some(Duration::ZERO);
        }
        (self.cost <= self.burst).then(|| self.pace.time_to_gain(self.cost - self.left))?
    }

    pub(crate) fn full_after(&self) -> Option<Duration> {
        self.pace.time_to_gain(self.burst - self.left)
    }
}
