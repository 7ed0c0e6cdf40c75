//! What the tests share.

use std::ops::Range;
use std::time::Duration;

use stormgate::{Builder, Limiter, ManualClock, Quota, StableHasher, WaitLimits};

pub type Life = Limiter<ManualClock, StableHasher>;

pub const SECRET: [u8; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
/// Some time since the Unix epoch.
pub const NOON: Duration = Duration::from_secs(1_798_286_400);
pub const HOUR: Duration = Duration::from_secs(3600);
pub const WIDE: WaitLimits = WaitLimits::new(Duration::MAX, u32::MAX);
/// Never refills, so that only a restore can change a bucket.
pub const FIXED: Quota = Quota::per_day(0).with_burst(10);

pub fn settings(quota: Quota, capacity: usize) -> Builder<ManualClock, StableHasher> {
    let builder = Limiter::builder(quota).capacity(capacity);
    builder.clock(ManualClock::new()).hasher(StableHasher::new(SECRET))
}

pub fn start(quota: Quota) -> Life {
    sized(quota, 4096)
}

pub fn sized(quota: Quota, capacity: usize) -> Life {
    settings(quota, capacity).build().unwrap()
}

/// `next`, after a restore of `previous` that comes `down` later.
pub fn restarted(previous: &Life, down: Duration, mut next: Life) -> Life {
    next.restore(&previous.snapshot(NOON), NOON + down).unwrap();
    next
}

/// Each key asks for 1 to 7 tokens.
pub fn crowd(limiter: Life, keys: Range<u64>) -> Life {
    keys.for_each(|key| _ = limiter.try_take_n(key, 1 + (key % 7) as u32));
    limiter
}

pub fn held(limiter: &Life, keys: Range<u64>) -> Vec<u32> {
    keys.map(|key| limiter.available(key)).collect()
}

/// Of 10,000 keys never seen, how many lack a full bucket.
pub fn short_strangers(limiter: &Life) -> usize {
    let burst = limiter.quota().burst();
    (0..10_000_u64).filter(|n| limiter.available(u64::MAX - n) < burst).count()
}

pub fn secs(seconds: u64) -> Duration {
    Duration::from_secs(seconds)
}
