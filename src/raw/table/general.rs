//! The last path, for any key in any state: a look at its bucket, and then a write that fails if the
//! bucket has changed.
//!
//! It reads the clock afresh after each word that it loads (C4). That word may have been written at
//! a later time than the call began at, and would look short on an older reading (G2).

use super::cursor::Cursor;
use super::rewrite::make_plain;
use super::shard::Shard;
use super::slot::{Seen, Slot};
use super::tag::{KeyHash, Tag};
use super::watermark::Watermarks;
use super::{Table, rehome};
use crate::clock::Clock;
use crate::raw::counters::Counters;
use crate::raw::gcra::Bucket;
use crate::raw::plan::Plan;
use crate::raw::race::{Raced, Try, raced_unless};
use crate::raw::reading::Reading;
use crate::raw::time::VirtualClock;
use crate::raw::visit::Visit;
use crate::raw::word::{Word, tokens};

#[derive(Clone, Copy)]
pub(in crate::raw) struct Request<'a> {
    pub(in crate::raw) key: KeyHash,
    pub(in crate::raw) plan: Option<Plan>,
    pub(in crate::raw) table: &'a Table,
    pub(in crate::raw) time: &'a VirtualClock,
    pub(in crate::raw) clock: &'a dyn Clock,
    pub(in crate::raw) counters: &'a Counters,
}

/// A key's bucket as it was found, and all that it takes to replace it.
pub(crate) struct Look<'a> {
    pub(crate) visit: Visit,
    request: Request<'a>,
    location: Location<'a>,
    /// Loaded only if the key has no bucket.
    watermarks: Watermarks,
}

#[derive(Clone, Copy)]
enum Location<'a> {
    Found(&'a Shard, &'a Slot, Seen),
    /// With the cursor and its tag, which were loaded before the search (T5).
    Missing(&'a Shard, (Cursor, Tag)),
    /// The key's shard has not been allocated.
    NoShard,
    /// The key was missing, and has been judged for a slot since.
    OutOfDate,
}

impl<'a> Request<'a> {
    pub(super) fn read(&self) -> Reading {
        self.time.read_under(self.plan, self.clock)
    }

    /// A key with no bucket is shown what it would inherit. Unless it `clamps`, a bucket that has
    /// overflowed is shown with all that it would have gained.
    #[inline(always)]
    pub(in crate::raw) fn look(self, clamps: bool) -> Look<'a> {
        loop {
            let retunes = self.time.sequence().retunes();
            let (mut location, mut word, mut watermarks) =
                (Location::NoShard, Word::NO_BUCKET, Watermarks::NONE);
            if let Some(shard) = self.table.shard(self.key) {
                let cursor = shard.cursor_and_tag();
                location = Location::Missing(shard, cursor);
                if let Some((slot, seen)) = shard.find_under(cursor.0, self.key) {
                    (location, word) = (Location::Found(shard, slot, seen), seen.word);
                }
                if !word.is_bucket() {
                    // T4: loaded after the search, they cover whatever debt this key left with.
                    watermarks = shard.watermarks(self.table.policy.has_plans);
                }
            }
            let reading = self.read();
            // C7: a retune since those loads may have rewritten the words.
            if reading.sequence.retunes() == retunes {
                let (mut before, is_new) = (reading.bucket(word), !word.is_bucket());
                if is_new {
                    before.level = watermarks.level(&reading);
                } else if !clamps {
                    before.level = before.level.max(reading.unclamped_level(word));
                }
                let visit = Visit { reading, before, after: None, is_new };
                return Look { visit, request: self, location, watermarks };
            }
        }
    }
}

impl Look<'_> {
    /// Replaces the bucket with `after`, and gives a new key a slot for it. If there is none to be
    /// had, the visit becomes a refusal. It does so for `None` too, which writes no bucket.
    pub(in crate::raw) fn try_write(&mut self, after: Option<Bucket>) -> Try {
        let Self { visit, request, location, watermarks } = self;
        if visit.reading.unlimited {
            return Ok(());
        }
        visit.after = after.filter(|after| *after != visit.before);
        let now = &visit.reading;
        raced_unless(visit.after.is_none_or(|after| request.time.prepare_to_write(now, after)))?;
        match *location {
            Location::Found(shard, slot, seen) => {
                if seen.word.is_held() && visit.after.is_none() {
                    // Under a plan only the key's own calls can tell that its hold has lapsed. A
                    // backlog stays as it is, so that its last reservation can still be cancelled.
                    if let Some(bucket) = now.lapsed(seen.word).filter(|bucket| bucket.level >= 0) {
                        make_plain(slot, seen, bucket, now, request.time);
                        return Err(Raced);
                    }
                } else if rehome::is_due(seen, visit) {
                    shard.try_to_rehome(slot, seen, request)?;
                }
                *location =
                    Location::Found(shard, slot, Seen { word: store(slot, seen, visit)?, ..seen });
                Ok(())
            }
            Location::Missing(shard, cursor) => {
                *location = Location::OutOfDate;
                shard.admit(request, visit, watermarks, cursor)
            }
            Location::NoShard if visit.after.is_none() => Ok(()),
            // Once the shard is installed, the caller starts again on it.
            Location::NoShard => raced_unless(request.table.install_shard(request.key).is_none())
                .map(|()| visit.find_no_room()),
            Location::OutOfDate => Err(Raced),
        }
    }
}

/// For the live queue, which works out a line's needs between a look and its writes.
#[cfg(feature = "std")]
impl Look<'_> {
    /// Looks again, with no clamp.
    #[cold]
    pub(crate) fn refresh(&mut self) {
        *self = self.request.look(false);
    }

    /// Does what any call does that writes nothing: it frees a lapsed hold, and learns whether a
    /// new key could have a slot.
    #[inline]
    pub(crate) fn confirm(&mut self) {
        let is_plain = matches!(self.location, Location::Found(.., seen) if seen.word.is_plain());
        while !is_plain && self.try_write(None).is_err() {
            self.refresh();
        }
    }

    /// Replaces the bucket, and is then a look at the new one. It says whether anything was written.
    pub(crate) fn try_replace(&mut self, after: Bucket) -> Try<bool> {
        self.try_write(Some(self.visit.reading.storable(after)))?;
        let Some(after) = self.visit.after.take() else { return Ok(false) };
        (self.visit.before, self.visit.is_new) = (after, false);
        Ok(true)
    }
}

/// Writes a visit's outcome to a live slot, and returns the word that is there then.
fn store(slot: &Slot, seen: Seen, visit: &Visit) -> Try<Word> {
    let (Some(after), reading) = (visit.after, &visit.reading) else { return Ok(seen.word) };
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
        slot.fill(seen, word)?;
    } else if after.level > visit.before.level || after.pause < visit.before.pause {
        slot.top_up(seen, word)?;
    } else {
        slot.charge(seen, word)?;
    }
    Ok(word)
}
