//! More real threads than cores, on a real clock. The bounds are worked out from the time that
//! really passed, so a slow machine cannot break them. CI also runs this under ThreadSanitizer.
#![cfg(all(feature = "quanta", feature = "ahash"))]

#[path = "stress/refusals.rs"]
mod refusals;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use stormgate::{Allocate, Clock, DefaultClock, Limiter, Quota, WaitError, WaitLimits};

const CAPACITY: usize = 256;
const HOT_KEYS: usize = 4;
const KEYS: usize = 30 * CAPACITY;
const CALLS: usize = 200_000;
/// Every retune keeps this burst and at most this rate, so G1's bound is theirs.
const BURST: u32 = 5;
const TOP_RATE: u32 = 200;
const LIMITS: WaitLimits = WaitLimits::new(Duration::from_millis(20), 2);

#[derive(Default)]
struct Seen {
    /// Each grant's key, a time before its call, and a time after it was due.
    grants: Vec<(usize, u64, u64)>,
    /// Allowed, delayed, denied, queue full and timed out.
    counts: [u64; 5],
}

fn hammer(limiter: &Limiter<&DefaultClock>, clock: &DefaultClock, seed: u64) -> Seen {
    let (mut seen, mut random) = (Seen::default(), fastrand::Rng::with_seed(seed));
    for call in 0..CALLS {
        let key = random.usize(..if call % 2 == 0 { HOT_KEYS } else { KEYS });
        let before = clock.now_nanos();
        let at_once = |granted: bool| granted.then_some(Duration::ZERO).ok_or(WaitError::Never);
        let outcome = match random.u8(..8) {
            0 => limiter.reserve(key, 1, LIMITS).map(|reservation| reservation.delay()),
            1 => at_once(limiter.decide(key, 1).is_allowed()),
            2 => at_once(limiter.try_take_batch(&[key], &mut [false]) == 1),
            _ => at_once(limiter.try_take(key)),
        };
        seen.counts[match outcome {
            Ok(delay) => usize::from(!delay.is_zero()),
            Err(WaitError::Never) => 2,
            Err(WaitError::QueueFull) => 3,
            Err(_) => 4,
        }] += 1;
        if let Ok(delay) = outcome {
            seen.grants.push((key, before, clock.now_nanos() + delay.as_nanos() as u64));
        }
    }
    seen
}

/// Checks every window that starts at a grant, for one key's grants.
fn assert_g1(grants: &[(usize, u64, u64)]) {
    for (first, &(_, start, _)) in grants.iter().enumerate() {
        let mut end = 0;
        for (earlier, &(_, _, due)) in grants[first..].iter().enumerate() {
            end = due.max(end);
            let bound =
                f64::from(BURST) + f64::from(TOP_RATE) * end.saturating_sub(start) as f64 / 1e9;
            assert!(
                (earlier + 1) as f64 <= bound + 0.01,
                "G1: {} grants, over {bound}",
                earlier + 1
            );
        }
    }
}

#[test]
fn g1_and_g6_hold_under_hot_keys_churn_and_retunes() {
    let threads = 4 * thread::available_parallelism().map_or(2, usize::from).clamp(2, 16) as u64;
    let quota = |rate| Quota::per_second(rate).with_burst(BURST);
    for allocate in [Allocate::UpFront, Allocate::OnFirstUse] {
        let (clock, done) = (DefaultClock::default(), AtomicBool::new(false));
        let limiter = Limiter::builder(quota(0))
            .capacity(CAPACITY)
            .allocate(allocate)
            .clock(&clock)
            .build()
            .unwrap();
        let retune = || {
            // Nothing refills until the table has overflowed, however slow the machine is.
            while limiter.counts().evicted_in_debt == 0 && !done.load(Relaxed) {
                thread::yield_now();
            }
            while !done.load(Relaxed) {
                [TOP_RATE / 2, TOP_RATE]
                    .map(quota)
                    .into_iter()
                    .for_each(|quota| limiter.set_quota(quota));
            }
        };
        let seen: Vec<_> = thread::scope(|scope| {
            (0..2).for_each(|_| _ = scope.spawn(retune));
            let (limiter, clock) = (&limiter, &clock);
            let workers: Vec<_> = (0..threads)
                .map(|seed| scope.spawn(move || hammer(limiter, clock, seed)))
                .collect();
            let seen = workers.into_iter().map(|worker| worker.join()).collect();
            done.store(true, Relaxed);
            seen
        });
        let seen: Vec<Seen> = seen.into_iter().map(Result::unwrap).collect();

        let stats = limiter.stats();
        let counts =
            [0, 1, 2, 3, 4].map(|index| seen.iter().map(|seen| seen.counts[index]).sum::<u64>());
        assert_eq!(
            [stats.allowed, stats.delayed, stats.denied, stats.queue_full, stats.timed_out],
            counts,
            "G6"
        );
        let mut grants: Vec<_> = seen.into_iter().flat_map(|seen| seen.grants).collect();
        grants.sort_unstable();
        grants.chunk_by(|a, b| a.0 == b.0).for_each(assert_g1);
        assert!(stats.allowed >= CAPACITY as u64 && stats.evicted_in_debt > 0, "{stats:?}");
        println!("{stats:?}");
    }
}
