//! The local limiter, which follows the server's answers and stands in for it.

use std::time::Duration;

use stormgate::{Limiter, Quota};

use crate::decision::{Decision, Source};
use crate::error::ErrorKind;
use crate::key::KeyId;

/// Nobody knows when the server will be back.
const RETRY_WHEN_REFUSING: Duration = Duration::from_secs(1);

/// What decides while the server cannot.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum WhenDown {
    /// Each process limits by itself, with the same quota. A key goes on from what this process
    /// last knew of it, so an outage hands out no fresh burst to a key that it has seen.
    #[default]
    LimitLocally,
    /// Everything passes.
    Allow,
    /// Every request for tokens is refused, and told to retry in a second.
    Refuse,
}

pub(crate) struct Local {
    pub(crate) limiter: Limiter,
    pub(crate) policy: WhenDown,
}

impl Local {
    /// Charges what the server granted, and keeps no more than it says is left.
    ///
    /// It never adds. The server knows nothing of what was granted here, so a server that came and
    /// went would top the key up each time.
    pub(crate) fn follow(&self, key: KeyId, granted: u32, remaining: u32) {
        if self.policy == WhenDown::LimitLocally {
            let held = self.limiter.available(key);
            let keep = held.saturating_sub(granted).min(remaining);
            let _ = self.limiter.try_take_n(key, held - keep);
        }
    }

    pub(crate) fn decide(&self, key: KeyId, n: u32, quota: Quota, fault: ErrorKind) -> Decision {
        let free = Decision { fault: Some(fault), ..Decision::free(quota, Source::Fallback) };
        match self.policy {
            WhenDown::LimitLocally => {
                let local = self.limiter.decide(key, n);
                Decision {
                    allowed: local.is_allowed(),
                    first_denial: local.is_first_denial(),
                    remaining: local.remaining(),
                    retry_after: local.retry_after(),
                    full_after: local.full_after(),
                    ..free
                }
            }
            WhenDown::Allow => free,
            WhenDown::Refuse => {
                let wait = if n == 0 { Duration::ZERO } else { RETRY_WHEN_REFUSING };
                Decision {
                    allowed: n == 0,
                    remaining: 0,
                    retry_after: (n <= quota.burst()).then_some(wait),
                    full_after: Some(RETRY_WHEN_REFUSING),
                    ..free
                }
            }
        }
    }
}
