//! The fixed array of shards. Every atomic of the table lives under this module.
//!
//! A slot is a tag and a mark. It is **live** while their generations agree, and **vacant** while
//! the mark is one ahead. A vacate advances the mark, and an occupy the tag. The rules, which the
//! code cites by number:
//!
//! - **T1.** A bucket is read as tag, mark, tag. The second look at the tag shows that the mark's
//!   two generation bits did not come round again in between.
//! - **T2.** A take is one CAS on the mark, which is stored salted with its tag, so that a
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
//!
//! No step leaves a state that another take must wait on (G3).

mod admit;
#[cfg(feature = "snapshot")]
mod debts;
mod floor;
mod hand;
mod shard;
mod slot;
mod tag;
mod victim;

use alloc::boxed::Box;

use crossbeam_utils::CachePadded;
#[cfg(feature = "snapshot")]
pub(crate) use debts::Marks;
use shard::{KEYS, Shard};
pub(crate) use tag::KeyHash;

use crate::raw::credit::Reading;
use crate::raw::mark::{Gauge, Level, Mark};
use crate::raw::once::{OnceBox, try_slice};
use crate::raw::request::{Hit, Request};
use crate::raw::rule::{Rule, Visit};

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
    pub(super) fn try_hit(&self, key: KeyHash, take: Hit<'_>) -> Option<Visit> {
        self.shard(key)?.try_hit(key, take)
    }

    /// Starts to fetch the key's home slots into the cache.
    #[inline]
    pub(super) fn warm(&self, key: KeyHash) {
        if let Some(shard) = self.shard(key) {
            core::hint::black_box(shard.home(key)[0].may_hold(key));
        }
    }

    #[inline(always)]
    pub(super) fn update(&self, key: KeyHash, request: &mut Request<'_, impl Rule>) -> Visit {
        let shard = match self.shard(key) {
            Some(shard) => shard,
            None => {
                let visit = Visit { stranger: true, ..request.judge(Mark::NONE) };
                if visit.after.is_none() {
                    return visit;
                }
                let Some(shard) = self.install(key) else {
                    return visit.without_room();
                };
                shard
            }
        };
        shard.update(key, request, self.inherit)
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

    pub(super) fn heap_bytes(&self) -> usize {
        let directory = self
            .on_first_use
            .get()
            .map_or(0, |cells| size_of::<Directory>() + size_of_val(&**cells));
        directory + self.allocated().count() * size_of::<Padded>()
    }

    #[inline]
    fn shard(&self, key: KeyHash) -> Option<&Padded> {
        let index = key.shard_of(self.shards);
        // The bounds check doubles as the test for which kind of table this is.
        self.up_front.get(index).or_else(|| {
            out_of_line();
            self.on_first_use.get()?.get(index)?.get()
        })
    }

    #[cold]
    fn install(&self, key: KeyHash) -> Option<&Padded> {
        let directory = self.on_first_use.get_or_try(|| try_slice(self.shards, OnceBox::new))?;
        directory[key.shard_of(self.shards)].get_or_try(|| Some(Padded::new(Shard::new())))
    }

    fn allocated(&self) -> impl Iterator<Item = &Padded> {
        let cells = self.on_first_use.get().map_or(&[][..], |cells| cells);
        self.up_front.iter().chain(cells.iter().filter_map(OnceBox::get))
    }
}

/// Tells the compiler to lay the calling branch out of the way.
#[cold]
#[inline]
fn out_of_line() {}
