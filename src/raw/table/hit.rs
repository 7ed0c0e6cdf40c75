//! The first path: a plain grant or refusal for a key that is in its home set. It is inlined into
//! the caller.

use core::cell::Cell;

use super::shard::Shard;
use super::slot::{Seen, Slot};
use super::tag::{KeyHash, Tag};
use super::unlikely;
use crate::raw::gcra::Bucket;
use crate::raw::reading::Reading;
use crate::raw::time::{LongestBacklog, Sequence, Stamp, VirtualClock};
use crate::raw::visit::Visit;
use crate::raw::word::{Level, Word, round_up_to_a_step};

/// A take, on the one reading of the clock that the call began with.
#[derive(Clone, Copy)]
pub(in crate::raw) struct Take<'a> {
    pub(in crate::raw) time: &'a VirtualClock,
    pub(in crate::raw) sequence: Sequence,
    pub(in crate::raw) stamp: Stamp,
    pub(in crate::raw) cost: Level,
    /// As [`Reading::base`].
    pub(in crate::raw) base: Level,
    /// Whether the caller reports the quota, a refusal's wait, and whether it is a first denial.
    pub(in crate::raw) explains: bool,
}

/// Why the hit path gave no answer. It is a whole word, because in a `Result` a byte would split
/// the field that it overlaps into five stores.
#[derive(Clone, Copy)]
#[repr(u64)]
pub(in crate::raw) enum Miss {
    /// The key has no slot in its home set. The newcomer path is next.
    NotAtHome,
    /// Another thread's write came first.
    Raced,
    /// The bucket, the quota or the clock is in a state that only the general path handles.
    NotPlain,
}

impl Take<'_> {
    /// `None` for a take of nothing too, which must write nothing.
    #[inline(always)]
    pub(super) fn read(self, backlog: LongestBacklog) -> Option<Reading> {
        (self.cost != 0).then_some(())?;
        let reading = self.time.read_steady(self.sequence, self.stamp, backlog, self.explains)?;
        Some(Reading { base: self.base, ..reading })
    }

    /// Decides on a word that has just been loaded, if the answer is plain.
    #[inline(always)]
    fn judge(self, word: Word) -> Option<Visit> {
        self.judge_on(self.read(LongestBacklog::NONE)?, word)
    }

    /// The same on a reading that was made after the word was loaded (C4).
    #[inline(always)]
    pub(super) fn judge_on(self, reading: Reading, word: Word) -> Option<Visit> {
        let (Self { cost, base, .. }, view) = (self, reading.view);
        let visit = |before, after| Visit { reading, before, after, is_new: false };
        // The word's flags come off the level too, because masking them would cost a grant time.
        let level = (view.now().wrapping_sub(word.0) as Level).min(view.burst());

        if !word.has_flags() && level >= base + cost {
            let level = level - base;
            if reading.is_near_the_lookahead(level - cost) {
                unlikely();
                return None;
            }
            return Some(visit(Bucket::at(level), Some(Bucket::at(level - cost))));
        }
        // A first denial has to be written to the bucket, which is left to the general path.
        (word.is_plain() && (word.is_denied() || !self.explains)).then_some(())?;
        // A backlog and a wrap both look like less than empty, and so like a huge unsigned level. A
        // refusal by less than the slack might be a grant on a later reading of the clock (G2).
        let level = round_up_to_a_step(level).wrapping_sub(base);
        if level as u64 >= (cost - reading.slack).max(0) as u64 {
            unlikely();
            return None;
        }
        Some(visit(Bucket { denied: word.is_denied(), ..Bucket::at(level) }, None))
    }

    /// Carries out what `judge` has decided, and so completes the read of the slot (T1).
    #[inline(always)]
    pub(super) fn commit(self, slot: &Slot, seen: Seen, visit: Visit) -> Result<Visit, Miss> {
        let is_done = match visit.after {
            Some(left) => {
                slot.charge(seen, visit.reading.view.word(self.base + left.level)).is_ok()
            }
            None => slot.is_unchanged(seen),
        };
        if is_done { Ok(visit) } else { Err(Miss::Raced) }
    }
}

impl Shard {
    #[inline(always)]
    pub(in crate::raw) fn try_hit(&self, key: KeyHash, take: Take<'_>) -> Result<Visit, Miss> {
        let (slot, seen) = self.find_at_home(key).ok_or(Miss::NotAtHome)?;
        take.commit(slot, seen, take.judge(seen.word).ok_or(Miss::NotPlain)?)
    }

    /// What a take would come to, if that is plain. It changes no bucket.
    #[inline(always)]
    pub(in crate::raw) fn foresee_hit(&self, key: KeyHash, take: Take<'_>) -> Option<Visit> {
        let (slot, seen) = self.find_at_home(key).or_else(|| self.find_anywhere(key))?;
        take.judge(seen.word).filter(|visit| visit.after.is_some() || slot.is_unchanged(seen))
    }

    #[inline(always)]
    pub(in crate::raw) fn has_at_home(&self, key: KeyHash) -> bool {
        self.find_at_home(key).is_some_and(|(_, seen)| seen.word.is_plain())
    }

    /// Starts to fetch the key's home set into the cache.
    #[inline]
    pub(in crate::raw) fn warm(&self, key: KeyHash) {
        core::hint::black_box(self.home(key)[0].may_hold(key));
    }
}

/// Where a handle last found its key: the slot, its whole tag and its salt. It is only a hint. It
/// keeps nothing alive, and is used only while the slot still has that tag.
#[derive(Clone, Default)]
pub(crate) struct KnownSlot<'a>(Cell<Option<(&'a Slot, Tag, u64)>>);

impl<'a> KnownSlot<'a> {
    #[inline(always)]
    pub(in crate::raw) fn try_hit(&self, take: Take<'_>) -> Result<Visit, Miss> {
        let (slot, tag, salt) = self.0.get().ok_or(Miss::NotAtHome)?;
        let seen = slot.read_again(tag, salt).ok_or(Miss::NotAtHome)?;
        let visit = take.judge(seen.word).ok_or(Miss::NotPlain)?;
        // The tag was seen before the bucket too, so a refusal has already met T1.
        if visit.after.is_some() { take.commit(slot, seen, visit) } else { Ok(visit) }
    }

    pub(in crate::raw) fn find(&self, shard: Option<&'a Shard>, key: KeyHash) {
        let found = shard.and_then(|shard| shard.find_anywhere(key));
        self.0.set(found.map(|(slot, seen)| (slot, seen.tag, seen.salt)));
    }
}
