//! One tag and one mark, and every atomic step on them. The rules cited are in the parent module.

use super::tag::{KeyHash, PIN, Tag};
use crate::raw::mark::{GENERATIONS, Mark};
use crate::sync::{AcqRel, Acquire, AtomicU64, Relaxed, Release};

pub(super) struct Slot {
    tag: AtomicU64,
    mark: AtomicU64,
}

/// A slot's two words as loaded.
#[derive(Clone, Copy)]
pub(super) struct Seen {
    pub(super) tag: Tag,
    pub(super) mark: Mark,
}

impl Seen {
    #[inline]
    pub(super) fn is_live(self) -> bool {
        self.mark.belongs_to(self.tag.generation())
    }

    /// Whether a thread is still at work on it, so that it must not be evicted.
    pub(super) fn is_busy(self) -> bool {
        self.is_live() && (self.tag.is_pinned() || self.mark.is_fresh())
    }
}

impl Slot {
    pub(super) fn vacant() -> Self {
        Self { tag: AtomicU64::new(0), mark: AtomicU64::new(Mark::fresh(1).0) }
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
        Mark(self.mark.load(Relaxed))
    }

    /// Both words, which may be of different generations.
    #[inline]
    pub(super) fn glance(&self) -> Seen {
        let tag = self.tag();
        // Acquire pairs with `replace`: its writer's tag, floor, line and time are visible (C4).
        Seen { tag, mark: Mark(self.mark.load(Acquire)) }
    }

    /// Both words, if the slot is live and the key's (T1).
    #[inline]
    pub(super) fn read(&self, key: KeyHash) -> Option<Seen> {
        let seen = self.glance();
        (seen.tag.names(key) && seen.is_live() && self.still_holds(seen.tag)).then_some(seen)
    }

    /// Replaces the mark with one that holds no more tokens (T2). `false` means look again.
    #[inline]
    #[must_use]
    pub(super) fn charge(&self, seen: Seen, mark: Mark) -> bool {
        self.replace(seen.mark, mark) && self.still_holds(seen.tag)
    }

    /// Replaces the mark with one that holds more tokens (T3). `false` means look again.
    #[must_use]
    pub(super) fn credit(&self, seen: Seen, mark: Mark) -> bool {
        self.pin(seen.tag).is_some_and(|_pin| self.replace(seen.mark, mark))
    }

    /// Ends the generation of a slot that was seen live and unpinned (T3, T4).
    #[must_use]
    pub(super) fn vacate(&self, seen: Seen) -> bool {
        let vacant = Mark::fresh(seen.tag.next_generation());
        self.pin(seen.tag).is_some_and(|_pin| self.replace(seen.mark, vacant))
    }

    /// Gives a vacant slot to `key`, unless its tag has changed (T5).
    #[must_use]
    pub(super) fn occupy(&self, old: Tag, key: KeyHash) -> Option<Tag> {
        let new = old.handed_to(key);
        // Release pairs with `tag`.
        self.tag.compare_exchange(old.0, new.0, Release, Relaxed).is_ok().then_some(new)
    }

    #[inline]
    fn replace(&self, old: Mark, new: Mark) -> bool {
        // Release pairs with `glance`. Acquire pairs with this same CAS in a later generation,
        // whose tag `still_holds` must then see.
        self.mark.compare_exchange(old.0, new.0, AcqRel, Relaxed).is_ok()
    }

    /// Whether a mark just accessed, with the generation bits of `tag`, was really that tag's.
    #[inline]
    fn still_holds(&self, tag: Tag) -> bool {
        // Relaxed: the Acquire on the mark keeps this load after it.
        let now = Tag(self.tag.load(Relaxed));
        now == tag || reused_too_seldom_to_repeat(now, tag)
    }

    fn pin(&self, tag: Tag) -> Option<Pin<'_>> {
        // Acquire pairs with `Pin::drop`: an earlier holder's CAS on the mark precedes ours.
        self.tag.compare_exchange(tag.0, tag.pinned()?.0, Acquire, Relaxed).ok()?;
        Some(Pin(&self.tag))
    }
}

#[cold]
fn reused_too_seldom_to_repeat(now: Tag, then: Tag) -> bool {
    now.reuses_since(then) < GENERATIONS
}

struct Pin<'a>(&'a AtomicU64);

impl Drop for Pin<'_> {
    fn drop(&mut self) {
        // Release pairs with `Slot::pin`.
        self.0.fetch_sub(PIN, Release);
    }
}
