//! Gives each distinct key a number.

use std::collections::HashMap;
use std::hash::BuildHasher;
use std::mem;

use anyhow::{Context, Result};
use smallvec::SmallVec;
use stormgate::DefaultHasher;
use unicode_normalization::UnicodeNormalization;

use crate::log::Event;
use crate::show;

const BETWEEN_PARTS: &[u8] = b" | ";

/// How many bytes of keys are looked up in one go.
const BATCH: usize = 4096;

/// An IPv4 address or a phone number fits in the table itself, which saves a cache miss.
type Stored = SmallVec<[u8; 16]>;

/// A key of several parts is stored as it is shown, followed by the lengths of all its parts but
/// the last, so that ("a | b", "c") and ("a", "b | c") stay two keys.
///
/// Keys are queued, and looked up in batches, so that the cache misses of one overlap the next's.
#[derive(Default)]
pub struct Keys {
    numbers: HashMap<Stored, u32, DefaultHasher>,
    /// The queued keys end to end, and where each one ends.
    queued: Vec<u8>,
    ends: Vec<usize>,
    /// How many bytes of each stored key are lengths.
    suffix: usize,
}

impl Keys {
    #[inline]
    pub fn queue(&mut self, parts: &[&[u8]]) {
        let (last, leading) = parts.split_last().expect("a key has a column");
        for part in leading {
            self.queued.extend_from_slice(part);
            self.queued.extend_from_slice(BETWEEN_PARTS);
        }
        self.queued.extend_from_slice(last);
        for part in leading {
            self.queued.extend_from_slice(&(part.len() as u32).to_le_bytes());
        }
        self.suffix = leading.len() * size_of::<u32>();
        self.ends.push(self.queued.len());
    }

    pub fn has_a_batch(&self) -> bool {
        self.queued.len() >= BATCH
    }

    /// Empties the queue, whose keys are those of the last of `events`, and gives them their numbers.
    pub fn number(&mut self, events: &mut [Event]) -> Result<()> {
        let (first, mut start) = (events.len() - self.ends.len(), 0);
        for (event, end) in events[first..].iter_mut().zip(self.ends.drain(..)) {
            let key = &self.queued[mem::replace(&mut start, end)..end];
            if let Some(number) = self.numbers.get(key) {
                event.key = *number;
            } else {
                event.key = self.numbers.len().try_into().context("there are too many keys")?;
                self.numbers.insert(Stored::from_slice(key), event.key);
            }
        }
        self.queued.clear();
        Ok(())
    }

    /// Each key as it is shown, by its number.
    pub fn into_list(self) -> Vec<Box<[u8]>> {
        let mut list = vec![Box::default(); self.numbers.len()];
        for (key, number) in self.numbers {
            list[number as usize] = key[..key.len() - self.suffix].into();
        }
        list
    }
}

/// How many keys are another but for letter case, Unicode form or a final dot.
pub fn respellings(keys: &[Box<[u8]>]) -> u64 {
    let is_plain = |key: &[u8]| {
        key.iter().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) && !key.ends_with(b".")
    };
    if keys.iter().all(|key| is_plain(key)) {
        return 0;
    }
    let hasher = DefaultHasher::default();
    let folded = |key| show::text(key).nfkc().collect::<String>().to_lowercase();
    let mut hashes: Vec<_> =
        keys.iter().map(|key| hasher.hash_one(folded(key).trim_end_matches('.'))).collect();
    hashes.sort_unstable();
    hashes.dedup();
    (keys.len() - hashes.len()) as u64
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parts_never_run_together() {
        let mut keys = Keys::default();
        for parts in [["a | b", "c"], ["a", "b | c"], ["a | b", "c"], ["ab", ""], ["a", "b"]] {
            keys.queue(&parts.map(str::as_bytes));
        }
        let mut events = [Event { time: 0, key: 9, cost: 1 }; 6];
        keys.number(&mut events).unwrap();
        assert_eq!(events.map(|event| event.key), [9, 0, 1, 0, 2, 3]);
        assert_eq!(&*keys.into_list()[3], b"a | b");
    }
}
