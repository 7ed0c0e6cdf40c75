//! Marks wrap at 2^44 tokens. No rate, idle time or series of retunes may lock a key out for longer
//! than its bucket takes to refill.

use std::time::Duration;

use stormgate::{ManualClock, Quota};

use super::{RESENDS, draws};
use crate::rig::*;

const HUGE: Quota = Quota::per_second(u32::MAX);
/// The time that a bucket of `RESENDS` takes to refill, and the one token by which a mark may lead.
const REFILL: Duration = Duration::from_secs(126);

/// A table whose slots and floors have all been written.
fn lived_in(keys: u32, capacity: usize) -> (TestLimiter, ManualClock) {
    let (limiter, clock) = rig_with(RESENDS, capacity, Default::default());
    for key in 0..keys {
        assert!(limiter.try_take(key));
        clock.advance(secs(1));
    }
    (limiter, clock)
}

/// The longest that any of the first hundred keys, or as many strangers, must wait for a full
/// bucket. The request is one that no key can be granted, so it takes nothing.
fn longest_lockout(limiter: &TestLimiter) -> Duration {
    let until_full = |key: u32| limiter.decide(key, u32::MAX).full_after().expect("a rate");
    (0..200).map(until_full).max().unwrap()
}

#[test]
fn everybody_is_full_after_a_spell_at_a_huge_rate() {
    let (limiter, clock) = lived_in(20_000, 4096);
    limiter.set_quota(HUGE);
    clock.advance(secs(4094));
    limiter.set_quota(RESENDS);
    assert_eq!((0..21_000_u32).filter(|key| limiter.available(key) != 20).count(), 0);
}

#[test]
fn no_length_of_such_a_spell_locks_anybody_out() {
    // The credit comes round after 4,096 s and 953.7 ns. Approach that from every distance.
    let wrap = Duration::new(4096, 954);
    let distances = (0..44).map(|power| Duration::from_nanos(1 << power)).filter(|gap| *gap < wrap);
    for spell in distances.flat_map(|gap| [wrap - gap, wrap + gap, 2 * wrap - gap]) {
        let (limiter, clock) = lived_in(100, 1);
        limiter.set_quota(HUGE);
        clock.advance(spell);
        limiter.set_quota(RESENDS);
        let lockout = longest_lockout(&limiter);
        assert!(lockout <= REFILL, "{lockout:?} after {spell:?}");
    }
}

#[test]
fn a_long_queue_that_has_ended_locks_nobody_out_a_wrap_later() {
    for short_of_a_wrap in [1, 100, 1000, 2500].map(ms) {
        let (limiter, clock) = lived_in(100, 1);
        limiter.set_quota(HUGE);
        clock.advance(secs(1));
        assert!((0..4).all(|_| limiter.reserve("queue", u32::MAX, WIDE).is_ok()));
        clock.advance(secs(4095) - short_of_a_wrap);
        limiter.set_quota(RESENDS);
        assert!(longest_lockout(&limiter) <= REFILL, "{short_of_a_wrap:?} short of a wrap");
    }
}

#[test]
fn no_series_of_retunes_locks_anybody_out() {
    // Each return from unlimited fills the largest of buckets, so 4,096 of them go round once.
    let (limiter, _) = lived_in(100, 1);
    let finds_a_key_short = |round: &u32| {
        [Quota::unlimited(), HUGE, RESENDS].into_iter().for_each(|quota| limiter.set_quota(quota));
        let lockout = longest_lockout(&limiter);
        assert!(lockout <= REFILL, "{lockout:?} after {round} rounds");
        !lockout.is_zero()
    };
    assert!((0..4200).filter(finds_a_key_short).count() <= 1);
}

#[test]
fn no_idle_time_locks_anybody_out() {
    let quota = Quota::per_second(1_000_000_000).with_burst(1_000_000);
    for short_of_a_wrap in (0..40).map(|power| 1 << power) {
        let (limiter, clock) = one_shard(quota);
        (0..100_u32).for_each(|key| _ = limiter.try_take_n(key, 1000));
        clock.set(Duration::from_nanos((1 << 44) - short_of_a_wrap));
        // The refill of a bucket, and of the 66 µs by which another thread's time may be ahead.
        let lockout = longest_lockout(&limiter);
        assert!(lockout <= Duration::from_micros(1200), "{lockout:?}, {short_of_a_wrap} ns short");
    }
}

#[test]
fn strangers_are_served_when_tokens_are_bytes() {
    let (limiter, clock) = rig(Quota::per_second(10_000_000));
    let wait = |(key, draw): (u32, u64)| {
        clock.advance(Duration::from_nanos(draw % 1_200_000_000_000));
        let decision = limiter.decide(key, 1500);
        (!decision.is_allowed()).then(|| decision.retry_after().unwrap())
    };
    let waits: Vec<_> = (0..1_000_000).zip(draws()).filter_map(wait).collect();
    assert!(
        waits.len() <= 2 && waits.iter().all(|wait| *wait < secs(2)),
        "{} refused",
        waits.len()
    );
}
