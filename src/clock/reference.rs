//! The system's clock, which the processor's counter is calibrated against.
//!
//! `Instant` links 5 KiB of error messages, an eighth of what the whole limiter may add to a
//! program. So on 64-bit Linux the clock beneath it is read directly, as quanta reads it.

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
pub(super) fn reference_clock() -> impl super::Clock {
    super::StdClock::new()
}

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
pub(super) fn reference_clock() -> impl super::Clock {
    struct Monotonic;

    impl super::Clock for Monotonic {
        /// It stands still if the call fails, and the calibration then keeps quanta's estimate.
        #[allow(unsafe_code)]
        fn now_nanos(&self) -> u64 {
            let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
            // SAFETY: the call writes only to `time`, which outlives it.
            unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
            (time.tv_sec as u64).wrapping_mul(1_000_000_000).wrapping_add(time.tv_nsec as u64)
        }
    }

    Monotonic
}

#[test]
fn it_counts_nanoseconds_as_instant_does() {
    use super::Clock;

    let (outer, reference) = (std::time::Instant::now(), reference_clock());
    let start = reference.now_nanos();
    std::thread::sleep(core::time::Duration::from_millis(5));
    let span = u128::from(reference.now_nanos() - start);
    assert!((5_000_000..=outer.elapsed().as_nanos()).contains(&span));
}
