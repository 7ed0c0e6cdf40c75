//! The general path's part for a new key: finding it a slot, whatever state its shard is in.

use super::cursor::Cursor;
use super::general::Request;
use super::shard::Shard;
use super::tag::Tag;
use super::victim::{Held, VACANT, Victim, old_enough};
use super::watermark::Watermarks;
use crate::raw::gcra::View;
use crate::raw::race::{Try, raced_unless};
use crate::raw::visit::Visit;
use crate::raw::word::Word;

impl Shard {
    /// Stores a new key's visit, or changes it to a refusal if there is no slot to be had.
    pub(super) fn admit(
        &self,
        request: &Request<'_>,
        visit: &mut Visit,
        watermarks: &Watermarks,
        (cursor, cursor_tag): (Cursor, Tag),
    ) -> Try {
        let &Request { key, table, counters, .. } = request;
        let (index, vacancy) = if !cursor.is_open(cursor_tag) {
            let Some((victim, view)) = self.prepare_victim(request, visit, watermarks, cursor)?
            else {
                return Ok(());
            };
            let is_in_debt = view.age(victim.seen.word) < view.full_age;
            (victim.index, self.make_room(key, victim, cursor, is_in_debt, counters)?)
        } else if visit.after.is_some() {
            (cursor.slot(), self.use_open_cursor(key, cursor, cursor_tag)?)
        } else {
            return raced_unless(self.cursor.load() == cursor);
        };
        let word =
            if visit.changes_tokens() { visit.reading.word(visit.left()) } else { Word::DENIAL };
        self.move_in(key, index, vacancy, word, table.policy)
    }

    /// A victim whose debt the watermark covers, and the view that it was judged in. `None` if the
    /// visit needs no slot, or can have none.
    fn prepare_victim(
        &self,
        request: &Request<'_>,
        visit: &mut Visit,
        watermarks: &Watermarks,
        cursor: Cursor,
    ) -> Try<Option<(Victim, View)>> {
        let (key, view, changes_tokens) = (request.key, visit.reading.view, visit.changes_tokens());
        let enough = match visit.after {
            _ if changes_tokens => old_enough(view, watermarks.tier(0, &visit.reading), cursor),
            Some(_) if cursor.may_have_free_slots() => VACANT,
            // A call that only looks still has to know whether the key could be given a slot.
            _ => view.age_holding(0),
        };
        let mut victim = self.search(key, view, enough, Held::Report);
        if victim.seen.word.is_held() {
            self.release_lapsed_holds(request.time, request.clock);
            victim = self.search(key, view, enough, Held::Skip);
        }
        // An unmoved cursor shows that this key has not come in meanwhile, so nobody is evicted for
        // it twice, and that the victim's two words are of one generation.
        raced_unless(self.cursor.load() == cursor)?;

        let has_waiters = victim.rank < view.age_holding(0);
        if victim.is_busy() {
            visit.find_no_room();
            return Ok(None);
        } else if victim.is_free() {
            return Ok(visit.after.map(|_| (victim, view)));
        } else if !changes_tokens && !has_waiters {
            // A refusal evicts nobody, so a denial is recorded only in a free slot (G2).
            visit.after = None;
            return Ok(None);
        }

        let now = request.read();
        if has_waiters {
            // Even the best victim has waiters, so none can be evicted. The key is refused and quoted
            // that queue's wait, unless the queue has ended since our reading.
            let level = now.bucket(victim.seen.word).level;
            raced_unless(level < 0)?;
            visit.reading = now;
            visit.put_behind_a_backlog(level);
            return Ok(None);
        }
        // A bucket that was written after our reading can look full, because its age wraps. Levels
        // only rise with time, so if a fresh reading shows less, we misjudged it and start again.
        // If it is full on the fresh reading too, it is safe to evict.
        let level = now.view.level(victim.seen.word);
        raced_unless(level == now.view.burst() || level >= view.level(victim.seen.word))?;
        if request.table.policy.inherits {
            // T4: the watermark rises before the victim leaves.
            self.raise_watermarks(watermarks, victim.seen.word, &now)?;
        }
        Ok(Some((victim, now.view)))
    }
}
