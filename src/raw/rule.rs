//! What a call makes of a bucket. Nothing here is atomic.

use super::credit::Reading;
use super::mark::{Bucket, Gauge, Level};

/// The bucket that a call leaves, or `None` to leave it alone. It is pure and may run many times.
pub(super) trait Rule: Fn(&Reading, Bucket) -> Option<Bucket> {}
impl<F: Fn(&Reading, Bucket) -> Option<Bucket>> Rule for F {}

/// All of `cost` or nothing.
#[inline]
pub(super) fn take(gauge: Gauge, bucket: Bucket, cost: Level) -> Option<Bucket> {
    (cost != 0 && bucket.holds(cost)).then(|| gauge.spend(bucket, cost))
}

/// Notes a refusal of `cost`, and takes nothing.
#[inline]
pub(super) fn deny(bucket: Bucket, cost: Level) -> Option<Bucket> {
    (!bucket.holds(cost)).then_some(Bucket { denied: true, ..bucket })
}

#[inline]
pub(super) fn take_or_deny(gauge: Gauge, bucket: Bucket, cost: Level) -> Option<Bucket> {
    take(gauge, bucket, cost).or(deny(bucket, cost))
}

/// Adds up to a full bucket. Added to a queue, tokens would let a new waiter share a turn with an
/// old one.
pub(super) fn refund(gauge: Gauge, bucket: Bucket, amount: Level) -> Option<Bucket> {
    let level = gauge.burst().min(bucket.level + amount);
    (bucket.level >= 0).then_some(Bucket { level, ..bucket })
}

/// What a call found, and what it does about it.
#[derive(Clone, Copy)]
pub(super) struct Visit {
    pub(super) reading: Reading,
    pub(super) before: Bucket,
    pub(super) after: Option<Bucket>,
    /// Whether the key had no slot, so that `before` is what its shard offers a newcomer.
    pub(super) stranger: bool,
}

impl Visit {
    /// The bucket as the visit leaves it.
    #[inline]
    pub(super) fn left(&self) -> Bucket {
        self.after.unwrap_or(self.before)
    }

    #[inline]
    pub(super) fn takes_tokens(&self) -> bool {
        self.left().level < self.before.level
    }

    pub(super) fn adds_tokens(&self) -> bool {
        self.left().level > self.before.level
    }

    /// Whether a refusal of `cost` is one that a full bucket would not have had, of a stranger.
    #[inline]
    pub(super) fn crowds_out(&self, cost: Level) -> bool {
        self.stranger && cost <= self.reading.gauge.burst()
    }

    /// The outcome for a key that cannot be given a slot: it holds nothing, and nothing is written.
    pub(super) fn without_room(self) -> Self {
        Self {
            before: Bucket { level: self.before.level.min(0), denied: false },
            after: None,
            ..self
        }
    }
}
