//! Choosing the slot that a newcomer gets. It only looks, and nothing rests on the choice.
//!
//! Until a shard is lived in, a spare slot is taken from anywhere, so a table with room evicts
//! nobody. After that the oldest at home is taken if it has refilled, so keys stay where the hit
//! path finds them. A key in debt goes only if no slot has refilled, and then the least in debt,
//! or in an overload the first that owes no more than the floor.

use super::shard::{HOMES, Shard, WAYS};
use super::slot::Seen;
use super::tag::KeyHash;
use crate::raw::mark::{Gauge, Mark};

/// Ages for the **spare** slots, above any bucket's.
pub(super) const VACANT: u64 = u64::MAX;
pub(super) const NOTE: u64 = VACANT - 1;
/// The age of a slot that must not be evicted. A bucket's is made odd, to tell it from this.
const BUSY: u64 = 0;

/// One newcomer in this many looks at the next homes too. Otherwise five busy keys of one home
/// would evict each other for ever, beside slots that nobody uses.
const LOOKS_AROUND: u64 = 16;
const HOMES_AROUND: usize = 3;
/// It moves there only for a slot that has been idle so many times as long.
const MUCH_LONGER: u64 = 4;

#[derive(Clone, Copy)]
pub(super) struct Victim {
    pub(super) index: usize,
    pub(super) seen: Seen,
    pub(super) age: u64,
}

impl Shard {
    /// `None` if every slot is busy.
    #[inline(always)]
    pub(super) fn choose_victim(
        &self,
        key: KeyHash,
        gauge: Gauge,
        floor: Mark,
        lived_in: bool,
    ) -> Option<Victim> {
        let near = self.oldest_at_home(key, gauge);
        let enough = if lived_in { gauge.full_age } else { NOTE };
        if near.age < enough || near.age == NOTE {
            // None can do better than a victim that leaves the floor where it is.
            let harmless = gauge.age(floor).max(gauge.age_holding(0));
            let enough = if lived_in { enough.min(harmless) } else { enough };
            return self.search(key, gauge, enough, HOMES);
        }
        if near.age < NOTE && one_in(LOOKS_AROUND, near.seen) {
            let idle = (near.age - gauge.full_age).saturating_mul(MUCH_LONGER);
            let enough = gauge.full_age.saturating_add(idle);
            let far = self.search(key, gauge, enough, HOMES_AROUND);
            return far.filter(|far| far.age >= enough).or(Some(near));
        }
        Some(near)
    }

    /// The oldest slot from the key's home onwards, up to the first home with one of age `enough`.
    #[inline(never)]
    pub(super) fn search(
        &self,
        key: KeyHash,
        gauge: Gauge,
        enough: u64,
        homes: usize,
    ) -> Option<Victim> {
        let (mut best, mut best_age) = (None, BUSY);
        for (index, slot) in self.slots_from_home(key, homes) {
            if gauge.age(slot.rough_mark()) | 1 > best_age {
                let victim = self.size_up(index, gauge);
                if victim.age > best_age {
                    (best, best_age) = (Some(victim), victim.age);
                }
            }
            if index % WAYS == WAYS - 1 && best_age >= enough {
                break;
            }
        }
        best
    }

    #[inline(always)]
    fn oldest_at_home(&self, key: KeyHash, gauge: Gauge) -> Victim {
        const WAY: u64 = WAYS as u64 - 1;
        let home = key.home_of(HOMES);
        // The way rides in bits that no age uses, because a branch on it could not be predicted.
        let ages = self.homes[home].iter().map(|slot| gauge.age(slot.rough_mark()) | WAY);
        let oldest = ages.zip(0..).fold(0, |oldest, (age, way)| oldest.max(age - way));
        self.size_up(home * WAYS + (!oldest & WAY) as usize, gauge)
    }

    #[inline(always)]
    fn size_up(&self, index: usize, gauge: Gauge) -> Victim {
        let seen = self.slot(index).glance();
        let age = match () {
            () if seen.is_busy() => BUSY,
            () if seen.has_bucket() => gauge.age(seen.mark()) | 1,
            () if seen.is_live() => NOTE,
            () => VACANT,
        };
        Victim { index, seen, age }
    }
}

/// As good as random, and the same whatever requests were refused in between.
#[inline]
pub(super) fn one_in(count: u64, seen: Seen) -> bool {
    seen.mark().position().wrapping_mul(0x9e37_79b9_7f4a_7c15) <= u64::MAX / count
}
