//! The credit clock: how many tokens have been issued to each bucket so far.
//!
//! Its rules, which the code cites by number:
//!
//! - **C1.** A reader loads the version, then a line, then the version again, and keeps the line
//!   only if the two agree. While a retune rewrites the steady line, the version sends readers to
//!   a second copy, so none of them waits.
//! - **C2.** The clock is read before the second load of the version. So no line is followed to a
//!   time after it was replaced.
//! - **C3.** No time is used that is below the high-water mark, or more than a grain above it.
//! - **C4.** The credit is read after the marks that it is compared with. So it comes from their
//!   line or a later one, and by C3 from no more than a grain before their time.
//! - **C5.** A retune bends the line at a time read after the retune became visible. By C2 every
//!   use of the old line lies before the bend, so the credit never steps back.
//! - **C6.** No mark is further ahead of the credit at the high-water mark than [`MARGIN`] plus
//!   the reach. A write that would break this raises both first. Readers load the mark, the reach
//!   and the high-water mark in that order, so a mark outside that band is from before the wrap.

#[cfg(feature = "snapshot")]
mod fraction;
mod line;
mod origins;
mod reach;
mod retune;
mod timeline;
mod version;
mod words;

use line::Line;
pub(crate) use line::{Basis, Pace, Reading};
use reach::Reach;
use retune::Retune;
pub(crate) use timeline::Stamp;
use timeline::{Moment, SharedOrigins, Timeline};
pub(crate) use version::Version;
use words::SharedLine;

use crate::clock::Clock;
use crate::quota::Quota;
use crate::raw::mark::{Level, MARGIN};
use crate::sync::{Acquire, AtomicU64, Relaxed, Release, SeqCst, fence};

#[repr(C, align(64))]
pub(crate) struct CreditClock {
    version: AtomicU64,
    timeline: Timeline,
    steady: SharedLine,
    reach: AtomicU64,
    retune: Retune,
    origins: SharedOrigins,
}

// All that a take reads is in the first two cache lines.
#[cfg(all(target_has_atomic = "64", not(stormgate_loom)))]
const _: () = assert!(core::mem::offset_of!(CreditClock, retune) <= 128);

impl CreditClock {
    #[inline(never)]
    pub(crate) fn new(quota: Quota) -> Self {
        let steady = SharedLine::default();
        steady.store(Line::new(quota), quota);
        Self {
            version: AtomicU64::new(Version::first(quota).0),
            timeline: Timeline::default(),
            steady,
            reach: AtomicU64::new(Reach::NONE.0),
            retune: Retune::default(),
            origins: SharedOrigins::new(),
        }
    }

    /// A shortcut: `false` only means that a reading must decide.
    #[inline]
    pub(crate) fn is_unlimited(&self) -> bool {
        // Relaxed: nothing else is read on the strength of it.
        Version(self.version.load(Relaxed)).is_unlimited()
    }

    #[inline(always)]
    pub(crate) fn stamp(&self, clock: &(impl Clock + ?Sized)) -> Stamp {
        self.timeline.stamp(clock)
    }

    /// As `read_steady`, but with no band, so it is of no use for a mark ahead of the credit.
    /// `version` is the first of C1's two loads.
    #[inline(always)]
    pub(crate) fn read_for_hit(&self, version: Version, now: Stamp) -> Option<Reading> {
        version.is_plain().then_some(())?;
        let at = Moment { time: self.timeline.time_if_steady(now)?, lag: 0 };
        let reading = self.steady.load().read_with_band(at, 0, Reach::NONE, version);
        self.is_still(version).then_some(reading)
    }

    /// Reads a limited quota on a steady clock with no loop, or gives up.
    #[inline(always)]
    pub(crate) fn read_steady(&self, now: Stamp) -> Option<Reading> {
        let version = self.version();
        version.is_plain().then_some(())?;
        let reach = self.reach();
        let at = Moment { time: self.timeline.time_if_steady(now)?, lag: 0 };
        let line = self.steady.load();
        self.is_still(version).then(|| line.read(at, reach, version))
    }

    /// Whether `read_steady` would give the same reading again, so that it is good for the marks that
    /// were loaded since (C4).
    #[inline(always)]
    pub(crate) fn is_current(&self, basis: Basis) -> bool {
        self.reach() == basis.reach
            && !self.timeline.has_passed(basis.time)
            && self.is_still(basis.version)
    }

    /// Reads in any state.
    pub(crate) fn read(&self, clock: &dyn Clock) -> Reading {
        let now = self.stamp(clock);
        loop {
            let version = self.version();
            let mut reach = self.reach();
            let Moment { mut time, mut lag } = self.observe(now, clock);
            let line = if version.is_bending() {
                let bend = self.bend(version, clock);
                reach = reach.bent(bend.old_slope, bend.since);
                lag += bend.since.saturating_sub(time);
                time = time.max(bend.since);
                bend.line
            } else {
                self.steady.load()
            };
            if self.is_still(version) {
                return line.read(Moment { time, lag }, reach, version);
            }
        }
    }

    /// Makes it safe to leave a bucket at `level` (C6). `false` if the reading is out of date.
    #[must_use]
    pub(crate) fn cover(&self, reading: &Reading, level: Level) -> bool {
        if reading.covers(level) {
            return true;
        }
        let Basis { time, version, .. } = reading.basis;
        self.timeline.raise(time);
        let mut is_reached = level + MARGIN >= 0;
        while !is_reached {
            let reach = self.reach();
            is_reached = reach.length_at(time, reading.pace.slope) + MARGIN + level >= 0
                || self.replace_reach(reach, reach.widened(-level, time));
        }
        self.is_still(version)
    }

    pub(crate) fn quota(&self) -> Quota {
        loop {
            let version = self.version();
            let line = if version.is_bending() { &self.retune.line } else { &self.steady };
            let quota = line.quota();
            if self.is_still(version) {
                return quota;
            }
        }
    }

    fn observe(&self, now: Stamp, clock: &dyn Clock) -> Moment {
        let longest_leap =
            |left| Line::new(self.quota()).longest_leap(MARGIN + self.reach().longest(), left);
        self.timeline.observe(now, clock, &self.origins, &longest_leap)
    }

    #[inline]
    fn reach(&self) -> Reach {
        // Acquire pairs with `replace_reach`: the time at which it was noted is visible (C6).
        Reach(self.reach.load(Acquire))
    }

    fn replace_reach(&self, old: Reach, new: Reach) -> bool {
        // Release pairs with `reach`.
        self.reach.compare_exchange(old.0, new.0, Release, Relaxed).is_ok()
    }

    #[inline]
    pub(crate) fn version(&self) -> Version {
        // Pairs with `publish`: the line that this version names is complete. SeqCst, as the
        // timeline explains.
        Version(self.version.load(SeqCst))
    }

    #[inline]
    fn is_still(&self, version: Version) -> bool {
        // Pairs with the fence in `publish`: a word of a later retune brings its version along.
        fence(Acquire);
        self.version() == version
    }
}
