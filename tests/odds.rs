//! Measures G2's odds and the overload threshold, on synthetic keys and a manual clock.
//! `cargo test --test odds -- --nocapture` prints the figures.
#![cfg(feature = "ahash")]

use std::hash::Hash;
use std::time::Duration;

use stormgate::{DefaultHasher, Limiter, ManualClock, Quota};

const CAPACITY: usize = 4096;

fn limiter(quota: Quota, capacity: usize, seed: u64, clock: &ManualClock) -> Limiter<&ManualClock> {
    let mut random = fastrand::Rng::with_seed(seed);
    let hasher = DefaultHasher::with_seed([0; 4].map(|_| random.u64(..)));
    Limiter::builder(quota).capacity(capacity).clock(clock).hasher(hasher).build().unwrap()
}

/// Keys in 100,000 that are refused a token they hold, when they drain their buckets round robin.
fn falsely_refused<K: Hash>(key: impl Fn(usize) -> K) -> f64 {
    // A whole number of shards, so that none has room to spare.
    const KEYS: usize = 23 * 4000;
    const SEEDS: u64 = 50;
    let keys: Vec<K> = (0..KEYS).map(key).collect();
    let mut refused = 0;
    for seed in 0..SEEDS {
        let clock = ManualClock::new();
        let limiter = limiter(Quota::per_minute(3), KEYS, seed, &clock);
        let mut wronged = vec![false; KEYS];
        for _ in 0..3 {
            keys.iter()
                .zip(&mut wronged)
                .for_each(|(key, wronged)| *wronged |= !limiter.try_take(key));
        }
        refused += wronged.iter().filter(|wronged| **wronged).count();
    }
    refused as f64 * 1e5 / (KEYS as f64 * SEEDS as f64)
}

#[test]
fn g2_under_one_key_in_ten_thousand_is_refused_at_full_capacity() {
    let jids = falsely_refused(|number| format!("1555{number:07}@s.whatsapp.net"));
    let integers = falsely_refused(|number| number as u64);
    println!(
        "falsely refused in 100,000: {jids:.2} consecutive JIDs, {integers:.2} sequential integers"
    );
    assert!(jids < 10.0 && integers < 10.0);
}

/// The share of one-off keys refused in the second half of twenty minutes. The burst is small,
/// because a large one only puts the overload off.
fn strangers_refused(per_second: u32) -> f64 {
    let clock = ManualClock::new();
    let limiter = limiter(Quota::per_minute(10).with_burst(3), CAPACITY, 0, &clock);
    let half = per_second * 600;
    let refuses = |key: &u32| {
        clock.advance(Duration::from_secs(1) / per_second);
        !limiter.try_take(key)
    };
    (0..2 * half).filter(refuses).filter(|key| *key >= half).count() as f64 / f64::from(half)
}

#[test]
fn strangers_are_refused_only_past_the_overload_threshold() {
    let shares = [1000, 1200, 1300, 1400, 2600]
        .map(|per_second| (per_second, strangers_refused(per_second)));
    println!("new keys a second, and the share refused: {shares:.4?}");
    assert!(shares[1].1 == 0.0 && (0.4..0.6).contains(&shares[4].1));
}
