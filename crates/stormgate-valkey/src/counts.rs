//! Counters of this process's requests.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::decision::{Decision, Source};

/// What this process's requests for tokens came to. Each is counted once by its outcome and once
/// by its [`Source`], when it is answered. While the quota is unlimited, nothing is counted.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Counts {
    /// Requests that were granted.
    pub allowed: u64,
    /// Requests that were refused.
    pub denied: u64,
    /// Requests that the server decided.
    pub server: u64,
    /// Refusals from memory, which cost the server nothing.
    pub remembered: u64,
    /// Requests that the [`WhenDown`](crate::WhenDown) policy decided. Alert when this grows.
    pub fallback: u64,
}

/// By source, then denied and allowed. Relaxed throughout: a count publishes nothing but itself.
#[derive(Default)]
pub(crate) struct Counters([[AtomicU64; 2]; 3]);

impl Counters {
    pub(crate) fn count(&self, decision: &Decision) {
        let [server, remembered, fallback] = &self.0;
        let row = match decision.source {
            Source::Server => server,
            Source::Remembered => remembered,
            Source::Fallback => fallback,
            Source::Unlimited => return,
        };
        row[usize::from(decision.allowed)].fetch_add(1, Relaxed);
    }

    pub(crate) fn read(&self) -> Counts {
        let rows = self.0.each_ref().map(|row| row.each_ref().map(|count| count.load(Relaxed)));
        let [server, remembered, fallback] = rows.map(|row| row.iter().sum());
        let [denied, allowed] = [0, 1].map(|column| rows.iter().map(|row| row[column]).sum());
        Counts { allowed, denied, server, remembered, fallback }
    }
}
