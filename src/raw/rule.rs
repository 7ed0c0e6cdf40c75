//! What a call makes of a bucket. Nothing here is atomic.

use super::credit::{Pace, Reading};
use super::mark::{Bucket, Gauge, Level, Mark};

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
#[derive(Clone, Copy, Default)]
pub(super) struct Visit {
    pub(super) reading: Reading,
    pub(super) before: Bucket,
    pub(super) after: Option<Bucket>,
    /// Whether the key had no slot, so that `before` is what its shard offers a newcomer.
    pub(super) stranger: bool,
}

impl Visit {
    /// An unlimited quota writes nothing, whatever the rule.
    #[inline(always)]
    pub(super) fn apply(&mut self, rule: &(impl Rule + ?Sized), mark: Mark) {
        self.before = self.reading.bucket(mark);
        let after = rule(&self.reading, self.before);
        self.after = after.filter(|after| *after != self.before && !self.reading.unlimited);
    }

    /// The bucket as the visit leaves it.
    #[inline]
    pub(super) fn left(&self) -> Bucket {
        self.after.unwrap_or(self.before)
    }

    #[inline]
    pub(super) fn keeps_level(&self) -> bool {
        self.left().level == self.before.level
    }

    #[inline]
    pub(super) fn adds_tokens(&self) -> bool {
        self.left().level > self.before.level
    }

    /// Whether a refusal of `cost` is one that a full bucket would not have had, of a stranger.
    #[inline]
    pub(super) fn crowds_out(&self, cost: Level) -> bool {
        self.stranger && cost <= self.reading.gauge.burst()
    }

    /// For a stranger whose shard has waiters in every slot, from a look at the shortest queue.
    #[inline]
    pub(super) fn put_behind_a_queue(&mut self) {
        self.before = Bucket { level: self.before.level.min(0), denied: false };
        (self.after, self.stranger) = (None, true);
    }

    /// For a stranger that cannot be given a slot just now. It holds nothing, and nothing is
    /// written. If a slot is all that it lacks, the quota says nothing of when to try again.
    #[inline]
    pub(super) fn leave_without_room(&mut self) {
        if !self.keeps_level() {
            self.reading.pace = Pace::SOON;
        }
        self.put_behind_a_queue();
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::raw::mark::{MARGIN, tokens};

    fn gauge() -> Gauge {
        Gauge::new(0, tokens(5), MARGIN)
    }

    fn bucket(count: Level, denied: bool) -> Bucket {
        Bucket { level: count * tokens(1), denied }
    }

    #[test]
    fn a_take_is_all_or_nothing_and_a_denial_takes_nothing() {
        let ask = |held, n| take_or_deny(gauge(), bucket(held, false), tokens(n));
        assert_eq!(ask(3, 3), Some(bucket(0, false)));
        assert_eq!(ask(3, 4), Some(bucket(3, true)));
        assert_eq!(ask(-1, 0), None);
    }

    #[test]
    fn only_a_grant_from_a_full_bucket_ends_a_run_of_denials() {
        assert_eq!(take(gauge(), bucket(4, true), tokens(1)), Some(bucket(3, true)));
        assert_eq!(take(gauge(), bucket(5, true), tokens(1)), Some(bucket(4, false)));
    }

    #[test]
    fn a_refund_stops_at_the_burst_and_passes_over_a_queue() {
        assert_eq!(refund(gauge(), bucket(4, false), tokens(3)), Some(bucket(5, false)));
        assert_eq!(refund(gauge(), bucket(-1, false), tokens(3)), None);
    }
}
