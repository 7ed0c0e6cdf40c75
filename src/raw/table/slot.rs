//! One tag and one mark, and every atomic step on them. The rules cited are in the parent module.

use super::tag::{KeyHash, PIN, Tag};
use crate::raw::mark::{GENERATIONS, Mark};
use crate::sync::{AcqRel, Acquire, AtomicU64, Relaxed, Release};

/// Another thread's step came first. Look again.
#[derive(Clone, Copy, Debug)]
pub(super) struct Raced;

/// A step that took effect, or did not.
pub(super) type Step<T = ()> = Result<T, Raced>;

#[inline(always)]
pub(super) fn raced_unless(held: bool) -> Step {
    if held { Ok(()) } else { Err(Raced) }
}

pub(super) struct Slot {
    tag: AtomicU64,
    /// A mark plus its tag's salt. A FRESH one is written before its tag is known, and has none.
    word: AtomicU64,
}

/// A slot's two words as loaded.
#[derive(Clone, Copy)]
pub(super) struct Seen {
    pub(super) tag: Tag,
    word: u64,
}

impl Seen {
    /// A slot that has just been occupied.
    #[inline]
    pub(super) fn fresh(tag: Tag) -> Self {
        Self { tag, word: Mark::fresh(tag.generation()).0 }
    }

    /// Its position means nothing unless it [`has_bucket`](Self::has_bucket).
    #[inline(always)]
    pub(super) fn mark(self) -> Mark {
        Mark(self.word.wrapping_sub(self.tag.salt()))
    }

    #[inline]
    pub(super) fn is_live(self) -> bool {
        Mark(self.word).belongs_to(self.tag.generation())
    }

    /// Whether it is live and not FRESH.
    #[inline(always)]
    pub(super) fn has_bucket(self) -> bool {
        Mark(self.word).is_bucket_of(self.tag.generation())
    }

    /// Whether a thread is still at work on it, so that it must not be evicted.
    #[inline]
    pub(super) fn is_busy(self) -> bool {
        let is_being_filled = self.mark().is_fresh() && !self.mark().is_denied();
        self.is_live() && (self.tag.is_pinned() || is_being_filled)
    }

    #[inline(always)]
    fn word_for(self, mark: Mark) -> u64 {
        mark.0.wrapping_add(self.tag.salt())
    }
}

impl Slot {
    pub(super) fn vacant() -> Self {
        Self { tag: AtomicU64::new(0), word: AtomicU64::new(Mark::fresh(1).0) }
    }

    #[inline]
    pub(super) fn tag(&self) -> Tag {
        // Acquire pairs with `occupy`: the vacate and the floor that came before it are visible.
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
        Seen { tag: Tag(self.tag.load(Relaxed)), word: self.word.load(Relaxed) }.mark()
    }

    /// Both words, which may be of different generations.
    #[inline(always)]
    pub(super) fn glance(&self) -> Seen {
        let tag = self.tag();
        // Acquire pairs with `replace`: its writer's tag, floor, line and time are visible (C4).
        Seen { tag, word: self.word.load(Acquire) }
    }

    /// Both words, if the slot is live and the key's (T1).
    #[inline]
    pub(super) fn read(&self, key: KeyHash) -> Option<Seen> {
        let seen = self.glance();
        (seen.tag.names(key) && seen.is_live() && self.still_holds(seen.tag)).then_some(seen)
    }

    /// As `read`, but it gives up on a FRESH slot, and on any change to the tag.
    #[inline(always)]
    pub(super) fn read_for_hit(&self, key: KeyHash) -> Option<Seen> {
        let seen = self.glance();
        (seen.tag.names(key) && seen.has_bucket() && self.tag_again() == seen.tag).then_some(seen)
    }

    /// Replaces the mark with one that holds no more tokens (T2).
    #[inline(always)]
    pub(super) fn charge(&self, seen: Seen, mark: Mark) -> Step {
        self.replace(seen, seen.word_for(mark))?;
        raced_unless(self.still_holds(seen.tag))
    }

    /// Replaces the mark with one that holds more tokens (T3).
    pub(super) fn top_up(&self, seen: Seen, mark: Mark) -> Step {
        let _pin = self.pin(seen.tag)?;
        self.replace(seen, seen.word_for(mark))
    }

    /// Gives a FRESH slot its first bucket. A FRESH word does not recur, so this needs no more care.
    #[inline]
    pub(super) fn fill(&self, seen: Seen, mark: Mark) -> Step {
        self.replace(seen, seen.word_for(mark))
    }

    /// Makes a FRESH slot a note.
    pub(super) fn note(&self, seen: Seen) -> Step {
        self.replace(seen, Mark::note(seen.tag.generation()).0)
    }

    /// Ends the generation of a slot that was seen live and unpinned (T3, T4).
    #[inline]
    pub(super) fn vacate(&self, seen: Seen) -> Step {
        let _pin = self.pin(seen.tag)?;
        self.replace(seen, Mark::fresh(seen.tag.next_generation()).0)
    }

    /// Gives a vacant slot to `key`, unless its tag has changed (T5).
    #[inline]
    pub(super) fn occupy(&self, old: Tag, key: KeyHash) -> Step<Seen> {
        let new = old.handed_to(key);
        // Release pairs with `tag`.
        raced_unless(self.tag.compare_exchange(old.0, new.0, Release, Relaxed).is_ok())?;
        Ok(Seen::fresh(new))
    }

    #[inline(always)]
    fn replace(&self, old: Seen, new: u64) -> Step {
        // Release pairs with `glance`. Acquire pairs with this same CAS in a later generation,
        // whose tag `still_holds` must then see.
        raced_unless(self.word.compare_exchange(old.word, new, AcqRel, Relaxed).is_ok())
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

struct Pin<'a>(&'a AtomicU64);

impl Drop for Pin<'_> {
    #[inline]
    fn drop(&mut self) {
        // Release pairs with `Slot::pin`.
        self.0.fetch_sub(PIN, Release);
    }
}
