//! A key's hash, and the word that says which key a slot belongs to. Nothing here is atomic.
//!
//! ```text
//!  63      58 57             40 39              0
//! | pins (6) | generation (18) | hash bits (40) |
//! ```

const HASH_BITS: u32 = 40;
pub(super) const GENERATION_BITS: u32 = 18;
const HASH_MASK: u64 = (1 << HASH_BITS) - 1;
pub(super) const GENERATION_MASK: u64 = (1 << GENERATION_BITS) - 1;
pub(super) const PIN: u64 = 1 << (HASH_BITS + GENERATION_BITS);

/// All that the limiter ever knows of a key. Its top bits choose the shard, its lowest the home
/// slots, and its low 40 go in the tag.
#[derive(Clone, Copy)]
pub(crate) struct KeyHash(u64);

impl KeyHash {
    #[inline]
    pub(crate) fn new(hash: u64) -> Self {
        // Spreads a supplied hasher that leaves its top bits empty. Odd, so nothing is lost.
        Self(hash.wrapping_mul(0x9e37_79b9_7f4a_7c15))
    }

    #[cfg(feature = "std")]
    pub(crate) fn bits(self) -> u64 {
        self.0
    }

    #[inline]
    pub(super) fn shard_of(self, shards: usize) -> usize {
        ((u128::from(self.0) * shards as u128) >> 64) as usize
    }

    #[inline]
    pub(super) fn home_of(self, homes: usize) -> usize {
        (usize::from(self.0 as u16) * homes) >> 16
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Tag(pub(super) u64);

impl Tag {
    #[inline]
    pub(super) fn names(self, key: KeyHash) -> bool {
        (self.0 ^ key.0) & HASH_MASK == 0
    }

    /// A cheaper test than `names`, true whenever that is.
    #[inline]
    pub(super) fn may_name(self, key: KeyHash) -> bool {
        self.0 as u32 == key.0 as u32
    }

    #[inline]
    pub(super) fn generation(self) -> u64 {
        (self.0 >> HASH_BITS) & GENERATION_MASK
    }

    pub(super) fn next_generation(self) -> u64 {
        (self.generation() + 1) & GENERATION_MASK
    }

    /// How many times the slot has changed hands since it held `earlier`.
    #[inline]
    pub(super) fn reuses_since(self, earlier: Self) -> u64 {
        self.generation().wrapping_sub(earlier.generation()) & GENERATION_MASK
    }

    #[inline]
    pub(super) fn is_pinned(self) -> bool {
        self.0 >= PIN
    }

    /// `None` if the count of pins is at its limit.
    pub(super) fn pinned(self) -> Option<Self> {
        self.0.checked_add(PIN).map(Self)
    }

    /// The next generation's tag. Pins stay with the slot, not the key.
    pub(super) fn handed_to(self, key: KeyHash) -> Self {
        Self(self.0 / PIN * PIN + (self.next_generation() << HASH_BITS) + (key.0 & HASH_MASK))
    }
}
