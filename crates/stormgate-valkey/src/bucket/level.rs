//! What a bucket holds, and the waits that follow from it.

use std::time::Duration;

use stormgate::Quota;

use crate::decision::{Decision, Source};

/// Half of the script's `HEAD_START`. A wait counts on only this much of it, so that the script
/// grants at the quoted time however its sums round.
const MARGIN: f64 = 1.0 / (1u64 << 41) as f64;

/// A quota's refill, in tokens a microsecond.
#[derive(Clone, Copy)]
pub(crate) struct Rate(f64);

impl Rate {
    /// Raised by a few roundings' worth, so that a whole period yields its whole count.
    pub(crate) fn of(quota: Quota) -> Self {
        let exact = f64::from(quota.tokens()) * 1000.0 / quota.period().as_nanos().max(1) as f64;
        Self(exact * (1.0 + 4.0 * f64::EPSILON))
    }

    /// Raised as much again, so that the script is never behind a quoted wait.
    pub(crate) fn for_script(self) -> f64 {
        self.0 * (1.0 + 4.0 * f64::EPSILON)
    }
}

/// The tokens in a bucket. They are kept apart, since one `f64` would lose a slow refill beside a
/// large burst.
#[derive(Clone, Copy)]
pub(crate) struct Level {
    pub(crate) whole: u32,
    pub(crate) part: f64,
}

impl Level {
    /// The level after `elapsed`, if nobody takes.
    #[inline]
    pub(crate) fn after(self, elapsed: Duration, rate: Rate, burst: u32) -> Self {
        let part = self.part + rate.0 * elapsed.as_secs_f64() * 1e6;
        let gained = part as u32;
        Self { whole: self.whole.saturating_add(gained).min(burst), part: part - f64::from(gained) }
    }

    /// The decision on a take that left this level. `refused` is its cost, if it was refused.
    #[inline]
    pub(crate) fn explain(self, refused: Option<u32>, quota: Quota, rate: Rate) -> Decision {
        let wait_for = |n| if n <= quota.burst() { self.wait_for(n, rate) } else { None };
        Decision {
            allowed: refused.is_none(),
            remaining: self.whole,
            retry_after: wait_for(refused.unwrap_or(0)),
            full_after: wait_for(quota.burst()),
            ..Decision::free(quota, Source::Server)
        }
    }

    #[inline]
    fn wait_for(self, n: u32, rate: Rate) -> Option<Duration> {
        if n <= self.whole {
            return Some(Duration::ZERO);
        }
        let micros = (f64::from(n - self.whole) - self.part + MARGIN) / rate.0;
        (rate.0 > 0.0).then(|| match (micros as u64).checked_add(1) {
            Some(rounded_up) => Duration::from_micros(rounded_up),
            None => Duration::try_from_secs_f64(micros / 1e6).unwrap_or(Duration::MAX),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EMPTY: Level = Level { whole: 0, part: 2.0 * MARGIN };

    fn refusal(n: u32, quota: Quota) -> Decision {
        EMPTY.explain(Some(n), quota, Rate::of(quota))
    }

    #[test]
    fn round_waits_stay_round() {
        let decision = refusal(1, Quota::per_hour(3));
        assert_eq!(decision.retry_after(), Some(Duration::from_secs(1200)));
        assert_eq!(decision.full_after(), Some(Duration::from_secs(3600)));
        let bytes = refusal(10_000_000, Quota::per_minute(10_000_000));
        assert_eq!(bytes.retry_after(), Some(Duration::from_secs(60)));
    }

    #[test]
    fn never_is_kept_apart_from_very_late() {
        assert_eq!(refusal(4, Quota::per_hour(3)).retry_after(), None);
        assert_eq!(refusal(1, Quota::per_hour(0).with_burst(1)).retry_after(), None);
        let slowest = Quota::new(1, Duration::from_nanos(u64::MAX)).unwrap().with_burst(u32::MAX);
        assert_eq!(refusal(u32::MAX, slowest).retry_after(), Some(Duration::MAX));
    }

    #[test]
    fn refill_stops_at_the_burst() {
        let rate = Rate::of(Quota::per_second(u32::MAX));
        assert_eq!(EMPTY.after(Duration::from_secs(3600), rate, 7).whole, 7);
        let rate = Rate::of(Quota::per_second(4));
        assert_eq!(EMPTY.after(Duration::from_millis(500), rate, 7).whole, 2);
    }
}
