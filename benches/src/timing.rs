//! Times a run of calls, on one thread or two.

use std::hint::{black_box, spin_loop};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

#[inline]
pub fn count<K>(keys: &[&K], take: impl Fn(&K) -> bool) -> usize {
    keys.iter().filter(|key| take(black_box(key))).count()
}

/// Gives `work` the next `calls` keys of `order`, going round as needed. The instruction counts
/// are collected inside this function.
#[inline(never)]
pub fn timed<K>(
    order: &[&K],
    mut cursor: usize,
    mut calls: usize,
    work: impl Fn(&[&K]) -> usize,
) -> (usize, Duration) {
    let start = Instant::now();
    let mut passed = 0;
    while calls > 0 {
        let keys = &order[cursor..order.len().min(cursor + calls)];
        passed += work(keys);
        (cursor, calls) = (0, calls - keys.len());
    }
    (passed, start.elapsed())
}

/// The slower of two threads, which start their own clocks once both are running.
pub fn together(work: impl Fn(usize) -> Duration + Sync) -> Duration {
    let ready = AtomicUsize::new(0);
    let run = |thread| {
        // Relaxed: the count is only a starting gun.
        ready.fetch_add(1, Relaxed);
        while ready.load(Relaxed) < 2 {
            spin_loop();
        }
        work(thread)
    };
    thread::scope(|scope| {
        let other = scope.spawn(|| run(1));
        run(0).max(other.join().unwrap())
    })
}
