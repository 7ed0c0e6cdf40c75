//! A key's hash, and the word that says which key a slot belongs to. Nothing here is atomic.
//!
//! ```text
//!  63      58 57             40 39              0
//! | pins (6) | generation (18) | hash bits (40) |
//! ```

const HASH_BITS: u32 = 40;
/// How many of a hash's lowest bits no tag keeps.
const DROPPED_BITS: u32 = 17;
pub(super) const GENERATION_BITS: u32 = 18;
const HASH_MASK: u64 = (1 << HASH_BITS) - 1;
pub(super) const GENERATION_MASK: u64 = (1 << GENERATION_BITS) - 1;
pub(super) const PIN: u64 = 1 << (HASH_BITS + GENERATION_BITS);

/// All that the limiter ever knows of a key. Its top bits choose the shard. Bits 17 to 56 go in the
/// tag, and the lowest 16 of those choose the home slots. So from 128 shards up, a slot and its
/// shard tell the top 47 bits, which place the key in a table of any size.
#[derive(Clone, Copy)]
pub(crate) struct KeyHash(u64);

impl KeyHash {
    #[inline]
    pub(crate) fn new(hash: u64) -> Self {
        // Spreads a supplied hasher that varies only its low bits, or only its high ones: a
        // multiply carries upwards, and the fold downwards. Each step can be undone, so nothing
        // is lost.
        const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
        let spread = hash.wrapping_mul(ODD);
        Self((spread ^ (spread >> 32)).wrapping_mul(ODD))
    }

    #[cfg(any(feature = "snapshot", feature = "std"))]
    pub(crate) fn bits(self) -> u64 {
        self.0
    }

    #[inline]
    pub(super) fn shard_of(self, shards: usize) -> usize {
        ((u128::from(self.0) * shards as u128) >> 64) as usize
    }

    #[inline]
    pub(super) fn home_of(self, homes: usize) -> usize {
        (usize::from(self.tag_bits() as u16) * homes) >> 16
    }

    #[inline]
    fn tag_bits(self) -> u64 {
        (self.0 >> DROPPED_BITS) & HASH_MASK
    }
}

/// Snapshots store these bits, so `new`'s mix and the bits that a tag keeps can never change.
#[cfg(feature = "snapshot")]
impl KeyHash {
    pub(super) fn from_bits(bits: u64) -> Self {
        Self(bits)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Tag(pub(super) u64);

impl Tag {
    #[inline]
    pub(super) fn names(self, key: KeyHash) -> bool {
        self.0 & HASH_MASK == key.tag_bits()
    }

    /// A cheaper test than `names`, true whenever that is.
    #[inline]
    pub(super) fn may_name(self, key: KeyHash) -> bool {
        self.0 as u32 == key.tag_bits() as u32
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

    /// A hash that this tag names, whose other bits are zero.
    #[cfg(feature = "snapshot")]
    pub(super) fn owner(self) -> KeyHash {
        KeyHash((self.0 & HASH_MASK) << DROPPED_BITS)
    }

    /// The next generation's tag. Pins stay with the slot, not the key.
    pub(super) fn handed_to(self, key: KeyHash) -> Self {
        Self(self.0 / PIN * PIN + (self.next_generation() << HASH_BITS) + key.tag_bits())
    }
}
