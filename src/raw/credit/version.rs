//! The word that says which copy of the quota is whole. Nothing here is atomic.
//!
//! ```text
//!  63          2      1          0
//! | retunes (62) | UNLIMITED | BENDING |
//! ```

use crate::quota::Quota;

const BENDING: u64 = 1;
const UNLIMITED: u64 = 2;
const RETUNE: u64 = 4;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Version(pub(super) u64);

impl Version {
    pub(super) fn first(quota: Quota) -> Self {
        Self(if quota.is_unlimited() { UNLIMITED } else { 0 })
    }

    /// The next retune, while its line is only in the spare copy.
    pub(super) fn announced(self, quota: Quota) -> Self {
        Self((self.retunes() + 1) * RETUNE + BENDING + Self::first(quota).0)
    }

    /// The same retune, once its line is in the steady copy.
    pub(super) fn settled(self) -> Self {
        Self(self.0 & !BENDING)
    }

    pub(super) fn retunes(self) -> u64 {
        self.0 / RETUNE
    }

    #[inline]
    pub(super) fn is_bending(self) -> bool {
        self.0 & BENDING != 0
    }

    #[inline]
    pub(crate) fn is_unlimited(self) -> bool {
        self.0 & UNLIMITED != 0
    }

    /// Whether the quota is a limited one, in the steady copy.
    #[inline]
    pub(super) fn is_plain(self) -> bool {
        self.0 & (BENDING + UNLIMITED) == 0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_retune_is_announced_and_settled_under_versions_never_seen_before() {
        let mut version = Version::first(Quota::unlimited());
        for (count, quota) in (1..).zip([Quota::per_day(1), Quota::unlimited(), Quota::per_day(2)])
        {
            let announced = version.announced(quota);
            assert!(announced.is_bending() && !announced.is_plain());
            assert!(announced.settled().0 > version.0);
            version = announced.settled();
            assert_eq!(version.retunes(), count);
            assert_eq!(version.is_unlimited(), quota.is_unlimited());
            assert_eq!(version.is_plain(), !quota.is_unlimited());
        }
    }
}
