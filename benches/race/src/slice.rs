//! A slice: a short run of calls that asserts its outcomes and returns its time.

use std::hint::{black_box, spin_loop};
use std::ops::RangeInclusive;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::thread;
use std::time::{Duration, Instant};

/// The calls that each thread makes in a slice.
pub const CALLS: usize = 1 << 13;

/// How many of a slice's calls must pass.
pub type Passes = RangeInclusive<usize>;
pub const ALL: Passes = CALLS..=CALLS;
pub const NONE: Passes = 0..=0;
pub const FEW: Passes = 0..=CALLS / 20;

pub type Slice = Box<dyn FnMut() -> Duration>;

pub struct Row {
    pub name: &'static str,
    pub threads: usize,
    /// Builds a limiter with a new seed, and brings it to the state that the row is about.
    pub prepare: fn() -> Slice,
}

/// Calls `take` on each key in turn, going round as needed.
pub fn each<K>(keys: &'static [K], passes: Passes, take: impl Fn(&K) -> bool + 'static) -> Slice {
    in_bulk(keys, passes, move |keys| count(keys, &take))
}

/// Gives `work` a slice's keys at once. It returns how many passed.
pub fn in_bulk<K>(
    keys: &'static [K],
    passes: Passes,
    work: impl Fn(&[K]) -> usize + 'static,
) -> Slice {
    let mut slices = keys.chunks_exact(CALLS).cycle();
    Box::new(move || timed(slices.next().expect("a slice of keys"), &passes, &work))
}

/// The slower of two threads, which start their own timers once both are running.
pub fn on_two_threads<K: Sync>(
    keys: [&'static [K]; 2],
    passes: Passes,
    take: impl Fn(&K) -> bool + Sync + 'static,
) -> Slice {
    Box::new(move || {
        let ready = AtomicUsize::new(0);
        let run = |keys| {
            // Relaxed: the count is only a starting gun.
            ready.fetch_add(1, Relaxed);
            while ready.load(Relaxed) < 2 {
                spin_loop();
            }
            timed(keys, &passes, |keys| count(keys, &take))
        };
        thread::scope(|scope| {
            let other = scope.spawn(|| run(keys[1]));
            run(keys[0]).max(other.join().unwrap())
        })
    })
}

#[inline(always)]
fn count<K>(keys: &[K], take: impl Fn(&K) -> bool) -> usize {
    keys.iter().filter(|key| take(black_box(key))).count()
}

/// Instructions are counted inside this function.
#[inline(never)]
fn timed<K>(keys: &[K], passes: &Passes, work: impl Fn(&[K]) -> usize) -> Duration {
    let start = Instant::now();
    let passed = work(keys);
    let time = start.elapsed();
    assert!(passes.contains(&passed), "{passed} calls passed, outside {passes:?}");
    time
}
