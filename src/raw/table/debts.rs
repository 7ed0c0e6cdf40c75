//! Reading every debt out of a table beside live takes, and writing debts into an idle one.

use alloc::vec::Vec;

use super::shard::{SETS, Shard, WAYS};
use super::slot::{Seen, Slot};
use super::victim::Held;
use super::{KeyHash, Policy, Table};
use crate::raw::debts::KeyDebt;
use crate::raw::gcra::Bucket;
use crate::raw::hashes::{HashRange, KeyBits};
use crate::raw::race::Try;
use crate::raw::reading::Reading;
use crate::raw::word::{Level, Word};
use crate::sync::{Acquire, fence};

/// How many keys a shard can hold.
pub(in crate::raw) const SLOTS: usize = SETS * WAYS;

/// The words of a table that were in debt.
#[derive(Default)]
pub(in crate::raw) struct Words {
    pub(in crate::raw) keys: Vec<(KeyBits, Word)>,
    /// Each range is exactly one shard, so that a restore can tell how large the table was.
    pub(in crate::raw) watermarks: Vec<(HashRange, Word)>,
}

impl Table {
    /// Each key that is short of full is in a slot that this lists, or under a watermark that it lists.
    pub(in crate::raw) fn words_in_debt(&self, read: &dyn Fn() -> Reading) -> Words {
        let (mut words, mut live) = (Words::default(), Vec::new());
        for index in 0..self.shards {
            let Some(shard) = self.shard_at(index) else { continue };
            let range = HashRange::of_shard(index, self.shards);
            live.clear();
            live.extend((0..shard.slots().len()).filter_map(|slot| shard.entry(slot, self.policy)));
            // Pairs with `Vacancy::occupy`, for a slot passed over only on its tag's last look (T1).
            fence(Acquire);
            // T4: loaded after the slots, the watermarks cover each key that left one before our look.
            let watermarks = shard.watermarks(self.policy.has_plans);

            let now = read();
            let in_debt = |word: &Word| now.bucket(*word).level < now.burst();
            for &(hash, top_is_known, word) in live.iter().filter(|(.., word)| in_debt(word)) {
                let key = if top_is_known {
                    KeyBits::exactly(hash)
                } else {
                    KeyBits::within(range, hash)
                };
                words.keys.push((key, word));
            }
            words.watermarks.extend(watermarks.all(&now).filter(in_debt).map(|word| (range, word)));
        }
        words
    }

    pub(in crate::raw) fn shard_count(&self) -> usize {
        self.shards
    }

    /// Installs every shard that these debts go to. `None` if the allocator refuses.
    pub(in crate::raw) fn allocate_for(
        &self,
        keys: impl Iterator<Item = KeyBits>,
        watermarks: impl Iterator<Item = HashRange>,
    ) -> Option<()> {
        let watermarks = watermarks.flat_map(|range| range.shards(self.shards));
        keys.flat_map(|key| key.shards(self.shards)).chain(watermarks).try_for_each(|index| {
            let first = KeyHash::from_bits(HashRange::of_shard(index, self.shards).first);
            self.shard(first).or_else(|| self.install_shard(first)).map(drop)
        })
    }

    /// Call `allocate_for` first. Nobody else has the table, so no CAS under this can fail.
    /// Returns how many debts found no slot, or lost one.
    pub(in crate::raw) fn take_on_debts(
        &mut self,
        keys: impl Iterator<Item = KeyDebt>,
        watermarks: impl Iterator<Item = (HashRange, Level)> + Clone,
        now: &Reading,
    ) -> usize {
        let table = &*self;
        // Only then can a key of the snapshot have a debt here, and no slot.
        let was_overloaded = table.shards().any(|shard| shard.deepest_watermark(now) < now.burst());
        let had_plan_buckets =
            now.has_plans() && table.shards().any(|shard| shard.rough_buckets().next().is_some());
        let watermarks = watermarks.flat_map(|(range, level)| {
            let shards = range.shards(table.shards).filter_map(|index| table.shard_at(index));
            shards.map(move |shard| (shard, level))
        });
        // A key that has a slot already would never look at the watermark, yet may be one that it is for.
        for (shard, level) in watermarks.clone() {
            let slots = shard.slots().iter().map(|slot| (slot, slot.glance()));
            for (slot, seen) in slots.filter(|(_, seen)| seen.word.is_bucket()) {
                uncontended(lower(slot, seen, Bucket::at(level), now));
            }
        }
        let mut evicted = 0;
        for debt in keys {
            for shard in debt.key.shards(table.shards).filter_map(|index| table.shard_at(index)) {
                // Under a plan a debt can win a slot back for a key that has just lost one with more.
                let may_be_evicted = was_overloaded || (had_plan_buckets && evicted > 0);
                let debt = if may_be_evicted { shard.with_inherited(debt, now) } else { debt };
                let left_out = uncontended(shard.take_on(debt, table.policy, now));
                evicted += usize::from(now.bucket(left_out).level < now.burst());
                if table.policy.inherits {
                    shard.inherit(left_out, now);
                }
            }
        }
        // These come last, so that a key with a debt of its own does not start from them.
        watermarks.for_each(|(shard, level)| shard.inherit(now.view.word(level), now));
        evicted
    }
}

impl Shard {
    /// The hash of a slot's key, whether its top bits are known, and its bucket. `None` for a slot
    /// that has no bucket, or that changed hands under the look.
    fn entry(&self, index: usize, policy: Policy) -> Option<(u64, bool, Word)> {
        let slot = &self.slots()[index];
        let owner = slot.tag().owner();
        let seen = slot.read(owner).filter(|seen| seen.word.is_bucket())?;
        let top = policy.keeps_top_bits.then(|| self.top_bits(index, seen.tag)).flatten();
        Some((owner.bits() + top.unwrap_or(0), top.is_some(), seen.word))
    }

    fn deepest_watermark(&self, now: &Reading) -> Level {
        let watermarks = self.watermarks(now.has_plans());
        watermarks.all(now).map(|word| now.view.level(word)).fold(now.burst(), Level::min)
    }

    /// The debt, or what the key may have left in a watermark here if that is more.
    fn with_inherited(&self, debt: KeyDebt, now: &Reading) -> KeyDebt {
        let found = self.find(KeyHash::from_bits(debt.key.lowest()));
        let level = self.deepest_watermark(now);
        if found.is_some_and(|(_, seen)| seen.word.is_bucket()) || level == now.burst() {
            return debt;
        }
        // It may be more than the key's plan allows, which only a held word can say.
        KeyDebt { level: level.min(debt.level), is_held: now.has_plans(), ..debt }
    }

    /// Gives the key its debt, and returns the word that is left without a slot: `NO_BUCKET`, a
    /// victim's or its own. Unlike a take's insertion, it keeps the larger debts in whatever order
    /// they come, and may evict a key with a backlog.
    fn take_on(&self, debt: KeyDebt, policy: Policy, now: &Reading) -> Try<Word> {
        let key = KeyHash::from_bits(debt.key.lowest());
        let bucket = Bucket { denied: debt.denied, ..Bucket::at(debt.level) };
        if let Some((slot, seen)) = self.find(key) {
            return lower(slot, seen, bucket, now).map(|()| Word::NO_BUCKET);
        }
        let word = encode(bucket, debt.is_held, now);
        let victim = self.search(key, now.view, now.view.full_age, Held::Skip);
        if victim.is_busy() || (victim.rank <= now.view.age_holding(bucket.level) && !debt.is_held)
        {
            return Ok(word);
        }
        let (slot, seen) = (&self.slots()[victim.index], victim.seen);
        let vacancy = if seen.is_live() { slot.vacate(seen)? } else { slot.vacancy(seen.tag) };
        let cursor = self.cursor.load();
        self.cursor
            .replace(cursor, cursor.moved_to(victim.index, seen.tag, false).ready_for(key))?;
        let occupied = match policy.keeps_top_bits {
            true => {
                self.occupy_with_top_bits(key, victim.index, vacancy, debt.key.further_tops() == 0)?
            }
            false => vacancy.occupy(key)?,
        };
        slot.fill(occupied, word)?;
        Ok(if victim.is_free() { Word::NO_BUCKET } else { seen.word })
    }

    fn inherit(&self, word: Word, now: &Reading) {
        uncontended(match word.is_held() {
            true => self.raise_every_tier(now.burst() - now.bucket(word).level, now),
            false => self.raise_watermarks(&self.watermarks(now.has_plans()), word, now),
        });
    }
}

fn encode(bucket: Bucket, is_held: bool, now: &Reading) -> Word {
    let word = now.word(now.storable(bucket));
    if is_held { Word::held(word.payload()).with_denied(bucket.denied) } else { word }
}

fn lower(slot: &Slot, seen: Seen, to: Bucket, now: &Reading) -> Try {
    let own = now.bucket(seen.word);
    let bucket = Bucket { level: own.level.min(to.level), denied: own.denied || to.denied, ..own };
    if seen.word.is_held() && own.level <= to.level {
        // As a plain word, its backlog might lie beyond the lookahead.
        return slot.charge(seen, seen.word.with_denied(bucket.denied));
    }
    // The debt may now be more than the key's plan allows, which only a held word can say.
    slot.charge(seen, encode(bucket, now.has_plans(), now))
}

fn uncontended<T>(step: Try<T>) -> T {
    step.unwrap_or_else(|_| unreachable!("a step failed on a table that no other thread has"))
}
