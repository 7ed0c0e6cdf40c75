//! The one slot of a shard that may be occupied next (T5).
//!
//! ```text
//!  63        38 37          27     26     25       18 17              0
//! | moves (26) | spills (11)  | LIVED_IN | slot (8)  | generation (18) |
//! ```
//!
//! LIVED_IN: the shard has run out of spare slots, so that nobody need look for one.
//! The **spills** are the homes that may have a key in another home's slot (T6).

use super::tag::{GENERATION_BITS, GENERATION_MASK, Tag};
use crate::raw::step::{Step, raced_unless};
use crate::sync::{Acquire, AtomicU64, Relaxed, Release};

const LIVED_IN: u64 = 1 << (GENERATION_BITS + u8::BITS);
const FIRST_SPILL: u64 = 2 * LIVED_IN;
pub(super) const MOST_HOMES: usize = 11;
const MOVE: u64 = FIRST_SPILL << MOST_HOMES;

pub(super) struct Hand(AtomicU64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Pointing(u64);

impl Pointing {
    /// Closed, by naming a generation that the first slot is not in.
    const NEW: Self = Self(GENERATION_MASK);

    #[inline]
    pub(super) fn slot(self) -> usize {
        usize::from((self.0 >> GENERATION_BITS) as u8)
    }

    #[inline]
    pub(super) fn is_lived_in(self) -> bool {
        self.0 & LIVED_IN != 0
    }

    /// Whether the slot pointed at, whose tag is `tag`, has yet to be occupied.
    #[inline]
    pub(super) fn is_open(self, tag: Tag) -> bool {
        self.0 & GENERATION_MASK == tag.generation()
    }

    #[inline]
    pub(super) fn has_spilled(self, home: usize) -> bool {
        self.0 & (FIRST_SPILL << home) != 0
    }

    #[inline]
    pub(super) fn with_spill(self, home: usize, spills: bool) -> Self {
        Self(self.0 | ((FIRST_SPILL * u64::from(spills)) << home))
    }

    pub(super) fn without_spills(self) -> Self {
        Self(self.0 & !(MOVE - FIRST_SPILL))
    }

    /// Open at a vacant slot whose tag is `tag`.
    #[inline]
    pub(super) fn moved_to(self, slot: usize, tag: Tag, lived_in: bool) -> Self {
        let kept = (self.0 / LIVED_IN * LIVED_IN) | (LIVED_IN * u64::from(lived_in));
        Self(kept.wrapping_add(MOVE) + ((slot as u64) << GENERATION_BITS) + tag.generation())
    }
}

impl Hand {
    pub(super) fn new() -> Self {
        Self(AtomicU64::new(Pointing::NEW.0))
    }

    #[inline]
    pub(super) fn load(&self) -> Pointing {
        // Acquire pairs with `point`: every earlier insertion, and this slot's vacate, are visible.
        Pointing(self.0.load(Acquire))
    }

    /// Moves a closed hand, or adds a spill to an open one.
    #[inline]
    pub(super) fn point(&self, from: Pointing, to: Pointing) -> Step {
        // Release pairs with `load`.
        raced_unless(self.0.compare_exchange(from.0, to.0, Release, Relaxed).is_ok())
    }
}

#[cfg(test)]
mod tests {
    use super::super::tag::KeyHash;
    use super::*;

    #[test]
    fn a_hand_is_open_until_its_slot_is_occupied_and_never_repeats() {
        assert!(!Pointing::NEW.is_open(Tag(0)));
        let hand = Pointing::NEW.moved_to(43, Tag(0), false);
        assert!(hand.is_open(Tag(0)) && !hand.is_open(Tag(0).handed_to(KeyHash::new(1))));
        assert_eq!((hand.slot(), hand.is_lived_in()), (43, false));
        assert_ne!(hand.moved_to(43, Tag(0), false), hand);
        assert!(hand.moved_to(1, Tag(0), true).moved_to(2, Tag(0), false).is_lived_in());
    }

    #[test]
    fn a_spill_lasts_through_moves_and_disturbs_nothing_else() {
        let hand = Pointing::NEW.moved_to(43, Tag(0), true);
        for home in 0..MOST_HOMES {
            let spilled = hand.with_spill(home, true);
            let moved = spilled.moved_to(1, Tag(0), false);
            assert!((0..MOST_HOMES).all(|other| moved.has_spilled(other) == (other == home)));
            assert_eq!((spilled.without_spills(), hand.with_spill(home, false)), (hand, hand));
        }
    }
}
