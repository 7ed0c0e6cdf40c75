use stormgate::{BuildError, Clock, Limiter, Quota, Stats, WhenFull};
use whatsapp_rust::{Jid, RetryAdmission};

use crate::ClientClock;

/// Ignores the retry receipts of a member who never recovers: each user gets 2 a day in each chat.
///
/// Like the client's own limiter, it lets strangers through when it is full. It then forgets the
/// members who are nearest to a full bucket, so the worst offenders are the last to go.
///
/// ```
/// use std::sync::Arc;
/// use stormgate_whatsapp_rust::Quarantine;
///
/// fn install(client: &whatsapp_rust::Client) -> Result<bool, stormgate::BuildError> {
///     Ok(client.set_retry_admission(Arc::new(Quarantine::new()?)))
/// }
/// ```
pub struct Quarantine<C = ClientClock>(Limiter<C>);

impl Quarantine {
    /// Allocates 1.1 MB for 32,768 pairs now, so that no call allocates.
    pub fn new() -> Result<Self, BuildError> {
        Self::with_clock(ClientClock)
    }
}

impl<C: Clock> Quarantine<C> {
    pub fn with_clock(clock: C) -> Result<Self, BuildError> {
        let builder = Limiter::builder(Quota::per_day(2)).capacity(32_768);
        builder.when_full(WhenFull::Forgive).clock(clock).build().map(Self)
    }

    pub fn stats(&self) -> Stats {
        self.0.stats()
    }
}

impl<C: Clock + Send + Sync> RetryAdmission for Quarantine<C> {
    fn admit(&self, chat: &Jid, requester: &Jid, _retry_count: u8) -> bool {
        // A whole `Jid` hashes its device too, which would give each device a budget.
        self.0.try_take((&chat.user, &requester.user))
    }
}
