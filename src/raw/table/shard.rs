//! A shard's layout: eleven sets of one cache line each, and a twelfth line for all the rest.

use super::cursor::SharedCursor;
use super::slot::Slot;
use super::tag::KeyHash;
use crate::raw::word::Word;
use crate::sync::{AtomicU64, size};

pub(super) const WAYS: usize = size(4, 1);
pub(super) const SETS: usize = size(11, 2);
/// The keys that a shard is sized for. The other slots absorb an uneven spread (G2).
pub(super) const KEYS: usize = size(23, 2);
pub(super) const SIDE_WORDS: usize = size(7, 2);

pub(super) type Set = [Slot; WAYS];

#[repr(C)]
pub(in crate::raw) struct Shard {
    pub(super) sets: [Set; SETS],
    pub(super) cursor: SharedCursor,
    /// The first is the eviction watermark. A table of plans has a `watermark` in each of the others
    /// too, and a small `Limiter` keeps `top_bits` there.
    pub(super) side_words: [AtomicU64; SIDE_WORDS],
}

#[cfg(all(target_has_atomic = "64", not(stormgate_loom)))]
const _: () = {
    assert!(size_of::<Set>() == 64 && WAYS.is_power_of_two());
    assert!(size_of::<crossbeam_utils::CachePadded<Shard>>() <= 34 * KEYS, "G4");
    assert!(SETS * WAYS <= 256 && SETS <= super::cursor::MOST_SETS, "the cursor has room");
};

impl Shard {
    pub(super) fn new() -> Self {
        Self {
            sets: Default::default(),
            cursor: SharedCursor::new(),
            side_words: core::array::from_fn(|_| AtomicU64::new(Word::NO_BUCKET.0)),
        }
    }

    #[inline]
    pub(super) fn slots(&self) -> &[Slot] {
        self.sets.as_flattened()
    }

    #[inline]
    pub(super) fn home(&self, key: KeyHash) -> &Set {
        &self.sets[key.set_of(SETS)]
    }

    /// The indexes of a set's slots that meet `condition`. It collects one bit for each first, since
    /// a branch on each could not be predicted.
    #[inline(always)]
    pub(super) fn ways_where(
        &self,
        set: usize,
        condition: impl Fn(&Slot) -> bool,
    ) -> impl Iterator<Item = usize> {
        let slots = self.sets[set].iter().rev();
        let mut ways = slots.fold(0, |ways, slot| 2 * ways + u32::from(condition(slot)));
        core::iter::from_fn(move || {
            let way = (ways != 0).then(|| ways.trailing_zeros() as usize)?;
            ways &= ways - 1;
            Some(set * WAYS + way)
        })
    }

    /// The buckets that it holds, for statistics. A slot that changes hands may be misread.
    pub(in crate::raw) fn rough_buckets(&self) -> impl Iterator<Item = Word> {
        self.slots().iter().map(Slot::rough_word).filter(|word| word.is_bucket())
    }

    /// How many of its slots do not meet `condition`. One with no bucket never does.
    pub(in crate::raw) fn slots_except(&self, condition: impl Fn(Word) -> bool) -> usize {
        self.slots().len() - self.rough_buckets().filter(|word| condition(*word)).count()
    }
}

/// Every set, from `first` onwards and round to the one before it.
#[inline]
pub(super) fn sets_from(first: usize) -> impl Iterator<Item = usize> {
    core::iter::successors(Some(first), move |set| Some(next_set(*set)).filter(|set| *set != first))
}

#[inline]
pub(super) fn next_set(set: usize) -> usize {
    if set < SETS - 1 { set + 1 } else { 0 }
}
