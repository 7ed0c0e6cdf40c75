//! The steps that give a new key a slot: vacate it, move the cursor to it, occupy it and fill it.
//! Each is one CAS, but for the pin that comes before the vacate. Any thread can go on from where a
//! stopped one has left the shard (G3).

use super::Policy;
use super::cursor::Cursor;
use super::shard::{SETS, Shard, WAYS};
use super::slot::Vacancy;
use super::tag::{KeyHash, Tag};
use super::victim::Victim;
use crate::raw::counters::{Counters, Event};
use crate::raw::race::Try;
use crate::raw::word::Word;

impl Shard {
    /// The cursor, and the tag of the slot that it names.
    #[inline(always)]
    pub(super) fn cursor_and_tag(&self) -> (Cursor, Tag) {
        let cursor = self.cursor.load();
        (cursor, self.slots()[cursor.slot()].tag())
    }

    /// Evicts the victim, whose debt the watermark already covers, and opens the cursor at its slot.
    #[inline(always)]
    pub(super) fn make_room(
        &self,
        key: KeyHash,
        victim: Victim,
        closed: Cursor,
        is_in_debt: bool,
        counters: &Counters,
    ) -> Try<Vacancy<'_>> {
        let Victim { index, seen, .. } = victim;
        let slot = &self.slots()[index];
        let (vacancy, moved) = if victim.is_free() {
            let vacancy = if seen.is_live() { slot.vacate(seen)? } else { slot.vacancy(seen.tag) };
            (vacancy, closed.moved_to(index, seen.tag, false))
        } else {
            let (vacancy, mut moved) = (slot.vacate(seen)?, closed.moved_to(index, seen.tag, true));
            if is_in_debt {
                counters.count([Event::EvictedInDebt]);
            } else if seen.tag.set_of(SETS) != index / WAYS {
                // The victim had overflowed, so its set's bit may be due to go. That is not worth
                // finding out for a victim in debt: in an overload every set overflows again at once.
                moved = self.recount_overflows(moved, index);
            }
            (vacancy, moved)
        };
        self.cursor.replace(closed, moved.ready_for(key))?;
        Ok(vacancy)
    }

    /// Takes over a cursor that another thread has opened, since that thread may be stopped.
    pub(super) fn use_open_cursor(&self, key: KeyHash, open: Cursor, tag: Tag) -> Try<Vacancy<'_>> {
        if open.ready_for(key) != open {
            self.cursor.replace(open, open.ready_for(key))?;
        }
        Ok(self.slots()[open.slot()].vacancy(tag))
    }

    /// Occupies the vacant slot under the cursor, and gives it its first word.
    #[inline(always)]
    #[cfg_attr(not(feature = "snapshot"), expect(unused_variables))]
    pub(super) fn move_in(
        &self,
        key: KeyHash,
        index: usize,
        vacancy: Vacancy<'_>,
        word: Word,
        policy: Policy,
    ) -> Try {
        let slot = vacancy.slot;
        #[cfg(feature = "snapshot")]
        if policy.keeps_top_bits {
            let seen = self.occupy_with_top_bits(key, index, vacancy, true)?;
            return slot.fill(seen, word);
        }
        slot.fill(vacancy.occupy(key)?, word)
    }
}
