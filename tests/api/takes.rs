//! Taking tokens, and counting the takes.

use std::net::{IpAddr, Ipv4Addr};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Duration;

use stormgate::Quota;

use crate::rig::*;

#[test]
fn the_burst_passes_and_no_more() {
    let (limiter, _) = rig(Quota::per_minute(10).with_burst(20));
    assert_eq!(passes(&limiter, "k", 20), 20);
    assert_eq!(passes(&limiter, "k", 20), 0);
}

#[test]
fn tokens_refill_over_time_up_to_the_burst() {
    let (limiter, clock) = drained(Quota::per_minute(10).with_burst(20));
    clock.advance(secs(6) - Duration::from_nanos(1));
    assert_eq!(passes(&limiter, "k", 5), 0);
    clock.advance(Duration::from_nanos(1));
    assert_eq!(passes(&limiter, "k", 5), 1);
    clock.advance(secs(86_400));
    assert_eq!(passes(&limiter, "k", 50), 20);
}

#[test]
fn keys_are_independent() {
    let (limiter, _) = drained(Quota::per_minute(3));
    assert_eq!(passes(&limiter, "other", 5), 3);
    assert_eq!(passes(&limiter, "k", 5), 0);
}

#[test]
fn g6_forty_threads_share_a_burst_of_ten() {
    let (limiter, _) = rig(Quota::per_minute(10));
    assert_eq!(on_threads(40, |_| passes(&limiter, "k", 1)).iter().sum::<usize>(), 10);
    assert_eq!(counts(limiter.stats()), [10, 0, 30, 0, 0]);
}

#[test]
fn g6_counts_stay_exact_over_generations_of_threads() {
    let (limiter, _) = rig(Quota::per_minute(10));
    for threads in [2, 60, 3, 60] {
        on_threads(threads, |_| passes(&limiter, "k", 20_000));
    }
    assert_eq!(counts(limiter.stats()), [10, 0, 125 * 20_000 - 10, 0, 0]);
}

#[test]
fn n_tokens_are_taken_whole_or_not_at_all() {
    let (limiter, _) = rig(Quota::per_minute(10));
    assert!(limiter.try_take_n("k", 7));
    assert!(!limiter.try_take_n("k", 4));
    assert!(!limiter.try_take_n("k", u32::MAX));
    assert!(limiter.try_take_n("k", 3));
}

#[test]
fn zero_tokens_always_pass_and_insert_nothing() {
    let (limiter, _) = rig(Quota::per_second(0));
    assert!(limiter.try_take_n("k", 0));
    let decision = limiter.decide("k", 0);
    assert!(decision.is_allowed() && !decision.is_first_denial());
    assert_eq!(decision.retry_after(), Some(Duration::ZERO));
    assert_eq!((counts(limiter.stats()), limiter.stats().keys), ([2, 0, 0, 0, 0], 0));
}

#[test]
fn burst_zero_refuses_everything() {
    let (limiter, clock) = rig(Quota::per_second(10).with_burst(0));
    clock.advance(secs(10));
    assert_eq!((passes(&limiter, "k", 3), quote(&limiter, "k")), (0, None));
}

#[test]
fn the_largest_quota_is_exact() {
    let (limiter, clock) = drained(Quota::per_second(u32::MAX));
    assert!(!limiter.try_take("k"));
    clock.advance(secs(1));
    assert_eq!(limiter.decide("k", 1).remaining(), u32::MAX - 1);
}

#[test]
fn a_wait_past_any_duration_saturates() {
    let slowest = Quota::new(1, Duration::from_nanos(u64::MAX)).unwrap();
    let (limiter, _) = drained(slowest.with_burst(u32::MAX));
    assert_eq!(limiter.decide("k", u32::MAX).retry_after(), Some(Duration::MAX));
}

#[test]
fn looking_takes_and_counts_nothing() {
    let (limiter, _) = rig(Quota::per_minute(3));
    assert_eq!([limiter.available("k"), limiter.available("k")], [3, 3]);
    assert_eq!((counts(limiter.stats()), limiter.stats().keys), ([0; 5], 0));
}

#[test]
fn stats_count_the_keys_short_of_full() {
    let (limiter, clock) = rig(Quota::per_second(1).with_burst(5));
    assert!(limiter.try_take_n("a", 1) && limiter.try_take_n("b", 2));
    for keys in [2, 1, 0] {
        assert_eq!(limiter.stats().keys, keys);
        clock.advance(secs(1));
    }
}

#[test]
fn owned_and_borrowed_forms_are_one_key() {
    let (limiter, _) = rig(Quota::per_minute(3));
    let owned = String::from("k");
    assert!(limiter.try_take(&owned) && limiter.try_take("k") && limiter.try_take(owned));
    assert!(!limiter.try_take("k"));
    assert_eq!(passes(&limiter, IpAddr::from(Ipv4Addr::LOCALHOST), 4), 3);
    assert_eq!(passes(&limiter, ("ab", "c"), 4) + passes(&limiter, ("a", "bc"), 4), 6);
}

#[test]
fn a_batch_is_a_take_on_each_key_in_order() {
    let keys: Vec<u32> = (0..1000).map(|index| index * index % 97).collect();
    let [(batched, _), (looped, _)] = [0; 2].map(|_| rig(Quota::per_minute(15)));
    let expected: Vec<bool> = keys.iter().map(|key| looped.try_take(key)).collect();
    let mut allowed = vec![true; keys.len()];
    let passed = batched.try_take_batch(&keys, &mut allowed);
    assert_eq!((&allowed, passed as u64), (&expected, looped.stats().allowed));
    assert_eq!(batched.stats(), looped.stats());
    assert_eq!(batched.try_take_batch::<u32>(&[], &mut []), 0);
}

#[test]
fn a_batch_of_mismatched_slices_panics_before_taking() {
    let (limiter, _) = rig(Quota::per_minute(3));
    let batch = AssertUnwindSafe(|| limiter.try_take_batch(&["k", "k"], &mut [false]));
    let message = catch_unwind(batch).unwrap_err().downcast::<String>().unwrap();
    assert!(message.contains("same length"), "{message}");
    assert_eq!(limiter.available("k"), 3);
}
