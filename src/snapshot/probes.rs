//! The hashes of a few fixed keys, which show whether a saved hash still means the same key.

use core::hash::{BuildHasher, Hasher};
use core::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use super::error::RestoreError;
use super::hasher::StableHasher;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Probes {
    /// Of plain bytes, so that only the secret can change it.
    pub(super) secret: u64,
    /// Of text; numbers; slices and enums; and addresses. Each goes through the compiler's `Hash`.
    pub(super) types: [u64; 4],
}

impl Probes {
    pub(super) fn of(hasher: &StableHasher) -> Self {
        let mut plain = hasher.build_hasher();
        plain.write(b"stormgate");
        let v4 = IpAddr::V4(Ipv4Addr::new(192, 0, 2, 1));
        let v6 = IpAddr::V6(Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 1));
        Self {
            secret: plain.finish(),
            types: [
                hasher.hash_one(("storm", "gate")),
                hasher.hash_one((1_u8, 2_u16, 3_u32, 4_u64, 5_u128, 6_usize, -7_isize, true, 'é')),
                hasher.hash_one((&[1_u8, 2, 3][..], [4_u8, 5], Some(6_u8), None::<u8>)),
                hasher.hash_one((v4, v6)),
            ],
        }
    }

    pub(super) fn check(self, hasher: &StableHasher) -> Result<(), RestoreError> {
        let ours = Self::of(hasher);
        if self.secret != ours.secret {
            Err(RestoreError::WrongSecret)
        } else if self.types != ours.types {
            Err(RestoreError::HashChanged)
        } else {
            Ok(())
        }
    }
}
