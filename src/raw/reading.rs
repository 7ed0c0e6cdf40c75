//! One whole quota and its virtual time at one instant (G5). Nothing here is atomic.

use core::time::Duration;

use super::gcra::{Bucket, LEAST_LOOKAHEAD, MAX_BACKLOG, View};
use super::plan::{LARGEST_PLAN, SHARED_BURST};
use super::time::{LongestBacklog, Sequence, widen};
use super::word::{Level, STEP, Word};
use crate::quota::Quota;

#[derive(Clone, Copy)]
pub(crate) struct Reading {
    /// Of the engine's own bucket. A [`Bucket`]'s level is counted from `base` in it.
    pub(super) view: View,
    /// Zero, except under a plan.
    pub(super) base: Level,
    pub(super) unlimited: bool,
    pub(super) pace: Pace,
    /// The most by which a bucket can look short because its last writer read a later time.
    pub(super) slack: Level,
    /// These three tell whether the reading is out of date.
    pub(crate) time: u64,
    pub(super) sequence: Sequence,
    pub(super) longest_backlog: LongestBacklog,
    /// The quick paths leave this out, because they decode no pause and each load costs them time.
    pub(super) pauses: PauseContext,
    /// The quick paths load this only for a caller that reports it.
    pub(super) quota: Quota,
}

/// What it takes to decode a paused word. See [`super::pause`].
#[derive(Clone, Copy, Default)]
pub(super) struct PauseContext {
    /// When the present rate began.
    pub(super) rate_since: u64,
    /// No pause ends after this.
    pub(super) latest_end: u64,
}

/// A point in virtual time. Positions wrap, so only a reading can put two in order.
#[cfg(feature = "std")]
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Position(u64);

#[cfg(feature = "std")]
impl Position {
    pub(crate) fn plus(self, amount: Level) -> Self {
        Self(self.0.wrapping_add_signed(amount))
    }
}

impl Reading {
    #[inline]
    pub(super) fn has_plans(&self) -> bool {
        self.view.burst() == SHARED_BURST
    }

    #[inline]
    pub(crate) fn is_unlimited(&self) -> bool {
        self.unlimited
    }

    #[inline]
    pub(crate) fn burst(&self) -> Level {
        self.view.burst() - self.base
    }

    /// Whether a bucket at `level` could lie beyond the least lookahead, for a thread whose time is
    /// earlier by the slack (C6).
    #[inline(always)]
    pub(super) fn is_near_the_lookahead(&self, level: Level) -> bool {
        self.base + level + LEAST_LOOKAHEAD < self.slack
    }

    /// How far below zero a level may go.
    pub(crate) fn max_backlog(&self) -> Level {
        if self.has_plans() { LARGEST_PLAN } else { MAX_BACKLOG }
    }

    /// Decodes a word that was loaded before this reading was made (C4).
    #[inline(never)]
    pub(super) fn bucket(&self, word: Word) -> Bucket {
        let bucket = match () {
            () if self.unlimited => return Bucket::at(self.burst()),
            () if word.is_held() => self.held_bucket(word),
            () => Bucket::at(self.view.level(word) - self.base),
        };
        // A plan's bucket goes below zero only as a held word, so a plain one that seems to has
        // been idle for a whole wrap.
        let has_wrapped = self.base != 0 && !word.is_held() && bucket.level < -self.slack;
        let level = if has_wrapped { self.burst() } else { bucket.level.min(self.burst()) };
        Bucket { level, denied: word.is_denied(), ..bucket }
    }

    #[inline(never)]
    pub(super) fn word(&self, bucket: Bucket) -> Word {
        let empty_at = self.view.empty_at(self.base + bucket.level);
        let word = match bucket.pause {
            Some(pause) => Word::paused(pause, bucket.backlog()),
            None if self.has_plans() && bucket.level < 0 => Word::held(empty_at),
            None => Word(empty_at),
        };
        word.with_denied(bucket.denied)
    }

    /// A bucket's level, not clamped to the burst.
    #[inline]
    pub(super) fn unclamped_level(&self, word: Word) -> Level {
        if word.is_held() {
            return self.held_bucket(word).level;
        }
        self.view.age(word).min(1 << 62) as Level - self.view.age_holding(self.base) as Level
    }

    /// A paused key's level is not clamped to the burst. A plan's is.
    fn held_bucket(&self, word: Word) -> Bucket {
        if self.has_plans() {
            Bucket::at(self.view.level(Word(word.payload())) - self.base)
        } else {
            self.paused_bucket(word)
        }
    }

    /// A held word's bucket, as `held_bucket` gives it, if nothing holds it any more.
    pub(super) fn lapsed(&self, word: Word) -> Option<Bucket> {
        // An unlimited quota ends every pause.
        let bucket = if self.unlimited { Bucket::at(0) } else { self.held_bucket(word) };
        let has_lapsed = match (self.has_plans(), self.base) {
            (false, _) => bucket.pause.is_none(),
            // Without its plan, a bucket is known to be back above zero only once it is full.
            (true, 0) => bucket.level == self.burst(),
            (true, _) => bucket.level >= 0,
        };
        has_lapsed.then_some(Bucket { denied: word.is_denied(), ..bucket })
    }

    /// The bucket less `cost`. A grant that finds it full ends its run of denials.
    #[inline]
    pub(crate) fn spend(&self, bucket: Bucket, cost: Level) -> Bucket {
        let denied = bucket.denied && bucket.level < self.burst();
        Bucket { level: bucket.level - cost, denied, ..bucket }
    }

    /// Where a bucket at `level` is empty.
    #[cfg(feature = "std")]
    pub(crate) fn position(&self, level: Level) -> Position {
        Position(self.view.empty_at(self.base + level))
    }

    /// The level of a bucket that is empty at `position`, not clamped to the burst.
    #[cfg(feature = "std")]
    pub(crate) fn level_at(&self, position: Position) -> Level {
        // No backlog or pause is this deep, so such a position was passed most of a wrap ago.
        const DEEPEST: Level = -(super::word::TOKEN << 37);
        const LONG_AGO: Level = 1 << 62;
        let level = self.view.now().wrapping_sub(position.0) as Level;
        (if level < DEEPEST { LONG_AGO } else { level.min(LONG_AGO) }) - self.base
    }

    /// Rounded up, so that a take after it passes. `None` is never.
    pub(crate) fn time_to_gain(&self, amount: Level) -> Option<Duration> {
        self.pace.time_to_gain(amount)
    }

    /// What a bucket gains in `span`, rounded up to a step, or `Level::MAX`.
    pub(crate) fn refill(&self, span: Duration) -> Level {
        let gain = self.pace.slope.saturating_mul(span.as_nanos());
        Level::try_from(gain.div_ceil(widen(STEP)) * STEP as u128).unwrap_or(Level::MAX)
    }
}

/// How fast virtual time grows from one instant on. It is packed to keep a `Decision` small.
#[derive(Clone, Copy)]
#[repr(Rust, packed(8))]
pub(super) struct Pace {
    /// The part of virtual time that is finer than a step.
    pub(super) fraction: u128,
    /// Virtual time per nanosecond.
    pub(super) slope: u128,
    /// How many nanoseconds the clock is behind that instant, after a step back.
    pub(super) lag: u64,
}

impl Pace {
    pub(super) const STILL: Self = Self { fraction: 0, slope: 0, lag: 0 };
    /// For a key that lacks a slot and not tokens: any amount takes 10 ms.
    pub(super) const SOON: Self = Self { fraction: 0, slope: u128::MAX, lag: 9_999_999 };

    pub(super) fn time_to_gain(self, amount: Level) -> Option<Duration> {
        const SECOND: u128 = 1_000_000_000;
        if amount <= 0 {
            return Some(Duration::ZERO);
        }
        let gain = (self.slope != 0).then(|| widen(amount).saturating_sub(self.fraction))?;
        let nanos = gain.div_ceil(self.slope) + u128::from(self.lag);
        if let Ok(nanos) = u64::try_from(nanos) {
            return Some(Duration::from_nanos(nanos));
        }
        let seconds = u64::try_from(nanos / SECOND);
        Some(seconds.map_or(Duration::MAX, |secs| Duration::new(secs, (nanos % SECOND) as u32)))
    }
}

#[test]
fn a_wait_is_rounded_up() {
    use super::word::TOKEN;
    let pace = Pace { slope: widen(3 * TOKEN).div_ceil(1_000_000_000), ..Pace::STILL };
    assert_eq!(pace.time_to_gain(TOKEN), Some(Duration::from_nanos(333_333_334)));
    assert_eq!(Pace::STILL.time_to_gain(STEP), None);
    assert_eq!(Pace::SOON.time_to_gain(TOKEN << 32), Some(Duration::from_millis(10)));
}
