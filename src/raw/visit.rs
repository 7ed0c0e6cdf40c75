//! What a call found in a bucket, and what it left there. Nothing here is atomic.

use super::gcra::Bucket;
use super::reading::{Pace, Reading};
use super::word::Level;

/// Gives the bucket that a call leaves, or `None` to leave it alone. It is run again after each
/// lost race, so it must have no effects.
pub(crate) type Rule<'a> = &'a dyn Fn(&Reading, Bucket) -> Option<Bucket>;

/// All of `cost` or nothing.
pub(super) fn take(now: &Reading, bucket: Bucket, cost: Level) -> Option<Bucket> {
    (cost != 0 && bucket.holds(cost)).then(|| now.spend(bucket, cost))
}

/// Records a refusal of `cost`, and takes nothing.
pub(super) fn deny(bucket: Bucket, cost: Level) -> Option<Bucket> {
    (!bucket.holds(cost)).then_some(Bucket { denied: true, ..bucket })
}

/// Adds up to a full bucket. It passes over a bucket with a backlog, where the tokens would let a
/// new reservation share its turn with an old one.
pub(super) fn refund(now: &Reading, bucket: Bucket, amount: Level) -> Option<Bucket> {
    let level = now.burst().min(bucket.level + amount);
    (bucket.level >= 0).then_some(Bucket { level, ..bucket })
}

#[derive(Clone, Copy)]
pub(crate) struct Visit {
    pub(crate) reading: Reading,
    pub(crate) before: Bucket,
    /// `None` if nothing was written.
    pub(crate) after: Option<Bucket>,
    /// Whether the key had no bucket, so that `before` is what its shard offers a new key.
    pub(crate) is_new: bool,
}

impl Visit {
    /// The bucket as the visit leaves it.
    #[inline]
    pub(crate) fn left(&self) -> Bucket {
        self.after.unwrap_or(self.before)
    }

    /// Whether it changes anything but the record of a denial.
    #[inline(never)]
    pub(super) fn changes_tokens(&self) -> bool {
        Bucket { denied: self.before.denied, ..self.left() } != self.before
    }

    /// Whether a refusal of `cost` is a new key's, which a full bucket would not have had.
    #[inline]
    pub(super) fn crowds_out(&self, cost: Level) -> bool {
        self.is_new && cost <= self.reading.burst()
    }

    /// For a new key that can have no slot, because every one has waiters. It is refused, and is
    /// quoted the wait of a bucket at `level`.
    pub(super) fn put_behind_a_backlog(&mut self, level: Level) {
        (self.before, self.after, self.is_new) = (Bucket::at(level.min(0)), None, true);
    }

    /// For a new key that cannot be given a slot just now. If the slot is all that it lacks, the
    /// quota says nothing of when to try again, so it is quoted a short wait.
    pub(super) fn find_no_room(&mut self) {
        if self.changes_tokens() {
            self.reading.pace = Pace::SOON;
        }
        self.put_behind_a_backlog(self.before.level);
    }
}
