//! How long a tick of the processor's counter lasts, by the system's clock.
//!
//! quanta's estimate is off by tens of parts in a million, either way. A fast clock loosens G1 by
//! that share, and under a slow one a caller who sleeps for a quoted wait is refused again. So the
//! tick is measured over a longer span, and what doubt remains is put on the fast side.

use core::time::Duration;

use super::Clock;
use super::reference::reference_clock;
use crate::sync::{AtomicU64, Relaxed};

/// One nanosecond a tick, in 32.32 fixed point like every length of a tick here.
const NANOSECOND: u64 = 1 << 32;
/// A sample's doubt is how many ticks it took. The span between two samples is this many times as
/// long, so the measurement is off by under 8 parts in a million.
const SPAN_PER_DOUBT: u64 = 1 << 18;
const LONGEST_SPAN_NANOS: u64 = 200_000_000;

/// The system's clock reached `nanos` while the counter was between `earliest` and `latest`.
#[derive(Clone, Copy)]
struct Sample {
    earliest: u64,
    nanos: u64,
    latest: u64,
}

/// Measured once, so that all the clocks of a process agree.
pub(super) fn nanos_per_tick(counter: &quanta::Clock) -> u64 {
    // Relaxed throughout: the value publishes nothing but itself.
    static MEASURED: AtomicU64 = AtomicU64::new(0);
    let estimate = counter.delta_as_nanos(0, 1 << 32);
    // Where there is no counter, as on wasm, quanta reads the system's clock itself.
    if estimate == NANOSECOND {
        return estimate;
    }
    if MEASURED.load(Relaxed) == 0 {
        let measured = measure(estimate, || counter.raw(), &reference_clock(), std::thread::sleep);
        _ = MEASURED.compare_exchange(0, measured.unwrap_or(estimate), Relaxed, Relaxed);
    }
    MEASURED.load(Relaxed)
}

/// The longest that a tick can be. `None` if either clock stood still or jumped, or the process
/// was stopped for seconds.
fn measure(
    estimate: u64,
    ticks: impl Fn() -> u64,
    system: &impl Clock,
    sleep: impl Fn(Duration),
) -> Option<u64> {
    let first = Sample::best(&ticks, system)?;
    let doubt_nanos = first.doubt().saturating_mul(estimate) >> 32;
    let least_span = (doubt_nanos * SPAN_PER_DOUBT).min(LONGEST_SPAN_NANOS);
    sleep(Duration::from_nanos(least_span));
    let last = Sample::best(&ticks, system)?;

    let fewest_ticks = last.earliest.checked_sub(first.latest)?;
    let span = last.nanos.checked_sub(first.nanos)?.checked_mul(NANOSECOND)?;
    let longest = span.checked_div(fewest_ticks)? + 1;
    (longest.abs_diff(estimate) < estimate / 1024).then_some(longest)
}

impl Sample {
    /// The tightest of many, since any one may be interrupted.
    fn best(ticks: &impl Fn() -> u64, system: &impl Clock) -> Option<Self> {
        let mut best = None::<Self>;
        for _ in 0..256 {
            let (earliest, before) = (ticks(), system.now_nanos());
            let sample = Self { earliest, nanos: system.now_nanos(), latest: ticks() };
            // Only a reading that has just changed is exact, on a clock that moves in steps.
            if sample.nanos != before && best.is_none_or(|best| sample.doubt() < best.doubt()) {
                best = Some(sample);
            }
        }
        best
    }

    fn doubt(&self) -> u64 {
        self.latest.wrapping_sub(self.earliest)
    }
}

#[cfg(test)]
mod tests {
    use core::cell::Cell;

    use super::*;

    /// A 2.5 GHz counter, and a system clock that moves in steps and takes a while to read.
    struct Machine {
        nanos: Cell<u64>,
        step: u64,
        read_nanos: u64,
    }

    const TICK: u64 = NANOSECOND * 2 / 5;

    impl Clock for Machine {
        fn now_nanos(&self) -> u64 {
            let now = self.nanos.replace(self.nanos.get() + self.read_nanos);
            now - now % self.step
        }
    }

    /// The tick, and how long it took to measure. The counter gains `jump` after 3 ms.
    fn measured(estimate: u64, step: u64, read_nanos: u64, jump: i64) -> (Option<u64>, u64) {
        let machine = Machine { nanos: Cell::new(0), step, read_nanos };
        let origin = |nanos| (1_u64 << 50).wrapping_add_signed(jump * i64::from(nanos > 3_000_000));
        let ticks = || origin(machine.nanos.get()) + machine.nanos.get() * 5 / 2;
        let sleep =
            |span: Duration| machine.nanos.set(machine.nanos.get() + span.as_nanos() as u64);
        (measure(estimate, ticks, &machine, sleep), machine.nanos.get())
    }

    #[test]
    fn the_clock_is_never_slow_and_under_eight_in_a_million_fast() {
        for estimate in [TICK - TICK / 10_000, TICK + TICK / 10_000] {
            for (step, read_nanos) in [(1, 20), (1, 300), (41, 13), (100, 23), (1000, 31)] {
                let tick = measured(estimate, step, read_nanos, 0).0.unwrap();
                assert!((TICK + 1..TICK + TICK / 125_000).contains(&tick), "{step} {read_nanos}");
            }
        }
    }

    #[test]
    fn a_slow_system_clock_does_not_stretch_the_start() {
        let (tick, took) = measured(TICK, 1, 5000, 0);
        assert!(tick.is_some_and(|tick| tick > TICK) && took < 210_000_000);
    }

    #[test]
    fn a_jump_or_a_standstill_gives_no_measurement() {
        for (step, jump) in [(1, 1 << 20), (1, -(1 << 20)), (1, -(1 << 40)), (u64::MAX, 0)] {
            assert_eq!(measured(TICK, step, 20, jump).0, None);
        }
    }
}
