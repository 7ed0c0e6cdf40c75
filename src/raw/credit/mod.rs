//! The credit clock: how many tokens have been issued to each bucket so far.
//!
//! Its rules, which the code cites by number:
//!
//! - **C1.** A reader loads the version, then a line, then the version again, and keeps the line
//!   only if the two agree. While a retune rewrites the steady line, the version sends readers to
//!   a second copy, so none of them waits.
//! - **C2.** The clock is read before the second load of the version. So no line is followed to a
//!   time after it was replaced.
//! - **C3.** No time is used that is below the high-water mark, or more than a [`GRAIN`] above it.
//! - **C4.** The credit is read after the marks that it is compared with. So it comes from their
//!   line or a later one, and by C3 from no more than a grain before their time.
//! - **C5.** A retune bends the line at a time read after the retune became visible. By C2 every
//!   use of the old line lies before the bend, so the credit never steps back.

#[cfg(feature = "snapshot")]
mod fraction;
mod line;
mod retune;
mod words;

use line::Line;
pub(crate) use line::{Pace, Reading};
use retune::Retune;
use words::SharedLine;

use crate::clock::Clock;
use crate::quota::Quota;
use crate::sync::{Acquire, AtomicU64, Relaxed, Release, fence};

/// How many nanoseconds the high-water mark may trail the clock. It is written this seldom so
/// that its cache line stays shared.
const GRAIN: u64 = 1 << 16;

/// The version's flags; the bits above them count retunes.
const BENDING: u64 = 1;
const UNLIMITED: u64 = 2;
const FLAGS: u64 = BENDING + UNLIMITED;

/// What a take reads comes first, in one cache line.
#[repr(C, align(64))]
pub(crate) struct CreditClock {
    version: AtomicU64,
    high_water: AtomicU64,
    steady: SharedLine,
    retune: Retune,
}

impl CreditClock {
    pub(crate) fn new(quota: Quota) -> Self {
        let steady = SharedLine::default();
        steady.store(Line::new(quota), quota);
        let version = AtomicU64::new(unlimited_flag(quota));
        Self { version, high_water: AtomicU64::new(0), steady, retune: Retune::default() }
    }

    /// A shortcut: `false` only means that a reading must decide.
    #[inline]
    pub(crate) fn is_unlimited(&self) -> bool {
        // Relaxed: nothing else is read on the strength of it.
        self.version.load(Relaxed) & UNLIMITED != 0
    }

    /// How many retunes have been announced.
    pub(crate) fn retunes(&self) -> u64 {
        // Relaxed: it is at least as late as this thread's last reading, which is all that counts.
        self.version.load(Relaxed) / (FLAGS + 1)
    }

    /// Reads a limited quota with no loop and no write, or gives up.
    #[inline]
    pub(crate) fn read_steady(&self, now: u64) -> Option<Reading> {
        let version = self.begin_read();
        let high_water = self.high_water.load(Relaxed);
        if version & FLAGS != 0 || now.checked_sub(high_water).is_none_or(|lead| lead > GRAIN) {
            return None;
        }
        let line = self.steady.load();
        self.end_read(version).then(|| line.read(now, 0, false))
    }

    /// Reads in any state. `now` must have been read from `clock` already (C2).
    pub(crate) fn read(&self, now: u64, clock: &dyn Clock) -> Reading {
        loop {
            let version = self.begin_read();
            let time = self.observe(now);
            let (line, since) = if version & BENDING == 0 {
                (self.steady.load(), 0)
            } else {
                self.bend(version, clock)
            };
            if self.end_read(version) {
                let time = time.max(since);
                return line.read(time, time - now, version & UNLIMITED != 0);
            }
        }
    }

    pub(crate) fn quota(&self) -> Quota {
        loop {
            let version = self.begin_read();
            let line = if version & BENDING == 0 { &self.steady } else { &self.retune.line };
            let quota = line.quota();
            if self.end_read(version) {
                return quota;
            }
        }
    }

    /// The time to use for a clock that read `now` (C3).
    #[inline]
    fn observe(&self, now: u64) -> u64 {
        // Relaxed: ordered by the fence in `end_read`, like a line's words.
        let high_water = self.high_water.load(Relaxed);
        if now.saturating_sub(high_water) > GRAIN {
            // Release pairs with that fence: whoever uses this time sees each retune before it (C2).
            self.high_water.fetch_max(now, Release);
        }
        now.max(high_water)
    }

    #[inline]
    fn begin_read(&self) -> u64 {
        // Acquire pairs with `publish`: the line that this version names is complete.
        self.version.load(Acquire)
    }

    #[inline]
    fn end_read(&self, version: u64) -> bool {
        // Pairs with the fence in `publish`: a word of a later retune brings its version along.
        fence(Acquire);
        self.version.load(Relaxed) == version
    }
}

fn unlimited_flag(quota: Quota) -> u64 {
    if quota.is_unlimited() { UNLIMITED } else { 0 }
}
