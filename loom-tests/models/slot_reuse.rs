//! A slot is reused until its generation bits repeat, while a thread is in the middle of a call.

use crate::rig::*;

/// `A` holds 9 of 10 tokens. `B` has a waiter and cannot be evicted, so newcomers get `A`'s slot.
fn one_usable_slot() -> Rig {
    let rig = Rig::new(hourly(10)).after(&[(A, 1), (B, 10)]);
    drop(rig.reserve(B, 1, WIDE).unwrap());
    rig
}

/// Four newcomers. The last is reset and then takes `n`, so with 1 its word is the one `A` had.
fn reuse_four_times(rig: &Rig, n: u32) -> u32 {
    for key in [C, D, E] {
        rig.got(key, 1);
    }
    rig.reset(F);
    rig.got(F, n)
}

#[test]
fn g1_a_take_that_lands_on_another_key_does_not_count() {
    long_model(|| {
        let rig = one_usable_slot();
        let (a, _) = rig.race(|rig| rig.got(A, 9), |rig| reuse_four_times(rig, 1));
        assert!(a + rig.available(A) <= 9, "G1");
    });
}

#[test]
fn g1_a_look_does_not_see_another_keys_tokens() {
    long_model(|| {
        let rig = one_usable_slot();
        assert!(rig.race(|rig| rig.available(A), |rig| reuse_four_times(rig, 0)).0 <= 9, "G1");
    });
}

#[test]
fn g1_a_refund_never_lands_on_another_key() {
    long_model(|| {
        let rig = one_usable_slot();
        let ((), f) = rig.race(|rig| rig.refund(A, 1), |rig| reuse_four_times(rig, 1));
        assert!(f + rig.available(F) <= 10, "G1");
    });
}

#[test]
fn g1_a_vacate_never_lands_on_another_key() {
    long_model(|| {
        let rig = one_usable_slot();
        // Every slot stays usable, and the key that was evicted is the one that the evictor chose.
        let (late, f) = rig.race(|rig| rig.got(7, 1), |rig| reuse_four_times(rig, 1));
        assert!(late + rig.available(7_u64) <= 10 && f + rig.available(F) <= 10, "G1");
        rig.reset(A);
        assert_eq!((rig.got(A, 10), rig.available(A)), (10, 0), "G1");
    });
}
