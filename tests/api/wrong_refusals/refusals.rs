//! A refused request changes no key's tokens.

use std::cell::Cell;
use std::time::Duration;

use stormgate::{Limiter, Quota, WaitLimits, decide_all, try_take_all};

use super::RESENDS;
use crate::rig::*;

#[test]
fn a_kill_switch_leaves_every_bucket_as_it_found_it() {
    let (limiter, _) = rig(Quota::per_day(2));
    limiter.set_quota(Quota::per_day(2).with_burst(0));
    assert!((0..20_000).all(|key| !limiter.decide(key, 1).is_allowed()));
    limiter.set_quota(Quota::per_day(2));
    assert_eq!((0..21_000).filter(|key| limiter.available(key) != 2).count(), 0);
}

/// Asks for `n` tokens, and says whether it got them.
type Call = fn(&TestLimiter, u32, u32) -> bool;

const CALLS: [(&str, Call); 8] = [
    ("try_take_n", |limiter, key, n| limiter.try_take_n(key, n)),
    ("decide", |limiter, key, n| limiter.decide(key, n).is_allowed()),
    ("reserve with no time", |limiter, key, n| {
        limiter.reserve(key, n, WaitLimits::new(Duration::ZERO, 9)).is_ok()
    }),
    ("reserve with no queue", |limiter, key, n| {
        limiter.reserve(key, n, WaitLimits::new(Duration::MAX, 0)).is_ok()
    }),
    ("a stack behind another key", |limiter, key, n| {
        try_take_all([limiter.claim(key + 1, 1), limiter.claim(key, n)]).is_ok()
    }),
    ("a stack on one key", |limiter, key, n| {
        try_take_all([limiter.claim(key, n / 2), limiter.claim(key, n - n / 2)]).is_ok()
    }),
    ("decide_all behind another key", |limiter, key, n| {
        decide_all(&[limiter.claim(key + 1, 1), limiter.claim(key, n)]).is_allowed()
    }),
    ("decide_all on one key", |limiter, key, n| {
        decide_all(&[limiter.claim(key, n / 2), limiter.claim(key, n - n / 2)]).is_allowed()
    }),
];

const KEYS: u32 = 200;

/// What every key holds at the end, if each was refused through `call` while `during` was in force.
fn holdings(users: u32, idle: u64, during: Quota, call: Option<Call>) -> Vec<u32> {
    let (limiter, clock) = one_shard(RESENDS);
    (0..users).for_each(|key| _ = limiter.try_take_n(key, key % 20 + 1));
    clock.advance(secs(idle));
    limiter.set_quota(during);
    for key in 0..KEYS {
        clock.advance(ms(10));
        let held = limiter.available(key);
        assert!(!call.is_some_and(|call| call(&limiter, key, held + 1)));
    }
    // Later keys must find the room that they would have found.
    limiter.set_quota(RESENDS);
    (KEYS..KEYS + 20).for_each(|key| _ = limiter.try_take(key));
    let under = |quota| {
        limiter.set_quota(quota);
        (0..2 * KEYS).map(|key| limiter.available(key)).collect::<Vec<_>>()
    };
    [RESENDS, RESENDS.with_burst(1000)].map(under).concat()
}

#[test]
fn no_refusal_changes_any_key_through_any_call_or_retune() {
    let stopped = Quota::per_minute(0);
    for during in [RESENDS, RESENDS.with_burst(3), RESENDS.with_burst(0), stopped.with_burst(5)] {
        for (users, idle) in [(0, 0), (20, 0), (20, 600), (SLOTS, 30), (100, 30), (100, 600)] {
            let undisturbed = holdings(users, idle, during, None);
            for (name, call) in CALLS {
                let changed = holdings(users, idle, during, Some(call)) != undisturbed;
                assert!(!changed, "{name} under {during}, {idle} s after {users} keys");
            }
        }
    }
}

#[test]
fn a_refused_stack_with_one_key_twice_keeps_what_refilled_meanwhile() {
    // A token refills at each reading of the clock.
    let millis = Cell::new(0);
    let clock = Scripted(|| millis.replace(millis.get() + 1) * 1_000_000);
    let limiter = Limiter::builder(Quota::per_second(1000).with_burst(10_000)).clock(clock);
    let limiter = limiter.hasher(FixedHasher::default()).build().unwrap();
    assert!(limiter.try_take_n("k", 5000));
    let start = millis.get();
    for _ in 0..20 {
        let claims =
            || [limiter.claim("k", 4000), limiter.claim("other", 1), limiter.claim("k", 4000)];
        assert_eq!(try_take_all(claims()).map_err(|refusal| refusal.index()), Err(2));
        assert!(!decide_all(&claims()).is_allowed());
    }
    let refilled = millis.get() - start;
    assert!(u64::from(limiter.available("k")) >= 5000 + refilled);
    assert_eq!(limiter.available("other"), 10_000);
}
