//! One script run at a time for each key. Requests that arrive meanwhile wait in the key's lane,
//! and go together in the next run. So a crowd costs the server two runs, and a key's answers
//! arrive in order.

use std::collections::VecDeque;
use std::collections::hash_map::{Entry, HashMap};
use std::sync::{Mutex, MutexGuard};

use super::lock;
use crate::key::KeyId;

const SHARDS: usize = 32;
/// A script holds up the whole server, so one run stays short.
const LARGEST_BATCH: usize = 256;

type Shard<T> = HashMap<KeyId, VecDeque<T>>;

/// A key has a lane exactly while one task serves it.
pub(crate) struct Lanes<T>([Mutex<Shard<T>>; SHARDS]);

impl<T> Lanes<T> {
    pub(crate) fn new() -> Self {
        Self(std::array::from_fn(|_| Mutex::default()))
    }

    /// True if this opened the lane. The caller must then see that it is served.
    pub(crate) fn join(&self, key: KeyId, request: T) -> bool {
        let mut shard = self.shard(key);
        let entry = shard.entry(key);
        let opened = matches!(entry, Entry::Vacant(_));
        entry.or_default().push_back(request);
        opened
    }

    /// The oldest requests. `None` closes the lane.
    pub(crate) fn next_batch(&self, key: KeyId) -> Option<Vec<T>> {
        let mut shard = self.shard(key);
        let lane = shard.get_mut(&key)?;
        if lane.is_empty() {
            shard.remove(&key);
            return None;
        }
        Some(lane.drain(..lane.len().min(LARGEST_BATCH)).collect())
    }

    fn shard(&self, key: KeyId) -> MutexGuard<'_, Shard<T>> {
        lock(&self.0[key.index(SHARDS)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lane_is_opened_once_and_served_in_order() {
        let (lanes, key) = (Lanes::new(), KeyId::new(&[0; 16].into(), "key"));
        assert_eq!((0..300).filter(|request| lanes.join(key, *request)).count(), 1);
        assert_eq!(lanes.next_batch(key), Some((0..256).collect()));
        assert_eq!(lanes.next_batch(key), Some((256..300).collect()));
        assert!(!lanes.join(key, 300), "its last batch is still out");
        assert_eq!(lanes.next_batch(key), Some(vec![300]));
        assert_eq!(lanes.next_batch(key), None);
        assert!(lanes.join(key, 301));
    }
}
