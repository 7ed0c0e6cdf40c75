//! The system's clock, for calibration.
//!
//! `Instant::now` brings 5 KiB of error formatting into a program that has no other use for it. So
//! on 64-bit Linux, where code size is measured, the clock under it is read directly.

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
pub(super) use linux::Reference;

#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
pub(super) use super::StdClock as Reference;

#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod linux {
    pub(in crate::clock) struct Reference;

    impl Reference {
        pub(in crate::clock) fn new() -> Self {
            Self
        }
    }

    impl crate::Clock for Reference {
        /// Stands still if the call fails, which the calibration allows for.
        #[allow(unsafe_code)]
        fn now_nanos(&self) -> u64 {
            let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
            // SAFETY: the call writes only to `time`, which outlives it.
            unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
            (time.tv_sec as u64).wrapping_mul(1_000_000_000).wrapping_add(time.tv_nsec as u64)
        }
    }
}

#[test]
fn it_counts_nanoseconds_as_instant_does() {
    use super::Clock;

    let (outer, reference) = (std::time::Instant::now(), Reference::new());
    let start = reference.now_nanos();
    std::thread::sleep(core::time::Duration::from_millis(5));
    let span = u128::from(reference.now_nanos() - start);
    assert!((5_000_000..=outer.elapsed().as_nanos()).contains(&span));
}
