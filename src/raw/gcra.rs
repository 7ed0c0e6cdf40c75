//! The generic cell rate algorithm (GCRA), run on virtual time. Nothing here is atomic.
//!
//! **Virtual time** is the number of tokens issued to each bucket so far. A bucket is one number,
//! `empty_at`, the virtual time at which it was or will be empty:
//!
//! ```text
//! level   = min(burst, now - empty_at)
//! take(n) : if level >= n { empty_at = now - (level - n) }
//! ```
//!
//! Textbook GCRA keeps the same number in real time, as its theoretical arrival time. Counting in
//! tokens instead means that a bucket keeps its meaning when the rate changes.
//!
//! Virtual time wraps at 2^44 tokens, so an `empty_at` that seems to lie in the future is
//! ambiguous. It may belong to a key with waiters, or to one that has been idle for a whole wrap.
//! It counts as in the future only within the **lookahead**, which covers the longest backlog that
//! any key really has.

use super::word::{Level, TOKEN, Word, round_up_to_a_step};

/// The lookahead while no key has a backlog.
pub(super) const LEAST_LOOKAHEAD: Level = TOKEN;
/// The most tokens that a key may book ahead. It stays a little under the 2^34 that
/// `time::backlog` can record, to leave room for the clock's slack.
pub(crate) const MAX_BACKLOG: Level = (TOKEN << 34) - (TOKEN << 20);

/// A key's bucket at one instant.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Bucket {
    /// The tokens held, up to the burst. It is negative while tokens are booked ahead or paused.
    pub(crate) level: Level,
    pub(crate) denied: bool,
    pub(crate) pause: Option<Pause>,
}

/// A pause that is running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd)]
pub(crate) struct Pause {
    /// On the limiter's timeline, in nanoseconds.
    pub(crate) end: u64,
    /// What the key would have gained until then, at the present rate.
    pub(super) debt: Level,
}

impl Bucket {
    #[inline]
    pub(super) fn at(level: Level) -> Self {
        Self { level, denied: false, pause: None }
    }

    /// Whether it can pay `cost`. Any bucket can pay nothing, even one with a backlog.
    #[inline]
    pub(crate) fn holds(self, cost: Level) -> bool {
        self.level >= cost || cost == 0
    }

    /// The part of a negative level that is a running pause.
    pub(crate) fn pause_debt(self) -> Level {
        self.pause.map_or(0, |pause| pause.debt)
    }

    /// The tokens that are booked ahead, beyond any pause.
    pub(crate) fn backlog(self) -> Level {
        (-self.level - self.pause_debt()).max(0)
    }
}

/// All that it takes to turn a plain word into a level and back, at one instant.
///
/// It measures a word's **age**: how far its `empty_at` lies behind the far end of the lookahead.
/// Ages are never negative, so they put any two buckets in order across the wrap. The older holds
/// more.
#[derive(Clone, Copy, Debug)]
pub(super) struct View {
    /// The virtual time plus the lookahead.
    horizon: u64,
    /// The least age of a full bucket.
    pub(super) full_age: u64,
    lookahead: Level,
}

impl View {
    #[inline(always)]
    pub(super) fn new(now: u64, burst: Level, lookahead: Level) -> Self {
        let lookahead = round_up_to_a_step(lookahead);
        let horizon = Word(now).payload().wrapping_add(lookahead as u64);
        Self { horizon, full_age: (burst + lookahead) as u64, lookahead }
    }

    /// The same instant with another burst, and a lookahead that covers a bucket at `lowest`.
    #[cfg(feature = "snapshot")]
    pub(super) fn resized(self, burst: Level, lowest: Level) -> Self {
        Self::new(self.now(), burst, self.lookahead.max(LEAST_LOOKAHEAD - lowest))
    }

    #[inline]
    pub(super) fn now(self) -> u64 {
        self.empty_at(0)
    }

    #[inline]
    pub(super) fn burst(self) -> Level {
        self.full_age as Level - self.lookahead
    }

    /// A SPECIAL word counts as the oldest there is.
    #[inline]
    pub(super) fn age(self, word: Word) -> u64 {
        if word.is_special() { u64::MAX } else { self.horizon.wrapping_sub(word.payload()) }
    }

    /// A plain word's age, less its DENIED bit, which it would cost time to mask.
    #[inline]
    pub(super) fn age_less_flags(self, word: Word) -> u64 {
        self.horizon.wrapping_sub(word.0)
    }

    #[inline]
    pub(super) fn word_of_age(self, age: u64) -> Word {
        Word(self.horizon.wrapping_sub(age))
    }

    /// The least age at which a bucket holds `level`.
    #[inline]
    pub(super) fn age_holding(self, level: Level) -> u64 {
        (self.lookahead + level) as u64
    }

    #[inline]
    pub(super) fn level(self, word: Word) -> Level {
        self.age(word).min(self.full_age) as Level - self.lookahead
    }

    #[inline]
    pub(super) fn empty_at(self, level: Level) -> u64 {
        self.horizon.wrapping_sub(self.age_holding(level))
    }

    #[inline]
    pub(super) fn word(self, level: Level) -> Word {
        Word(self.empty_at(level))
    }

    /// The most that any bucket's debt can have shrunk since `earlier`: the tokens issued, and
    /// whatever the burst was lowered by.
    pub(super) fn refilled_since(self, earlier: Self) -> u64 {
        let lowered = (earlier.burst() - self.burst()).max(0) as u64;
        self.now().wrapping_sub(earlier.now()).saturating_add(lowered)
    }
}

#[cfg(test)]
mod tests {
    use super::super::word::{SALT_UNIT, STEP, tokens};
    use super::*;

    const TIMES: [u64; 4] = [0, 5 << 20, 1 << 63, 0_u64.wrapping_sub(STEP as u64)];

    #[test]
    fn a_level_comes_back_from_its_word_on_both_sides_of_the_wrap() {
        for (now, lookahead) in TIMES.into_iter().zip([TOKEN, tokens(7) + 1, MAX_BACKLOG, TOKEN]) {
            let view = View::new(now, tokens(10), lookahead);
            assert_eq!((view.now(), view.burst()), (now, tokens(10)));
            for level in [-TOKEN, 0, STEP, tokens(10)] {
                let word = view.word(level);
                assert_eq!(view.level(word.with_denied(true)), level);
                assert!(word.is_plain() && word.salted(SALT_UNIT).is_stale());
            }
        }
    }

    #[test]
    fn a_word_beyond_the_lookahead_is_full() {
        for view in TIMES.map(|now| View::new(now, tokens(10), tokens(3))) {
            assert_eq!(view.level(view.word(-tokens(3))), -tokens(3));
            assert_eq!(view.level(view.word(-tokens(3) - STEP)), tokens(10));
        }
    }

    #[test]
    fn a_word_with_no_bucket_is_full_and_a_held_one_is_a_bucket() {
        for word in [Word::NO_BUCKET, Word::DENIAL] {
            assert!(!word.is_stale() && !word.is_bucket());
            assert_eq!(View::new(0, tokens(10), TOKEN).level(word), tokens(10));
        }
        assert!(Word::held(0).is_bucket() && !Word::held(0).salted(SALT_UNIT).is_bucket());
    }
}
