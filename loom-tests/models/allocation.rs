//! `Allocate::OnFirstUse`: racing threads agree on one copy of the memory.

use stormgate_loom::{Allocate, WhenFull};

use crate::rig::*;

#[test]
fn g4_two_first_takes_install_one_shard() {
    model(|| {
        let rig = Rig::with(Time::still(), hourly(1), WhenFull::Inherit, Allocate::OnFirstUse);
        let (here, there) = rig.race(|rig| rig.got(A, 1), |rig| rig.got(A, 1));
        assert_eq!(here + there, 1, "G1");
        let stats = rig.stats();
        assert_eq!((stats.allowed, stats.denied, stats.keys), (1, 1, 1), "G6");
    });
}
