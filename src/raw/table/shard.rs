//! A shard's layout, and changing the bucket of a key that has a slot.

use super::floor::Floor;
use super::hand::Hand;
use super::slot::{Seen, Slot};
use super::tag::KeyHash;
use crate::raw::credit::Reading;
use crate::raw::layout::rolled;
use crate::raw::mark::{Bucket, Gauge, Level, Mark, tokens};
use crate::raw::request::{Hit, Miss};
use crate::raw::rule::Visit;
use crate::raw::step::Step;
use crate::sync::size;

/// The slots of one home fill one cache line.
pub(super) const WAYS: usize = size(4, 1);
pub(super) const HOMES: usize = size(11, 2);
/// The keys that a shard is sized for. The spare slots absorb an uneven spread (G2).
pub(super) const KEYS: usize = size(23, 2);

#[repr(C)]
pub(super) struct Shard {
    pub(super) homes: [[Slot; WAYS]; HOMES],
    pub(super) hand: Hand,
    pub(super) floor: Floor,
}

#[cfg(all(target_has_atomic = "64", not(stormgate_loom)))]
const _: () = {
    let padded = size_of::<crossbeam_utils::CachePadded<Shard>>();
    assert!(size_of::<[Slot; WAYS]>() == 64 && WAYS.is_power_of_two());
    assert!(padded <= 34 * KEYS, "G4");
    assert!(HOMES * WAYS <= 256 && HOMES <= super::hand::MOST_HOMES, "the hand has room");
};

impl Shard {
    #[inline(never)]
    pub(super) fn new() -> Self {
        let shard = Self { homes: Default::default(), hand: Hand::new(), floor: Floor::new() };
        rolled(shard.slots()).for_each(Slot::start_vacant);
        shard
    }

    pub(super) fn slots(&self) -> &[Slot] {
        self.homes.as_flattened()
    }

    /// The index is always in range. Clamping it takes less code than a check would.
    #[inline]
    pub(super) fn slot(&self, index: usize) -> &Slot {
        &self.slots()[index.min(HOMES * WAYS - 1)]
    }

    #[inline]
    pub(super) fn home(&self, key: KeyHash) -> &[Slot; WAYS] {
        &self.homes[key.home_of(HOMES)]
    }

    #[inline]
    pub(super) fn is_at_home(&self, key: KeyHash, slot: &Slot) -> bool {
        self.home(key).as_ptr_range().contains(&core::ptr::from_ref(slot))
    }

    /// The slots of so many homes with their indices, from the key's own onwards.
    #[inline(always)]
    pub(super) fn slots_from_home(
        &self,
        key: KeyHash,
        homes: usize,
    ) -> impl Iterator<Item = (usize, &Slot)> {
        let first = key.home_of(HOMES) * WAYS;
        let indices = (first..first + homes.min(HOMES) * WAYS)
            .map(|index| index.min(index.wrapping_sub(HOMES * WAYS)));
        indices.map_while(|index| Some((index, self.slots().get(index)?)))
    }

    /// The hit path: a plain grant or a plain refusal, for a key that is near its home.
    #[inline(always)]
    pub(super) fn try_hit(&self, key: KeyHash, take: Hit<'_>) -> Result<Visit, Miss> {
        let (slot, seen) = self.find_near(key).ok_or(Miss::NotNear)?;
        let visit = take.judge(seen.mark()).ok_or(Miss::NotPlain)?;
        if let Some(after) = visit.after {
            slot.charge(seen, visit.reading.gauge.mark(after)).or(Err(Miss::Raced))?;
        }
        Ok(visit)
    }

    /// Moves the key's mark back by `cost`, if it still stands at `position`.
    pub(super) fn move_back(&self, key: KeyHash, position: u64, cost: Level) -> bool {
        while let Some((slot, seen)) = self.find(key) {
            let is_last = seen.has_bucket() && seen.mark().position() == position;
            if !is_last || slot.top_up(seen, seen.mark().moved_back(cost)).is_ok() {
                return is_last;
            }
        }
        false
    }

    /// How many slots can be evicted and leave a floor that holds `cost`.
    pub(super) fn slots_holding(&self, cost: Level, gauge: Gauge) -> usize {
        self.slots().iter().filter(|slot| gauge.bucket(slot.rough_mark()).level >= cost).count()
    }

    #[inline(never)]
    pub(super) fn keys_short_of_full(&self, reading: &Reading) -> usize {
        let buckets = rolled(self.slots()).map(|slot| reading.bucket(slot.rough_mark()));
        buckets.filter(|bucket| bucket.level < reading.gauge.burst()).count()
    }
}

#[inline]
pub(super) fn next_home(home: usize) -> usize {
    if home < HOMES - 1 { home + 1 } else { 0 }
}

/// Writes a visit's outcome to a live slot.
#[inline(always)]
pub(super) fn store(slot: &Slot, seen: Seen, visit: &Visit) -> Step {
    let Some(after) = visit.after else { return Ok(()) };
    if visit.keeps_level() {
        return store_flag(slot, seen, after.denied, visit.reading.gauge);
    }
    let mark = visit.reading.gauge.mark(after);
    if !seen.has_bucket() {
        slot.fill(seen, mark)
    } else if visit.adds_tokens() {
        slot.top_up(seen, mark)
    } else {
        slot.charge(seen, mark)
    }
}

/// Changes DENIED alone. A level is clamped to the burst, so writing it back could cost tokens (G2).
#[cold]
#[inline]
fn store_flag(slot: &Slot, seen: Seen, denied: bool, gauge: Gauge) -> Step {
    if seen.has_bucket() {
        slot.charge(seen, seen.mark().with_denied(denied))
    } else if denied {
        slot.fill(seen, Mark::NOTE)
    } else {
        // Only a reset clears a note, and it leaves a bucket that is full under any burst.
        let full = Bucket { level: tokens(u32::MAX), denied };
        slot.fill(seen, gauge.mark(full))
    }
}
