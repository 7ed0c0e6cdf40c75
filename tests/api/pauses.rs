//! A server's "retry after". It needs no `std`.

use std::time::Duration;

use stormgate::Quota;

use crate::rig::*;

#[test]
fn two_pauses_give_the_later_end_and_an_empty_bucket() {
    let (limiter, clock) = rig(Quota::per_second(1).with_burst(20));
    assert!([10, 30, 20].into_iter().all(|length| limiter.pause("k", secs(length))));
    assert_eq!((quote(&limiter, "k"), limiter.available("other")), (Some(secs(31)), 20));
    clock.advance(secs(30));
    assert!(!limiter.try_take("k"));
    clock.advance(secs(1));
    assert_eq!(limiter.available("k"), 1);
}

#[test]
fn a_pause_that_cannot_be_recorded_changes_nothing() {
    for (quota, length) in [
        (Quota::unlimited(), secs(1)),
        (Quota::per_second(0).with_burst(5), secs(1)),
        (Quota::per_second(u32::MAX), secs(5)),
        (Quota::per_second(5), Duration::MAX),
    ] {
        let (limiter, _) = rig(quota);
        assert!(!limiter.pause("k", length) && limiter.try_take_n("k", 5), "{quota}");
    }
}

#[test]
fn cancelled_appointments_do_not_shorten_a_pause() {
    let (limiter, _) = drained(Quota::per_second(1));
    let turns = [(); 5].map(|()| limiter.reserve("k", 1, WIDE).unwrap());
    assert!(limiter.pause("k", secs(3)));
    turns.into_iter().rev().for_each(|turn| turn.cancel());
    assert!(quote(&limiter, "k") >= Some(secs(4)));
}

#[test]
fn a_pause_outlasts_a_refund_and_a_flood_but_not_a_reset() {
    let (limiter, _) = rig(Quota::per_second(1));
    assert!(limiter.pause("k", secs(30)));
    limiter.refund("k", 100);
    (0..10 * limiter.capacity()).for_each(|stranger| _ = limiter.try_take(stranger));
    assert_eq!(quote(&limiter, "k"), Some(secs(31)));
    limiter.reset("k");
    assert!(limiter.try_take("k"));
}
