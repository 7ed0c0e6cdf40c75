//! `try_take_all` and `decide_all`.

use std::cell::Cell;

use stormgate::{Limiter, ManualClock, Quota, decide_all, try_take_all};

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
    assert_eq!(try_take_all([first.claim("k", 5), second.claim(7_u64, 2)]).unwrap_err().index(), 0);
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

/// What a key with 100 tokens holds after a stack has charged it 50, `meanwhile` has run, and the
/// next limit has refused.
fn left_after_an_undo(meanwhile: fn(&TestLimiter, &ManualClock)) -> u32 {
    let (own, clock) = rig(Quota::per_second(1));
    // Retunes before the charge must not count against its undo.
    [10, 100].into_iter().for_each(|count| own.set_quota(Quota::per_second(count)));
    let done = Cell::new(false);
    let once_charged = Scripted(|| {
        if own.available("k") == 50 && !done.replace(true) {
            meanwhile(&own, &clock);
        }
        0
    });
    // At this rate it reads its clock again when it is charged.
    let next = Limiter::builder(Quota::per_second(u32::MAX).with_burst(1)).clock(once_charged);
    let next = next.hasher(FixedHasher::default()).build().unwrap();
    // In another thread's place, it empties the next limit between the check and the charge.
    let rival =
        Limiter::builder(Quota::per_second(1)).clock(Scripted(|| next.try_take("k").into()));
    let rival = rival.hasher(FixedHasher::default()).build().unwrap();
    assert!(try_take_all([own.claim("k", 50), next.claim("k", 1), rival.claim("k", 1)]).is_err());
    own.available("k")
}

#[test]
fn an_undo_returns_only_what_nothing_has_replaced() {
    assert_eq!(left_after_an_undo(|own, _| assert!(own.try_take_n("k", 7))), 93);
    assert_eq!(left_after_an_undo(|own, _| own.set_quota(Quota::per_day(100))), 100);
    let refilled_and_drained = |own: &TestLimiter, clock: &ManualClock| {
        clock.advance(ms(500));
        assert!(own.try_take_n("k", 100));
    };
    assert_eq!(left_after_an_undo(refilled_and_drained), 0);
    assert_eq!(left_after_an_undo(|own, _| clamp_and_drain(own)), 0);
    let raised_again = |own: &TestLimiter, _: &ManualClock| {
        clamp_and_drain(own);
        own.set_quota(Quota::per_second(100));
    };
    assert_eq!(left_after_an_undo(raised_again), 0);
}

fn clamp_and_drain(limiter: &TestLimiter) {
    limiter.set_quota(Quota::per_second(1));
    assert!(limiter.try_take("k"));
}

#[test]
fn a_refused_verdict_has_the_longest_wait() {
    let [(second, _), (hour, _), (never, _)] =
        [Quota::per_second(1), Quota::per_hour(1), Quota::per_second(0).with_burst(1)].map(drained);
    let verdict = decide_all(&[second.claim("k", 1), hour.claim("k", 1), second.claim("new", 1)]);
    assert_eq!((verdict.index(), verdict.decision().retry_after()), (Some(1), Some(secs(3600))));
    assert!(!verdict.is_allowed() && verdict.decision().is_first_denial());
    assert_eq!([second.counts().denied, hour.counts().denied], [0, 1]);
    assert_eq!(second.available("new"), 1);

    let verdict = decide_all(&[hour.claim("k", 1), never.claim("k", 1), second.claim("k", 1)]);
    assert_eq!((verdict.index(), verdict.decision().retry_after()), (Some(1), None));
}

#[test]
fn an_allowed_verdict_has_the_tightest_remainder() {
    let limiters = [9, 4, 4, 7].map(|count| rig(Quota::per_second(count)).0);
    let (off, _) = rig(Quota::unlimited());
    let claims: Vec<_> = [&off].into_iter().chain(&limiters).map(|it| it.claim("k", 3)).collect();
    let verdict = decide_all(&claims);
    assert!(verdict.is_allowed());
    assert_eq!((verdict.index(), verdict.decision().remaining()), (Some(2), 1));
    assert_eq!(limiters.each_ref().map(|limiter| limiter.available("k")), [6, 1, 1, 4]);
    assert_eq!(limiters.each_ref().map(|limiter| limiter.counts().allowed), [1; 4]);
    assert!(decide_all(&[]).is_allowed() && decide_all(&[]).index().is_none());
}
