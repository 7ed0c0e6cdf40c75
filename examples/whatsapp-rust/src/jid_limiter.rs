use stormgate::{Allocate, Clock, Limiter, Quota, WhenFull};
use whatsapp_rust::Jid;

use crate::ClientClock;

/// The most keys that a stormgate limiter can hold.
const MAX_CAPACITY: u64 = 1 << 28;

/// The client's limiter, with its five methods and its conventions: a burst of 0 disables it, a
/// refill of 0 is a fixed budget, any capacity is accepted, and when it is full it lets strangers
/// through. It allocates as keys arrive, so an idle client pays little.
pub struct JidLimiter<C = ClientClock>(Limiter<C>);

impl JidLimiter {
    pub fn new(capacity: u64, burst: u32, refill_per_min: u32) -> Self {
        Self::with_clock(capacity, burst, refill_per_min, ClientClock)
    }

    /// Keyed by the group. Do not ask it about direct chats: they have no other way to recover.
    pub fn group_resends() -> Self {
        Self::new(4096, 20, 10)
    }

    /// Keyed by the sender. Acknowledge a refused message, so that it is not delivered again.
    pub fn retry_receipts() -> Self {
        Self::new(4096, 10, 2)
    }
}

impl<C: Clock> JidLimiter<C> {
    pub fn with_clock(capacity: u64, burst: u32, refill_per_min: u32, clock: C) -> Self {
        let limiter = Limiter::builder(quota(burst, refill_per_min))
            .capacity(capacity.clamp(1, MAX_CAPACITY) as usize)
            .when_full(WhenFull::Forgive)
            .allocate(Allocate::OnFirstUse)
            .clock(clock)
            .build();
        Self(limiter.expect("the capacity is in range, and nothing is allocated yet"))
    }

    pub fn set_rate(&self, burst: u32, refill_per_min: u32) {
        self.0.set_quota(quota(burst, refill_per_min));
    }

    #[must_use = "the request may have been refused"]
    pub fn try_acquire(&self, jid: &Jid) -> bool {
        self.0.try_take(jid)
    }

    /// Cheap at any capacity.
    pub fn throttled_total(&self) -> u64 {
        self.0.counts().denied
    }

    /// The keys that are short of a full bucket. One that has refilled needs no entry.
    /// This walks the table.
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
