//! From the clock to virtual time: how many tokens have been issued to each bucket so far.
//!
//! It takes two steps. `timeline` turns the clock's reading into the limiter's own time, and
//! the `segment` in force turns that into virtual time. A `retune` starts a new segment where the
//! last one ended, under a seqlock. The rules, which the code cites by number:
//!
//! - **C1.** A reader loads the sequence number, then a segment, then the number again, and keeps
//!   the segment only if the two agree.
//! - **C2.** The clock is read before the second load of the number. So no segment is followed to
//!   a time after it was replaced.
//! - **C3.** Nobody uses a time that is before the stored latest time, or after it by more than the
//!   clock's slack.
//! - **C4.** A reading is made after the words that it decodes were loaded. So it comes from their
//!   writer's segment or a later one, and by C3 is earlier than their writer's by the slack at most.
//! - **C5.** A retune's switch time is read after the retune became visible. By C2 every use of the
//!   old segment lies before that, so virtual time never steps back.
//! - **C6.** No plain word's `empty_at` is further ahead of the stored latest time than the lookahead.
//!   A write that would go further first raises the latest time and the longest backlog. Readers load
//!   the word, the backlog and the latest time in that order, so a word that seems further ahead has
//!   been idle for a whole wrap.
//! - **C7.** A retune may rewrite words before it is announced. So a word is judged only under the
//!   retune that was in force before the word was loaded.

mod backlog;
mod origins;
mod recent_burst;
mod retune;
mod segment;
mod sequence;
mod timeline;

pub(super) use backlog::LongestBacklog;
use recent_burst::SharedRecentBurst;
pub(crate) use recent_burst::{Lowered, RecentBurst};
use retune::Pending;
pub(super) use segment::widen;
use segment::{Segment, SharedSegment};
pub(super) use sequence::Sequence;
pub(super) use timeline::Stamp;
use timeline::{Moment, Timeline};

use super::gcra::{Bucket, LEAST_LOOKAHEAD};
use super::plan::{Plan, SHARED_BURST};
use super::reading::Reading;
use crate::clock::Clock;
use crate::quota::Quota;
use crate::sync::{Acquire, AtomicU64, Relaxed, Release, SeqCst, fence};

#[repr(C, align(64))]
pub(super) struct VirtualClock {
    sequence: AtomicU64,
    timeline: Timeline,
    /// The first copy of the quota, which is the one in use except during a retune.
    steady: SharedSegment,
    longest_backlog: AtomicU64,
    /// Relaxed: it is raised before a paused word is written, and loaded after one was read.
    latest_pause_end: AtomicU64,
    pending: Pending,
    recent_burst: SharedRecentBurst,
}

// All that a take reads is in the first two cache lines.
#[cfg(all(target_has_atomic = "64", not(stormgate_loom)))]
const _: () = assert!(core::mem::offset_of!(VirtualClock, pending) <= 128);

impl VirtualClock {
    pub(super) fn new(quota: Quota) -> Self {
        Self::starting_with(Segment::new(quota))
    }

    pub(super) fn for_plans(refills: bool) -> Self {
        Self::starting_with(Segment::for_plans(refills))
    }

    fn starting_with(segment: Segment) -> Self {
        let steady = SharedSegment::default();
        steady.store(segment);
        Self {
            sequence: AtomicU64::new(Sequence::first(segment.quota).0),
            timeline: Timeline::new(),
            steady,
            longest_backlog: AtomicU64::new(LongestBacklog::NONE.0),
            latest_pause_end: AtomicU64::new(0),
            pending: Pending::default(),
            recent_burst: SharedRecentBurst::default(),
        }
    }

    #[inline]
    pub(super) fn sequence(&self) -> Sequence {
        // Pairs with `publish`: the copy that this number names is complete. It is SeqCst for the
        // reason that `timeline` gives.
        Sequence(self.sequence.load(SeqCst))
    }

    #[inline(always)]
    pub(super) fn stamp(&self, clock: &(impl Clock + ?Sized)) -> Stamp {
        self.timeline.stamp(clock)
    }

    /// Reads a limited quota on a steady clock with no loop, or gives up. `sequence` is the first
    /// of C1's two loads, and `backlog` may be `NONE` if no word with a backlog is to be decoded.
    #[inline(always)]
    pub(super) fn read_steady(
        &self,
        sequence: Sequence,
        stamp: Stamp,
        backlog: LongestBacklog,
        with_quota: bool,
    ) -> Option<Reading> {
        sequence.is_steady().then_some(())?;
        let at = Moment { time: self.timeline.time_if_steady(stamp)?, lag: 0 };
        let mut reading = self.steady.load_for_a_take().read(at, backlog, sequence);
        if with_quota {
            reading.quota = self.steady.quota.load();
        }
        self.is_still(sequence).then_some(reading)
    }

    /// Whether `read_steady` would give the same reading again, so that it is good for the words
    /// that were loaded since (C4).
    #[inline(always)]
    pub(super) fn is_current(&self, reading: &Reading) -> bool {
        self.longest_backlog() == reading.longest_backlog
            && !self.timeline.has_passed(reading.time)
            && self.is_still(reading.sequence)
    }

    /// Reads in any state.
    pub(super) fn read(&self, clock: &dyn Clock) -> Reading {
        self.read_under(None, clock)
    }

    /// The same, for a key that may be under a plan.
    pub(super) fn read_under(&self, plan: Option<Plan>, clock: &dyn Clock) -> Reading {
        let stamp = self.stamp(clock);
        loop {
            let sequence = self.sequence();
            let mut backlog = self.longest_backlog();
            let Moment { mut time, mut lag } = self.observe(stamp, clock);
            let segment = if sequence.is_switching() {
                let (segment, old_slope) = self.pending_segment(sequence, clock);
                backlog = backlog.rebased(old_slope, segment.since);
                lag += segment.since.saturating_sub(time);
                time = time.max(segment.since);
                segment
            } else {
                self.steady.load()
            };
            if self.is_still(sequence) {
                let mut reading = segment.read(Moment { time, lag }, backlog, sequence);
                reading.pauses.latest_end = self.latest_pause_end.load(Relaxed);
                if let Some(plan) = plan {
                    reading.base = plan.base.min(SHARED_BURST);
                    reading.unlimited = plan.is_unlimited();
                }
                return reading;
            }
        }
    }

    /// Makes sure that every reader will decode `bucket` rightly, before it is written (C6).
    /// `false` if the reading is out of date.
    #[must_use]
    #[inline(never)]
    pub(super) fn prepare_to_write(&self, reading: &Reading, bucket: Bucket) -> bool {
        let (level, time) = (reading.base + bucket.level, reading.time);
        if let Some(pause) = bucket.pause {
            self.latest_pause_end.fetch_max(pause.end, Relaxed);
            return true;
        }
        if !reading.is_near_the_lookahead(bucket.level) {
            return true;
        }
        self.timeline.raise(time);
        let mut is_covered = level + LEAST_LOOKAHEAD >= 0;
        while !is_covered {
            let backlog = self.longest_backlog();
            is_covered = backlog.length_at(time, reading.pace.slope) + LEAST_LOOKAHEAD + level >= 0
                || self.replace_backlog(backlog, backlog.widened(-level, time));
        }
        self.is_still(reading.sequence)
    }

    /// Makes every later reading at least as late as this one, with no slack.
    pub(super) fn hold_to(&self, reading: &Reading) {
        self.timeline.raise(reading.time);
    }

    /// Whether a paused word may be left whose pause was running at the last retune, or began since.
    pub(super) fn may_have_pauses(&self, reading: &Reading) -> bool {
        reading.pauses.latest_end > self.pending.last_start()
    }

    pub(super) fn quota(&self) -> Quota {
        self.segment_in_force().quota
    }

    pub(super) fn recent_burst(&self, reading: &Reading) -> RecentBurst {
        self.recent_burst.load(reading.view)
    }

    /// For a retune, or for a caller with no other thread beside it.
    pub(super) fn remember_burst(&self, lowered: Lowered, reading: &Reading) {
        self.recent_burst.store(self.recent_burst(reading).with(lowered), reading.view);
    }

    /// Shifts virtual time by less than a step, so that `reading` would have had this fraction and
    /// the same view. Otherwise each restore would round every bucket, up or down.
    #[cfg(feature = "snapshot")]
    pub(super) fn set_fraction(&mut self, reading: &Reading, fraction: u128) {
        let mut segment = self.steady.load();
        segment.intercept =
            segment.intercept.wrapping_sub(reading.pace.fraction).wrapping_add(fraction);
        self.steady.store(segment);
    }

    /// Its slope, burst and quota are right. During a retune its intercept is not.
    fn segment_in_force(&self) -> Segment {
        loop {
            let sequence = self.sequence();
            let segment = match sequence.is_switching() {
                true => Segment::new(self.pending.quota.load()),
                false => self.steady.load(),
            };
            if self.is_still(sequence) {
                return segment;
            }
        }
    }

    fn observe(&self, stamp: Stamp, clock: &dyn Clock) -> Moment {
        self.timeline.observe(stamp, clock, &|left| {
            let backlog = LEAST_LOOKAHEAD + self.longest_backlog().as_recorded();
            self.segment_in_force().longest_leap(backlog, left)
        })
    }

    #[inline]
    pub(super) fn longest_backlog(&self) -> LongestBacklog {
        // Acquire pairs with `replace_backlog`: the time at which it was recorded is visible (C6).
        LongestBacklog(self.longest_backlog.load(Acquire))
    }

    fn replace_backlog(&self, old: LongestBacklog, new: LongestBacklog) -> bool {
        // Release pairs with `longest_backlog`.
        self.longest_backlog.compare_exchange(old.0, new.0, Release, Relaxed).is_ok()
    }

    #[inline]
    fn is_still(&self, sequence: Sequence) -> bool {
        // Pairs with the fence in `publish`: a word of a later retune brings its number along.
        fence(Acquire);
        self.sequence() == sequence
    }
}
