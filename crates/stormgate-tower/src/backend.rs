//! The limiter behind a limit, with its clock's and hasher's types erased.

use std::hash::BuildHasher;
use std::pin::Pin;
use std::sync::Arc;
use std::time::Duration;

use stormgate::{Claim, Clock, Decision, Limiter, Quota, WaitClaim, WaitError, WaitLimits};

use crate::client::ClientKey;
use crate::key::Key;
use crate::outcome::{Outcome, Standing};

pub(crate) type Boxed<'a, T> = Pin<Box<dyn Future<Output = T> + Send + 'a>>;

pub(crate) enum Backend {
    Local(Arc<dyn Local>),
    #[cfg(feature = "valkey")]
    Shared(stormgate_valkey::SharedLimiter),
}

impl Backend {
    #[inline]
    pub(crate) fn local(&self) -> Option<&dyn Local> {
        match self {
            Self::Local(limiter) => Some(&**limiter),
            #[cfg(feature = "valkey")]
            Self::Shared(_) => None,
        }
    }

    #[inline]
    pub(crate) fn quota(&self) -> Quota {
        match self {
            Self::Local(limiter) => limiter.quota(),
            #[cfg(feature = "valkey")]
            Self::Shared(limiter) => limiter.quota(),
        }
    }
}

/// The calls of [`Limiter`] that the layer makes.
pub(crate) trait Local: Send + Sync {
    fn quota(&self) -> Quota;
    fn decide(&self, key: &Key<'_>, n: u32) -> Decision;
    /// All of the usual layer's work in one call: a token for `client`, from its only limit.
    fn admit(&self, client: ClientKey, timed: bool) -> Outcome;
    fn peek(&self, key: &Key<'_>, n: u32) -> Decision;
    fn claim(&self, key: &Key<'_>, n: u32) -> Claim<'_>;
    fn wait_claim(&self, key: &Key<'_>, n: u32) -> WaitClaim<'_>;
    fn take(&self, key: &Key<'_>, n: u32, limits: WaitLimits) -> Boxed<'_, Waited>;
    #[cfg(feature = "valkey")]
    fn refund(&self, key: &Key<'_>, n: u32);
}

type Waited = Result<Duration, WaitError>;

impl<C: Clock + Send + Sync, S: BuildHasher + Send + Sync> Local for Limiter<C, S> {
    fn quota(&self) -> Quota {
        self.quota()
    }

    fn decide(&self, key: &Key<'_>, n: u32) -> Decision {
        self.decide(key, n)
    }

    fn admit(&self, client: ClientKey, timed: bool) -> Outcome {
        let (quota, decision) = (self.quota(), self.decide(client, 1));
        Outcome::new(Standing::new(0, quota, &decision, timed), &decision)
    }

    fn peek(&self, key: &Key<'_>, n: u32) -> Decision {
        self.peek(key, n)
    }

    fn claim(&self, key: &Key<'_>, n: u32) -> Claim<'_> {
        self.claim(key, n)
    }

    fn wait_claim(&self, key: &Key<'_>, n: u32) -> WaitClaim<'_> {
        self.wait_claim(key, n)
    }

    fn take(&self, key: &Key<'_>, n: u32, limits: WaitLimits) -> Boxed<'_, Waited> {
        Box::pin(self.take(key, n, limits))
    }

    #[cfg(feature = "valkey")]
    fn refund(&self, key: &Key<'_>, n: u32) {
        self.refund(key, n);
    }
}
