//! A bucket's one `u64`. Nothing here is atomic.
//!
//! ```text
//!  63                    20 19            4 3     2     1        0
//! | empty_at: tokens (44)  | fraction (16) | STALE | DENIED | SPECIAL |
//! ```
//!
//! `empty_at` is the virtual time at which the bucket was, or will be, empty. See [`super::gcra`].
//!
//! - STALE is zero, unless the word was unsalted with the tag of another generation of its slot.
//! - DENIED says that `decide` has reported a refusal, and no grant has found the bucket full since.
//! - SPECIAL with zero in the top 60 bits means that the slot has no bucket. With DENIED too, the
//!   slot is a **denial entry**, which remembers only that its key was refused.
//! - SPECIAL with anything else in them is a **held** bucket, which must not be evicted. In a
//!   `Limiter` that is a paused key, and in a `PlanLimiter` one that is paused or has waiters. The
//!   quick paths leave all SPECIAL words to the general one, so they pay nothing for this.

/// An amount of tokens, on the same scale as `empty_at`.
pub(crate) type Level = i64;

pub(crate) const TOKEN: Level = 1 << 20;
/// The finest amount that a word records: 2^-16 token.
pub(crate) const STEP: Level = 1 << 4;

/// After this many reuses of a slot, a word of the wrong generation no longer shows as STALE.
pub(super) const GENERATIONS: u64 = 4;
/// A salt is a multiple of this, so that it leaves SPECIAL and DENIED alone.
pub(super) const SALT_UNIT: u64 = 4;
const STALE: u64 = (GENERATIONS - 1) * SALT_UNIT;
const DENIED: u64 = 2;
const SPECIAL: u64 = 1;
const FLAGS: u64 = STEP as u64 - 1;

#[inline]
pub(crate) const fn tokens(count: u32) -> Level {
    count as Level * TOKEN
}

#[inline]
pub(super) const fn round_up_to_a_step(level: Level) -> Level {
    (level + STEP - 1) & -STEP
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Word(pub(super) u64);

impl Word {
    /// No bucket. It decodes as full, and its key starts from the eviction watermark.
    pub(super) const NO_BUCKET: Self = Self(SPECIAL);
    pub(super) const DENIAL: Self = Self(SPECIAL + DENIED);

    /// A held word with `payload` in its top 60 bits. Zero would mean no bucket, so it is rounded up.
    pub(super) fn held(payload: u64) -> Self {
        Self(payload.max(STEP as u64) + SPECIAL)
    }

    /// Turns a word into what a slot stores, and back.
    #[inline(always)]
    pub(super) fn salted(self, salt: u64) -> Self {
        Self(self.0 ^ salt)
    }

    /// The top 60 bits, in place. Unless the word is SPECIAL, they are `empty_at`.
    #[inline]
    pub(super) fn payload(self) -> u64 {
        self.0 & !FLAGS
    }

    #[inline]
    pub(super) fn is_special(self) -> bool {
        self.0 & SPECIAL != 0
    }

    #[inline]
    pub(super) fn is_denied(self) -> bool {
        self.0 & DENIED != 0
    }

    #[inline]
    pub(super) fn is_stale(self) -> bool {
        self.0 & STALE != 0
    }

    #[inline]
    pub(super) fn has_flags(self) -> bool {
        self.0 & FLAGS != 0
    }

    /// Whether it is an ordinary bucket: neither STALE nor SPECIAL.
    #[inline]
    pub(super) fn is_plain(self) -> bool {
        self.0 & (STALE + SPECIAL) == 0
    }

    #[inline]
    pub(super) fn is_held(self) -> bool {
        self.0 & (STALE + SPECIAL) == SPECIAL && self.payload() != 0
    }

    #[inline]
    pub(super) fn is_bucket(self) -> bool {
        self.is_plain() || self.is_held()
    }

    #[inline]
    pub(super) fn with_denied(self, denied: bool) -> Self {
        Self((self.0 & !DENIED) + if denied { DENIED } else { 0 })
    }
}
