use stormgate::{Allocate, BuildError, Clock, Limiter, Quota};
use whatsapp_rust::Jid;

use crate::ClientClock;

/// The client's limiter, with its five methods and its conventions: a burst of 0 disables it, and
/// a refill of 0 is a fixed budget. It allocates as keys arrive, so an idle client pays little.
pub struct JidLimiter<C = ClientClock>(Limiter<C>);

impl JidLimiter {
    pub fn new(capacity: u64, burst: u32, refill_per_min: u32) -> Result<Self, BuildError> {
        Self::with_clock(capacity, burst, refill_per_min, ClientClock)
    }

    /// Keyed by the group. Do not ask it about direct chats: they have no other way to recover.
    pub fn group_resends() -> Result<Self, BuildError> {
        Self::new(4096, 20, 10)
    }

    /// Keyed by the sender. Acknowledge a refused message, so that it is not delivered again.
    pub fn retry_receipts() -> Result<Self, BuildError> {
        Self::new(4096, 10, 2)
    }
}

impl<C: Clock> JidLimiter<C> {
    pub fn with_clock(
        capacity: u64,
        burst: u32,
        refill_per_min: u32,
        clock: C,
    ) -> Result<Self, BuildError> {
        Limiter::builder(quota(burst, refill_per_min))
            .capacity(capacity.try_into().unwrap_or(usize::MAX))
            .allocate(Allocate::OnFirstUse)
            .clock(clock)
            .build()
            .map(Self)
    }

    pub fn set_rate(&self, burst: u32, refill_per_min: u32) {
        self.0.set_quota(quota(burst, refill_per_min));
    }

    #[must_use = "the request may have been refused"]
    pub fn try_acquire(&self, jid: &Jid) -> bool {
        self.0.try_take(jid)
    }

    pub fn throttled_total(&self) -> u64 {
        self.0.stats().denied
    }

    /// The keys that are short of a full bucket. One that has refilled needs no entry.
    pub fn entry_count(&self) -> u64 {
        self.0.stats().keys
    }
}

/// To stormgate, a burst of 0 would mean refusing everything.
fn quota(burst: u32, refill_per_min: u32) -> Quota {
    if burst == 0 {
        Quota::unlimited()
    } else {
        Quota::per_minute(refill_per_min).with_burst(burst)
    }
}
