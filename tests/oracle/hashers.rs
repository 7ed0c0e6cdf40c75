//! The default hasher, and weak ones whose outputs differ and no more.

use std::hash::{BuildHasher, Hasher};

use stormgate::DefaultHasher;

/// Hashes the oracle's keys, which are single bytes.
#[derive(Clone, Copy, Debug)]
pub enum Scheme {
    Seeded(u8),
    /// The key, at one place in the word.
    Shifted(u8),
    /// That, multiplied by an odd number as fxhash does.
    Multiplied(u8),
    /// The key, in each of the word's bytes.
    Repeated,
}

impl BuildHasher for Scheme {
    type Hasher = KeyHasher;

    fn build_hasher(&self) -> KeyHasher {
        KeyHasher { scheme: *self, key: 0 }
    }
}

pub struct KeyHasher {
    scheme: Scheme,
    key: u8,
}

impl Hasher for KeyHasher {
    fn write(&mut self, bytes: &[u8]) {
        [self.key] = bytes.try_into().expect("a key of one byte");
    }

    fn finish(&self) -> u64 {
        let shifted = |bits: u8| u64::from(self.key).rotate_left(bits.into());
        match self.scheme {
            Scheme::Seeded(seed) => {
                DefaultHasher::with_seed([seed.into(), 1, 2, 3]).hash_one(self.key)
            }
            Scheme::Shifted(bits) => shifted(bits),
            Scheme::Multiplied(bits) => shifted(bits).wrapping_mul(0x517c_c1b7_2722_0a95),
            Scheme::Repeated => u64::from_ne_bytes([self.key; 8]),
        }
    }
}
