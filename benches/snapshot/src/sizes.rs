//! Time and memory at three sizes, beside the time that it took to put the keys in debt.

use std::time::Duration;

use peak_alloc::PeakAlloc;
use stormgate::{DefaultClock, Limiter, Quota, StableHasher};

use crate::{medians, timed};

#[global_allocator]
static HEAP: PeakAlloc = PeakAlloc;

const WALL: Duration = Duration::from_secs(1_800_000_000);

type Life = Limiter<DefaultClock, StableHasher>;

pub fn print_table() {
    println!(
        "| Keys in debt | A first take each, ms | `snapshot`, ms | `restore`, ms | `save`, ms \
         | `load`, ms | Bytes a key | Peak heap a key, bytes |"
    );
    println!("|--:|--:|--:|--:|--:|--:|--:|--:|");
    for (name, keys, rounds) in
        [("100,000", 100_000, 15), ("1M", 1_000_000, 5), ("10M", 10_000_000, 3)]
    {
        let rounds: Vec<_> = (0..rounds).map(|_| round(keys)).collect();
        let [times @ .., bytes, peak] = medians(&rounds);
        let times = times.map(|seconds| format!("{:.1}", seconds * 1e3)).join(" | ");
        println!("| {name} | {times} | {bytes:.1} | {peak:.0} |");
    }
}

fn round(keys: u64) -> [f64; 7] {
    let start = || {
        let builder = Limiter::builder(Quota::per_day(2)).capacity(keys as usize);
        builder.hasher(StableHasher::new([7; 16])).build().unwrap()
    };
    let check = |limiter: Life| {
        assert!(limiter.stats().keys > keys - keys / 1000);
        assert!((0..keys).step_by(97).all(|key| limiter.available(key) <= 1));
    };
    let before = start();
    let (granted, fill) = timed(|| (0..keys).filter(|key| before.try_take(key)).count());
    assert!(granted as u64 > keys - keys / 1000);

    HEAP.reset_peak_usage();
    let held = HEAP.current_usage();
    let (bytes, snapshot) = timed(|| before.snapshot(WALL));
    let peak = HEAP.peak_usage() - held;
    let mut after = start();
    let ((), restore) = timed(|| after.restore(&bytes, WALL).unwrap());
    check(after);

    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("budgets");
    let ((), save) = timed(|| before.save(&path).unwrap());
    let mut after = start();
    let (_, load) = timed(|| after.load(&path).unwrap());
    check(after);

    let a_key = |bytes: usize| bytes as f64 / keys as f64;
    [fill, snapshot, restore, save, load, a_key(bytes.len()), a_key(peak)]
}
