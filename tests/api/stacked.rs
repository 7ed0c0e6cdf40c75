//! `try_take_all`.

use stormgate::{Quota, try_take_all};

use crate::rig::*;

#[test]
fn the_refusal_names_and_explains_its_limit() {
    let [(first, _), (second, _)] = [5, 2].map(|count| rig(Quota::per_second(count)));
    let take = || try_take_all([first.claim("k", 1), second.claim(7_u64, 2)]);
    assert!(take().is_ok());
    let refusal = take().unwrap_err();
    assert_eq!((refusal.index(), refusal.decision().retry_after()), (1, Some(secs(1))));
    assert!(
        refusal.decision().is_first_denial() && !take().unwrap_err().decision().is_first_denial()
    );
    assert!(refusal.to_string().contains("index 1"));
    assert_eq!(first.available("k"), 4);
    assert_eq!([counts(first.stats()), counts(second.stats())], [[1, 0, 0, 0, 0], [1, 0, 2, 0, 0]]);
}

#[test]
fn a_key_claimed_twice_must_afford_both() {
    let (limiter, _) = rig(Quota::per_second(5));
    assert_eq!(
        try_take_all([limiter.claim("k", 3), limiter.claim("k", 3)]).unwrap_err().index(),
        1
    );
    assert_eq!(limiter.available("k"), 5);
    assert!(try_take_all([limiter.claim("k", 3), limiter.claim("k", 2)]).is_ok());
    assert_eq!(limiter.available("k"), 0);
}

#[test]
fn empty_zero_and_unlimited_claims_pass() {
    let (off, _) = rig(Quota::unlimited());
    let (queued, _) = drained(Quota::per_second(1));
    assert!(queued.reserve("k", 1, WIDE).is_ok());
    assert!(try_take_all([]).is_ok());
    assert!(try_take_all([off.claim("k", 9), queued.claim("k", 0)]).is_ok());
    assert_eq!([counts(off.stats()), counts(queued.stats())], [[0; 5], [2, 1, 0, 0, 0]]);
}

#[test]
fn a_refused_stack_inserts_nothing_in_the_other_limits() {
    let (pairs, _) = one_shard(Quota::per_second(1));
    let (groups, _) = drained(Quota::per_second(1));
    assert!((0..SLOTS).all(|key| pairs.try_take(key)));
    assert!(try_take_all([pairs.claim("newcomer", 1), groups.claim("k", 1)]).is_err());
    assert_eq!(pairs.stats().evicted_in_debt, 0);
}

#[test]
fn racing_stacks_leave_both_limits_charged_alike() {
    let [(own, _), (shared, _)] = [100_000, 20_000].map(|count| rig(Quota::per_second(count)));
    let passed = on_threads(8, |_| {
        (0..5000)
            .filter(|_| try_take_all([own.claim("k", 1), shared.claim("k", 1)]).is_ok())
            .count()
    });
    assert_eq!((passed.iter().sum::<usize>(), own.available("k")), (20_000, 80_000));
}
