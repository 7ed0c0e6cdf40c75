//! The main job without `std`, on the host's clock and seed. `wasm.mjs` is such a host.
#![no_std]

// Only for its allocator and panic handler: stormgate is still built without `std`.
#[cfg(target_family = "wasm")]
extern crate std;

use stormgate::{Allocate, Clock, DefaultHasher, Limiter, Quota};

#[cfg_attr(target_family = "wasm", link(wasm_import_module = "host"))]
unsafe extern "C" {
    safe fn host_nanos() -> u64;
    safe fn host_random() -> u64;
    safe fn host_report(granted: u32);
}

struct HostClock;

impl Clock for HostClock {
    fn now_nanos(&self) -> u64 {
        host_nanos()
    }
}

/// In each round one group asks 100 times, before and after a flood of other keys. Reports what
/// the group was granted.
#[unsafe(no_mangle)]
pub extern "C" fn storm(rounds: u32) {
    let limiter = Limiter::builder(Quota::per_minute(10).with_burst(20))
        .allocate(Allocate::OnFirstUse)
        .clock(HostClock)
        .hasher(DefaultHasher::with_seed([(); 4].map(|()| host_random())))
        .build()
        .expect("the default capacity is valid");
    let resend = || (0..100).filter(|_| limiter.try_take(("group", 0))).count() as u32;
    for _ in 0..rounds {
        let granted = resend();
        (0..100_000).for_each(|stranger| _ = limiter.try_take(("stranger", stranger)));
        host_report(granted + resend());
    }
}
