//! One tag and one mark, and every atomic step on them. The rules cited are in the parent module.

use super::tag::{KeyHash, PIN, Tag};
use crate::raw::mark::{GENERATIONS, Mark};
use crate::raw::step::{Raced, Step, raced_unless};
use crate::sync::{AcqRel, Acquire, AtomicU64, Relaxed, Release};

#[derive(Default)]
pub(super) struct Slot {
    tag: AtomicU64,
    /// A mark, salted with its generation.
    word: AtomicU64,
}

/// A slot's two words as loaded, with the salt taken out.
#[derive(Clone, Copy)]
pub(super) struct Seen {
    pub(super) tag: Tag,
    mark: Mark,
}

impl Seen {
    #[inline(always)]
    fn new(tag: Tag, word: u64) -> Self {
        Self { tag, mark: Mark(word).salted(tag.salt()) }
    }

    /// Its position means nothing unless it [`has_bucket`](Self::has_bucket).
    #[inline(always)]
    pub(super) fn mark(self) -> Mark {
        self.mark
    }

    #[inline]
    pub(super) fn is_live(self) -> bool {
        !self.mark().is_stray()
    }

    /// Whether it is live and not FRESH.
    #[inline(always)]
    pub(super) fn has_bucket(self) -> bool {
        self.mark().is_bucket()
    }

    /// Whether a thread is still at work on it, so that it must not be evicted.
    #[inline]
    pub(super) fn is_busy(self) -> bool {
        let is_being_filled = self.mark().is_fresh() && !self.mark().is_denied();
        self.is_live() && (self.tag.is_pinned() || is_being_filled)
    }
}

#[inline(always)]
fn word_of(mark: Mark, tag: Tag) -> u64 {
    mark.salted(tag.salt()).0
}

impl Slot {
    /// For a zeroed slot of a new shard. Relaxed: no other thread has the shard yet.
    pub(super) fn start_vacant(&self) {
        self.word.store(word_of(Mark::NONE, Tag(0).next()), Relaxed);
    }

    #[inline]
    pub(super) fn tag(&self) -> Tag {
        // Acquire pairs with `Vacancy::occupy`: the vacate and the floor that came before it are visible.
        Tag(self.tag.load(Acquire))
    }

    /// Whether the slot is worth a proper look. Relaxed: nothing rests on the answer.
    #[inline]
    pub(super) fn may_hold(&self, key: KeyHash) -> bool {
        Tag(self.tag.load(Relaxed)).may_name(key)
    }

    /// For choosing among slots and for statistics. Relaxed: nothing rests on the answer.
    #[inline]
    pub(super) fn rough_mark(&self) -> Mark {
        Seen::new(Tag(self.tag.load(Relaxed)), self.word.load(Relaxed)).mark
    }

    /// Both words, which may be of different generations.
    #[inline(always)]
    pub(super) fn glance(&self) -> Seen {
        self.mark_after(self.tag())
    }

    /// Both words, if the slot is live and the key's (T1).
    #[inline]
    pub(super) fn read(&self, key: KeyHash) -> Option<Seen> {
        let seen = self.glance();
        (seen.tag.names(key) && seen.is_live() && self.still_holds(seen.tag)).then_some(seen)
    }

    /// As `read` once the tag has been loaded, but it gives up on a FRESH slot, and on any change.
    #[inline(always)]
    pub(super) fn read_bucket(&self, tag: Tag) -> Option<Seen> {
        let seen = self.mark_after(tag);
        (seen.has_bucket() && self.tag_again() == tag).then_some(seen)
    }

    /// Replaces the mark with one that holds no more tokens (T2).
    #[inline(always)]
    pub(super) fn charge(&self, seen: Seen, mark: Mark) -> Step {
        self.replace(seen, word_of(mark, seen.tag))?;
        raced_unless(self.still_holds(seen.tag))
    }

    /// Replaces the mark with one that holds more tokens (T3).
    #[inline(never)]
    pub(super) fn top_up(&self, seen: Seen, mark: Mark) -> Step {
        let _pin = self.pin(seen.tag)?;
        self.replace(seen, word_of(mark, seen.tag))
    }

    /// Gives a FRESH slot a bucket or a note. A FRESH word does not recur, so this needs no more care.
    #[inline]
    pub(super) fn fill(&self, seen: Seen, mark: Mark) -> Step {
        self.replace(seen, word_of(mark, seen.tag))
    }

    /// Ends the generation of a slot that was seen live and unpinned (T3, T4).
    #[inline]
    pub(super) fn vacate(&self, seen: Seen) -> Step<Vacancy<'_>> {
        let pin = Some(self.pin(seen.tag)?);
        self.replace(seen, word_of(Mark::NONE, seen.tag.next()))?;
        Ok(Vacancy { slot: self, tag: seen.tag, pin })
    }

    /// For a slot that was seen vacant, with this tag.
    #[inline]
    pub(super) fn vacancy(&self, tag: Tag) -> Vacancy<'_> {
        Vacancy { slot: self, tag, pin: None }
    }

    #[inline(always)]
    fn mark_after(&self, tag: Tag) -> Seen {
        // Acquire pairs with `replace`: its writer's tag, floor, line and time are visible (C4).
        Seen::new(tag, self.word.load(Acquire))
    }

    #[inline(always)]
    fn replace(&self, old: Seen, new: u64) -> Step {
        let old = word_of(old.mark, old.tag);
        // Release pairs with `mark_after`. Acquire pairs with this same CAS in a later generation,
        // whose tag `still_holds` must then see.
        raced_unless(self.word.compare_exchange(old, new, AcqRel, Relaxed).is_ok())
    }

    /// Whether a mark just accessed, with the generation bits of `tag`, was really that tag's.
    #[inline(always)]
    fn still_holds(&self, tag: Tag) -> bool {
        let now = self.tag_again();
        now == tag || reused_too_seldom_to_repeat(now, tag)
    }

    #[inline(always)]
    fn tag_again(&self) -> Tag {
        // Relaxed: the Acquire on the mark keeps this load after it.
        Tag(self.tag.load(Relaxed))
    }

    #[inline]
    fn pin(&self, tag: Tag) -> Step<Pin<'_>> {
        let pinned = tag.pinned().ok_or(Raced)?;
        // Acquire pairs with `Pin::drop`: an earlier holder's CAS on the mark precedes ours.
        raced_unless(self.tag.compare_exchange(tag.0, pinned.0, Acquire, Relaxed).is_ok())?;
        Ok(Pin(&self.tag))
    }
}

#[cold]
#[inline]
fn reused_too_seldom_to_repeat(now: Tag, then: Tag) -> bool {
    now.reuses_since(then) < GENERATIONS
}

/// A vacant slot. The thread that vacated it still has its pin, to give up in the same CAS that
/// occupies.
pub(super) struct Vacancy<'a> {
    slot: &'a Slot,
    /// Without that pin.
    tag: Tag,
    pin: Option<Pin<'a>>,
}

impl<'a> Vacancy<'a> {
    /// Gives the slot to `key`, unless its tag has changed (T5).
    #[inline(always)]
    pub(super) fn occupy(self, key: KeyHash) -> Step<(&'a Slot, Seen)> {
        let Self { slot, tag, pin } = self;
        let (old, new) = (tag.0 + PIN * u64::from(pin.is_some()), tag.handed_to(key));
        // Release pairs with `Slot::tag`, and with `Slot::pin` as `Pin::drop` does.
        raced_unless(slot.tag.compare_exchange(old, new.0, Release, Relaxed).is_ok())?;
        core::mem::forget(pin);
        Ok((slot, Seen { tag: new, mark: Mark::NONE }))
    }
}

struct Pin<'a>(&'a AtomicU64);

impl Drop for Pin<'_> {
    #[inline]
    fn drop(&mut self) {
        // Release pairs with `Slot::pin`.
        self.0.fetch_sub(PIN, Release);
    }
}
