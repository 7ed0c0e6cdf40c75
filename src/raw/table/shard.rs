//! A shard's layout, finding a key in it, and changing that key's bucket.

use super::floor::Floor;
use super::hand::Hand;
use super::slot::{Seen, Slot};
use super::tag::KeyHash;

use crate::raw::credit::Reading;
use crate::raw::mark::Level;
use crate::raw::request::{Hit, Request};
use crate::raw::rule::{self, Rule, Visit};
use crate::sync::size;

/// The slots of one home fill one cache line.
pub(super) const WAYS: usize = size(4, 1);
pub(super) const HOMES: usize = size(11, 2);
pub(super) const SLOTS: usize = HOMES * WAYS;
/// The keys that a shard is sized for. The spare slots absorb an uneven spread (G2).
pub(super) const KEYS: usize = size(23, 2);

#[repr(C)]
pub(super) struct Shard {
    pub(super) homes: [[Slot; WAYS]; HOMES],
    pub(super) hand: Hand,
    pub(super) floor: Floor,
}

impl Shard {
    #[inline(never)]
    pub(super) fn new() -> Self {
        let homes = core::array::from_fn(|_| core::array::from_fn(|_| Slot::vacant()));
        Self { homes, hand: Hand::new(), floor: Floor::new() }
    }

    pub(super) fn slots(&self) -> &[Slot] {
        self.homes.as_flattened()
    }

    #[inline]
    pub(super) fn home(&self, key: KeyHash) -> &[Slot; WAYS] {
        &self.homes[key.home_of(HOMES)]
    }

    /// The hit path: a plain grant or a plain refusal, for a key in one of its home slots.
    /// `None` leaves everything else to `update`.
    #[inline(always)]
    pub(super) fn try_hit(&self, key: KeyHash, take: Hit<'_>) -> Option<Visit> {
        let home = self.home(key);
        // Arithmetic, because a branch on which way holds the key could not be predicted.
        let way =
            (1..WAYS).fold(0, |way, next| way | (next * usize::from(home[next].may_hold(key))));
        let slot = &home[way % WAYS];
        let seen = slot.read(key).filter(|seen| !seen.mark.is_fresh())?;

        let reading = take.credit.read_steady(take.now)?;
        let before = reading.gauge.bucket(seen.mark);
        let after = rule::take(reading.gauge, before, take.cost);
        let settled = match after {
            None => take.cost - before.level > reading.slack(),
            Some(after) => {
                !before.denied
                    && slot.charge(seen, reading.gauge.mark(after, seen.tag.generation()))
            }
        };
        settled.then_some(Visit { reading, before, after, stranger: false })
    }

    /// Applies a request to the key's bucket, giving the key a slot if that needs one.
    #[inline(always)]
    pub(super) fn update(
        &self,
        key: KeyHash,
        request: &mut Request<'_, impl Rule>,
        inherit: bool,
    ) -> Visit {
        loop {
            // T5: these two loads come before the search.
            let hand = self.hand.load();
            let at_hand = self.slots()[hand.slot()].tag();
            let done = match self.find(key) {
                Some((slot, seen)) => {
                    let mark = if seen.mark.is_fresh() { self.floor.load() } else { seen.mark };
                    apply(slot, seen, request.judge(mark))
                }
                None => self.admit(key, hand, at_hand, request, inherit),
            };
            if let Some(visit) = done {
                return visit;
            }
        }
    }

    /// Moves the key's mark back by `cost`, if it still stands at `position`.
    pub(super) fn move_back(&self, key: KeyHash, position: u64, cost: Level) -> bool {
        while let Some((slot, seen)) = self.find(key) {
            let is_last = !seen.mark.is_fresh() && seen.mark.position() == position;
            if !is_last || slot.credit(seen, seen.mark.moved_back(cost)) {
                return is_last;
            }
        }
        false
    }

    pub(super) fn keys_short_of_full(&self, reading: &Reading) -> usize {
        self.slots()
            .iter()
            .filter(|slot| reading.bucket(slot.rough_mark()).level < reading.gauge.burst())
            .count()
    }

    /// Searches from the key's home onwards, past any dead slot that still names it.
    #[inline(always)]
    pub(super) fn find(&self, key: KeyHash) -> Option<(&Slot, Seen)> {
        let mut home = key.home_of(HOMES);
        for _ in 0..HOMES {
            for slot in &self.homes[home] {
                if let Some(seen) = slot.tag().may_name(key).then(|| slot.read(key)).flatten() {
                    return Some((slot, seen));
                }
            }
            home = next_home(home);
        }
        None
    }
}

#[inline]
pub(super) fn next_home(home: usize) -> usize {
    if home < HOMES - 1 { home + 1 } else { 0 }
}

/// Writes a visit's outcome to a live slot. `None` means look again.
#[inline(always)]
pub(super) fn apply(slot: &Slot, seen: Seen, visit: Visit) -> Option<Visit> {
    // A FRESH slot cannot be evicted, so even a refusal gives it a bucket.
    if visit.after.is_none() && !seen.mark.is_fresh() {
        return Some(visit);
    }
    let mark = visit.reading.gauge.mark(visit.left(), seen.tag.generation());
    let written =
        if visit.adds_tokens() { slot.credit(seen, mark) } else { slot.charge(seen, mark) };
    written.then_some(visit)
}
