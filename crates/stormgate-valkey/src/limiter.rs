//! The public calls. Each hashes its key and hands over to the engine.

use std::fmt;
use std::hash::Hash;
use std::sync::Arc;

use stormgate::Quota;

use crate::bucket::script::Operation;
use crate::counts::Counts;
use crate::decision::Decision;
use crate::engine::Engine;
use crate::error::Error;
use crate::key::KeyId;

/// A token bucket for every key, shared by every process with the same server, secret and prefix.
///
/// A clone is cheap, and is the same limiter. Every call answers within the
/// [deadline](crate::Builder::deadline), whatever the server does.
///
/// A key is anything that implements [`Hash`], and only its keyed hash leaves the process. **Every
/// replica must use the same key type**: `7u32` and `7u64` get two budgets, though `String` and
/// `&str` are one key. It is hashed before the future is returned, so it need not be `Send`.
///
/// A take whose future is dropped is charged if it had been sent, and otherwise not.
#[derive(Clone)]
pub struct SharedLimiter {
    pub(crate) engine: Arc<Engine>,
}

impl SharedLimiter {
    /// Takes one token, if the key has one.
    pub fn try_take(&self, key: impl Hash) -> impl Future<Output = bool> + Send {
        self.try_take_n(key, 1)
    }

    /// Takes all `n` tokens or none. `n = 0` always passes.
    pub fn try_take_n(&self, key: impl Hash, n: u32) -> impl Future<Output = bool> + Send {
        let key = self.hash(key);
        async move { self.take(key, n).await.is_allowed() }
    }

    /// Takes as [`try_take_n`](Self::try_take_n) does, and explains the outcome.
    pub fn decide(&self, key: impl Hash, n: u32) -> impl Future<Output = Decision> + Send {
        self.take(self.hash(key), n)
    }

    /// The whole tokens that the key could take now; `u32::MAX` while the quota is unlimited.
    ///
    /// It always asks the server, stores nothing and counts as no request. To learn who answered
    /// as well, [`decide`](Self::decide) on 0 tokens.
    pub fn available(&self, key: impl Hash) -> impl Future<Output = u32> + Send {
        let key = self.hash(key);
        async move { self.engine.decide(key, 0).await.remaining() }
    }

    /// Gives `n` tokens back, up to a full bucket: for a send that failed after its take.
    ///
    /// Other processes see it within [`remember_for`](crate::Builder::remember_for).
    ///
    /// # Errors
    ///
    /// If the server did not confirm it. The local limiter has the refund in any case. It is not
    /// sent again, since the server may have had it.
    pub fn refund(&self, key: impl Hash, n: u32) -> impl Future<Output = Result<(), Error>> + Send {
        let key = self.hash(key);
        async move {
            self.engine.local.limiter.refund(key, n);
            self.engine.give(key, Operation::Refund(n)).await
        }
    }

    /// Fills the key's bucket, by deleting it from the server.
    ///
    /// Other processes see it within [`remember_for`](crate::Builder::remember_for).
    ///
    /// # Errors
    ///
    /// If the server did not confirm it. The local limiter is reset in any case.
    pub fn reset(&self, key: impl Hash) -> impl Future<Output = Result<(), Error>> + Send {
        let key = self.hash(key);
        async move {
            self.engine.local.limiter.reset(key);
            self.engine.give(key, Operation::Reset).await
        }
    }

    /// Changes this process's quota for every key, without calling the server.
    ///
    /// Tokens carry over, clamped to the new burst, and the new rate counts from now. A key that
    /// was full, or that nobody asks for until it would have been, holds the new burst. While the
    /// quota is unlimited the server is left alone, by refunds and resets too.
    pub fn set_quota(&self, quota: Quota) {
        self.engine.set_quota(quota);
    }

    /// This process's quota.
    #[must_use]
    pub fn quota(&self) -> Quota {
        self.engine.quota()
    }

    /// The counts so far, of this process's requests.
    #[must_use]
    pub fn counts(&self) -> Counts {
        self.engine.counters.read()
    }

    /// Whether the server is in use, as last seen. It sends nothing.
    ///
    /// # Errors
    ///
    /// Why the [`WhenDown`](crate::WhenDown) policy is in force: for all keys, or in a cluster for
    /// those of one primary.
    pub fn status(&self) -> Result<(), Error> {
        self.engine.router.status()
    }

    /// Sends `PING` to every primary, on the connections that takes use: for a health check.
    ///
    /// # Errors
    ///
    /// If one is down, or they have not all answered within the deadline.
    pub async fn ping(&self) -> Result<(), Error> {
        self.engine.router.ping().await
    }

    #[inline]
    fn hash(&self, key: impl Hash) -> KeyId {
        KeyId::new(&self.engine.secret, key)
    }

    async fn take(&self, key: KeyId, n: u32) -> Decision {
        let decision = self.engine.decide(key, n).await;
        self.engine.counters.count(&decision);
        decision
    }
}

/// Shows nothing of the keys, the secret or the URL.
impl fmt::Debug for SharedLimiter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SharedLimiter")
            .field("quota", &self.quota())
            .field("prefix", &self.engine.prefix)
            .field("when_down", &self.engine.local.policy)
            .finish_non_exhaustive()
    }
}
