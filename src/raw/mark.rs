//! A bucket's one `u64`, and its arithmetic. Nothing here is atomic.
//!
//! ```text
//!  63                 20 19         4 3       2     1       0
//! | whole tokens (44)   | fraction (16) | STRAY | DENIED | FRESH |
//! ```
//!
//! The top 60 bits are the **position**: the reading of the credit clock at which the bucket was,
//! or will be, empty. So a bucket holds `min(burst, credit - position)` tokens.
//!
//! - DENIED: `decide` has reported a refusal, and no grant has found the bucket full since.
//! - FRESH: the slot has no bucket yet.
//! - FRESH and DENIED together are a **note**: the key has been refused, and that is all.
//! - STRAY: zero, unless the word was unsalted with the tag of another generation.

/// An amount of tokens, scaled as a position is.
pub(crate) type Level = i64;

pub(crate) const TOKEN: Level = 1 << 20;
/// The finest step of a position: 2^-16 token.
pub(crate) const STEP: Level = 1 << 4;

/// Positions wrap. One is ahead of the credit if it is within a **band** ahead of it; any other is
/// behind it, however far. With no queue anywhere, the band is this.
pub(crate) const MARGIN: Level = TOKEN;
pub(crate) const WIDEST_BAND: Level = TOKEN << 34;
/// How far ahead a turn may go. It leaves room in the widest band for a grain's refill.
pub(crate) const LONGEST_QUEUE: Level = WIDEST_BAND - (TOKEN << 20);

/// How many times a slot is reused before a word of the wrong generation no longer shows as STRAY.
pub(crate) const GENERATIONS: u64 = 4;
const STRAY: u64 = (GENERATIONS - 1) * SALT_UNIT;
/// A salt is a multiple of this, so that it leaves the flags below alone.
pub(crate) const SALT_UNIT: u64 = 4;
const DENIED: u64 = 2;
const FRESH: u64 = 1;
const FLAGS: u64 = STEP as u64 - 1;

#[inline]
pub(crate) const fn tokens(count: u32) -> Level {
    count as Level * TOKEN
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Mark(pub(crate) u64);

impl Mark {
    /// No bucket at all, which is as good as a full one.
    pub(crate) const NONE: Self = Self(FRESH);
    pub(crate) const NOTE: Self = Self(FRESH + DENIED);

    /// Turns a mark into the word that a slot stores, and back.
    #[inline(always)]
    pub(crate) fn salted(self, salt: u64) -> Self {
        Self(self.0 ^ salt)
    }

    #[inline]
    pub(crate) fn is_fresh(self) -> bool {
        self.0 & FRESH != 0
    }

    #[inline]
    pub(crate) fn is_denied(self) -> bool {
        self.0 & DENIED != 0
    }

    #[inline]
    pub(crate) fn is_stray(self) -> bool {
        self.0 & STRAY != 0
    }

    /// Whether it is neither STRAY nor FRESH, in one test.
    #[inline]
    pub(crate) fn is_bucket(self) -> bool {
        self.0 & (STRAY + FRESH) == 0
    }

    #[inline]
    pub(crate) const fn with_denied(self, denied: bool) -> Self {
        Self((self.0 & !DENIED) + if denied { DENIED } else { 0 })
    }

    #[inline]
    pub(crate) fn position(self) -> u64 {
        self.0 & !FLAGS
    }

    /// The same bucket with `amount` more tokens.
    pub(crate) fn moved_back(self, amount: Level) -> Self {
        Self(self.0.wrapping_sub(amount as u64))
    }
}

/// A mark as read at one instant.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Bucket {
    /// The tokens held, up to the burst. Negative while waiters queue.
    pub(crate) level: Level,
    pub(crate) denied: bool,
}

impl Bucket {
    /// Whether it can pay `cost`. Any bucket can pay nothing, even one with a queue.
    #[inline]
    pub(crate) fn holds(self, cost: Level) -> bool {
        self.level >= cost || cost == 0
    }

    #[inline]
    pub(crate) fn whole_tokens(self) -> u32 {
        (self.level.max(0) / TOKEN) as u32
    }
}

/// The credit and the burst at one instant: all it takes to turn a mark into a bucket and back.
///
/// Both are kept as seen from the far edge of the band, where every age is positive.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Gauge {
    /// The credit plus the band.
    horizon: u64,
    /// The least age of a full bucket.
    pub(crate) full_age: u64,
    band: Level,
}

impl Gauge {
    #[inline(always)]
    pub(crate) fn new(credit: u64, burst: Level, band: Level) -> Self {
        let band = (band + STEP - 1) & -STEP;
        let horizon = (credit & !FLAGS).wrapping_add(band as u64);
        Self { horizon, full_age: (burst + band) as u64, band }
    }

    /// The same instant, with a band that is wide enough for a bucket at `level`.
    #[cfg(feature = "snapshot")]
    pub(crate) fn reaching(self, level: Level) -> Self {
        Self::new(self.position(0), self.burst(), self.band.max(MARGIN - level))
    }

    /// The least age at which a bucket holds `level`.
    #[inline]
    pub(crate) fn age_holding(self, level: Level) -> u64 {
        (self.band + level) as u64
    }

    #[inline]
    pub(crate) fn burst(self) -> Level {
        self.full_age as Level - self.band
    }

    /// Orders marks across the wrap, refilled ones too: the older, the less debt.
    #[inline]
    pub(crate) fn age(self, mark: Mark) -> u64 {
        if mark.is_fresh() { u64::MAX } else { self.horizon.wrapping_sub(mark.position()) }
    }

    #[inline]
    pub(crate) fn bucket(self, mark: Mark) -> Bucket {
        let level = self.age(mark).min(self.full_age) as Level - self.band;
        Bucket { level, denied: mark.is_denied() }
    }

    /// As `bucket`, for a mark that is not FRESH. It needs no band, and gives `None` instead for a
    /// mark that may be ahead of the credit.
    #[inline(always)]
    pub(crate) fn bucket_behind(self, mark: Mark) -> Option<Bucket> {
        let level = self.level_at(mark.position());
        (level >= 0).then(|| Bucket { level: level.min(self.burst()), denied: mark.is_denied() })
    }

    #[inline]
    pub(crate) fn position(self, level: Level) -> u64 {
        self.horizon.wrapping_sub(self.age_holding(level))
    }

    /// The level of a bucket whose mark stands at `position`, not clamped to the burst.
    #[inline]
    pub(crate) fn level_at(self, position: u64) -> Level {
        self.position(0).wrapping_sub(position) as Level
    }

    #[inline]
    pub(crate) fn mark(self, bucket: Bucket) -> Mark {
        Mark(self.position(bucket.level) + if bucket.denied { DENIED } else { 0 })
    }

    /// A grant that finds the bucket full ends the run of denials.
    #[inline]
    pub(crate) fn spend(self, bucket: Bucket, cost: Level) -> Bucket {
        Bucket { level: bucket.level - cost, denied: bucket.denied && bucket.level < self.burst() }
    }

    /// The most that any bucket's debt can have shrunk since `earlier`: the credit issued, and
    /// whatever the burst was lowered by.
    pub(crate) fn refilled_since(self, earlier: Self) -> u64 {
        let lowered = (earlier.burst() - self.burst()).max(0) as u64;
        self.position(0).wrapping_sub(earlier.position(0)).saturating_add(lowered)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CREDITS: [u64; 4] = [0, 5 << 20, 1 << 63, u64::MAX - FLAGS];

    fn gauge(credit: u64, band: Level) -> Gauge {
        Gauge::new(credit, tokens(10), band)
    }

    #[test]
    fn a_bucket_comes_back_from_its_mark_on_both_sides_of_the_wrap() {
        for (credit, band) in CREDITS.into_iter().zip([MARGIN, tokens(7) + 1, WIDEST_BAND, MARGIN])
        {
            let gauge = gauge(credit, band);
            assert_eq!((gauge.position(0), gauge.burst()), (credit, tokens(10)));
            for (level, denied) in [(-MARGIN, true), (0, false), (STEP, true), (tokens(10), false)]
            {
                let mark = gauge.mark(Bucket { level, denied });
                assert_eq!(gauge.bucket(mark), Bucket { level, denied });
                assert!(mark.is_bucket() && mark.salted(SALT_UNIT).is_stray());
            }
        }
    }

    #[test]
    fn a_mark_beyond_the_band_is_full() {
        for gauge in CREDITS.map(|credit| gauge(credit, tokens(3))) {
            let level_of = |level| gauge.bucket(Mark(gauge.position(level))).level;
            assert_eq!(level_of(-tokens(3)), -tokens(3));
            assert_eq!(level_of(-tokens(3) - STEP), tokens(10));
        }
    }

    #[test]
    fn a_fresh_word_is_full_under_any_salt() {
        for mark in [Mark::NONE, Mark::NOTE] {
            assert!(!mark.is_stray() && !mark.is_bucket());
            assert_eq!(gauge(0, MARGIN).bucket(mark.salted(99 * SALT_UNIT)).level, tokens(10));
        }
    }
}
