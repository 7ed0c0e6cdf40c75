//! Gives each distinct key a number.

use std::collections::HashMap;
use std::hash::BuildHasher;

use anyhow::{Context, Result};
use stormgate::DefaultHasher;
use unicode_normalization::UnicodeNormalization;

use crate::show;

const BETWEEN_PARTS: &[u8] = b" | ";

/// A key of several parts is stored as it is shown, followed by the lengths of all its parts but
/// the last, so that ("a | b", "c") and ("a", "b | c") stay two keys.
#[derive(Default)]
pub struct Keys {
    numbers: HashMap<Box<[u8]>, u32, DefaultHasher>,
    joined: Vec<u8>,
    /// How many bytes of each stored key are lengths.
    suffix: usize,
}

impl Keys {
    pub fn number(&mut self, parts: &[&[u8]]) -> Result<u32> {
        let (last, leading) = parts.split_last().context("the key has no parts")?;
        let key = if leading.is_empty() {
            *last
        } else {
            self.joined.clear();
            self.joined.extend(leading.iter().flat_map(|part| part.iter().chain(BETWEEN_PARTS)));
            self.joined.extend(*last);
            self.joined.extend(leading.iter().flat_map(|part| (part.len() as u32).to_le_bytes()));
            self.suffix = leading.len() * size_of::<u32>();
            &self.joined
        };
        if let Some(number) = self.numbers.get(key) {
            return Ok(*number);
        }
        let number = self.numbers.len().try_into().context("there are too many keys")?;
        self.numbers.insert(key.into(), number);
        Ok(number)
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
        let numbers = [["a | b", "c"], ["a", "b | c"], ["a | b", "c"], ["ab", ""], ["a", "b"]]
            .map(|parts| keys.number(&parts.map(str::as_bytes)).unwrap());
        assert_eq!(numbers, [0, 1, 0, 2, 3]);
        assert_eq!(&*keys.into_list()[3], b"a | b");
    }
}
