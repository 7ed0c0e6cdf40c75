//! Changing the quota: announce the new line, agree on the time of the bend, make it steady.

use super::CreditClock;
use super::line::{Line, widen};
use super::reach::Reach;
use super::version::Version;
use super::words::{SharedLine, SharedWide};
use crate::clock::Clock;
use crate::quota::Quota;
use crate::raw::mark::{MARGIN, tokens};
use crate::sync::{Acquire, AtomicBool, AtomicU64, Backoff, Relaxed, Release, SeqCst, fence};

/// In `Retune::bend` with the version, until somebody has fixed the time.
const UNDECIDED: u64 = 1 << 63;

/// The second copy of the quota, which readers use while the version says BENDING. Its words are
/// Relaxed and ordered by the version, like the steady line's.
#[derive(Default)]
pub(super) struct Retune {
    /// The new line, as if it bent at `start`.
    pub(super) line: SharedLine,
    old_slope: SharedWide,
    start: AtomicU64,
    /// Nanoseconds from `start` to the real bend.
    bend: AtomicU64,
    /// Keeps retunes apart. No reader looks at it.
    locked: AtomicBool,
}

impl Retune {
    fn lock(&self) -> Lock<'_> {
        let backoff = Backoff::new();
        // Acquire pairs with the Release in `Lock::drop`: the last retune's writes are visible.
        while self.locked.compare_exchange(false, true, Acquire, Relaxed).is_err() {
            backoff.snooze();
        }
        Lock(&self.locked)
    }
}

struct Lock<'a>(&'a AtomicBool);

impl Drop for Lock<'_> {
    fn drop(&mut self) {
        // Release pairs with `Retune::lock`, for a retune that a panicking clock ended before its fence.
        self.0.store(false, Release);
    }
}

/// An announced line, once its bend has a time.
pub(super) struct Bend {
    pub(super) line: Line,
    pub(super) old_slope: u128,
    pub(super) since: u64,
}

impl CreditClock {
    pub(crate) fn set_quota(&self, quota: Quota, clock: &dyn Clock) {
        let _lock = self.retune.lock();
        // A clock that panicked may have left the last retune unfinished.
        self.make_steady(clock);
        self.announce(quota, clock);
        self.make_steady(clock);
    }

    fn announce(&self, quota: Quota, clock: &dyn Clock) {
        let retune = &self.retune;
        let (old_version, old) = (self.version(), self.steady.load());
        let start = self.observe(self.stamp(clock), clock).time;
        let mut credit = old.credit_at(start);
        if old_version.is_unlimited() {
            // Relaxed: published with the version. Until then every bucket reads as full.
            let queue = Reach(self.reach.swap(Reach::NONE.0, Relaxed)).length_at(start, old.slope);
            // Issue enough to fill every bucket, and no more: it all counts towards the wrap.
            credit = credit.wrapping_add(widen(MARGIN + queue + tokens(quota.burst)));
        }
        let version = old_version.announced(quota);
        retune.line.store(Line::new(quota).through(start, credit), quota);
        retune.old_slope.store(old.slope);
        retune.start.store(start, Relaxed);
        retune.bend.store(UNDECIDED + version.0, Relaxed);
        self.publish(version);
    }

    #[inline(never)]
    fn make_steady(&self, clock: &dyn Clock) {
        let version = self.version();
        if version.is_bending() {
            let bend = self.bend(version, clock);
            // The line must never be followed back past its bend.
            self.timeline.raise(bend.since);
            let mut reach = self.reach();
            while reach != Reach::NONE
                && !self.replace_reach(reach, reach.bent(bend.old_slope, bend.since))
            {
                reach = self.reach();
            }
            self.steady.store(bend.line, self.retune.line.quota());
            self.publish(version.settled());
        }
    }

    fn publish(&self, version: Version) {
        // Pairs with `version`.
        self.version.store(version.0, SeqCst);
        // As a Release fence, pairs with `is_still` for the copy that is rewritten next. SeqCst
        // also makes the store visible before this thread next reads the clock (C5).
        fence(SeqCst);
    }

    /// Whoever comes first fixes the time of the bend (C5), so nobody waits for the retuning
    /// thread. The result is garbage if `version` is out of date.
    #[cold]
    pub(super) fn bend(&self, version: Version, clock: &dyn Clock) -> Bend {
        let retune = &self.retune;
        let start = retune.start.load(Relaxed);
        let now = self.observe(self.stamp(clock), clock).time;
        let ours = now.saturating_sub(start).min(UNDECIDED - 1);
        let decided = retune.bend.compare_exchange(UNDECIDED + version.0, ours, Relaxed, Relaxed);
        let since = start.saturating_add(decided.err().unwrap_or(ours));

        let (line, old_slope) = (retune.line.load(), retune.old_slope.load());
        let old = Line { slope: old_slope, ..line }.through(start, line.credit_at(start));
        Bend { line: line.through(since, old.credit_at(since)), old_slope, since }
    }
}
