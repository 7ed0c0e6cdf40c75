//! Waiting on a thread.

use core::hash::{BuildHasher, Hash};
use core::time::Duration;

use super::limits::{WaitError, WaitLimits};
use super::sleeping::block;
use crate::clock::Clock;
use crate::limiter::Limiter;
use crate::queue::{Single, Site};
use crate::raw::KeyHash;

impl<C: Clock, S: BuildHasher> Limiter<C, S> {
    /// Parks this thread in the live queue until it has `n` tokens, and returns the time waited.
    ///
    /// # Errors
    ///
    /// As for [`take_on`](Self::take_on).
    pub fn take_blocking(
        &self,
        key: impl Hash,
        n: u32,
        limits: WaitLimits,
    ) -> Result<Duration, WaitError> {
        take(self.site(), self.hash(key), n, limits)
    }
}

#[inline]
fn take(site: Site<'_>, key: KeyHash, n: u32, limits: WaitLimits) -> Result<Duration, WaitError> {
    match Single::join(site, key, n, limits.patience()).map_err(WaitError::new)? {
        Some(wait) => {
            let mut waiting = GiveUpOnDrop { site, wait };
            block(&mut |bell, timer| waiting.wait.step(site, bell, timer))
        }
        None => Ok(Duration::ZERO),
    }
}

/// For a clock that panics.
struct GiveUpOnDrop<'a> {
    site: Site<'a>,
    wait: Single,
}

impl Drop for GiveUpOnDrop<'_> {
    #[inline]
    fn drop(&mut self) {
        self.wait.give_up(self.site);
    }
}
