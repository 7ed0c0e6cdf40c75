//! The engine's side of a snapshot: every debt at one instant, out and in again.

use crate::clock::Clock;
use crate::quota::Quota;
use crate::raw::counters::Event;
use crate::raw::engine::Engine;
use crate::raw::hashes::{HashRange, KeyBits};
use crate::raw::mark::{Bucket, Gauge, LONGEST_QUEUE, Level};
use crate::raw::table::Marks;

/// The buckets and floors that were short of full at one instant.
pub(crate) struct Debts {
    pub(crate) quota: Quota,
    /// What every level lacks for being whole steps, in 2^-64 step.
    pub(crate) fraction: u64,
    gauge: Gauge,
    marks: Marks,
}

impl Debts {
    pub(crate) fn keys(&self) -> impl Iterator<Item = (KeyBits, Bucket)> + Clone {
        let buckets = self.marks.keys.iter().map(|&(key, mark)| (key, self.gauge.bucket(mark)));
        buckets.filter(|(_, bucket)| bucket.level < self.gauge.burst())
    }

    /// In order, and apart.
    pub(crate) fn floors(&self) -> impl Iterator<Item = (HashRange, Level)> + Clone {
        let floors = self.marks.floors.iter();
        let levels = floors.map(|&(range, mark)| (range, self.gauge.bucket(mark).level));
        levels.filter(|(_, level)| *level < self.gauge.burst())
    }
}

impl Engine {
    /// Has every take that finished before the call. Its instant is the end of the call, so a
    /// retune on the way is already in the levels.
    pub(crate) fn debts(&self, clock: &dyn Clock) -> Debts {
        let marks = self.table.marks_in_debt(&|| self.read(clock).gauge);
        // C4: read after every mark.
        let (quota, reading) = self.credit.read_with_quota(clock);
        Debts {
            quota,
            fraction: reading.fraction_of_step(),
            gauge: reading.gauge,
            marks: if reading.unlimited { Marks::default() } else { marks },
        }
    }

    /// Lowers each bucket to the level given for it, and raises none. `None`, with no bucket
    /// changed, if the allocator refuses a shard.
    pub(crate) fn take_on_debts(
        &mut self,
        keys: impl Iterator<Item = (KeyBits, Bucket)> + Clone,
        floors: impl Iterator<Item = (HashRange, Level)> + Clone,
        fraction: u64,
        clock: &dyn Clock,
    ) -> Option<()> {
        let reading = self.read(clock);
        if reading.unlimited {
            // Every key is full when that ends.
            return Some(());
        }
        let gauge = reading.gauge;
        let legal = |level: Level| level.max(-LONGEST_QUEUE);
        let keys = keys
            .filter(|(_, bucket)| bucket.level < gauge.burst())
            .map(|(key, bucket)| (key, Bucket { level: legal(bucket.level), ..bucket }));
        let floors = floors
            .filter(|(_, level)| *level < gauge.burst())
            .map(|(range, level)| (range, legal(level)));

        self.table.allocate_for(keys.clone().map(|(key, _)| key), floors.clone().map(|f| f.0))?;

        // All buckets share the credit's fraction, so those in debt here must not gain by the swap.
        let in_use = self.table.keys_short_of_full(&reading) > 0;
        let fraction = if in_use { fraction.min(reading.fraction_of_step()) } else { fraction };
        self.credit.set_fraction_of_step(&reading, fraction);

        let levels = keys.clone().map(|(_, bucket)| bucket.level);
        let lowest = levels.chain(floors.clone().map(|(_, level)| level)).fold(0, Level::min);
        let is_covered = self.credit.cover(&reading, lowest);
        debug_assert!(is_covered, "no retune can run beside a restore");

        for _ in 0..self.table.take_on_debts(keys, floors, gauge.reaching(lowest)) {
            self.count(Event::EvictedInDebt);
        }
        Some(())
    }
}
