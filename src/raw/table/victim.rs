//! Choosing the slot that a new key gets. It only looks.
//!
//! A slot that is pinned, is being filled, or has waiters or a pause is never chosen (T3, T4). Among the
//! rest, the choice is a preference, on which only G2 rests:
//!
//! 1. While the shard has free slots, the nearest is taken, so a table with room evicts nobody.
//! 2. After that, the oldest in the home set is taken if it has refilled. That keeps keys where the
//!    hit path finds them.
//! 3. Failing that, the nearest refilled bucket is taken.
//! 4. If none has refilled, the key with the least debt goes. In an overload the search stops at a
//!    key that owes no more than the watermark, since evicting that one costs nobody anything more.

use core::hint::select_unpredictable;

use super::cursor::Cursor;
use super::shard::{SETS, Shard, WAYS, next_set, sets_from};
use super::slot::{Seen, Slot};
use super::tag::KeyHash;
use super::unlikely;
use crate::raw::gcra::View;
use crate::raw::word::{STEP, Word};

/// Slots are ranked by their bucket's age. The two kinds of **free** slot rank above any bucket.
pub(super) const VACANT: u64 = u64::MAX;
const DENIAL_ENTRY: u64 = VACANT - 1;
const HELD: u64 = VACANT - 2;
/// The rank of a slot that must not be evicted. A bucket's is made odd, to tell it from this.
const BUSY: u64 = 0;

/// One new key in this many looks at the next sets too. Otherwise five busy keys of one set would
/// evict each other for ever, beside slots that nobody uses.
const LOOKS_AROUND: u64 = 64;
const SETS_AROUND: usize = 3;
/// It goes there only for a slot that has been idle this many times as long.
const MUCH_LONGER: u64 = 4;

/// How a search ranks a held bucket. A `View` cannot tell whether its hold has lapsed.
#[derive(Clone, Copy)]
pub(super) enum Held {
    /// Above every other bucket, so that the caller notices it and finds out.
    Report,
    /// As busy, once the lapsed ones have been made plain.
    Skip,
}

#[derive(Clone, Copy)]
pub(super) struct Victim {
    pub(super) index: usize,
    pub(super) seen: Seen,
    pub(super) rank: u64,
}

impl Victim {
    #[inline]
    pub(super) fn is_free(self) -> bool {
        self.rank >= DENIAL_ENTRY
    }

    /// If this is the best that a search has found, every slot is busy.
    pub(super) fn is_busy(self) -> bool {
        self.rank == BUSY
    }

    /// Whether it is a plain bucket with no waiters.
    #[inline]
    pub(super) fn is_evictable_bucket(self, view: View) -> bool {
        (view.age_holding(0).max(1)..HELD).contains(&self.rank)
    }
}

/// The oldest of some plain buckets, at a glance.
#[derive(Clone, Copy)]
struct Candidate {
    set: usize,
    /// Its age, with its way in the bits below a step, counted down so that the first wins a tie.
    /// One `max` then picks a slot, with no branch that could not be predicted.
    age: u64,
}

const BELOW_A_STEP: u64 = STEP as u64 - 1;
/// What each way takes off those bits. It leaves the lowest two to the word's flags.
const WAY: u64 = 4;

impl Shard {
    /// Follows the rules above, and gives up on meeting a slot in an unusual state.
    #[inline(always)]
    pub(super) fn choose_quickly(
        &self,
        key: KeyHash,
        view: View,
        watermark: Word,
        cursor: Cursor,
    ) -> Option<Victim> {
        if cursor.may_have_free_slots()
            && let Some(index) = self.nearest_special(key.set_of(SETS))
        {
            let seen = self.slots()[index].glance();
            return (!seen.is_live()).then_some(Victim { index, seen, rank: VACANT });
        }
        let at_home = self.candidate_in(key.set_of(SETS), view)?;
        // The search stops at `enough`, and its find is taken if it has `least`.
        let (enough, least, sets) = match at_home.age.checked_sub(view.full_age) {
            None => (old_enough(view, watermark, cursor), 0, SETS),
            Some(idle) if one_in(LOOKS_AROUND, view.word_of_age(at_home.age & !BELOW_A_STEP)) => {
                let enough = view.full_age.saturating_add(idle.saturating_mul(MUCH_LONGER));
                (enough, enough, SETS_AROUND)
            }
            Some(_) => return self.confirm(at_home, view),
        };
        let oldest = self.candidate_from(at_home, view, enough, sets)?;
        if oldest.age < least {
            unlikely();
            return self.confirm(at_home, view);
        }
        self.confirm(oldest, view)
    }

    /// The oldest slot from the key's home set onwards, up to the first set with one of rank `enough`.
    /// Unlike `choose_quickly`, it knows every state of a slot.
    pub(super) fn search(&self, key: KeyHash, view: View, enough: u64, held: Held) -> Victim {
        let first = key.set_of(SETS) * WAYS;
        let (mut best, mut index) = (None::<Victim>, first);
        loop {
            let next = self.rank(index, view, held);
            let oldest = *best.insert(best.filter(|best| best.rank >= next.rank).unwrap_or(next));
            index = (index + 1) % (SETS * WAYS);
            if index == first || (index.is_multiple_of(WAYS) && oldest.rank >= enough) {
                return oldest;
            }
        }
    }

    /// Whether the oldest slot of the key's home set is a plain bucket with no waiters.
    #[inline(always)]
    pub(super) fn can_evict_at_home(&self, key: KeyHash, view: View) -> bool {
        let oldest =
            self.candidate_in(key.set_of(SETS), view).and_then(|it| self.confirm(it, view));
        oldest.is_some_and(|oldest| oldest.is_evictable_bucket(view))
    }

    /// The first slot from `set` onwards that seems to hold no plain bucket.
    #[inline(always)]
    fn nearest_special(&self, set: usize) -> Option<usize> {
        sets_from(set).find_map(|set| self.ways_where(set, Slot::looks_special).next())
    }

    /// Goes on from the candidate of one set, through `sets` sets in all or until one is old enough.
    #[inline(always)]
    fn candidate_from(
        &self,
        first: Candidate,
        view: View,
        enough: u64,
        sets: usize,
    ) -> Option<Candidate> {
        let (mut best, mut set) = (first, first.set);
        for _ in 1..sets.min(SETS) {
            if best.age >= enough {
                break;
            }
            set = next_set(set);
            let next = self.candidate_in(set, view)?;
            best = select_unpredictable(next.age > best.age | BELOW_A_STEP, next, best);
        }
        Some(best)
    }

    /// `None` unless every slot of the set looks like a plain bucket.
    #[inline(always)]
    fn candidate_in(&self, set: usize, view: View) -> Option<Candidate> {
        let (mut age, mut flags) = (0, 0);
        for (slot, way) in self.sets[set].iter().zip(0..) {
            let word = slot.rough_word();
            age = age.max(view.age_less_flags(word).wrapping_add(BELOW_A_STEP - WAY * way));
            flags |= word.0;
        }
        Word(flags).is_plain().then_some(Candidate { set, age })
    }

    /// The candidate, if a proper look finds it unpinned and of the age that it seemed.
    #[inline(always)]
    fn confirm(&self, Candidate { set, age }: Candidate, view: View) -> Option<Victim> {
        let index = set * WAYS + ((!age & BELOW_A_STEP) / WAY) as usize;
        let (seen, age) = (self.slots()[index].glance(), age & !BELOW_A_STEP);
        let is_as_it_seemed = seen.word.with_denied(false) == view.word_of_age(age);
        (is_as_it_seemed && !seen.tag.is_pinned()).then_some(Victim { index, seen, rank: age | 1 })
    }

    fn rank(&self, index: usize, view: View, held: Held) -> Victim {
        let seen = self.slots()[index].glance();
        let rank = match held {
            _ if !seen.is_live() => VACANT,
            _ if seen.is_busy() => BUSY,
            _ if seen.word.is_plain() => view.age(seen.word) | 1,
            _ if !seen.word.is_held() => DENIAL_ENTRY,
            Held::Report => HELD,
            Held::Skip => BUSY,
        };
        Victim { index, seen, rank }
    }
}

/// The rank at which a search beyond the home set stops: see rules 1, 3 and 4.
#[inline(always)]
pub(super) fn old_enough(view: View, watermark: Word, cursor: Cursor) -> u64 {
    if cursor.may_have_free_slots() {
        return DENIAL_ENTRY;
    }
    view.age(watermark).max(view.age_holding(0)).min(view.full_age)
}

/// As good as random. It depends only on the bucket, so a refused request changes no later choice.
#[inline]
pub(super) fn one_in(count: u64, word: Word) -> bool {
    word.payload().wrapping_mul(0x9e37_79b9_7f4a_7c15) <= u64::MAX / count
}
