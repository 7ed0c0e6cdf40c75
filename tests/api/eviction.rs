//! A table with more keys than room.

use stormgate::{Quota, WaitError, WhenFull};

use crate::rig::*;

fn fill(limiter: &TestLimiter, n: u32) {
    assert!((0..SLOTS).all(|key| limiter.try_take_n(key, n)));
}

#[test]
fn g1_round_robin_one_key_wider_than_the_table_is_limited() {
    let (limiter, _) = one_shard(Quota::per_minute(10));
    let mut granted = [0; SLOTS as usize + 1];
    for _ in 0..50 {
        (0..=SLOTS).for_each(|key| granted[key as usize] += passes(&limiter, key, 1));
    }
    assert!(granted.iter().all(|granted| (8..=10).contains(granted)), "{granted:?}");
}

#[test]
fn g1_an_evicted_key_comes_back_with_its_debt() {
    let (limiter, clock) = one_shard(Quota::per_second(1).with_burst(10));
    fill(&limiter, 10);
    assert!(limiter.try_take_n(SLOTS, 10));
    assert_eq!(limiter.stats().evicted_in_debt, 1);
    clock.advance(secs(3));
    assert!((0..=SLOTS).all(|key| limiter.available(key) == 3));
}

#[test]
fn the_key_with_the_least_debt_goes_first() {
    for lightest in 0..SLOTS {
        let (limiter, _) = one_shard(Quota::per_minute(10));
        assert!((0..SLOTS).all(|key| limiter.try_take_n(key, if key == lightest { 1 } else { 2 })));
        assert!(limiter.try_take("newcomer"));
        assert_eq!(limiter.available("stranger"), 9);
    }
}

#[test]
fn a_vacant_slot_goes_before_a_refilled_one() {
    let (limiter, clock) = one_shard(Quota::per_second(1));
    for key in 0..SLOTS {
        assert!(limiter.try_take(key));
        clock.advance(secs(1));
    }
    // Had anybody been evicted, the floor would hold a stranger below this.
    limiter.set_quota(Quota::per_second(1000));
    assert_eq!(limiter.available("stranger"), 1000);
}

#[test]
fn g2_refilled_slots_are_reused_for_free() {
    let (limiter, clock) = one_shard(Quota::per_second(5));
    for round in 0..200 {
        assert!((0..SLOTS).all(|key| limiter.try_take_n((round, key), 5)));
        assert!((0..SLOTS).all(|key| !limiter.try_take((round, key))));
        clock.advance(secs(1));
    }
    assert_eq!(limiter.stats().evicted_in_debt, 0);
}

#[test]
fn g1_holds_while_a_slots_generation_wraps() {
    let (limiter, clock) = one_shard(Quota::per_second(1).with_burst(u32::MAX));
    assert!((1..SLOTS).all(|key| limiter.try_take_n((key, 0), u32::MAX)));
    for key in 0..(1 << 18) + 10 {
        assert_eq!(limiter.decide((0, key), 1).remaining(), u32::MAX - 1);
        assert_eq!(limiter.available((0, key)), u32::MAX - 1);
        clock.advance(secs(1));
    }
    assert_eq!((limiter.stats().keys, limiter.stats().evicted_in_debt), (u64::from(SLOTS) - 1, 0));
}

#[test]
fn a_newcomer_that_is_refused_evicts_nobody() {
    let (limiter, clock) = one_shard(Quota::per_second(1));
    fill(&limiter, 1);
    assert!(limiter.try_take("first"));
    assert!((100..200).all(|key| !limiter.try_take(key) && quote(&limiter, key) == Some(secs(1))));
    assert_eq!(limiter.stats().evicted_in_debt, 1);
    clock.advance(secs(1));
    assert!(limiter.try_take(100));
}

#[test]
fn forgive_admits_every_newcomer_and_keeps_the_throttled() {
    let (limiter, _) = rig_with(Quota::per_minute(10), 1, WhenFull::Forgive);
    assert!(limiter.try_take_n("offender", 10));
    assert!((0..10_000).all(|key| limiter.decide(key, 1).remaining() == 9));
    assert!(!limiter.try_take("offender"));
    assert_eq!(limiter.stats().evicted_in_debt, 10_001 - u64::from(SLOTS));
}

#[test]
fn a_key_with_waiters_is_never_evicted() {
    for when_full in [WhenFull::Inherit, WhenFull::Forgive] {
        let (limiter, clock) = rig_with(Quota::per_second(1), 1, when_full);
        fill(&limiter, 1);
        assert!((0..SLOTS).all(|key| delay(&limiter, key, 1, WIDE) == Ok(secs(1))));
        assert_eq!((limiter.try_take("newcomer"), limiter.available("newcomer")), (false, 0));
        assert_eq!(delay(&limiter, "newcomer", 1, WIDE), Err(WaitError::QueueFull));
        assert!((0..SLOTS).all(|key| quote(&limiter, key) == Some(secs(2))));
        clock.advance(quote(&limiter, "newcomer").unwrap());
        assert!(limiter.try_take("newcomer"));
    }
}
