//! The insert cursor, which names the one slot of a shard that may be occupied next (T5).
//!
//! ```text
//!  63        38 37                 27      26      25       18 17              0
//! | moves (26) | overflow bits (11)  | NO_FREE_SLOT | slot (8)  | generation (18) |
//! ```
//!
//! The cursor is **open** while its slot's tag still has that generation, and **closed** once the
//! slot has been occupied. The count of moves keeps a stopped thread's CAS from succeeding later.
//! A set's overflow bit says that one of its keys may be in another set (T6). NO_FREE_SLOT says that
//! the shard has run out of unused slots, so that nobody need search for one.

use super::shard::{SETS, WAYS};
use super::tag::{GENERATION_BITS, GENERATION_MASK, KeyHash, Tag};
use crate::raw::race::{Try, raced_unless};
use crate::sync::{Acquire, AtomicU64, Relaxed, Release};

const NO_FREE_SLOT: u64 = 1 << (GENERATION_BITS + u8::BITS);
const FIRST_OVERFLOW: u64 = 2 * NO_FREE_SLOT;
pub(super) const MOST_SETS: usize = 11;
const MOVE: u64 = FIRST_OVERFLOW << MOST_SETS;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Cursor(u64);

impl Cursor {
    /// Closed, because it names a generation that the first slot is not in.
    const NEW: Self = Self(GENERATION_MASK);

    #[inline]
    pub(super) fn slot(self) -> usize {
        usize::from((self.0 >> GENERATION_BITS) as u8)
    }

    #[inline]
    pub(super) fn may_have_free_slots(self) -> bool {
        self.0 & NO_FREE_SLOT == 0
    }

    /// `tag` is its slot's.
    #[inline]
    pub(super) fn is_open(self, tag: Tag) -> bool {
        self.0 & GENERATION_MASK == tag.generation()
    }

    #[inline]
    pub(super) fn has_overflowed(self, set: usize) -> bool {
        self.0 & (FIRST_OVERFLOW << set) != 0
    }

    #[inline]
    pub(super) fn every_set_has_overflowed(self) -> bool {
        !self.0 & ((FIRST_OVERFLOW << SETS) - FIRST_OVERFLOW) == 0
    }

    #[inline]
    pub(super) fn with_overflow(self, set: usize, overflows: bool) -> Self {
        Self(self.0 | ((FIRST_OVERFLOW * u64::from(overflows)) << set))
    }

    pub(super) fn without_overflows(self) -> Self {
        Self(self.0 & !(MOVE - FIRST_OVERFLOW))
    }

    /// As it must be before `key` may occupy its slot (T6).
    #[inline(always)]
    pub(super) fn ready_for(self, key: KeyHash) -> Self {
        let home = key.set_of(SETS);
        self.with_overflow(home, self.slot() / WAYS != home)
    }

    /// Open at a vacant slot whose tag is `tag`.
    #[inline]
    pub(super) fn moved_to(self, slot: usize, tag: Tag, no_free_slot: bool) -> Self {
        let kept =
            (self.0 / NO_FREE_SLOT * NO_FREE_SLOT) | (NO_FREE_SLOT * u64::from(no_free_slot));
        Self(kept.wrapping_add(MOVE) + ((slot as u64) << GENERATION_BITS) + tag.generation())
    }
}

pub(super) struct SharedCursor(AtomicU64);

impl SharedCursor {
    pub(super) fn new() -> Self {
        Self(AtomicU64::new(Cursor::NEW.0))
    }

    #[inline]
    pub(super) fn load(&self) -> Cursor {
        // Acquire pairs with `replace`: every earlier insertion, and this slot's vacate, are visible.
        Cursor(self.0.load(Acquire))
    }

    /// Moves a closed cursor, or adds an overflow bit to an open one.
    #[inline]
    pub(super) fn replace(&self, from: Cursor, to: Cursor) -> Try {
        // Release pairs with `load`.
        raced_unless(self.0.compare_exchange(from.0, to.0, Release, Relaxed).is_ok())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cursor_is_open_until_its_slot_is_occupied_and_never_repeats() {
        assert!(!Cursor::NEW.is_open(Tag(0)));
        let cursor = Cursor::NEW.moved_to(43, Tag(0), false);
        assert!(cursor.is_open(Tag(0)) && !cursor.is_open(Tag(0).handed_to(KeyHash::new(1))));
        assert_eq!((cursor.slot(), cursor.may_have_free_slots()), (43, true));
        assert_ne!(cursor.moved_to(43, Tag(0), false), cursor);
        assert!(!cursor.moved_to(1, Tag(0), true).moved_to(2, Tag(0), false).may_have_free_slots());
    }

    #[test]
    fn an_overflow_bit_lasts_through_moves_and_disturbs_nothing_else() {
        let cursor = Cursor::NEW.moved_to(43, Tag(0), true);
        for set in 0..MOST_SETS {
            let overflowed = cursor.with_overflow(set, true);
            let moved = overflowed.moved_to(1, Tag(0), false);
            assert!((0..MOST_SETS).all(|other| moved.has_overflowed(other) == (other == set)));
            assert_eq!(overflowed.without_overflows(), cursor);
            assert_eq!(cursor.with_overflow(set, false), cursor);
        }
    }
}
