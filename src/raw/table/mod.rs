//! The fixed array of shards. Every atomic of the table lives under this module.
//!
//! A slot is a tag and a mark. It is **live** while their generations agree, and **vacant** while
//! the mark is one ahead. A vacate advances the mark, and an occupy the tag. The rules, which the
//! code cites by number:
//!
//! - **T1.** A bucket is read as tag, mark, tag. The second look at the tag shows that the mark's
//!   two generation bits did not come round again in between.
//! - **T2.** A take is one CAS on the mark, which is stored salted with its generation, so that a
//!   stopped thread's CAS fails on a later owner's equal bucket. Against a chance match it looks at
//!   the tag a third time: if the bits may have come round, it does not count and starts again.
//! - **T3.** A write that adds tokens or vacates pins the tag first, and only an unpinned slot is
//!   chosen to be vacated. So under a pin the generation moves at most once, and such a write
//!   never lands on another key's bucket.
//! - **T4.** The floor is raised to a victim's mark before the victim is vacated, and a newcomer
//!   starts from a floor loaded after it was found missing. So eviction forgives nothing. A mark
//!   ahead of the credit, which is a queue of waiters, is never a victim.
//! - **T5.** Only the slot under the hand is occupied, and the hand moves only once it has been.
//!   The hand and that slot's tag are loaded before searching for the key. So a successful occupy
//!   shows that nobody inserted the key in between: no key has two live slots.
//! - **T6.** A key occupies a slot outside its home only once the hand shows that home as spilled.
//!   A spill is cleared only as a closed hand moves, when no tag can have changed since it was
//!   loaded. So under a hand with no such spill, a search need look only at home.
//!
//! No step leaves a state that another take must wait on (G3).

mod admit;
mod attempt;
#[cfg(feature = "snapshot")]
mod debts;
mod floor;
mod hand;
mod homing;
mod search;
mod shard;
mod slot;
mod tag;
mod victim;

use alloc::boxed::Box;

use admit::Evictions;
use crossbeam_utils::CachePadded;
#[cfg(feature = "snapshot")]
pub(crate) use debts::Marks;
use shard::{KEYS, Shard};
pub(crate) use tag::KeyHash;

use crate::raw::counters::Counters;
use crate::raw::credit::Reading;
use crate::raw::layout::out_of_line;
use crate::raw::mark::{Gauge, Level, Mark};
use crate::raw::once::{OnceBox, try_slice};
use crate::raw::request::{Hit, Miss, Request};
use crate::raw::rule::Visit;
use crate::raw::step::{Raced, Step, raced_unless};

type Padded = CachePadded<Shard>;
type Directory = Box<[OnceBox<Padded>]>;

/// Its shards are either all in `up_front`, or in `on_first_use` as keys reach them.
pub(super) struct Table {
    capacity: usize,
    shards: usize,
    up_front: Box<[Padded]>,
    on_first_use: OnceBox<Directory>,
    /// Whether evictions raise the floor.
    inherit: bool,
}

impl Table {
    /// A table that allocates on first use.
    pub(super) fn new(capacity: usize, inherit: bool) -> Self {
        Self {
            capacity,
            shards: capacity.div_ceil(KEYS),
            up_front: Box::default(),
            on_first_use: OnceBox::new(),
            inherit,
        }
    }

    /// Allocates every shard of a new table. `None` if the allocator refuses.
    pub(super) fn allocate(&mut self) -> Option<()> {
        self.up_front = try_slice(self.shards, || Padded::new(Shard::new()))?;
        Some(())
    }

    #[inline(always)]
    pub(super) fn try_hit(&self, key: KeyHash, take: Hit<'_>) -> Result<Visit, Miss> {
        self.shard(key).ok_or(Miss::NotNear)?.try_hit(key, take)
    }

    /// What `try_hit` would come to. It writes nothing.
    #[inline(always)]
    pub(super) fn foresee_hit(&self, key: KeyHash, take: Hit<'_>) -> Option<Visit> {
        take.judge(self.shard(key)?.find_near(key)?.1.mark())
    }

    /// Starts to fetch the key's home slots into the cache.
    #[inline]
    pub(super) fn warm(&self, key: KeyHash) {
        if let Some(shard) = self.shard(key) {
            core::hint::black_box(shard.home(key)[0].may_hold(key));
        }
    }

    /// Tries once to apply a request to the key's bucket.
    #[inline(always)]
    pub(super) fn attempt(
        &self,
        key: KeyHash,
        request: &impl Request,
        counters: &Counters,
        visit: &mut Visit,
    ) -> Step {
        let evictions = Evictions { inherit: self.inherit, counters };
        self.shard(key).ok_or(Raced)?.attempt(key, request, evictions, visit)
    }

    /// Applies a request to the key's bucket, giving the key a slot if that needs one.
    #[inline(always)]
    pub(super) fn update(
        &self,
        key: KeyHash,
        request: &impl Request,
        counters: &Counters,
        visit: &mut Visit,
    ) {
        while self.attempt(key, request, counters, visit).is_err() {
            if self.shard(key).is_none() && self.answer_without_a_shard(key, request, visit).is_ok()
            {
                return;
            }
        }
    }

    /// Answers a request that stores nothing. For any other, it installs the shard to try again on.
    fn answer_without_a_shard(
        &self,
        key: KeyHash,
        request: &impl Request,
        visit: &mut Visit,
    ) -> Step {
        request.judge(Mark::NONE, visit)?;
        visit.stranger = true;
        if visit.after.is_some() {
            raced_unless(self.install(key).is_none())?;
            visit.leave_without_room();
        }
        Ok(())
    }

    pub(super) fn move_back(&self, key: KeyHash, position: u64, cost: Level) -> bool {
        self.shard(key).is_some_and(|shard| shard.move_back(key, position, cost))
    }

    pub(super) fn share_a_shard(&self, key: KeyHash, other: KeyHash) -> bool {
        key.shard_of(self.shards) == other.shard_of(self.shards)
    }

    /// Whether a stranger would still start with `cost` after `others` had been given slots.
    pub(super) fn has_room_after(
        &self,
        key: KeyHash,
        others: usize,
        cost: Level,
        gauge: Gauge,
    ) -> bool {
        !self.inherit
            || self.shard(key).is_none_or(|shard| shard.slots_holding(cost, gauge) >= others)
    }

    pub(super) fn capacity(&self) -> usize {
        self.capacity
    }

    pub(super) fn keys_short_of_full(&self, reading: &Reading) -> usize {
        self.allocated().map(|shard| shard.keys_short_of_full(reading)).sum()
    }

    #[inline]
    pub(super) fn heap_bytes(&self) -> usize {
        let directory = self
            .on_first_use
            .get()
            .map_or(0, |cells| size_of::<Directory>() + size_of_val(&**cells));
        directory + self.allocated().count() * size_of::<Padded>()
    }

    #[inline]
    fn shard(&self, key: KeyHash) -> Option<&Padded> {
        self.shard_at(key.shard_of(self.shards))
    }

    #[inline]
    fn shard_at(&self, index: usize) -> Option<&Padded> {
        // The bounds check doubles as the test for which kind of table this is.
        if index < self.up_front.len() {
            return Some(&self.up_front[index]);
        }
        out_of_line();
        self.on_first_use.get()?.get(index)?.get()
    }

    #[inline(always)]
    fn install(&self, key: KeyHash) -> Option<&Padded> {
        let directory = self.on_first_use.get_or_try(|| try_slice(self.shards, OnceBox::new))?;
        directory.get(key.shard_of(self.shards))?.get_or_try(|| Some(Padded::new(Shard::new())))
    }

    fn allocated(&self) -> impl Iterator<Item = &Padded> {
        (0..self.shards).filter_map(|index| self.shard_at(index))
    }
}
