//! A limiter's settings, and the bound that they promise.

use std::time::Duration;

use stormgate::{Builder, Limiter, Quota};

#[derive(Clone, Copy)]
pub struct Limit {
    pub applies_to: &'static str,
    pub quota: Quota,
    capacity: usize,
    burst: u32,
    per_second: f64,
}

impl Limit {
    pub const fn per_minute(applies_to: &'static str, tokens: u32, burst: u32) -> Self {
        let quota = Quota::per_minute(tokens).with_burst(burst);
        Self { applies_to, quota, capacity: 4096, burst, per_second: tokens as f64 / 60.0 }
    }

    pub const fn per_day(applies_to: &'static str, tokens: u32, burst: u32) -> Self {
        let quota = Quota::per_day(tokens).with_burst(burst);
        Self { applies_to, quota, capacity: 4096, burst, per_second: tokens as f64 / 86_400.0 }
    }

    pub const fn for_keys(self, capacity: usize) -> Self {
        Self { capacity, ..self }
    }

    pub fn builder(self) -> Builder {
        Limiter::builder(self.quota).capacity(self.capacity)
    }

    /// The most that G1 lets one key have in `span`, rounding included.
    pub fn bound(self, span: Duration) -> f64 {
        f64::from(self.burst) + self.per_second * span.as_secs_f64() + 1.0 / 32_768.0
    }

    /// Whether one key's grants, in order of time, are within the bound over every span.
    pub fn allows(self, grants: &[Duration]) -> bool {
        let lead = |index: usize| index as f64 - self.per_second * grants[index].as_secs_f64();
        // The tightest span that ends at a grant begins where the key had the least lead.
        let mut first = 0;
        (0..grants.len()).all(|last| {
            if lead(last) < lead(first) {
                first = last;
            }
            (last - first + 1) as f64 <= self.bound(grants[last] - grants[first])
        })
    }
}

#[test]
fn one_grant_too_many_is_found_in_any_span() {
    let allows = |seconds: &[u64]| {
        let grants: Vec<_> = seconds.iter().copied().map(Duration::from_secs).collect();
        Limit::per_minute("", 6, 2).allows(&grants)
    };
    assert!(allows(&[0, 0, 10, 500, 500, 510]));
    assert!(!allows(&[0, 0, 0]));
    assert!(!allows(&[0, 0, 10, 500, 500, 509]));
}
