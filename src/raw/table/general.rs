//! The last path, which applies any rule to any key in any state.
//!
//! It reads the clock afresh after each word that it loads (C4). That word may have been written at
//! a later time than the call began at, and would look short on an older reading (G2).

use super::cursor::Cursor;
use super::rewrite::make_plain;
use super::shard::Shard;
use super::slot::{Seen, Slot};
use super::tag::{KeyHash, Tag};
use super::victim::{Held, VACANT, Victim, old_enough};
use super::watermark::Watermarks;
use super::{Policy, Table, rehome};
use crate::clock::Clock;
use crate::raw::counters::Counters;
use crate::raw::gcra::{Bucket, View};
use crate::raw::plan::Plan;
use crate::raw::race::{Raced, Try, raced_unless};
use crate::raw::reading::Reading;
use crate::raw::time::VirtualClock;
use crate::raw::visit::{Rule, Visit};
use crate::raw::word::{Word, tokens};

pub(in crate::raw) struct Request<'a> {
    pub(in crate::raw) key: KeyHash,
    pub(in crate::raw) plan: Option<Plan>,
    pub(in crate::raw) rule: Rule<'a>,
    /// How the key's word becomes the bucket that the rule sees.
    pub(in crate::raw) decode: fn(&Reading, Word) -> Bucket,
    pub(in crate::raw) time: &'a VirtualClock,
    pub(in crate::raw) clock: &'a dyn Clock,
    pub(in crate::raw) policy: Policy,
    pub(in crate::raw) counters: &'a Counters,
}

impl Request<'_> {
    pub(super) fn read(&self) -> Reading {
        self.time.read_under(self.plan, self.clock)
    }

    /// Applies the rule to the key's word or, if that holds no bucket, to what a new key inherits.
    fn judge(&self, word: Word, watermarks: &Watermarks) -> Visit {
        let reading = self.read();
        let (mut before, is_new) = ((self.decode)(&reading, word), !word.is_bucket());
        if is_new {
            before.level = watermarks.level(&reading);
        }
        // An unlimited quota writes nothing, whatever the rule.
        let after = (self.rule)(&reading, before).filter(|it| *it != before && !reading.unlimited);
        Visit { reading, before, after, is_new }
    }
}

/// What a search of a shard has loaded.
struct Search<'a> {
    shard: &'a Shard,
    /// T5: the cursor and its tag come before the key's slot.
    cursor: (Cursor, Tag),
    found: Option<(&'a Slot, Seen)>,
}

impl Table {
    /// Applies the request's rule to its key, and gives the key a slot if the result needs one.
    pub(in crate::raw) fn update(&self, request: &Request<'_>) -> Visit {
        let &Request { key, time, policy, .. } = request;
        loop {
            let sequence = time.sequence();
            let search = self.shard(key).map(|shard| {
                let cursor = shard.cursor_and_tag();
                Search { shard, cursor, found: shard.find_under(cursor.0, key) }
            });
            let found = search.as_ref().and_then(|search| search.found);
            let word = found.map_or(Word::NO_BUCKET, |(_, seen)| seen.word);
            // T4: loaded after the search, the watermarks cover whatever debt this key left with.
            let watermarks = match &search {
                Some(search) if !word.is_bucket() => search.shard.watermarks(policy.has_plans),
                _ => Watermarks::NONE,
            };
            let mut visit = request.judge(word, &watermarks);
            // C7: a retune since those loads may have rewritten the words.
            let is_current = visit.reading.sequence.retunes() == sequence.retunes()
                && visit.after.is_none_or(|after| time.prepare_to_write(&visit.reading, after));
            if is_current && self.carry_out(request, search, &watermarks, &mut visit).is_ok() {
                return visit;
            }
        }
    }

    fn carry_out(
        &self,
        request: &Request<'_>,
        search: Option<Search<'_>>,
        watermarks: &Watermarks,
        visit: &mut Visit,
    ) -> Try {
        match search {
            _ if visit.reading.unlimited => Ok(()),
            Some(Search { shard, found: Some((slot, seen)), .. }) => {
                if seen.word.is_held() && visit.after.is_none() {
                    // Under a plan only the key's own calls can tell that its hold has lapsed. A
                    // backlog stays as it is, so that its last reservation can still be cancelled.
                    let lapsed = visit.reading.lapsed(seen.word).filter(|bucket| bucket.level >= 0);
                    if let Some(bucket) = lapsed {
                        make_plain(slot, seen, bucket, &visit.reading, request.time);
                        return Err(Raced);
                    }
                } else if rehome::is_due(seen, visit) {
                    shard.try_to_rehome(slot, seen, request)?;
                }
                store(slot, seen, visit)
            }
            Some(Search { shard, cursor, .. }) => shard.admit(request, visit, watermarks, cursor),
            None if visit.after.is_none() => Ok(()),
            // Once the shard is installed, the request starts again on it.
            None => raced_unless(self.install_shard(request.key).is_none())
                .map(|()| visit.find_no_room()),
        }
    }
}

impl Shard {
    /// Stores a new key's visit, or changes it to a refusal if there is no slot to be had.
    fn admit(
        &self,
        request: &Request<'_>,
        visit: &mut Visit,
        watermarks: &Watermarks,
        (cursor, cursor_tag): (Cursor, Tag),
    ) -> Try {
        let &Request { key, policy, counters, .. } = request;
        let (index, vacancy) = if !cursor.is_open(cursor_tag) {
            let Some((victim, view)) = self.prepare_victim(request, visit, watermarks, cursor)?
            else {
                return Ok(());
            };
            (victim.index, self.make_room(key, victim, cursor, view, counters)?)
        } else if visit.after.is_some() {
            (cursor.slot(), self.use_open_cursor(key, cursor, cursor_tag)?)
        } else {
            return raced_unless(self.cursor.load() == cursor);
        };
        let word =
            if visit.changes_tokens() { visit.reading.word(visit.left()) } else { Word::DENIAL };
        self.move_in(key, index, vacancy, word, policy)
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
        let mut victim = self.search(key, view, enough, Held::First);
        if victim.seen.word.is_held() {
            self.release_lapsed_holds(request.time, request.clock);
            victim = self.search(key, view, enough, Held::Never);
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
            // So has every other slot, unless the shortest queue has ended since our reading.
            let level = now.bucket(victim.seen.word).level;
            raced_unless(level < 0)?;
            visit.reading = now;
            visit.put_behind_a_backlog(level);
            return Ok(None);
        }
        // A word that was written after our reading lies ahead of it, where its age wraps, so it
        // looks like the oldest and full. On a fresh reading it holds less than it seemed to, which
        // no older word does. If it is really full by now, evicting it is harmless either way.
        let level = now.view.level(victim.seen.word);
        raced_unless(level == now.view.burst() || level >= view.level(victim.seen.word))?;
        if request.policy.inherits {
            // T4: the watermark rises before the victim leaves.
            self.raise_watermarks(watermarks, victim.seen.word, &now)?;
        }
        Ok(Some((victim, now.view)))
    }
}

/// Writes a visit's outcome to a live slot.
fn store(slot: &Slot, seen: Seen, visit: &Visit) -> Try {
    let (Some(after), reading) = (visit.after, &visit.reading) else { return Ok(()) };
    let word = match (seen.word.is_bucket(), visit.changes_tokens()) {
        (_, true) => reading.word(after),
        // A level is clamped to the burst, so writing it back could cost tokens after a retune (G2).
        (true, false) => seen.word.with_denied(after.denied),
        (false, false) if after.denied => Word::DENIAL,
        // Only a reset clears a denial entry. It leaves a bucket that is full under any burst.
        (false, false) => reading.word(Bucket::at(after.level + tokens(u32::MAX))),
    };
    if !seen.word.is_bucket() {
        // The key has a denial entry, or another thread has occupied a slot for it.
        slot.fill(seen, word)
    } else if after.level > visit.before.level || after.pause < visit.before.pause {
        slot.top_up(seen, word)
    } else {
        slot.charge(seen, word)
    }
}
