//! A key's hash, and the word that says which key a slot belongs to. Nothing here is atomic.
//!
//! ```text
//!  63      58 57             40 39              0
//! | pins (6) | generation (18) | hash bits (40) |
//! ```

/// A tag keeps bits 17 to 56 of a hash. With the shard they give its top 47, at any capacity from
/// 128 shards up, which is what lets a snapshot move to a larger table.
const FIRST_KEPT_BIT: u32 = 17;
const HASH_BITS: u32 = 40;
pub(super) const GENERATION_BITS: u32 = 18;
const PIN_BITS: u32 = u64::BITS - GENERATION_BITS - HASH_BITS;
const HASH_MASK: u64 = (1 << HASH_BITS) - 1;
pub(super) const GENERATION_MASK: u64 = (1 << GENERATION_BITS) - 1;
pub(super) const PIN: u64 = 1 << (HASH_BITS + GENERATION_BITS);

/// All that the limiter ever knows of a key. Its top bits choose the shard, and the lowest of those
/// in the tag choose the home.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct KeyHash(u64);

impl KeyHash {
    /// Spreads every bit of a weak hasher's output over those that are kept. Each step can be
    /// undone, so nothing is lost. Snapshots hold the result, so this must never change.
    #[inline]
    pub(crate) fn new(hash: u64) -> Self {
        const ODD: u64 = 0x9e37_79b9_7f4a_7c15;
        let upwards = hash.wrapping_mul(ODD);
        Self((upwards ^ (upwards >> 32)).wrapping_mul(ODD))
    }

    #[cfg(any(feature = "snapshot", feature = "std"))]
    pub(crate) fn bits(self) -> u64 {
        self.0
    }

    #[cfg(feature = "snapshot")]
    pub(super) fn from_bits(bits: u64) -> Self {
        Self(bits)
    }

    #[inline]
    pub(super) fn shard_of(self, shards: usize) -> usize {
        ((u128::from(self.0) * shards as u128) >> 64) as usize
    }

    #[inline]
    pub(super) fn home_of(self, homes: usize) -> usize {
        (usize::from(self.kept() as u16) * homes) >> 16
    }

    /// The tag's bits, under some that the tag has no room for.
    #[inline]
    fn kept(self) -> u64 {
        self.0 >> FIRST_KEPT_BIT
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Tag(pub(super) u64);

impl Tag {
    #[inline]
    pub(super) fn names(self, key: KeyHash) -> bool {
        (self.0 ^ key.kept()) & HASH_MASK == 0
    }

    /// A cheaper test than `names`, true whenever that is.
    #[inline]
    pub(super) fn may_name(self, key: KeyHash) -> bool {
        self.0 as u32 == key.kept() as u32
    }

    #[inline]
    pub(super) fn generation(self) -> u64 {
        (self.0 >> HASH_BITS) & GENERATION_MASK
    }

    /// What this owner's marks are stored with, so that equal buckets of two owners are not equal
    /// words (T2). It leaves a mark's flags as they are.
    #[inline]
    pub(super) fn salt(self) -> u64 {
        self.0 << PIN_BITS
    }

    #[inline]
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
    #[inline]
    pub(super) fn pinned(self) -> Option<Self> {
        self.0.checked_add(PIN).map(Self)
    }

    /// A hash that this tag names, whose other bits are zero.
    #[cfg(feature = "snapshot")]
    pub(super) fn owner(self) -> KeyHash {
        KeyHash((self.0 & HASH_MASK) << FIRST_KEPT_BIT)
    }

    /// The next generation's tag. Pins stay with the slot, not the key.
    #[inline]
    pub(super) fn handed_to(self, key: KeyHash) -> Self {
        Self(self.0 / PIN * PIN + (self.next_generation() << HASH_BITS) + (key.kept() & HASH_MASK))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::raw::mark::STEP;

    #[test]
    fn a_tag_keeps_its_pins_when_its_generation_comes_round() {
        let (key, other) = (KeyHash::new(1), KeyHash::new(2));
        let last = Tag(GENERATION_MASK << HASH_BITS).pinned().unwrap();
        let first = last.handed_to(key);
        assert!(
            first.is_pinned() && first.names(key) && first.may_name(key) && !first.names(other)
        );
        assert_eq!((first.generation(), first.reuses_since(last)), (0, 1));
        assert_eq!(Tag(63 * PIN).pinned(), None);
    }

    #[test]
    fn a_salt_changes_with_the_owner_and_not_with_a_pin() {
        let tag = Tag(0).handed_to(KeyHash::new(1));
        assert_eq!(tag.salt(), tag.pinned().unwrap().salt());
        assert_ne!(tag.salt(), tag.handed_to(KeyHash::new(1)).salt());
        assert_eq!(Tag(u64::MAX).salt() % STEP as u64, 0);
    }
}
