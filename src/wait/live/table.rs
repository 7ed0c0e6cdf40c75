//! All of a limiter's live waiters, under one lock.

use alloc::boxed::Box;
use alloc::collections::VecDeque;
use core::panic::{RefUnwindSafe, UnwindSafe};
use core::task::Waker;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::PoisonError;

use hashbrown::HashTable;

use super::credit::{KnownPause, OpenLine};
use super::line::{Line, NEAR_THE_FRONT, Place, Waiter, Waiters, Wakers};
use super::slab::{Id, Slab};
use super::ticket::{Seat, Ticket, When};
use super::tree::Forest;
use crate::clock::Clock;
use crate::raw::{KeyHash, Position, try_box};
use crate::sync::{AtomicU64, Mutex, MutexGuard, Relaxed, size};
use crate::wait::limits::WaitError;
use crate::wait::queue::{Change, Limit};

/// What the limiter's other calls need of its wait table. It is a trait object so that a program
/// which never waits links none of the code, not even the drop.
pub(in crate::wait) trait Hooks: Send + Sync + UnwindSafe + RefUnwindSafe {
    fn table(&self) -> &Table;
    fn wake_all(&self, clock: &dyn Clock);
    fn apply(&self, limit: Limit<'_>, change: Change) -> bool;
    /// The waiters, and the bytes of heap.
    fn size(&self) -> (u64, usize);
}

/// Its atomics are `Relaxed`. They are hints that spare the lock, and publish nothing.
pub(in crate::wait) struct Table {
    state: Mutex<State>,
    /// How many waiters are in its groups.
    pub(super) members: AtomicU64,
    /// Keys whose last release was late, and whose next waiter may catch up. A collision forgets one.
    late: [AtomicU64; size(32, 1)],
}

pub(super) struct State {
    pub(super) index: HashTable<Id>,
    pub(super) lines: Slab<Line>,
    pub(super) nodes: Forest<Waiter>,
    /// Credit that others have booked between a line's own, each with its start.
    pub(super) gaps: Forest<Position>,
    /// Few lines have one, so they are kept apart.
    pub(super) pauses: Slab<KnownPause>,
    /// The nodes to wake once the lock is released. It has room for all of them.
    pub(super) to_wake: VecDeque<Id>,
    pub(super) count: u64,
}

impl Table {
    /// `None` if the allocator refuses.
    #[inline]
    pub(in crate::wait) fn allocate() -> Option<Box<dyn Hooks>> {
        let table = Self {
            state: Mutex::new(State {
                index: HashTable::new(),
                lines: Slab::new(),
                nodes: Slab::new(),
                gaps: Slab::new(),
                pauses: Slab::new(),
                to_wake: VecDeque::new(),
                count: 0,
            }),
            members: AtomicU64::new(0),
            late: core::array::from_fn(|_| AtomicU64::new(0)),
        };
        Some(try_box(table)?)
    }

    /// Does some work under the lock, and then wakes whom it asked to (Q5).
    #[inline]
    pub(super) fn with<R>(&self, work: impl FnOnce(&mut State) -> R) -> R {
        let mut state = self.lock();
        let result = work(&mut state);
        if !state.to_wake.is_empty() {
            self.wake(state);
        }
        result
    }

    pub(super) fn is_late(&self, key: KeyHash) -> bool {
        self.late_slot(key).load(Relaxed) == key.bits()
    }

    pub(super) fn set_late(&self, key: KeyHash, is_late: bool) {
        self.late_slot(key).store(if is_late { key.bits() } else { 0 }, Relaxed);
    }

    fn late_slot(&self, key: KeyHash) -> &AtomicU64 {
        &self.late[(key.bits() >> 32) as usize % self.late.len()]
    }

    #[inline]
    fn lock(&self) -> MutexGuard<'_, State> {
        // Only the user's clock can panic under the lock, and the state is whole then (Q5).
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// In batches on the stack, so that nothing is allocated.
    #[inline]
    fn wake<'a>(&'a self, mut state: MutexGuard<'a, State>) {
        loop {
            let batch: [Option<Waker>; 8] = core::array::from_fn(|_| state.next_waker());
            let is_done = state.to_wake.is_empty();
            drop(state);
            for waker in batch.into_iter().flatten() {
                // The panic hook has reported it, and it is not the fault of whoever wakes.
                _ = catch_unwind(AssertUnwindSafe(|| waker.wake()));
            }
            if is_done {
                return;
            }
            state = self.lock();
        }
    }
}

impl Limit<'_> {
    /// Does some work on the key's line. It fails if there is no memory for a new one.
    #[inline]
    pub(super) fn with_line<R>(
        self,
        when: When,
        seat: Option<Seat>,
        work: impl FnOnce(&mut OpenLine<'_>) -> R,
    ) -> Result<R, WaitError> {
        let table = self.queue.table().ok_or(WaitError::QueueFull)?;
        let done = table.with(|state| {
            if let Some(Seat { line, node }) = seat {
                // These and the bucket lie far apart, so ask for them all before any is needed.
                let entry = state.index.find(self.account.key().bits(), |id| *id == line);
                core::hint::black_box((entry, state.lines[line].key, state.nodes[node].key));
            }
            OpenLine::with((table, state), (self, when), seat.map(|seat| seat.line), work)
        });
        done.ok_or(WaitError::QueueFull)
    }

    /// Takes the ticket's node out, if it has one, and passes its turn on.
    #[inline]
    pub(super) fn leave(self, ticket: &mut Ticket, stands_for_the_waiter: bool) {
        let (Some(seat), mut wakers) = (ticket.seat.take(), Wakers::default()) else { return };
        _ = self.with_line(When::by(self.clock), Some(seat), |line| {
            let Place { is_booked, key, .. } = line.waiters.place_of(seat.node);
            let is_near = is_booked && line.waiters.is_near_the_front(key);
            line.waiters.leave(seat.node, &mut wakers);
            *line.count -= u64::from(stands_for_the_waiter);
            if is_near {
                line.close_up(NEAR_THE_FRONT);
            } else {
                line.settle();
            }
        });
    }
}

impl Hooks for Table {
    fn table(&self) -> &Table {
        self
    }

    #[inline]
    fn wake_all(&self, clock: &dyn Clock) {
        let time = clock.now_nanos();
        self.with(|State { nodes, to_wake, .. }| {
            nodes.iter_mut().for_each(|(id, node)| node.value.wake(id, time, to_wake));
        });
    }

    #[inline]
    fn apply(&self, limit: Limit<'_>, change: Change) -> bool {
        let when = When::by(limit.clock);
        self.with(|state| {
            let line = state.find(limit.account.key().bits());
            let apply = |id| {
                OpenLine::with((self, state), (limit, when), Some(id), |line| line.apply(change))
            };
            line.and_then(apply).unwrap_or_else(|| change.apply_to_bucket(limit))
        })
    }

    #[inline]
    fn size(&self) -> (u64, usize) {
        let state = self.lock();
        let bytes = size_of::<Box<dyn Hooks>>()
            + size_of::<Table>()
            + state.index.allocation_size()
            + state.lines.heap_bytes()
            + state.nodes.heap_bytes()
            + state.gaps.heap_bytes()
            + state.pauses.heap_bytes()
            + state.to_wake.capacity() * size_of::<Id>();
        (state.count, bytes)
    }
}

impl State {
    pub(super) fn find(&self, key: u64) -> Option<Id> {
        self.index.find(key, |id| self.lines[*id].key == key).copied()
    }

    pub(super) fn waiters(&mut self, line: Id) -> Waiters<'_> {
        Waiters { line: &mut self.lines[line], nodes: &mut self.nodes, to_wake: &mut self.to_wake }
    }

    /// The key's line, which is made if there is none. `None` if the allocator refuses.
    #[inline]
    pub(super) fn line_for(&mut self, key: u64) -> Option<Id> {
        if let Some(id) = self.find(key) {
            return Some(id);
        }
        let Self { index, lines, .. } = self;
        // At twice the most that it has held, the table clears its tombstones without growing (G4).
        let room = if index.len() == lines.high_water() { index.len() + 2 } else { 1 };
        index.try_reserve(room, |id| lines[*id].key).ok()?;
        let id = lines.insert(Line::new(key))?;
        index.insert_unique(key, id, |id| lines[*id].key);
        Some(id)
    }

    pub(super) fn remove_if_empty(&mut self, id: Id) {
        let line = &self.lines[id];
        if line.is_empty()
            && let Ok(entry) = self.index.find_entry(line.key, |it| *it == id)
        {
            entry.remove();
            self.lines.remove(id);
        }
    }

    /// It passes over any node that has been polled, or has left, since it was listed.
    #[inline]
    fn next_waker(&mut self) -> Option<Waker> {
        let node = self.nodes.get_mut(self.to_wake.pop_front()?)?;
        node.value.waker.take_if(|_| node.value.is_woken)
    }
}
