use std::hash::BuildHasher;
use std::io;
use std::path::Path;

use stormgate::{
    BuildError, Builder, Clock, DefaultHasher, Limiter, Quota, StableHasher, Stats, WhenFull,
};
use whatsapp_rust::{Jid, RetryAdmission};

use crate::ClientClock;

/// Ignores the retry receipts of a member who never recovers: each user gets 2 a day in each chat.
///
/// Like the client's own limiter, it lets strangers through when it is full. It then forgets the
/// members who are nearest to a full bucket, so the worst offenders are the last to go.
///
/// Made with `new`, it forgets everybody at each restart. [`Saver`](crate::Saver) shows one that
/// does not.
///
/// ```
/// use std::sync::Arc;
/// use stormgate_whatsapp_rust::Quarantine;
///
/// fn install(client: &whatsapp_rust::Client) -> Result<bool, stormgate::BuildError> {
///     Ok(client.set_retry_admission(Arc::new(Quarantine::new()?)))
/// }
/// ```
pub struct Quarantine<C = ClientClock, S = DefaultHasher>(Limiter<C, S>);

fn settings<C: Clock>(clock: C) -> Builder<C> {
    Limiter::builder(Quota::per_day(2)).capacity(32_768).when_full(WhenFull::Forgive).clock(clock)
}

impl Quarantine {
    /// Allocates 1.1 MB for 32,768 pairs now, so that no call allocates.
    pub fn new() -> Result<Self, BuildError> {
        Self::with_clock(ClientClock)
    }
}

impl<C: Clock> Quarantine<C> {
    pub fn with_clock(clock: C) -> Result<Self, BuildError> {
        settings(clock).build().map(Self)
    }
}

impl Quarantine<ClientClock, StableHasher> {
    /// Goes on from the last `save` to `path`, or starts afresh if there is no such file.
    pub fn load(secret: [u8; 16], path: impl AsRef<Path>) -> io::Result<Self> {
        let builder = settings(ClientClock).hasher(StableHasher::new(secret));
        let mut limiter = builder.build().map_err(io::Error::other)?;
        limiter.load(path)?;
        Ok(Self(limiter))
    }

    /// Blocks until the disk has it. Receipts are admitted meanwhile.
    pub fn save(&self, path: impl AsRef<Path>) -> io::Result<()> {
        self.0.save(path)
    }
}

impl<C: Clock, S: BuildHasher> Quarantine<C, S> {
    pub fn stats(&self) -> Stats {
        self.0.stats()
    }
}

impl<C: Clock + Send + Sync, S: BuildHasher + Send + Sync> RetryAdmission for Quarantine<C, S> {
    fn admit(&self, chat: &Jid, requester: &Jid, _retry_count: u8) -> bool {
        // A whole `Jid` hashes its device too, which would give each device a budget.
        self.0.try_take((&chat.user, &requester.user))
    }
}
