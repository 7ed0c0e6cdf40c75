//! Finding a key in a shard, and keeping the overflow bits that say where to look (T6).

use core::hint::select_unpredictable;

use super::cursor::Cursor;
use super::shard::{SETS, Set, Shard, WAYS, sets_from};
use super::slot::{Seen, Slot};
use super::tag::KeyHash;
use super::unlikely;

impl Shard {
    /// Looks in the key's home set. What it finds is only half read: see [`Slot::begin_read`].
    #[inline(always)]
    pub(super) fn find_at_home(&self, key: KeyHash) -> Option<(&Slot, Seen)> {
        let slot = likeliest(self.home(key), key);
        let seen = slot.begin_read();
        if !seen.tag.names(key) {
            unlikely();
            return None;
        }
        Some((slot, seen))
    }

    /// For a caller that will insert nothing.
    #[inline(never)]
    pub(super) fn find_anywhere(&self, key: KeyHash) -> Option<(&Slot, Seen)> {
        self.find_under(self.cursor.load(), key)
    }

    /// Searches wherever the key can be under this cursor.
    #[inline(always)]
    pub(super) fn find_under(&self, cursor: Cursor, key: KeyHash) -> Option<(&Slot, Seen)> {
        let may_be_here = if cursor.every_set_has_overflowed() {
            // That is a flood, where nearly every key is absent. A straight scan shows that soonest.
            self.may_be_anywhere(key)
        } else {
            cursor.has_overflowed(key.set_of(SETS))
                || self.home(key).iter().any(|slot| slot.tag().may_name(key))
        };
        may_be_here.then(|| self.find(key))?
    }

    #[inline(never)]
    fn may_be_anywhere(&self, key: KeyHash) -> bool {
        self.slots().iter().any(|slot| slot.tag().may_name(key))
    }

    /// Searches from the key's home set onwards, past any vacant slot that still names it.
    #[inline(never)]
    pub(super) fn find(&self, key: KeyHash) -> Option<(&Slot, Seen)> {
        sets_from(key.set_of(SETS)).find_map(|set| {
            let named = self.ways_where(set, |slot| slot.tag().may_name(key));
            named.map(|index| &self.slots()[index]).find_map(|slot| Some((slot, slot.read(key)?)))
        })
    }

    /// A closed cursor with only the overflow bits that remain once slot `leaving` is vacant.
    #[inline(never)]
    pub(super) fn recount_overflows(&self, cursor: Cursor, leaving: usize) -> Cursor {
        let slots = self.slots().iter().enumerate();
        slots.fold(cursor.without_overflows(), |cursor, (index, slot)| {
            let home = slot.tag().set_of(SETS);
            cursor.with_overflow(home, index / WAYS != home && index != leaving)
        })
    }
}

/// The slot that the key is in, if it is in any of these. A branch here could not be predicted.
///
/// The first choice is arithmetic, because in a caller's loop the compiler would make a branch of it.
#[inline(always)]
fn likeliest(set: &Set, key: KeyHash) -> &Slot {
    let first = &set[usize::from(set.get(1).is_some_and(|slot| slot.may_hold(key)))];
    let pick = |best, slot| select_unpredictable(Slot::may_hold(slot, key), slot, best);
    set[WAYS.min(2)..].iter().fold(first, pick)
}
