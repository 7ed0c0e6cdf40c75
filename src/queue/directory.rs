//! Finds values by a hash. Unlike a `HashMap`, it keeps each value's id fixed, and allocates only
//! to hold more than it ever has.

use alloc::vec::Vec;
use core::ops::{Index, IndexMut};

use super::slab::{Id, List, Slab};

pub(super) struct Directory<T> {
    entries: Slab<(u64, T)>,
    /// At least as many as there are entries.
    chains: Vec<List>,
}

impl<T> Default for Directory<T> {
    fn default() -> Self {
        Self { entries: Slab::default(), chains: Vec::new() }
    }
}

/// Spreads hashes evenly over `0..count` by their top bits.
pub(super) fn spread(hash: u64, count: usize) -> usize {
    ((u128::from(hash) * count as u128) >> 64) as usize
}

impl<T> Directory<T> {
    pub(super) fn heap_bytes(&self) -> usize {
        self.entries.heap_bytes() + self.chains.capacity() * size_of::<List>()
    }

    /// Must come before each `insert`. `None` if the allocator refuses.
    pub(super) fn reserve(&mut self) -> Option<()> {
        self.entries.reserve(1)?;
        if self.entries.len() == self.chains.len() {
            let count = (2 * self.chains.len()).max(4);
            let mut chains = Vec::new();
            chains.try_reserve_exact(count).ok()?;
            chains.resize(count, List::default());
            for mut old in core::mem::replace(&mut self.chains, chains) {
                while let Some(id) = old.last {
                    self.entries.unlink(&mut old, id);
                    self.link(id);
                }
            }
        }
        Some(())
    }

    pub(super) fn insert(&mut self, hash: u64, value: T) -> Id {
        let id = self.entries.add((hash, value));
        self.link(id);
        id
    }

    pub(super) fn remove(&mut self, id: Id) {
        let chain = spread(self.hash(id), self.chains.len());
        self.entries.unlink(&mut self.chains[chain], id);
        self.entries.remove(id);
    }

    pub(super) fn hash(&self, id: Id) -> u64 {
        self.entries[id].0
    }

    /// The newest value with this hash.
    pub(super) fn find(&self, hash: u64) -> Option<Id> {
        self.search(hash, self.chains.get(spread(hash, self.chains.len()))?.first)
    }

    /// The next older value with the same hash.
    pub(super) fn older(&self, id: Id) -> Option<Id> {
        self.search(self.hash(id), self.entries.next(id))
    }

    /// Walks over every value: pass `None`, and then each answer.
    pub(super) fn after(&self, id: Option<Id>) -> Option<Id> {
        let skipped = id.map_or(0, |id| spread(self.hash(id), self.chains.len()) + 1);
        id.and_then(|id| self.entries.next(id))
            .or_else(|| self.chains[skipped..].iter().find_map(|chain| chain.first))
    }

    fn search(&self, hash: u64, from: Option<Id>) -> Option<Id> {
        core::iter::successors(from, |id| self.entries.next(*id)).find(|id| self.hash(*id) == hash)
    }

    fn link(&mut self, id: Id) {
        let chain = spread(self.hash(id), self.chains.len());
        self.entries.link(&mut self.chains[chain], None, id);
    }
}

impl<T> Index<Id> for Directory<T> {
    type Output = T;

    fn index(&self, id: Id) -> &T {
        &self.entries[id].1
    }
}

impl<T> IndexMut<Id> for Directory<T> {
    fn index_mut(&mut self, id: Id) -> &mut T {
        &mut self.entries[id].1
    }
}

#[cfg(test)]
mod tests {
    use core::iter::successors;

    use super::*;

    #[test]
    fn values_of_one_hash_stay_newest_first_as_it_grows() {
        let mut directory = Directory::default();
        assert_eq!((directory.find(0), directory.after(None)), (None, None));
        for value in 0..100_u64 {
            directory.reserve().unwrap();
            directory.insert((value % 10) << 60, value);
        }
        directory.remove(directory.find(3 << 60).unwrap());
        let threes = successors(directory.find(3 << 60), |id| directory.older(*id));
        assert!(threes.map(|id| directory[id]).eq([83, 73, 63, 53, 43, 33, 23, 13, 3]));
        let all = successors(directory.after(None), |id| directory.after(Some(*id)));
        assert_eq!(all.map(|id| directory[id]).sum::<u64>(), 4950 - 93);
        assert_eq!(directory.find(1), None);
    }
}
