//! Reading every debt out of a table beside live takes, and writing debts into an idle one.

use alloc::vec::Vec;

use super::search::open_to;
use super::shard::{HOMES, Shard};
use super::slot::{Seen, Slot};
use super::victim::{NOTE, Victim};
use super::{KeyHash, Table};
use crate::raw::hashes::{HashRange, KeyBits};
use crate::raw::mark::{Bucket, Gauge, Level, Mark};
use crate::raw::step::Step;
use crate::sync::{Acquire, fence};

#[derive(Default)]
pub(crate) struct Marks {
    pub(crate) keys: Vec<(KeyBits, Mark)>,
    pub(crate) floors: Vec<(HashRange, Mark)>,
}

impl Marks {
    /// One floor that a restore spread over many shards is one range again.
    fn add_floor(&mut self, range: HashRange, floor: Mark) {
        match self.floors.last_mut() {
            Some((last, mark)) if *mark == floor && last.adjoins(range) => last.last = range.last,
            _ => self.floors.push((range, floor)),
        }
    }
}

impl Table {
    /// Each key that is short of full is in a slot that this lists, or under a floor that it lists.
    pub(crate) fn marks_in_debt(&self, gauge_now: &dyn Fn() -> Gauge) -> Marks {
        let (mut marks, mut live) = (Marks::default(), Vec::new());
        for index in 0..self.shards {
            let Some(shard) = self.shard_at(index) else { continue };
            live.clear();
            live.extend(shard.slots().iter().filter_map(owner_and_mark));
            // Pairs with `Vacancy::occupy`, for a slot passed over only on its tag's last look (T1).
            fence(Acquire);
            // T4: loaded after the slots, the floor covers each key that left one before our look.
            let floor = shard.floor.load();

            let (gauge, range) = (gauge_now(), HashRange::of_shard(index, self.shards));
            let in_debt = |mark| gauge.bucket(mark).level < gauge.burst();
            let keys = live.iter().filter(|(_, mark)| in_debt(*mark));
            marks.keys.extend(keys.map(|&(key, mark)| (KeyBits::within(range, key.bits()), mark)));
            if in_debt(floor) {
                marks.add_floor(range, floor);
            }
        }
        marks
    }

    /// Installs every shard that these debts go to. `None` if the allocator refuses.
    pub(crate) fn allocate_for(
        &self,
        keys: impl Iterator<Item = KeyBits>,
        floors: impl Iterator<Item = HashRange>,
    ) -> Option<()> {
        let floors = floors.filter(|_| self.inherit).flat_map(|range| range.shards(self.shards));
        keys.flat_map(|key| key.shards(self.shards)).chain(floors).try_for_each(|index| {
            let first = KeyHash::from_bits(HashRange::of_shard(index, self.shards).first);
            self.shard(first).or_else(|| self.install(first)).map(drop)
        })
    }

    /// Call `allocate_for` first. Nobody else has the table, so no CAS under this can fail.
    /// Returns how many debts found no slot, or lost one.
    pub(crate) fn take_on_debts(
        &mut self,
        keys: impl Iterator<Item = (KeyBits, Bucket)>,
        floors: impl Iterator<Item = (HashRange, Level)> + Clone,
        gauge: Gauge,
    ) -> usize {
        let table = &*self;
        let floors = floors.filter(|_| table.inherit).flat_map(|(range, level)| {
            let shards = range.shards(table.shards).filter_map(|index| table.shard_at(index));
            shards.map(move |shard| (shard, Bucket { level, denied: false }))
        });
        // A key that has a slot already would never look at the floor, yet may be one that it is for.
        for (shard, floor) in floors.clone() {
            let slots = shard.slots().iter().map(|slot| (slot, slot.glance()));
            for (slot, seen) in slots.filter(|(_, seen)| seen.has_bucket()) {
                uncontended(lower(slot, seen, floor, gauge));
            }
        }
        let mut evicted = 0;
        for (key, bucket) in keys {
            for shard in key.shards(table.shards).filter_map(|index| table.shard_at(index)) {
                let out = shard.take_on(KeyHash::from_bits(key.lowest()), bucket, gauge);
                let out = uncontended(out);
                evicted += usize::from(gauge.bucket(out).level < gauge.burst());
                if table.inherit {
                    shard.raise_floor(out, gauge);
                }
            }
        }
        // Last, so that a key with a debt of its own does not start from them.
        floors.for_each(|(shard, floor)| shard.raise_floor(gauge.mark(floor), gauge));
        evicted
    }
}

impl Shard {
    /// Gives the key this debt, and returns the mark that is left without a slot: `NONE`, a
    /// victim's or its own. Unlike a take's insertion, it keeps the larger debts in whatever order
    /// they come, and may evict one below zero.
    fn take_on(&self, key: KeyHash, mut bucket: Bucket, gauge: Gauge) -> Step<Mark> {
        let found = self.find(key);
        if !found.is_some_and(|(_, seen)| seen.has_bucket()) {
            bucket.level = bucket.level.min(gauge.bucket(self.floor.load()).level);
        }
        if let Some((slot, seen)) = found {
            return lower(slot, seen, bucket, gauge).map(|()| Mark::NONE);
        }
        let victim = self.search(key, gauge, gauge.full_age, HOMES);
        let Some(Victim { index, seen, age }) =
            victim.filter(|victim| victim.age > gauge.age_holding(bucket.level))
        else {
            return Ok(gauge.mark(bucket));
        };
        let slot = self.slot(index);
        let vacancy = if seen.is_live() { slot.vacate(seen)? } else { slot.vacancy(seen.tag) };
        let hand = self.hand.load();
        self.hand.point(hand, open_to(hand.moved_to(index, seen.tag, false), key))?;
        lower(slot, vacancy.occupy(key)?.1, bucket, gauge)?;
        Ok(if age >= NOTE { Mark::NONE } else { seen.mark() })
    }

    fn raise_floor(&self, to: Mark, gauge: Gauge) {
        uncontended(self.floor.raise(self.floor.load(), to, gauge));
    }
}

/// `None` for a slot that is vacant, or that changed hands under the look. A FRESH slot's mark
/// reads as full; its key still starts from the floor.
fn owner_and_mark(slot: &Slot) -> Option<(KeyHash, Mark)> {
    let owner = slot.tag().owner();
    slot.read(owner).map(|seen| (owner, seen.mark()))
}

fn lower(slot: &Slot, seen: Seen, to: Bucket, gauge: Gauge) -> Step {
    let held = gauge.bucket(seen.mark());
    let bucket = Bucket { level: held.level.min(to.level), denied: held.denied || to.denied };
    slot.charge(seen, gauge.mark(bucket))
}

fn uncontended<T>(step: Step<T>) -> T {
    step.unwrap_or_else(|_| unreachable!("a step failed on a table that no other thread has"))
}
