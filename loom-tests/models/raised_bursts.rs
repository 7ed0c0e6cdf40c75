//! The walk that tops up full buckets when the burst is raised, beside takes and evictions.

use std::time::Duration;

use stormgate_loom::Quota;

use crate::rig::*;

const LOW: Quota = Quota::per_second(1).with_burst(3);
const HIGH: Quota = LOW.with_burst(50);

/// `A` and `B` have the two slots. Both have just refilled, and so has the watermark that `E` left.
fn refilled() -> Rig {
    let rig = Rig::new(LOW).after(&[(E, 1), (B, 2), (A, 1)]);
    rig.time.advance(2 * SECOND);
    rig
}

#[test]
fn g5_a_take_races_the_top_up_of_its_bucket() {
    long_model(|| {
        let rig = refilled();
        assert_eq!(rig.race(|rig| rig.got(A, 1), |rig| rig.set_quota(HIGH)).0, 1, "G2");
        // The take came before the retune, or after it.
        assert!([2, 49].contains(&rig.available(A)), "G5");
        assert_eq!([rig.available(B), rig.available(D)], [50; 2], "G5");
    });
}

#[test]
fn g5_a_full_key_never_shows_a_level_between_the_two_bursts() {
    for key in [A, D] {
        long_model(move || {
            let (held, ()) = refilled().race(|rig| rig.available(key), |rig| rig.set_quota(HIGH));
            assert!([3, 50].contains(&held), "G5");
        });
    }
}

#[test]
fn g5_an_eviction_beside_a_top_up_leaves_strangers_full() {
    let check = || {
        let rig = refilled();
        let ((), decision) = rig.race(|rig| rig.set_quota(HIGH), |rig| rig.decide(C, 1));
        // With only two slots, the walk can be at work on each just as the newcomer looks at it.
        let lacked_a_slot = decision.retry_after() == Some(Duration::from_millis(10));
        assert!(lacked_a_slot || [2, 49].contains(&rig.available(C)), "G5");
        assert_eq!([A, B, D].map(|key| rig.available(key)), [50; 3], "G5");
    };
    // The race for the watermark takes three preemptions.
    [(3, 0), (1, 1)].into_iter().for_each(|bounds| explore(bounds, check));
}

#[test]
fn g1_a_top_up_forgives_no_debt_that_is_evicted_beside_it() {
    long_model(|| {
        let rig = refilled().after(&[(A, 1), (B, 3)]);
        assert_eq!(rig.race(|rig| rig.got(C, 1), |rig| rig.set_quota(HIGH)).0, 1, "G2");
        assert_eq!([rig.available(A), rig.available(B)], [2, 0], "G1");
    });
}

#[test]
fn g1_a_top_up_forgives_no_debt_from_a_later_time() {
    long_model(|| {
        let rig = Rig::on(Time::shared(), LOW).after(&[(A, 1), (B, 1)]);
        let drain_and_evict = |rig: &Rig| {
            rig.time.advance(30 * SECOND);
            [A, B, C].map(|key| rig.got(key, 3))
        };
        let ((), got) = rig.race(|rig| rig.set_quota(HIGH), drain_and_evict);
        // Each was short at the retune's time, or else full then and topped up.
        assert!([A, B].iter().zip(got).all(|(key, got)| got + rig.available(key) <= 50), "G1");
    });
}
