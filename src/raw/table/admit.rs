//! Giving a slot to a key that has none: choose a victim, vacate, point, occupy.

use super::hand::Pointing;
use super::shard::{HOMES, SLOTS, Shard, WAYS, apply, next_home};
use super::slot::Seen;
use super::tag::{KeyHash, Tag};
use crate::raw::mark::{Gauge, Mark};
use crate::raw::request::Request;
use crate::raw::rule::{Rule, Visit};

const VACANT: u64 = u64::MAX;

impl Shard {
    /// Serves a key that a search has just missed. `hand` and `at_hand`, the tag of the slot that
    /// it points at, were loaded before that search. `None` means look again.
    #[inline(always)]
    pub(super) fn admit(
        &self,
        key: KeyHash,
        hand: Pointing,
        at_hand: Tag,
        request: &mut Request<'_, impl Rule>,
        inherit: bool,
    ) -> Option<Visit> {
        // T4: loaded after the miss, the floor covers whatever debt this key left with.
        let floor = self.floor.load();
        let visit = Visit { stranger: true, ..request.judge(floor) };
        if hand.is_open(at_hand) {
            return self.move_in(key, hand.slot(), at_hand, visit);
        }

        let gauge = visit.reading.gauge;
        let good_enough = if visit.after.is_none() {
            // Nothing to store, so it only matters whether there would be room.
            Gauge::age_holding(0)
        } else if hand.moves() < SLOTS as u64 {
            VACANT
        } else {
            gauge.full_age
        };
        let victim = self.choose_victim(key, gauge, good_enough);
        if self.hand.load() != hand {
            // This very key may have come in, and nobody should be evicted for it twice.
            return None;
        }
        let Some((index, seen)) = victim else {
            return Some(visit.without_room());
        };
        if gauge.bucket(seen.mark).level < 0 {
            // Every slot has waiters, unless our time is out of date. Quote the shortest queue.
            let queue = Visit { stranger: true, ..request.judge(seen.mark) };
            return (queue.before.level < 0).then(|| queue.without_room());
        }
        if visit.after.is_none() {
            return Some(visit);
        }

        if seen.is_live() {
            let gauge = request.gauge();
            let level = gauge.bucket(seen.mark).level;
            let in_debt = level < gauge.burst();
            if in_debt && visit.left().level == visit.before.level {
                // A refusal is remembered only where that costs nobody a slot.
                return Some(Visit { after: None, ..visit });
            }
            // T4: the floor first.
            let covered = || level >= 0 && (!inherit || self.floor.raise(floor, seen.mark, gauge));
            if !(covered() && self.slots()[index].vacate(seen)) {
                return None;
            }
            request.evicted_in_debt += u32::from(in_debt);
        }
        self.hand.point(hand, index, seen.tag).then_some(())?;
        self.move_in(key, index, seen.tag, visit)
    }

    /// Occupies the slot under an open hand, and gives it the bucket that `visit` worked out.
    #[inline(always)]
    fn move_in(&self, key: KeyHash, index: usize, old: Tag, visit: Visit) -> Option<Visit> {
        if visit.after.is_none() {
            return Some(visit);
        }
        let slot = &self.slots()[index];
        let tag = slot.occupy(old, key)?;
        apply(slot, Seen { tag, mark: Mark::fresh(tag.generation()) }, visit)
    }

    /// A vacant slot, or else the one with the least debt. The search goes from the key's home
    /// onwards, and ends at the first home with a slot of age `good_enough`.
    pub(super) fn choose_victim(
        &self,
        key: KeyHash,
        gauge: Gauge,
        good_enough: u64,
    ) -> Option<(usize, Seen)> {
        let (mut best, mut best_age) = (None, 0);
        let mut home = key.home_of(HOMES);
        for _ in 0..HOMES {
            for (way, slot) in self.homes[home].iter().enumerate() {
                if gauge.age(slot.rough_mark()) > best_age {
                    let seen = slot.glance();
                    let age = gauge.age(seen.mark);
                    if age > best_age && !seen.is_busy() {
                        (best, best_age) = (Some((home * WAYS + way, seen)), age);
                    }
                }
            }
            if best_age >= good_enough {
                break;
            }
            home = next_home(home);
        }
        best
    }
}
