//! The server's last word on keys that are short of tokens.
//!
//! Other replicas can only lower a level, bar a refund, a reset or a quicker quota. So a request
//! that the last level and its refill cannot cover is refused here. Nothing is ever granted here.

use std::sync::{Mutex, MutexGuard};
use std::time::{Duration, Instant};

use super::lock;
use crate::bucket::level::Level;
use crate::bucket::tuning::Tuning;
use crate::decision::{Decision, Source};
use crate::key::KeyId;

/// A full set forgets its oldest entry, which costs that key one more question to the server.
const KEYS_IN_A_SET: usize = 8;

/// A level that the server had at some instant between `asked` and `answered`.
#[derive(Clone, Copy)]
pub(crate) struct Sighting {
    pub(crate) level: Level,
    pub(crate) asked: Instant,
    pub(crate) answered: Instant,
}

struct Entry {
    key: KeyId,
    seen: Sighting,
    /// False once this process has refunded or reset the key.
    current: bool,
    /// A refusal has been reported, and the bucket has not been full since.
    in_storm: bool,
}

pub(crate) struct Memory {
    sets: Box<[Mutex<Vec<Entry>>]>,
    span: Duration,
}

impl Memory {
    /// It allocates as keys run short, up to a bound.
    pub(crate) fn new(capacity: usize, span: Duration) -> Self {
        let sets = (capacity / KEYS_IN_A_SET).clamp(1, 1 << 20).next_power_of_two();
        Self { sets: (0..sets).map(|_| Mutex::default()).collect(), span }
    }

    #[inline]
    pub(crate) fn refuse(
        &self,
        key: KeyId,
        n: u32,
        tuning: &Tuning,
        now: Instant,
    ) -> Option<Decision> {
        let (seen, first_denial) = {
            let mut set = self.set(key);
            let entry = set.iter_mut().find(|entry| entry.key == key)?;
            let age = now.saturating_duration_since(entry.seen.asked);
            let trusted = entry.current && age < self.span && entry.seen.asked > tuning.since();
            // The most that it can hold decides, so that no refusal is wrong.
            if !trusted || level(entry.seen, age, tuning).whole >= n {
                return None;
            }
            (entry.seen, !std::mem::replace(&mut entry.in_storm, true))
        };
        // The least that it can hold gives the wait, so that no retry is early.
        let least = level(seen, now.saturating_duration_since(seen.answered), tuning);
        let refusal = least.explain(Some(n), tuning.quota, tuning.rate());
        Some(Decision { first_denial, source: Source::Remembered, ..refusal })
    }

    /// Notes the server's decision on `n` tokens. True if it is the first refusal of a storm.
    pub(crate) fn note(&self, key: KeyId, n: u32, decision: &Decision, seen: Sighting) -> bool {
        let refused = !decision.allowed;
        let mut entry = Entry { key, seen, current: true, in_storm: refused };
        let mut set = self.set(key);
        if let Some(known) = set.iter_mut().find(|known| known.key == key) {
            let was_full = decision.remaining.saturating_add(n) >= decision.quota.burst();
            entry.in_storm |= known.in_storm && !was_full;
            return !std::mem::replace(known, entry).in_storm && refused;
        }
        if decision.remaining < n {
            if set.len() < KEYS_IN_A_SET {
                set.push(entry);
            } else if let Some(oldest) = set.iter_mut().min_by_key(|entry| entry.seen.asked) {
                *oldest = entry;
            }
        }
        refused
    }

    pub(crate) fn doubt(&self, key: KeyId) {
        if let Some(entry) = self.set(key).iter_mut().find(|entry| entry.key == key) {
            entry.current = false;
        }
    }

    #[inline]
    fn set(&self, key: KeyId) -> MutexGuard<'_, Vec<Entry>> {
        lock(&self.sets[key.index(self.sets.len())])
    }
}

#[inline]
fn level(seen: Sighting, elapsed: Duration, tuning: &Tuning) -> Level {
    seen.level.after(elapsed, tuning.rate(), tuning.quota.burst())
}

#[cfg(test)]
mod tests {
    use stormgate::Quota;

    use super::*;

    fn key(key: u32) -> KeyId {
        KeyId::new(&[0; 16].into(), key)
    }

    /// Keys seen empty between 10 and 20 ms, by a memory of 8 keys and 500 ms.
    fn drained(keys: u32, quota: Quota) -> (Memory, Tuning, impl Fn(u64) -> Instant) {
        let start = Instant::now();
        let at = move |millis| start + Duration::from_millis(millis);
        let (memory, tuning) = (Memory::new(8, at(500) - start), Tuning::new(quota, start));
        let level = Level { whole: 0, part: 1e-12 };
        let grant = level.explain(None, quota, tuning.rate());
        for index in 0..keys {
            memory.note(key(index), 1, &grant, Sighting { level, asked: at(10), answered: at(20) });
        }
        (memory, tuning, at)
    }

    #[test]
    fn it_refuses_only_what_the_server_must_and_quotes_no_early_retry() {
        let (memory, tuning, at) = drained(1, Quota::per_second(10));
        let refusal = memory.refuse(key(0), 1, &tuning, at(109)).unwrap();
        assert_eq!(refusal.retry_after(), Some(Duration::from_millis(11)));
        assert_eq!(memory.refuse(key(0), 1, &tuning, at(110)), None);
        assert_eq!(memory.refuse(key(0), 3, &tuning, at(250)).unwrap().remaining(), 2);
        assert_eq!(memory.refuse(key(0), 0, &tuning, at(20)), None);
        assert_eq!(memory.refuse(key(1), 1, &tuning, at(20)), None);
    }

    #[test]
    fn it_ends_with_its_span_a_retune_or_a_doubt() {
        let (memory, tuning, at) = drained(1, Quota::per_day(1));
        assert!(memory.refuse(key(0), 1, &tuning, at(509)).is_some());
        assert_eq!(memory.refuse(key(0), 1, &tuning, at(510)), None);
        let retuned = tuning.retuned(Quota::per_day(2), at(15));
        assert_eq!(memory.refuse(key(0), 1, &retuned, at(30)), None);
        memory.doubt(key(0));
        assert_eq!(memory.refuse(key(0), 1, &tuning, at(30)), None);
    }

    #[test]
    fn it_does_not_grow_past_its_capacity() {
        let (memory, tuning, at) = drained(1000, Quota::per_day(1));
        let known = (0..1000).filter_map(|index| memory.refuse(key(index), 1, &tuning, at(30)));
        assert_eq!(known.count(), 8);
    }
}
