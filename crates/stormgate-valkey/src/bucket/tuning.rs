//! This process's quota, and the rates that came before it.

use std::time::Instant;

use stormgate::Quota;

use super::level::Rate;

/// Every call carries these. For time before the oldest, a key refills at the rate stored with it.
const RATES_KEPT: usize = 16;

#[derive(Clone)]
pub(crate) struct Tuning {
    pub(crate) quota: Quota,
    /// Each rate and when it began, newest first. Never empty.
    pub(crate) rates: Vec<(Rate, Instant)>,
}

impl Tuning {
    pub(crate) fn new(quota: Quota, now: Instant) -> Self {
        Self { quota, rates: vec![(Rate::of(quota), now)] }
    }

    pub(crate) fn retuned(&self, quota: Quota, now: Instant) -> Self {
        let mut next = Self::new(quota, now);
        // An unlimited spell has no rate, and other replicas went on limiting through it.
        if !self.quota.is_unlimited() {
            next.rates.extend(self.rates.iter().take(RATES_KEPT - 1));
        }
        next
    }

    pub(crate) fn rate(&self) -> Rate {
        self.rates[0].0
    }

    pub(crate) fn since(&self) -> Instant {
        self.rates[0].1
    }
}
