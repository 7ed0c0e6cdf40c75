//! `Decision::is_first_denial`.

use stormgate::Quota;

use crate::rig::*;

fn first_denials(limiter: &TestLimiter, n: u32, calls: usize) -> usize {
    (0..calls).filter(|_| limiter.decide("k", n).is_first_denial()).count()
}

#[test]
fn a_storm_is_reported_once_though_grants_trickle_through() {
    let (limiter, clock) = rig(Quota::per_minute(10).with_burst(20));
    let mut reports = 0;
    for _ in 0..36_000 {
        reports += first_denials(&limiter, 1, 1);
        clock.advance(ms(2400));
    }
    assert_eq!((reports, limiter.stats().allowed), (1, 14_419));
}

#[test]
fn a_new_storm_is_reported_after_a_refill_or_a_reset() {
    let (limiter, clock) = rig(Quota::per_second(3));
    assert_eq!(first_denials(&limiter, 1, 10), 1);
    clock.advance(secs(1));
    assert_eq!(passes(&limiter, "k", 10), 3);
    assert_eq!(first_denials(&limiter, 1, 10), 1);
    limiter.reset("k");
    assert_eq!(first_denials(&limiter, 4, 10), 1);
}

#[test]
fn only_one_of_many_threads_hears_of_it() {
    let (limiter, _) = drained(Quota::per_second(3));
    assert_eq!(on_threads(16, |_| first_denials(&limiter, 1, 100)).iter().sum::<usize>(), 1);
}

#[test]
fn a_key_that_never_had_a_token_is_reported_once() {
    assert_eq!(first_denials(&rig(Quota::per_second(0)).0, 1, 10), 1);
}

#[test]
fn remembering_a_denial_evicts_nobody() {
    let (limiter, clock) = one_shard(Quota::per_second(1));
    assert!((0..SLOTS).all(|key| limiter.try_take(key)));
    assert_eq!((first_denials(&limiter, 2, 10), limiter.stats().evicted_in_debt), (0, 0));
    // Not even a refilled key: its mark would raise the floor, which a higher burst would show.
    clock.advance(secs(100));
    assert_eq!(first_denials(&limiter, 2, 10), 0);
}
