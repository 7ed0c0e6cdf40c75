//! `crowded_out` shows the refusals that strangers owe to an overload, and no others.

use stormgate::{Quota, WaitLimits, WhenFull, decide_all, try_take_all};

use super::RESENDS;
use crate::rig::*;

/// A table so flooded that no stranger gets a token.
fn flooded() -> TestLimiter {
    let (limiter, _) = one_shard(RESENDS);
    (0..10_000_u32).for_each(|key| _ = limiter.try_take(key));
    limiter
}

#[test]
fn every_stranger_that_a_flood_shuts_out_is_counted() {
    let (limiter, _) = rig(RESENDS);
    let refused = (0..300_000).filter(|key| !limiter.try_take(key)).count() as u64;
    let stats = limiter.stats();
    assert!(refused > 100_000);
    assert_eq!((stats.crowded_out, stats.denied), (refused, refused));
}

#[test]
fn it_is_counted_through_every_call() {
    let limiter = flooded();
    let before = limiter.counts().crowded_out;
    assert!(!limiter.try_take_n("a", 20));
    assert!(!limiter.decide("b", 1).is_allowed());
    assert_eq!(limiter.try_take_batch(&["c", "d"], &mut [true; 2]), 0);
    assert!(try_take_all([limiter.claim("e", 1)]).is_err());
    assert!(!decide_all(&[limiter.claim("f", 1)]).is_allowed());
    assert!(limiter.reserve("g", 1, WaitLimits::new(ms(1), 9)).is_err());
    assert!(limiter.reserve("h", 1, WaitLimits::new(secs(60), 0)).is_err());
    assert_eq!(limiter.counts().crowded_out - before, 8);
}

#[test]
fn a_refusal_that_a_full_bucket_would_have_had_is_not_counted() {
    let limiter = flooded();
    let before = limiter.counts().crowded_out;
    assert!(!limiter.try_take_n("a", 21) && !limiter.decide("b", 21).is_allowed());
    assert_eq!(limiter.available("c"), 0);
    limiter.set_quota(RESENDS.with_burst(0));
    assert!(!limiter.try_take("d"));
    assert_eq!(limiter.counts().crowded_out, before);
}

#[test]
fn a_key_that_spent_its_own_tokens_is_not_counted() {
    let (limiter, _) = drained(RESENDS);
    (0..300_000).for_each(|key| _ = limiter.try_take(key));
    let before = limiter.counts().crowded_out;
    limiter.reset("k");
    assert_eq!(passes(&limiter, "k", 30), 20);
    assert_eq!(limiter.counts().crowded_out, before);
}

#[test]
fn a_forgiving_table_crowds_out_strangers_only_when_every_slot_has_waiters() {
    let (limiter, _) = rig_with(Quota::per_day(1), 1, WhenFull::Forgive);
    assert!((0..1000_u32).all(|key| limiter.try_take(key)));
    assert_eq!(limiter.counts().crowded_out, 0);
    let queue = |key| limiter.try_take(key) && limiter.reserve(key, 1, WIDE).is_ok();
    assert!((1000..1000 + SLOTS).all(queue));
    assert!(!limiter.try_take("stranger"));
    assert_eq!(limiter.counts().crowded_out, 1);
}
