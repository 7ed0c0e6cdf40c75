//! The hasher that gives a key the same hash in every life of a program.

use core::fmt;
use core::hash::{BuildHasher, Hasher};

use siphasher::sip::SipHasher24;

/// Keyed SipHash-2-4, the same on every target and in every release: the hasher of a limiter that
/// takes [snapshots](crate::Limiter::snapshot).
///
/// Integers are hashed in little-endian order, and `usize` and `isize` as 64 bits. What a key feeds
/// to the hasher is up to its [`Hash`](core::hash::Hash), so changing the key's type or fields
/// gives everybody a new budget.
///
/// A limiter with any other hasher has no snapshots, since its seed would not outlive it:
///
/// ```compile_fail,E0599
/// let limiter = stormgate::Limiter::new(stormgate::Quota::per_day(2));
/// limiter.snapshot(std::time::Duration::ZERO);
/// ```
#[derive(Clone)]
pub struct StableHasher(SipHasher24);

impl StableHasher {
    /// Hashes with `secret`: 16 random bytes, made once and kept apart from the snapshots.
    ///
    /// Whoever knows it can choose keys that crowd one shard, and can tell from a snapshot which
    /// keys are in debt.
    #[must_use]
    pub fn new(secret: [u8; 16]) -> Self {
        Self(SipHasher24::new_with_key(&secret))
    }
}

impl BuildHasher for StableHasher {
    type Hasher = StableKeyHasher;

    #[inline]
    fn build_hasher(&self) -> StableKeyHasher {
        StableKeyHasher(self.0)
    }
}

impl fmt::Debug for StableHasher {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("StableHasher").finish_non_exhaustive()
    }
}

/// Keeps siphasher's type out of the public API.
#[expect(missing_debug_implementations, reason = "its state is the secret")]
pub struct StableKeyHasher(SipHasher24);

/// The trait's own methods would write integers in the machine's order and width.
macro_rules! little_endian {
    ($($method:ident($input:ty as $stored:ty)),*) => {$(
        #[inline]
        fn $method(&mut self, input: $input) {
            self.0.write(&(input as $stored).to_le_bytes());
        }
    )*};
}

impl Hasher for StableKeyHasher {
    little_endian!(write_u16(u16 as u16), write_u32(u32 as u32), write_u64(u64 as u64));
    little_endian!(write_u128(u128 as u128), write_usize(usize as u64), write_isize(isize as i64));

    #[inline]
    fn write_u8(&mut self, input: u8) {
        self.0.write_u8(input);
    }

    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.0.write(bytes);
    }

    #[inline]
    fn finish(&self) -> u64 {
        self.0.finish()
    }
}
