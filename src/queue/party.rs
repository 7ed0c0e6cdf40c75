//! Stacked waits with equal claims. Only the first of a party competes for tokens, which keeps
//! them in order and keeps the rest out of every other key's way.

use core::time::Duration;

use super::bell::{Bell, Bells, Doubt, Sleeper};
use super::directory::{Directory, spread};
use super::slab::{Id, List, Slab};
use crate::sync::{AtomicU64, Relaxed, size};

/// Counts parties by their hash, so that a stack learns without the lock that it has no equals.
/// Relaxed: it is written under the lock, and a reader that finds any party takes the lock.
pub(super) struct Census([AtomicU64; size(256, 1)]);

impl Census {
    pub(super) fn new() -> Self {
        Self(core::array::from_fn(|_| AtomicU64::new(0)))
    }

    pub(super) fn may_hold(&self, hash: u64) -> bool {
        self.of(hash).load(Relaxed) != 0
    }

    fn of(&self, hash: u64) -> &AtomicU64 {
        &self.0[spread(hash, self.0.len())]
    }
}

#[derive(Default)]
pub(super) struct Parties {
    parties: Directory<Party>,
    members: Slab<Record>,
}

#[derive(Default)]
struct Party {
    order: List,
    size: u32,
}

struct Record {
    /// `None` once it has been found absent. From then on it competes by itself.
    party: Option<Id>,
    serial: u64,
    sleeper: Sleeper,
}

/// Where a member stands in its party.
pub(super) enum Rank {
    First,
    /// Those ahead have been woken, and have this long to answer.
    Doubting(Duration),
    /// Behind at most this many.
    Behind(u32),
}

impl Parties {
    pub(super) fn members(&self) -> usize {
        self.members.len()
    }

    pub(super) fn heap_bytes(&self) -> usize {
        self.parties.heap_bytes() + self.members.heap_bytes()
    }

    pub(super) fn wake_all(&mut self, time: u64, bells: &mut Bells) {
        let mut next = self.parties.after(None);
        while let Some(id) = next {
            self.wake(id, usize::MAX, time, bells);
            next = self.parties.after(next);
        }
    }

    pub(super) fn size(&self, hash: u64) -> u32 {
        self.parties.find(hash).map_or(0, |id| self.parties[id].size)
    }

    /// The new member, and whether it is the first. `None` if the allocator refuses.
    #[inline]
    pub(super) fn join(&mut self, hash: u64, census: &Census) -> Option<(Id, bool)> {
        self.parties.reserve().and(self.members.reserve(1))?;
        let id = self.parties.find(hash).unwrap_or_else(|| {
            census.of(hash).fetch_add(1, Relaxed);
            self.parties.insert(hash, Party::default())
        });
        let party = &mut self.parties[id];
        let serial = party.order.last.map_or(0, |last| self.members[last].serial + 1);
        let sleeper = Sleeper::new(None, 0, None);
        let me = self.members.add(Record { party: Some(id), serial, sleeper });
        self.members.link_last(&mut party.order, me);
        party.size += 1;
        Some((me, party.size == 1))
    }

    /// Notes that a member has been polled, and returns its old bell.
    #[inline]
    pub(super) fn answer(&mut self, me: Id, bell: Option<Bell>) -> Option<Bell> {
        core::mem::replace(&mut self.members[me].sleeper, Sleeper::new(bell, 0, None)).bell
    }

    /// A member that is `overdue` makes sure that those ahead of it are still polled (Q4).
    pub(super) fn rank(
        &mut self,
        me: Id,
        (time, overdue): (u64, bool),
        doubt: &mut Doubt,
        census: &Census,
        bells: &mut Bells,
    ) -> Rank {
        let Some(id) = self.members[me].party else { return Rank::First };
        let ahead = |all: &Self| all.parties[id].order.first.filter(|first| *first != me);
        let mut doubts = overdue || doubt.is_open();
        if let Some(since) = doubt.expire(time) {
            doubts = false;
            while let Some(absent) =
                ahead(self).filter(|id| self.members[*id].sleeper.expected <= since)
            {
                self.detach(absent, census);
                doubts = true;
            }
        }
        let Some(first) = ahead(self) else { return Rank::First };
        let (party, serial) = (&self.parties[id], self.members[me].serial);
        if !doubts {
            *doubt = Doubt::default();
            let gap = serial - self.members[first].serial;
            return Rank::Behind(gap.min(u64::from(party.size - 1)) as u32);
        }
        if !doubt.is_open() {
            // Twice as many each round, so that a long row of absent members is soon cleared.
            self.members.for_each(party.order, 1 << doubt.rounds.min(20), |member| {
                if member.serial < serial {
                    member.sleeper.wake(time, bells);
                }
            });
        }
        Rank::Doubting(doubt.raise(time))
    }

    /// Removes a member, and wakes the first `to_wake` of those who remain.
    pub(super) fn leave(
        &mut self,
        me: Id,
        to_wake: usize,
        time: u64,
        census: &Census,
        bells: &mut Bells,
    ) {
        if let Some(party) = self.detach(me, census) {
            self.wake(party, to_wake, time, bells);
        }
        self.members.remove(me);
    }

    fn wake(&mut self, party: Id, count: usize, time: u64, bells: &mut Bells) {
        let order = self.parties[party].order;
        self.members.for_each(order, count, |member| member.sleeper.wake(time, bells));
    }

    /// Takes a member out of its party, and returns the party unless that ends it.
    fn detach(&mut self, member: Id, census: &Census) -> Option<Id> {
        let id = self.members[member].party.take()?;
        let party = &mut self.parties[id];
        self.members.unlink(&mut party.order, member);
        party.size -= 1;
        if party.size > 0 {
            return Some(id);
        }
        census.of(self.parties.hash(id)).fetch_sub(1, Relaxed);
        self.parties.remove(id);
        None
    }
}
