//! A bucket's one `u64`, and its arithmetic. Nothing here is atomic.
//!
//! ```text
//!  63                 20 19         4    3       2     1      0
//! | whole tokens (44)   | fraction (16) | DENIED | FRESH | generation |
//! ```
//!
//! The top 60 bits are the **position**: the reading of the credit clock at which the bucket was,
//! or will be, empty. So a bucket holds `min(burst, credit - position)` tokens.
//!
//! - DENIED: `decide` has reported a refusal, and no grant has found the bucket full since.
//! - FRESH: the slot has no bucket yet. The position bits hold the slot's whole generation, so
//!   that a FRESH word does not recur when the two generation bits do.
//! - generation: the low bits of the generation of the tag that owns this word.

/// An amount of tokens, scaled as a position is.
pub(crate) type Level = i64;

const TOKEN: Level = 1 << 20;
/// The finest step of a position: 2^-16 token.
pub(crate) const STEP: Level = 1 << 4;

/// Positions wrap. One is ahead of the credit if it is ahead by no more than this; any other is
/// behind it, however far.
const BAND: Level = TOKEN << 34;
/// How far ahead a reservation may go. The margin covers a reader whose time is a grain behind.
pub(crate) const LONGEST_QUEUE: Level = BAND - (TOKEN << 20);

/// How many times a slot is reused before a mark's generation bits repeat.
pub(crate) const GENERATIONS: u64 = 4;
const FRESH: u64 = 4;
const DENIED: u64 = 8;
const FLAGS: u64 = STEP as u64 - 1;

#[inline]
pub(crate) const fn tokens(count: u32) -> Level {
    count as Level * TOKEN
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Mark(pub(crate) u64);

impl Mark {
    /// No bucket at all, which is as good as a full one.
    pub(crate) const NONE: Self = Self::fresh(0);

    pub(crate) const fn fresh(generation: u64) -> Self {
        Self(generation * STEP as u64 + FRESH + generation % GENERATIONS)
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
    pub(crate) fn belongs_to(self, generation: u64) -> bool {
        (self.0 ^ generation).is_multiple_of(GENERATIONS)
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
#[derive(Clone, Copy, PartialEq, Eq)]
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
#[derive(Clone, Copy)]
pub(crate) struct Gauge {
    /// The credit plus `BAND`.
    horizon: u64,
    /// The least age of a full bucket.
    pub(crate) full_age: u64,
}

impl Gauge {
    #[inline]
    pub(crate) fn new(horizon: u64, full_age: u64) -> Self {
        Self { horizon: horizon & !FLAGS, full_age }
    }

    /// The least age at which a bucket holds `level`.
    #[inline]
    pub(crate) fn age_holding(level: Level) -> u64 {
        (BAND + level) as u64
    }

    #[inline]
    pub(crate) fn burst(self) -> Level {
        self.full_age as Level - BAND
    }

    /// Orders marks across the wrap, refilled ones too: the older, the less debt.
    #[inline]
    pub(crate) fn age(self, mark: Mark) -> u64 {
        if mark.is_fresh() { u64::MAX } else { self.horizon.wrapping_sub(mark.position()) }
    }

    #[inline]
    pub(crate) fn bucket(self, mark: Mark) -> Bucket {
        Bucket {
            level: self.age(mark).min(self.full_age) as Level - BAND,
            denied: mark.is_denied(),
        }
    }

    #[inline]
    pub(crate) fn position(self, level: Level) -> u64 {
        self.horizon.wrapping_sub(Self::age_holding(level))
    }

    /// The level of a bucket whose mark stands at `position`, not clamped to the burst.
    pub(crate) fn level_at(self, position: u64) -> Level {
        self.position(0).wrapping_sub(position) as Level
    }

    #[inline]
    pub(crate) fn mark(self, bucket: Bucket, generation: u64) -> Mark {
        let denied = if bucket.denied { DENIED } else { 0 };
        Mark(self.position(bucket.level) + denied + generation % GENERATIONS)
    }

    /// A grant that finds the bucket full ends the run of denials.
    #[inline]
    pub(crate) fn spend(self, bucket: Bucket, cost: Level) -> Bucket {
        Bucket { level: bucket.level - cost, denied: bucket.denied && bucket.level < self.burst() }
    }

    /// The most that any bucket's debt can have shrunk since `earlier`: the credit issued, and
    /// whatever the burst was lowered by.
    pub(crate) fn refilled_since(self, earlier: Self) -> u64 {
        let lowered = earlier.full_age.saturating_sub(self.full_age);
        self.horizon.wrapping_sub(earlier.horizon).saturating_add(lowered)
    }
}
