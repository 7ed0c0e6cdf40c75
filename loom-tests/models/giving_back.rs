//! Refunds, resets and the undo of a stacked take.

use stormgate_loom::{Quota, try_take_all};

use crate::rig::*;

#[test]
fn g1_a_refund_races_a_take() {
    model(|| {
        let rig = Rig::new(hourly(3)).after(&[(A, 2)]);
        assert_eq!(rig.race(|rig| rig.got(A, 1), |rig| rig.refund(A, 1)).0, 1, "G2");
        assert_eq!(rig.available(A), 1, "G1");
    });
}

#[test]
fn g1_two_refunds_both_count() {
    model(|| {
        let rig = Rig::new(hourly(3)).after(&[(A, 3)]);
        rig.race(|rig| rig.refund(A, 1), |rig| rig.refund(A, 1));
        assert_eq!(rig.available(A), 2, "G1");
    });
}

#[test]
fn g1_a_reset_races_an_eviction_and_nobody_else_gains() {
    model(|| {
        let rig = Rig::new(hourly(3)).after(&[(A, 1), (B, 3)]);
        let ((), c) = rig.race(|rig| rig.reset(A), |rig| rig.got(C, 2));
        assert!(c + rig.available(C) <= 3 && rig.available(B) == 0, "G1");
    });
}

#[test]
fn g1_racing_stacks_are_charged_whole_or_not_at_all() {
    model(|| {
        let rig = Rig::new(hourly(3)).after(&[(A, 1), (B, 2)]);
        let both = |rig: &Rig| try_take_all([rig.claim(A, 1), rig.claim(B, 1)]).is_ok();
        let (here, there) = rig.race(both, both);
        assert_eq!((here != there, rig.available(A), rig.available(B)), (true, 1, 0), "G1");
    });
}

#[test]
fn g1_a_late_undo_creates_no_tokens() {
    model(|| {
        let own = Rig::on(Time::shared(), Quota::per_second(2)).after(&[(A, 1)]);
        let shared = Rig::new(hourly(1));
        let theirs = shared.clone();
        // Takes the shared token, lets `A` refill, and drains it.
        let meanwhile =
            move |own: &Rig| (theirs.got(B, 1), own.time.advance(SECOND), own.got(A, 2)).2;
        let (_, drained) =
            own.race(|own| try_take_all([own.claim(A, 1), shared.claim(B, 1)]), meanwhile);
        assert!(drained + own.available(A) <= 2, "G1");
    });
}
