//! From a key to its hash, and the hasher of a limiter that is given none.

use core::fmt;
use core::hash::{BuildHasher, Hash, Hasher};

use crate::raw::KeyHash;

#[inline]
#[expect(
    clippy::manual_hash_one,
    reason = "ahash's `hash_one` can tell a `String` from its `&str`"
)]
pub(crate) fn hash_key(hasher: &impl BuildHasher, key: impl Hash) -> KeyHash {
    let mut hasher = hasher.build_hasher();
    key.hash(&mut hasher);
    KeyHash::new(hasher.finish())
}

/// The hasher of a limiter that is given none: `ahash`, with a random seed for each limiter.
///
/// Without the `ahash` feature the type exists but cannot be made.
#[derive(Clone)]
#[non_exhaustive]
pub struct DefaultHasher {
    #[cfg(feature = "ahash")]
    seed: ahash::RandomState,
}

#[cfg(feature = "ahash")]
impl DefaultHasher {
    /// Hashes with your seed, for repeatable tests and for targets with no source of randomness.
    ///
    /// Whoever knows the seed can choose keys that crowd one shard, so keep it secret and random.
    #[must_use]
    pub const fn with_seed(seed: [u64; 4]) -> Self {
        Self { seed: ahash::RandomState::with_seeds(seed[0], seed[1], seed[2], seed[3]) }
    }
}

#[cfg(all(feature = "ahash", feature = "std"))]
impl Default for DefaultHasher {
    fn default() -> Self {
        // ahash mixes the number into a secret that it draws once from the system.
        Self { seed: ahash::RandomState::with_seed(crate::sync::next_serial() as usize) }
    }
}

#[cfg(feature = "ahash")]
impl BuildHasher for DefaultHasher {
    type Hasher = KeyHasher;

    #[inline]
    fn build_hasher(&self) -> KeyHasher {
        KeyHasher(self.seed.build_hasher())
    }
}

impl fmt::Debug for DefaultHasher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("DefaultHasher").finish_non_exhaustive()
    }
}

/// Keeps ahash's type out of the public API.
#[cfg(feature = "ahash")]
#[expect(missing_debug_implementations, reason = "its state is the seed")]
pub struct KeyHasher(ahash::AHasher);

/// Integers have quicker paths in ahash than `write`, where the trait would send them.
#[cfg(feature = "ahash")]
macro_rules! forward {
    ($($method:ident($input:ty)),*) => {$(
        #[inline]
        fn $method(&mut self, input: $input) {
            self.0.$method(input);
        }
    )*};
}

#[cfg(feature = "ahash")]
impl Hasher for KeyHasher {
    forward!(write(&[u8]), write_u8(u8), write_u16(u16), write_u32(u32));
    forward!(write_u64(u64), write_u128(u128), write_usize(usize));

    #[inline]
    fn finish(&self) -> u64 {
        KeyHash::unspread(self.0.finish())
    }
}
