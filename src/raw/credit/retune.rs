//! Changing the quota: announce the new line, agree on the time of the bend, make it steady.

use super::line::{Line, widen};
use super::words::{SharedLine, SharedWide};
use super::{BENDING, CreditClock, FLAGS, UNLIMITED, unlimited_flag};
use crate::clock::Clock;
use crate::quota::Quota;
use crate::raw::mark::{Level, tokens};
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
    /// How far ahead of the credit a mark can be. Relaxed: it guards no other data.
    longest_queue: AtomicU64,
    /// Keeps retunes apart. No reader looks at it.
    locked: AtomicBool,
}

impl Retune {
    fn lock(&self) -> Turn<'_> {
        let backoff = Backoff::new();
        // Acquire pairs with the Release in `Turn::drop`: the last retune's writes are visible.
        while self.locked.compare_exchange(false, true, Acquire, Relaxed).is_err() {
            backoff.snooze();
        }
        Turn(&self.locked)
    }
}

struct Turn<'a>(&'a AtomicBool);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        // Release pairs with `Retune::lock`, for a turn that a panicking clock ended before its fence.
        self.0.store(false, Release);
    }
}

impl CreditClock {
    pub(crate) fn set_quota(&self, quota: Quota, clock: &dyn Clock) {
        let _turn = self.retune.lock();
        // A clock that panicked may have left the last retune unfinished.
        self.make_steady(clock);
        self.announce(quota, clock);
        self.make_steady(clock);
    }

    /// Records that a reservation has put a mark `length` ahead of the credit.
    pub(crate) fn note_queue(&self, length: Level) {
        if length > self.retune.longest_queue.load(Relaxed) as Level {
            self.retune.longest_queue.fetch_max(length as u64, Relaxed);
        }
    }

    fn announce(&self, quota: Quota, clock: &dyn Clock) {
        let retune = &self.retune;
        // Relaxed: only the holder of the lock writes the version.
        let old_version = self.version.load(Relaxed);
        let old = self.steady.load();
        let start = self.observe(clock.now_nanos());
        let mut credit = old.credit_at(start);
        if old_version & UNLIMITED != 0 {
            // Issue enough to fill every bucket, and no more: it all counts towards the wrap.
            let queue = retune.longest_queue.swap(0, Relaxed) as Level;
            credit = credit.wrapping_add(widen(queue + tokens(quota.burst)));
        }
        let version = (old_version | FLAGS) + 1 + BENDING + unlimited_flag(quota);
        retune.line.store(Line::new(quota).through(start, credit), quota);
        retune.old_slope.store(old.slope);
        retune.start.store(start, Relaxed);
        retune.bend.store(UNDECIDED + version, Relaxed);
        self.publish(version);
    }

    fn make_steady(&self, clock: &dyn Clock) {
        // Relaxed: only the holder of the lock writes the version.
        let version = self.version.load(Relaxed);
        if version & BENDING != 0 {
            let (line, since) = self.bend(version, clock);
            // Relaxed: published with the line, which must never be followed back past its bend.
            self.high_water.fetch_max(since, Relaxed);
            self.steady.store(line, self.retune.line.quota());
            self.publish(version - BENDING);
        }
    }

    fn publish(&self, version: u64) {
        // Release pairs with `begin_read`.
        self.version.store(version, Release);
        // As a Release fence, pairs with `end_read` for the copy that is rewritten next. SeqCst
        // also makes the store visible before this thread next reads the clock (C5).
        fence(SeqCst);
    }

    /// The announced line and the time of its bend. Whoever comes first fixes that time (C5), so
    /// nobody waits for the retuning thread. The result is garbage if `version` is out of date.
    #[cold]
    pub(super) fn bend(&self, version: u64, clock: &dyn Clock) -> (Line, u64) {
        let retune = &self.retune;
        let start = retune.start.load(Relaxed);
        let ours = self.observe(clock.now_nanos()).saturating_sub(start).min(UNDECIDED - 1);
        let decided = retune.bend.compare_exchange(UNDECIDED + version, ours, Relaxed, Relaxed);
        let elapsed = decided.err().unwrap_or(ours);

        let line = retune.line.load();
        let old =
            Line { slope: retune.old_slope.load(), ..line }.through(start, line.credit_at(start));
        let since = start.saturating_add(elapsed);
        (line.through(since, old.credit_at(since)), since)
    }
}
