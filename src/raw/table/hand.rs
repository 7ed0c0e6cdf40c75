//! The one slot of a shard that may be occupied next (T5).
//!
//! ```text
//!  63           26 25       18 17              0
//! | moves (38)    | slot (8) | generation (18) |
//! ```

use super::tag::{GENERATION_BITS, GENERATION_MASK, Tag};
use crate::sync::{Acquire, AtomicU64, Relaxed, Release};

const MOVES_SHIFT: u32 = GENERATION_BITS + u8::BITS;

pub(super) struct Hand(AtomicU64);

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Pointing(u64);

impl Pointing {
    pub(super) fn slot(self) -> usize {
        usize::from((self.0 >> GENERATION_BITS) as u8)
    }

    pub(super) fn moves(self) -> u64 {
        self.0 >> MOVES_SHIFT
    }

    /// Whether the slot pointed at, whose tag is `tag`, has yet to be occupied.
    pub(super) fn is_open(self, tag: Tag) -> bool {
        self.0 & GENERATION_MASK == tag.generation()
    }
}

impl Hand {
    /// Starts closed, by naming a generation that the first slot is not in.
    pub(super) fn new() -> Self {
        Self(AtomicU64::new(GENERATION_MASK))
    }

    pub(super) fn load(&self) -> Pointing {
        // Acquire pairs with `point`: every earlier insertion, and this slot's vacate, are visible.
        Pointing(self.0.load(Acquire))
    }

    /// Moves a closed hand to a vacant slot whose tag is `tag`.
    #[must_use]
    pub(super) fn point(&self, from: Pointing, slot: usize, tag: Tag) -> bool {
        let to = ((from.moves() + 1) << MOVES_SHIFT)
            + ((slot as u64) << GENERATION_BITS)
            + tag.generation();
        // Release pairs with `load`.
        self.0.compare_exchange(from.0, to, Release, Relaxed).is_ok()
    }
}
