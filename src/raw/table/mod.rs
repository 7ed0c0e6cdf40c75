//! The fixed, set-associative table of buckets.
//!
//! A key's hash chooses a shard, and in it a **home set** of four slots. The key is normally there.
//! If the set has no room, it may overflow into any other slot of the shard.
//!
//! A slot is two words: a tag that says whose it is, and a bucket. Both carry the slot's
//! generation. The slot is **live** while the two agree. Evicting its key advances the bucket's
//! generation, which leaves the slot **vacant**, and the next owner advances the tag's to match.
//!
//! The rules, which the code cites by number:
//!
//! - **T1.** A bucket is read between two looks at the tag. The bucket's word shows only two bits of
//!   the generation, and the second look proves that they have not come round again.
//! - **T2.** A take is one CAS on the bucket. The word is stored XORed with a **salt** that depends on
//!   its generation, so a stopped thread's CAS fails even if a later owner's bucket is equal. It can
//!   succeed only if the slot changes hands a multiple of four times during the stop, and the two
//!   salted words then happen to be equal. That spoils the later owner's bucket, which the guarantees
//!   list as an edge. The take sees the reuse in the tag afterwards, and starts again.
//! - **T3.** A write that adds tokens or evicts pins the tag first, and only an unpinned slot is
//!   chosen for eviction. So under a pin the generation moves at most once, and such a write never
//!   lands on another key's bucket.
//! - **T4.** A bucket's **debt** is how far it is below full. Before a victim leaves, the shard's
//!   eviction watermark is raised to its debt, which makes it at least as empty. A new key starts from
//!   a watermark that it loaded after it was found missing. So eviction forgives nothing, unless
//!   [`Policy::inherits`] is off. No take evicts a key with waiters or a pause.
//! - **T5.** A new key may move only into the slot that the shard's insert cursor points to, and the
//!   cursor moves on only after that. The cursor and its slot's tag are loaded before the search for
//!   the key. So if the CAS on that tag succeeds, nobody has inserted the key in between, and no
//!   key has two live slots.
//! - **T6.** A key occupies a slot outside its home set only once the cursor shows that set's
//!   overflow bit. The bits are cleared only by the CAS that moves a closed cursor, when no tag can
//!   have changed since it was loaded. So if the bit is clear, a search need look only at home.
//!
//! No step leaves a state that another take must wait on (G3).
//!
//! A take tries three paths in turn: `hit`, `newcomer` and `general`. The first two handle only what
//! is common, and give up on anything else before they have charged the key. The last finds a new key
//! its slot in `admit`.

mod admit;
mod cursor;
#[cfg(feature = "snapshot")]
mod debts;
mod general;
mod hit;
mod insert;
mod lookup;
mod newcomer;
mod rehome;
mod rewrite;
mod shard;
mod slot;
mod tag;
#[cfg(feature = "snapshot")]
mod top_bits;
mod victim;
mod watermark;

use alloc::vec::Vec;

use crossbeam_utils::CachePadded;
#[cfg(feature = "snapshot")]
pub(super) use debts::{SLOTS, Words};
#[cfg(feature = "std")]
pub(crate) use general::Look;
pub(super) use general::Request;
pub(crate) use hit::KnownSlot;
pub(super) use hit::{Miss, Take};
use shard::KEYS;
pub(super) use shard::Shard;
pub(crate) use tag::KeyHash;
#[cfg(feature = "snapshot")]
pub(crate) use watermark::TIERS;

use super::once::{OnceBox, try_slice};

type Padded = CachePadded<Shard>;
type LazyShards = Vec<OnceBox<Padded>>;

/// Its shards are either all in `up_front`, or in `on_first_use` as keys reach them.
pub(super) struct Table {
    shards: usize,
    up_front: Vec<Padded>,
    on_first_use: OnceBox<LazyShards>,
    capacity: u32,
    pub(super) policy: Policy,
}

/// How a table inserts and evicts.
#[derive(Clone, Copy)]
pub(super) struct Policy {
    /// Whether an eviction raises the watermark.
    pub(super) inherits: bool,
    pub(super) has_plans: bool,
    #[cfg(feature = "snapshot")]
    keeps_top_bits: bool,
}

impl Table {
    /// A table that allocates on first use. The capacity is at most 2^28.
    pub(super) fn new(capacity: usize, inherits: bool, has_plans: bool) -> Self {
        Self {
            shards: capacity.div_ceil(KEYS),
            up_front: Vec::new(),
            on_first_use: OnceBox::new(),
            capacity: capacity as u32,
            policy: Policy {
                inherits,
                has_plans,
                #[cfg(feature = "snapshot")]
                keeps_top_bits: !has_plans && top_bits::are_needed(capacity),
            },
        }
    }

    /// Allocates every shard of a new table. `None` if the allocator refuses.
    pub(super) fn allocate(&mut self) -> Option<()> {
        self.up_front = try_slice(self.shards, || Padded::new(Shard::new()))?;
        Some(())
    }

    /// `None` if it has not been allocated yet.
    #[inline(always)]
    pub(super) fn shard(&self, key: KeyHash) -> Option<&Shard> {
        self.shard_at(key.shard_of(self.shards))
    }

    /// `None` if the allocator refuses.
    pub(super) fn install_shard(&self, key: KeyHash) -> Option<&Shard> {
        let cells = self.on_first_use.get_or_try(|| try_slice(self.shards, OnceBox::new))?;
        let cell = cells.get(key.shard_of(self.shards))?;
        cell.get_or_try(|| Some(Padded::new(Shard::new()))).map(|shard| &**shard)
    }

    /// Those that have been allocated.
    pub(super) fn shards(&self) -> impl Iterator<Item = &Shard> {
        (0..self.shards).filter_map(|index| self.shard_at(index))
    }

    pub(super) fn share_a_shard(&self, key: KeyHash, other: KeyHash) -> bool {
        key.shard_of(self.shards) == other.shard_of(self.shards)
    }

    pub(super) fn capacity(&self) -> usize {
        self.capacity as usize
    }

    pub(super) fn heap_bytes(&self) -> usize {
        let cells = self.on_first_use.get();
        cells.map_or(0, |cells| size_of::<LazyShards>() + size_of_val(&**cells))
            + self.shards().count() * size_of::<Padded>()
    }

    #[inline(always)]
    fn shard_at(&self, index: usize) -> Option<&Shard> {
        // The bounds check doubles as the test for which kind of table this is.
        if index < self.up_front.len() {
            return Some(&self.up_front[index]);
        }
        unlikely();
        Some(self.on_first_use.get()?.get(index)?.get()?)
    }
}

/// Tells the compiler to keep the calling branch out of the hit path's way.
#[cold]
#[inline]
fn unlikely() {}
