//! The second path: a key that is not in its home set, which nearly always means a new key.
//!
//! It follows the same protocol as the general path, in one straight line and on the reading of
//! the clock that the call began with. It gives up on any race, and on anything unusual.

use super::Policy;
use super::cursor::Cursor;
use super::hit::Take;
use super::rehome;
use super::shard::Shard;
use super::slot::{Seen, Slot};
use super::tag::KeyHash;
use crate::raw::counters::Counters;
use crate::raw::gcra::Bucket;
use crate::raw::race::{Raced, Try, raced_unless};
use crate::raw::reading::Reading;
use crate::raw::time::LongestBacklog;
use crate::raw::visit::Visit;

impl Shard {
    /// Only for a `Limiter`, which has one watermark in each shard.
    #[inline(always)]
    pub(in crate::raw) fn try_newcomer(
        &self,
        key: KeyHash,
        take: Take<'_>,
        policy: Policy,
        counters: &Counters,
    ) -> Try<Visit> {
        // T5: the cursor and its tag come before the search.
        let (cursor, cursor_tag) = self.cursor_and_tag();
        let found = self.find_under(cursor, key);
        // T4: loaded after the search, the watermark covers whatever debt this key left with.
        let watermark = self.watermark();
        let reading = take.read(take.time.longest_backlog()).ok_or(Raced)?;
        if let Some((slot, seen)) = found {
            return take.away_from_home(reading, cursor, slot, seen);
        }

        let (view, level) = (reading.view, reading.view.level(watermark));
        let before = Bucket::at(level);
        let refusal = Visit { reading, before, after: None, is_new: true };

        if level < take.cost {
            // As on the hit path, a later reading of the clock must not be able to grant it.
            raced_unless(take.cost - level > reading.slack)?;
            if take.explains {
                // A free slot could record the denial, and a shard full of waiters changes the wait.
                raced_unless(!cursor.may_have_free_slots() && self.can_evict_at_home(key, view))?;
            }
            return raced_unless(self.cursor.load() == cursor).map(|()| refusal);
        }

        raced_unless(
            !cursor.is_open(cursor_tag) && !reading.is_near_the_lookahead(level - take.cost),
        )?;
        let victim = self.choose_quickly(key, view, watermark, cursor).ok_or(Raced)?;
        // An unmoved cursor shows that this key has not come in meanwhile, so nobody is evicted for
        // it twice, and that the victim's two words are of one generation.
        raced_unless(self.cursor.load() == cursor)?;
        if !victim.is_free() {
            raced_unless(victim.is_evictable_bucket(view) && take.time.is_current(&reading))?;
            if policy.inherits {
                // T4: the watermark rises before the victim leaves.
                self.raise_watermark(watermark, victim, view)?;
            }
        }
        let vacancy = self.make_room(key, victim, cursor, victim.rank < view.full_age, counters)?;
        self.move_in(key, victim.index, vacancy, view.word(level - take.cost), policy)?;
        Ok(Visit { after: Some(Bucket::at(level - take.cost)), ..refusal })
    }

    /// For a plan, whose new keys take the general path. It serves a key that has overflowed.
    #[inline(always)]
    pub(in crate::raw) fn try_away_from_home(&self, key: KeyHash, take: Take<'_>) -> Try<Visit> {
        let cursor = self.cursor.load();
        let (slot, seen) = self.find_under(cursor, key).ok_or(Raced)?;
        take.away_from_home(take.read(LongestBacklog::NONE).ok_or(Raced)?, cursor, slot, seen)
    }
}

impl Take<'_> {
    /// A hit, unless it is the key's turn to try to move home, which is left to the general path.
    #[inline(always)]
    fn away_from_home(
        self,
        reading: Reading,
        cursor: Cursor,
        slot: &Slot,
        seen: Seen,
    ) -> Try<Visit> {
        let visit = self.judge_on(reading, seen.word).ok_or(Raced)?;
        raced_unless(cursor.may_have_free_slots() || !rehome::is_due(seen, &visit))?;
        self.commit(slot, seen, visit).or(Err(Raced))
    }
}
