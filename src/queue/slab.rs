//! Doubly linked lists in one vector, which reuses its entries and never shrinks.

use alloc::vec::Vec;
use core::num::NonZeroU32;
use core::ops::{Index, IndexMut};

/// Names an entry until it is removed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Id(NonZeroU32);

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct List {
    pub(super) first: Option<Id>,
    pub(super) last: Option<Id>,
}

struct Entry<T> {
    value: T,
    previous: Option<Id>,
    next: Option<Id>,
}

pub(super) struct Slab<T> {
    entries: Vec<Entry<T>>,
    /// The removed entries, chained by `next`.
    free: Option<Id>,
    len: usize,
}

impl<T> Default for Slab<T> {
    fn default() -> Self {
        Self { entries: Vec::new(), free: None, len: 0 }
    }
}

impl<T> Slab<T> {
    pub(super) fn len(&self) -> usize {
        self.len
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.entries.capacity() * size_of::<Entry<T>>()
    }

    /// Makes room for `more` entries. `None` if the allocator refuses.
    pub(super) fn reserve(&mut self, more: usize) -> Option<()> {
        let wanted = Some(self.len + more).filter(|wanted| *wanted < i32::MAX as usize)?;
        self.entries.try_reserve(wanted.saturating_sub(self.entries.len())).ok()
    }

    /// The new entry is in no list.
    pub(super) fn add(&mut self, value: T) -> Id {
        let entry = Entry { value, previous: None, next: None };
        self.len += 1;
        if let Some(id) = self.free {
            self.free = core::mem::replace(self.entry_mut(id), entry).next;
            return id;
        }
        let id = Id(NonZeroU32::MIN.saturating_add(self.entries.len() as u32));
        self.entries.push(entry);
        id
    }

    /// For an entry that is in no list. Its value is dropped only when the entry is reused.
    pub(super) fn remove(&mut self, id: Id) {
        self.entry_mut(id).next = self.free.replace(id);
        self.len -= 1;
    }

    /// Puts an entry into `list` behind `previous`, or first.
    pub(super) fn link(&mut self, list: &mut List, previous: Option<Id>, id: Id) {
        let next = previous.map_or(list.first, |previous| self.next(previous));
        self.connect(list, previous, Some(id));
        self.connect(list, Some(id), next);
    }

    pub(super) fn link_last(&mut self, list: &mut List, id: Id) {
        self.link(list, list.last, id);
    }

    pub(super) fn unlink(&mut self, list: &mut List, id: Id) {
        self.connect(list, self.previous(id), self.next(id));
    }

    pub(super) fn next(&self, id: Id) -> Option<Id> {
        self.entry(id).next
    }

    pub(super) fn previous(&self, id: Id) -> Option<Id> {
        self.entry(id).previous
    }

    /// Changes the entries of `list` in order, up to `limit` of them.
    pub(super) fn for_each(&mut self, list: List, limit: usize, mut change: impl FnMut(&mut T)) {
        let mut next = list.first;
        for _ in 0..limit {
            let Some(id) = next else { return };
            change(&mut self[id]);
            next = self.next(id);
        }
    }

    fn connect(&mut self, list: &mut List, previous: Option<Id>, next: Option<Id>) {
        *previous.map_or(&mut list.first, |id| &mut self.entry_mut(id).next) = next;
        *next.map_or(&mut list.last, |id| &mut self.entry_mut(id).previous) = previous;
    }

    fn entry(&self, id: Id) -> &Entry<T> {
        &self.entries[id.0.get() as usize - 1]
    }

    fn entry_mut(&mut self, id: Id) -> &mut Entry<T> {
        &mut self.entries[id.0.get() as usize - 1]
    }
}

impl<T> Index<Id> for Slab<T> {
    type Output = T;

    fn index(&self, id: Id) -> &T {
        &self.entry(id).value
    }
}

impl<T> IndexMut<Id> for Slab<T> {
    fn index_mut(&mut self, id: Id) -> &mut T {
        &mut self.entry_mut(id).value
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn letters(slab: &mut Slab<char>, list: List) -> alloc::string::String {
        let mut letters = alloc::string::String::new();
        slab.for_each(list, usize::MAX, |letter| letters.push(*letter));
        letters
    }

    #[test]
    fn entries_join_and_leave_a_list_anywhere() {
        let (mut slab, mut list) = (Slab::default(), List::default());
        let [a, b, c, d] = ['a', 'b', 'c', 'd'].map(|letter| slab.add(letter));
        slab.link_last(&mut list, b);
        slab.link_last(&mut list, d);
        slab.link(&mut list, None, a);
        slab.link(&mut list, Some(b), c);
        assert_eq!(letters(&mut slab, list), "abcd");
        for (id, left) in [(b, "acd"), (a, "cd"), (d, "c"), (c, "")] {
            slab.unlink(&mut list, id);
            assert_eq!(letters(&mut slab, list), left);
        }
        assert_eq!((list.first, list.last), (None, None));
    }

    #[test]
    fn removed_entries_are_reused_before_it_grows() {
        let mut slab = Slab::default();
        let ids = [0; 8].map(|value| slab.add(value));
        let bytes = slab.heap_bytes();
        ids.into_iter().for_each(|id| slab.remove(id));
        slab.reserve(8).unwrap();
        assert!((0..8).all(|value| ids.contains(&slab.add(value))));
        assert_eq!((slab.len(), slab.heap_bytes()), (8, bytes));
    }
}
