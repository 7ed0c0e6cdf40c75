//! Changing the quota, which is the writer's side of the seqlock.
//!
//! A retune writes the new quota to the second copy and announces it. Then somebody fixes the
//! **switch time**, at which the rate changes. Last, the retune rewrites the first copy and sends
//! readers back to it.

use super::VirtualClock;
use super::backlog::LongestBacklog;
use super::recent_burst::{Lowered, RecentBurst};
use super::segment::{Segment, SharedQuota, SharedWide, widen};
use super::sequence::Sequence;
use crate::clock::Clock;
use crate::quota::Quota;
use crate::raw::gcra::LEAST_LOOKAHEAD;
use crate::raw::reading::Reading;
use crate::raw::word::tokens;
use crate::sync::{Acquire, AtomicBool, AtomicU64, Backoff, Relaxed, Release, SeqCst, fence};

const UNDECIDED: u64 = 1 << 63;

/// The second copy of the quota, which readers use while the sequence number says SWITCHING. Its
/// words are Relaxed, and the seqlock orders them as it does the first copy's.
#[derive(Default)]
pub(super) struct Pending {
    pub(super) quota: SharedQuota,
    /// When the retune began, and the virtual time then. It goes on at `old_slope` until the switch.
    start: AtomicU64,
    virtual_start: SharedWide,
    old_slope: SharedWide,
    /// Nanoseconds from `start` to the switch time. Until that is fixed it holds `UNDECIDED` plus the
    /// sequence number, so that a thread which was stopped in an earlier retune cannot fix it.
    delay: AtomicU64,
    /// Keeps retunes apart. No reader looks at it.
    locked: AtomicBool,
}

impl Pending {
    /// When the last retune began. Only for the thread that holds the lock.
    pub(super) fn last_start(&self) -> u64 {
        self.start.load(Relaxed)
    }
}

/// A retune under way. Other retunes wait until it is dropped, and nothing else does.
pub(in crate::raw) struct Retune<'a> {
    time: &'a VirtualClock,
    clock: &'a dyn Clock,
}

impl Drop for Retune<'_> {
    fn drop(&mut self) {
        // Release pairs with `begin_retune`, for a retune that a panicking clock has cut short.
        self.time.pending.locked.store(false, Release);
    }
}

impl Retune<'_> {
    /// Changes the quota. `start` is a reading that was made during this retune.
    pub(in crate::raw) fn switch_to(self, quota: Quota, start: &Reading) {
        let (time, pending) = (self.time, &self.time.pending);
        let mut virtual_start = time.steady.load_for_a_take().at(start.time);
        if start.unlimited {
            // Relaxed: published with the sequence number. Until then every bucket reads as full.
            let backlog =
                LongestBacklog(time.longest_backlog.swap(LongestBacklog::NONE.0, Relaxed));
            // Issue enough to fill every bucket, and no more: it all counts towards the wrap.
            let refill = LEAST_LOOKAHEAD + backlog.as_recorded() + tokens(quota.burst);
            virtual_start = virtual_start.wrapping_add(widen(refill));
            time.recent_burst.store(RecentBurst::default(), start.view);
        } else if tokens(quota.burst) < start.burst() {
            time.remember_burst(Lowered::just_now(start.burst()), start);
        }
        let sequence = start.sequence.announced(quota);
        pending.quota.store(quota);
        pending.start.store(start.time, Relaxed);
        pending.virtual_start.store(virtual_start);
        pending.old_slope.store(start.pace.slope);
        pending.delay.store(UNDECIDED + sequence.0, Relaxed);
        time.publish(sequence);
        self.settle();
    }

    /// Moves an announced quota, if there is one, to the first copy.
    fn settle(&self) {
        let (time, sequence) = (self.time, self.time.sequence());
        if !sequence.is_switching() {
            return;
        }
        let (segment, old_slope) = time.pending_segment(sequence, self.clock);
        // Nobody may follow the new segment back to before it began.
        time.timeline.raise(segment.since);
        let mut backlog = time.longest_backlog();
        while backlog != LongestBacklog::NONE
            && !time.replace_backlog(backlog, backlog.rebased(old_slope, segment.since))
        {
            backlog = time.longest_backlog();
        }
        time.steady.store(segment);
        time.publish(sequence.settled());
    }
}

impl VirtualClock {
    /// Waits for any other retune to end.
    pub(in crate::raw) fn begin_retune<'a>(&'a self, clock: &'a dyn Clock) -> Retune<'a> {
        let backoff = Backoff::new();
        // Acquire pairs with `Retune::drop`: the last retune's writes are visible.
        while self.pending.locked.compare_exchange(false, true, Acquire, Relaxed).is_err() {
            backoff.snooze();
        }
        let retune = Retune { time: self, clock };
        // A clock that panicked may have left the last retune announced and no more.
        retune.settle();
        retune
    }

    fn publish(&self, sequence: Sequence) {
        // Pairs with `sequence`.
        self.sequence.store(sequence.0, SeqCst);
        // As a Release fence, pairs with `is_still` for the copy that is rewritten next. SeqCst
        // also makes the store visible before this thread next reads the clock (C5).
        fence(SeqCst);
    }

    /// The announced segment, and the slope before it. Whoever comes first fixes the switch time
    /// (C5), so nobody waits for the retuning thread. It is garbage if `sequence` is out of date.
    #[cold]
    pub(super) fn pending_segment(&self, sequence: Sequence, clock: &dyn Clock) -> (Segment, u128) {
        let pending = &self.pending;
        let start = pending.start.load(Relaxed);
        let now = self.observe(self.stamp(clock), clock).time;
        let ours = now.saturating_sub(start).min(UNDECIDED - 1);
        let decided =
            pending.delay.compare_exchange(UNDECIDED + sequence.0, ours, Relaxed, Relaxed);
        let delay = decided.err().unwrap_or(ours);

        let old_slope = pending.old_slope.load();
        let at_switch =
            pending.virtual_start.load().wrapping_add(old_slope.wrapping_mul(delay.into()));
        let segment = Segment::new(pending.quota.load());
        (segment.starting(start.saturating_add(delay), at_switch), old_slope)
    }
}
