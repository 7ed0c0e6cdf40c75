//! Threads whose every request is for tokens that its key holds, so that any refusal is wrong.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use stormgate::{Allocate, Clock, Limiter, ManualClock, Quota, WaitLimits, try_take_all};

const THREADS: u64 = 8;
const NO_WAIT: WaitLimits = WaitLimits::new(Duration::ZERO, 0);
const SECOND: u64 = 1_000_000_000;

/// The sum of what `work` returns on each thread.
fn on_threads(work: impl Fn(u64) -> usize + Sync) -> usize {
    thread::scope(|scope| {
        let work = &work;
        let threads: Vec<_> =
            (0..THREADS).map(|thread| scope.spawn(move || work(thread))).collect();
        threads.into_iter().map(|thread| thread.join().unwrap()).sum()
    })
}

/// Takes through one call or another, as `turn` says.
fn take(limiter: &Limiter<impl Clock>, key: (u64, u64), n: u32, turn: u64) -> bool {
    match turn % 8 {
        0 => limiter.decide(key, n).is_allowed(),
        1 => limiter.reserve(key, n, NO_WAIT).is_ok(),
        2 => try_take_all([limiter.claim(key, n)]).is_ok(),
        _ => limiter.try_take_n(key, n),
    }
}

/// At a slow rate all full buckets have equal marks, so a take that is stopped while its slot changes
/// hands finds the very word that it expects.
#[test]
fn a_stopped_take_charges_no_other_key() {
    for (capacity, keys, calls) in [(4096, 25_000, 100_000), (23, 10, 400_000)] {
        let limiter = Limiter::builder(Quota::per_day(2).with_burst(1)).capacity(capacity);
        let limiter = limiter.build().unwrap();
        let refused = on_threads(|thread| {
            let is_refused = |call: &u64| {
                // Twice running, so that one of the takes finds the key in its slot.
                let key = (thread, call / 2 % keys);
                let granted = limiter.try_take(key);
                limiter.refund(key, granted.into());
                !granted
            };
            (0..calls).filter(is_refused).count()
        });
        assert_eq!((refused, limiter.stats().keys), (0, 0), "refusals, and keys left in debt");
    }
}

#[test]
fn shared_keys_give_up_every_token_that_they_hold() {
    const CALLS: u64 = 100_000;
    const KEYS: u64 = 20;
    let burst = (THREADS * CALLS / KEYS) as u32;
    let quota = |rate| Quota::per_day(rate).with_burst(burst);
    let limiter = Limiter::builder(quota(0)).capacity(23).allocate(Allocate::OnFirstUse);
    let limiter = limiter.clock(ManualClock::new()).build().unwrap();
    let refused = on_threads(|_| {
        let is_refused = |call: &u64| {
            if call.is_multiple_of(101) {
                limiter.set_quota(quota(*call as u32 % 3));
            }
            !take(&limiter, (0, call % KEYS), 1, call / KEYS)
        };
        (0..CALLS).filter(is_refused).count()
    });
    let left: u32 = (0..KEYS).map(|key| limiter.available((0_u64, key))).sum();
    assert_eq!((refused, left), (0, 0));
}

/// Each thread moves the clock on by a whole refill, and then drains a key of its own. A thread that
/// is descheduled wakes with a reading that is hours old, which must not pass for a restart.
#[test]
fn refilled_keys_are_served_through_churn_retunes_and_stale_readings() {
    let quota = |rate| Quota::per_second(rate).with_burst(3);
    let clock = ManualClock::new();
    let limiter = Limiter::builder(quota(4)).capacity(23).clock(&clock).build().unwrap();
    let refused = on_threads(|thread| {
        let mut random = fastrand::Rng::with_seed(thread);
        let is_refused = |call: &u64| {
            if call.is_multiple_of(101) {
                limiter.set_quota(quota(random.u32(4..10)));
            }
            clock.advance(Duration::from_secs(1));
            !take(&limiter, (thread, random.u64(..12)), 3, *call)
        };
        (0..150_000).filter(is_refused).count()
    });
    assert_eq!(refused, 0, "{:?}", limiter.stats());
}

/// The time since it started in the high half, and since it last restarted in the low, in seconds.
struct Restarting(AtomicU64);

impl Clock for Restarting {
    fn now_nanos(&self) -> u64 {
        (self.0.load(SeqCst) & 0xffff_ffff) * SECOND
    }
}

/// Each life of the clock lasts 1,000 s. Time that no call saw before a restart is lost, so here a
/// few refusals are right; a frozen limiter would refuse nearly all.
#[test]
fn restarts_among_threads_neither_give_tokens_nor_freeze_refill() {
    const CALLS: u64 = 100_000;
    let clock = Restarting(AtomicU64::new(0));
    let limiter =
        Limiter::builder(Quota::per_minute(6).with_burst(1000)).clock(&clock).build().unwrap();
    let tick = |word: u64| Some((((word >> 32) + 1) << 32) | (((word & 0xffff_ffff) + 1) % 1000));
    let granted = on_threads(|_| {
        let is_granted = |call: &u64| {
            clock.0.fetch_update(SeqCst, SeqCst, tick).unwrap();
            take(&limiter, (0, 0), 1, *call)
        };
        (0..CALLS).filter(is_granted).count()
    }) as u64;
    let refilled = THREADS * CALLS / 10;
    assert!(granted <= 1000 + refilled, "G1: {granted} granted, of {refilled} refilled");
    assert!(granted >= refilled * 9 / 10, "G2: {granted} granted, of {refilled} refilled");
}
