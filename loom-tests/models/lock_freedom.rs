//! G3. One thread is stopped at each of its atomic steps in turn, and stays stopped until another
//! has finished its takes. If those waited for it, loom would run out of branches.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use stormgate_loom::{Allocate, Quota, WhenFull};

use crate::rig::*;

fn takes_finish_at_every_step(start: fn() -> Rig, stopped: fn(&Rig)) {
    let has_more = Arc::new(AtomicBool::new(true));
    let mut steps = 0;
    while has_more.load(Relaxed) {
        let has_more = has_more.clone();
        explore((0, 0), move || {
            let rig = start();
            let other = rig.clone();
            // A resident, the newcomer that the stopped thread may be inserting, and one more.
            let takes = move || assert_eq!([A, C, D].map(|key| other.got(key, 1)), [1; 3], "G3");
            has_more.store(loom_probe::stop_at(steps, || stopped(&rig), takes), Relaxed);
        });
        steps += 1;
    }
    assert!(steps > 8, "only {steps} steps were found");
}

fn one_resident() -> Rig {
    Rig::new(hourly(9)).after(&[(A, 1)])
}

fn two_residents() -> Rig {
    one_resident().after(&[(B, 2)])
}

#[test]
fn g3_a_stopped_take_holds_up_nobody() {
    takes_finish_at_every_step(one_resident, |rig| _ = rig.got(A, 1));
}

#[test]
fn g3_a_stopped_insertion_holds_up_nobody() {
    takes_finish_at_every_step(one_resident, |rig| _ = rig.got(C, 1));
}

#[test]
fn g3_a_stopped_eviction_holds_up_nobody() {
    takes_finish_at_every_step(two_residents, |rig| _ = rig.got(C, 1));
}

#[test]
fn g3_a_stopped_retune_holds_up_nobody() {
    takes_finish_at_every_step(two_residents, |rig| rig.set_quota(Quota::per_second(20)));
}

#[test]
fn g3_a_stopped_refund_holds_up_nobody() {
    takes_finish_at_every_step(two_residents, |rig| rig.refund(A, 1));
}

#[test]
fn g3_a_stopped_reservation_or_cancel_holds_up_nobody() {
    takes_finish_at_every_step(two_residents, |rig| rig.reserve(B, 1, WIDE).unwrap().cancel());
}

#[test]
fn g3_a_stopped_first_allocation_holds_up_nobody() {
    let idle = || Rig::with(Time::still(), hourly(9), WhenFull::Inherit, Allocate::OnFirstUse);
    takes_finish_at_every_step(idle, |rig| _ = rig.got(C, 1));
}
