//! The limiter's own time, which never steps back, whatever its clock does.
//!
//! It is the clock's reading plus an offset. Both words here are SeqCst, and pair with the version:
//! a take raises the high-water mark and then loads the version, and a retune does the opposite, so
//! one of them sees the other (C5).

use super::origins::{Jump, LEAP, Origins, REMEMBERED, STEP_BACK, Trail};
use crate::clock::Clock;
use crate::raw::layout::rolled;
use crate::sync::{AtomicU64, Relaxed, SeqCst};

/// How many nanoseconds the high-water mark may trail the clock. It is written this seldom so
/// that its cache line stays shared.
pub(super) const GRAIN: u64 = 1 << 16;
/// Past this time, 146 years in, a leap gains no more than it takes to fill every bucket. So wild
/// readings cannot use up the time that is left.
const LATE: u64 = 1 << 62;
/// The high-water mark stops here, so that no sum overflows.
pub(super) const END: u64 = u64::MAX - (1 << 36);

/// A reading of the clock, and the offset that was in force before it was taken. A stopped thread's
/// reading, with a later offset, would look like a leap.
#[derive(Clone, Copy)]
pub(crate) struct Stamp {
    offset: u64,
    reading: u64,
}

/// The limiter's time for a stamp.
#[derive(Clone, Copy)]
pub(super) struct Moment {
    pub(super) time: u64,
    /// How far the clock is behind that time.
    pub(super) lag: u64,
}

#[derive(Default)]
#[repr(C)]
pub(super) struct Timeline {
    high_water: AtomicU64,
    offset: AtomicU64,
}

impl Timeline {
    #[inline(always)]
    pub(super) fn stamp(&self, clock: &(impl Clock + ?Sized)) -> Stamp {
        let offset = self.offset.load(SeqCst);
        Stamp { offset, reading: clock.now_nanos() }
    }

    /// The time, for a clock that has simply gone on (C3). It has no loop.
    #[inline(always)]
    pub(super) fn time_if_steady(&self, now: Stamp) -> Option<u64> {
        let high_water = self.high_water.load(SeqCst);
        let lead = now.reading.checked_sub(high_water.wrapping_sub(now.offset))?;
        let time = now.reading.wrapping_add(now.offset);
        let raise = || self.high_water.compare_exchange(high_water, time, SeqCst, Relaxed).is_ok();
        (lead <= GRAIN || (lead < LEAP && high_water < END - LEAP && raise())).then_some(time)
    }

    /// The time, for any clock (C3). `longest_leap` is asked only about a leap into late times.
    pub(super) fn observe(
        &self,
        now: Stamp,
        clock: &dyn Clock,
        past: &SharedOrigins,
        longest_leap: &impl Fn(u64) -> u64,
    ) -> Moment {
        let mut moment = self.near(self.high_water.load(SeqCst), now);
        loop {
            if let Some(moment) = moment {
                return moment;
            }
            // A jump is believed only of a reading that is later than the words that it is
            // compared with. An older one may be a stopped thread's.
            let (offset, high_water) = (self.offset.load(SeqCst), self.high_water.load(SeqCst));
            let reading = clock.now_nanos();
            moment = self.near(high_water, Stamp { offset, reading }).or_else(|| {
                let time = self.follow(Jump { high_water, offset, reading }, past, longest_leap)?;
                Some(Moment { time, lag: 0 })
            });
        }
    }

    #[inline(always)]
    pub(super) fn has_passed(&self, time: u64) -> bool {
        self.high_water.load(SeqCst) > time
    }

    /// Makes every later reader use `time` or a later one.
    pub(super) fn raise(&self, time: u64) {
        self.high_water.fetch_max(time.min(END), SeqCst);
    }

    /// `None` if the reading is a jump.
    #[inline]
    fn near(&self, high_water: u64, now: Stamp) -> Option<Moment> {
        let stood = high_water.wrapping_sub(now.offset);
        let (lag, lead) = (stood.saturating_sub(now.reading), now.reading.saturating_sub(stood));
        (lag < STEP_BACK && lead < LEAP).then(|| {
            let time = (high_water + lead).min(END);
            if lead > GRAIN {
                self.raise(time);
            }
            Moment { time, lag }
        })
    }

    /// Moves to the jump's origin, and gives the time there. `None` if another thread came first.
    fn follow(
        &self,
        jump: Jump,
        past: &SharedOrigins,
        longest_leap: &impl Fn(u64) -> u64,
    ) -> Option<u64> {
        let Jump { high_water, offset, reading } = jump;
        let origins = past.load();
        (self.offset.load(SeqCst) == offset).then_some(())?;
        let swap =
            |word: &AtomicU64, old, new| word.compare_exchange(old, new, SeqCst, Relaxed).ok();

        if reading < high_water.wrapping_sub(offset) {
            // Remembered first, or a return might come before the memory of it.
            past.replace(origins, origins.after_step_back(jump))?;
            swap(&self.offset, offset, high_water.wrapping_sub(reading))?;
            return Some(high_water);
        }
        let (later, mut gain) = origins.after_leap(jump);
        if high_water.saturating_add(gain) > LATE {
            gain = gain.min(longest_leap(END - high_water));
        }
        let time = high_water + gain;
        match time.wrapping_sub(reading) {
            same if same == offset => swap(&self.high_water, high_water, time)?,
            moved => swap(&self.offset, offset, moved)?,
        };
        self.raise(time);
        // Only the thread that won counts the leap. If it is too late for that, so be it.
        past.replace(origins, later);
        Some(time)
    }
}

const WORDS: usize = REMEMBERED + 2;

/// [`Origins`] in atomic words. Relaxed: the offset is written after them and loaded before.
pub(super) struct SharedOrigins([AtomicU64; WORDS]);

impl SharedOrigins {
    pub(super) fn new() -> Self {
        Self(words(Origins::NEW).map(AtomicU64::new))
    }

    fn load(&self) -> Origins {
        let [left @ .., trail, climb] = self.0.each_ref().map(|word| word.load(Relaxed));
        Origins { left, trail: Trail::from_word(trail), climb }
    }

    /// By CAS, so that a stopped thread does not write over what was learnt since.
    #[inline(never)]
    fn replace(&self, old: Origins, new: Origins) -> Option<()> {
        let (old, new) = (words(old), words(new));
        for (word, (old, new)) in rolled(&self.0).zip(old.iter().zip(&new)) {
            if old != new {
                word.compare_exchange(*old, *new, Relaxed, Relaxed).ok()?;
            }
        }
        Some(())
    }
}

fn words(origins: Origins) -> [u64; WORDS] {
    let [first, second, third] = origins.left;
    [first, second, third, origins.trail.word(), origins.climb]
}
