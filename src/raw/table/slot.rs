//! One tag and one bucket, and every atomic step on them. The rules cited are in the parent module.

use super::tag::{KeyHash, PIN, Tag};
use crate::raw::race::{Raced, Try, raced_unless};
use crate::raw::word::{GENERATIONS, Word};
use crate::sync::{AcqRel, Acquire, AtomicU64, Relaxed, Release};

pub(super) struct Slot {
    tag: AtomicU64,
    /// A [`Word`], salted with its generation.
    word: AtomicU64,
}

/// A slot's two words as they were loaded, with the salt taken out.
#[derive(Clone, Copy)]
pub(super) struct Seen {
    pub(super) tag: Tag,
    pub(super) salt: u64,
    pub(super) word: Word,
}

impl Seen {
    #[inline(always)]
    fn new(tag: Tag, stored: u64) -> Self {
        Self { tag, salt: tag.salt(), word: Word(stored).salted(tag.salt()) }
    }

    #[inline]
    pub(super) fn is_live(self) -> bool {
        !self.word.is_stale()
    }

    /// Whether a thread is still at work on it. Evicting such a slot would let two inserters evict
    /// each other for ever.
    #[inline]
    pub(super) fn is_busy(self) -> bool {
        self.is_live() && (self.tag.is_pinned() || self.word == Word::NO_BUCKET)
    }
}

impl Default for Slot {
    /// A vacant slot.
    fn default() -> Self {
        let word = Word::NO_BUCKET.salted(Tag(0).next().salt());
        Self { tag: AtomicU64::new(0), word: AtomicU64::new(word.0) }
    }
}

impl Slot {
    #[inline]
    pub(super) fn tag(&self) -> Tag {
        // Acquire pairs with `Vacancy::occupy`: the eviction and its watermark are visible.
        Tag(self.tag.load(Acquire))
    }

    /// Whether the slot is worth a proper look. Relaxed: nothing rests on the answer.
    #[inline]
    pub(super) fn may_hold(&self, key: KeyHash) -> bool {
        Tag(self.tag.load(Relaxed)).may_name(key)
    }

    /// For choosing among slots and for statistics. Relaxed: nothing rests on the answer.
    #[inline]
    pub(super) fn rough_word(&self) -> Word {
        Seen::new(Tag(self.tag.load(Relaxed)), self.word.load(Relaxed)).word
    }

    /// The same for the one bit that needs no tag, since no salt changes it.
    #[inline]
    pub(super) fn looks_special(&self) -> bool {
        Word(self.word.load(Relaxed)).is_special()
    }

    /// Both words, which may be of different generations.
    #[inline(always)]
    pub(super) fn glance(&self) -> Seen {
        let tag = self.tag();
        Seen::new(tag, self.stored_word())
    }

    /// Both words, if the slot is live and the key's (T1).
    #[inline]
    pub(super) fn read(&self, key: KeyHash) -> Option<Seen> {
        let seen = self.glance();
        (seen.tag.names(key) && seen.is_live() && self.still_holds(seen.tag)).then_some(seen)
    }

    /// The bucket and then the tag. That is only half of T1: the caller must finish with `charge`,
    /// whose CAS reads the bucket again, or with `is_unchanged`.
    #[inline(always)]
    pub(super) fn begin_read(&self) -> Seen {
        let stored = self.stored_word();
        Seen::new(self.tag(), stored)
    }

    /// Reads the bucket of a slot that was seen before, if it still has that tag (T1).
    #[inline(always)]
    pub(super) fn read_again(&self, tag: Tag, salt: u64) -> Option<Seen> {
        let word = Word(self.stored_word()).salted(salt);
        (self.tag_again() == tag).then_some(Seen { tag, salt, word })
    }

    #[inline(always)]
    pub(super) fn is_unchanged(&self, seen: Seen) -> bool {
        self.read_again(seen.tag, seen.salt).is_some_and(|again| again.word == seen.word)
    }

    /// Replaces the bucket with one that holds no more tokens (T2).
    #[inline(always)]
    pub(super) fn charge(&self, seen: Seen, word: Word) -> Try {
        self.replace(seen, word.salted(seen.salt))?;
        raced_unless(self.still_holds(seen.tag))
    }

    /// Replaces the bucket with one that holds more tokens (T3).
    pub(super) fn top_up(&self, seen: Seen, word: Word) -> Try {
        let _pin = self.pin(seen.tag)?;
        self.replace(seen, word.salted(seen.salt))
    }

    /// Writes to a slot that has no bucket yet. No other generation stores the same word for that,
    /// so the CAS needs no further check.
    #[inline]
    pub(super) fn fill(&self, seen: Seen, word: Word) -> Try {
        self.replace(seen, word.salted(seen.salt))
    }

    /// Evicts the key of a slot that was seen live and unpinned (T3, T4).
    #[inline]
    pub(super) fn vacate(&self, seen: Seen) -> Try<Vacancy<'_>> {
        let pin = Some(self.pin(seen.tag)?);
        self.replace(seen, Word::NO_BUCKET.salted(seen.tag.next().salt()))?;
        Ok(Vacancy { slot: self, tag: seen.tag, stored: seen.tag.0 + PIN, pin })
    }

    /// For a slot that was seen vacant, with this tag.
    #[inline]
    pub(super) fn vacancy(&self, tag: Tag) -> Vacancy<'_> {
        Vacancy { slot: self, tag, stored: tag.0, pin: None }
    }

    #[inline(always)]
    fn stored_word(&self) -> u64 {
        // Acquire pairs with `replace`: its writer's tag, watermark, quota and time are visible (C4).
        self.word.load(Acquire)
    }

    #[inline(always)]
    fn replace(&self, old: Seen, salted: Word) -> Try {
        let old = old.word.salted(old.salt).0;
        // Release pairs with `stored_word`. Acquire pairs with this same CAS in a later generation,
        // whose tag `still_holds` must then see.
        raced_unless(self.word.compare_exchange(old, salted.0, AcqRel, Relaxed).is_ok())
    }

    /// Whether a bucket just accessed, which had the generation bits of `tag`, was really that tag's.
    #[inline(always)]
    fn still_holds(&self, tag: Tag) -> bool {
        let now = self.tag_again();
        now == tag || reused_too_seldom_to_repeat(now, tag)
    }

    #[inline(always)]
    fn tag_again(&self) -> Tag {
        // Relaxed: the Acquire on the bucket keeps this load after it.
        Tag(self.tag.load(Relaxed))
    }

    #[inline]
    fn pin(&self, tag: Tag) -> Try<Pin<'_>> {
        let pinned = tag.pinned().ok_or(Raced)?;
        // Acquire pairs with `Pin::drop`: an earlier holder's CAS on the bucket precedes ours.
        raced_unless(self.tag.compare_exchange(tag.0, pinned.0, Acquire, Relaxed).is_ok())?;
        Ok(Pin(&self.tag))
    }
}

#[cold]
#[inline]
fn reused_too_seldom_to_repeat(now: Tag, then: Tag) -> bool {
    now.reuses_since(then) < GENERATIONS
}

/// A vacant slot. The thread that vacated it still has its pin, and gives that up in the same CAS
/// that occupies the slot.
pub(super) struct Vacancy<'a> {
    pub(super) slot: &'a Slot,
    /// Without that pin.
    tag: Tag,
    stored: u64,
    pin: Option<Pin<'a>>,
}

impl<'a> Vacancy<'a> {
    /// Gives the slot to `key`, unless its tag has changed (T5). It has no bucket yet.
    #[inline(always)]
    pub(super) fn occupy(self, key: KeyHash) -> Try<Seen> {
        let tag = self.tag.handed_to(key);
        self.replace_tag(tag)?;
        Ok(Seen { tag, salt: tag.salt(), word: Word::NO_BUCKET })
    }

    /// The same, and nobody can evict the key until the pin is dropped.
    #[cfg(feature = "snapshot")]
    pub(super) fn occupy_pinned(self, key: KeyHash) -> Try<(Seen, Pin<'a>)> {
        let (slot, tag) = (self.slot, self.tag.handed_to(key));
        self.replace_tag(tag.pinned().ok_or(Raced)?)?;
        Ok((Seen { tag, salt: tag.salt(), word: Word::NO_BUCKET }, Pin(&slot.tag)))
    }

    #[inline(always)]
    fn replace_tag(self, new: Tag) -> Try {
        // Release pairs with `Slot::tag`, and with `Slot::pin` as `Pin::drop` does.
        raced_unless(self.slot.tag.compare_exchange(self.stored, new.0, Release, Relaxed).is_ok())?;
        core::mem::forget(self.pin);
        Ok(())
    }
}

pub(super) struct Pin<'a>(&'a AtomicU64);

impl Drop for Pin<'_> {
    #[inline]
    fn drop(&mut self) {
        // Release pairs with `Slot::pin`, and with `Slot::tag` for a reader of the top bits.
        self.0.fetch_sub(PIN, Release);
    }
}
