//! The order of a line, and noticing waiters who are no longer polled. It knows nothing of buckets.

use alloc::collections::VecDeque;
use core::task::Waker;

use super::credit::Credit;
use super::slab::Id;
use super::ticket::{FOR_EVER, Nanos};
use super::tree::{Forest, Node, Sum, Tree, Value};
use crate::raw::Level;

/// How long a waiter who is overdue may keep those behind it waiting.
pub(super) const GRACE: Nanos = 4_000_000;
/// How many waiters who are not due have their timers checked after a cancel near the front (Q3).
pub(super) const NEAR_THE_FRONT: u32 = 32;
/// A waiter who is far from the front, and whose turn has slipped, sleeps this much longer for each
/// one ahead. They will wake it in time, and a long line that lags costs few polls a second.
const BACKSTOP: Nanos = 1_000_000;

/// A node's key is 8 bits of priority, this bit, and 55 bits of arrival or of time.
const ABSENT: u64 = 1 << 55;
const PRIORITY: u64 = ABSENT << 1;

/// The rank of a waiter who arrives now. Lower ranks go first. All limiters share one order, so
/// that two waiters for several limits are never each ahead of the other.
pub(super) fn next_rank(priority: i8) -> u64 {
    // Ranks are spaced out, to leave keys for the gaps between them.
    (i16::from(i8::MAX) - i16::from(priority)) as u64 * PRIORITY
        + crate::sync::next_serial() * 16 % ABSENT
}

/// The key for a node that stands aside, and could go at `time`.
pub(super) fn ready_at(rank: u64, time: Nanos) -> u64 {
    rank / PRIORITY * PRIORITY + (time >> 10)
}

/// The waiters for one key, or a **group**: the waiters with the same several claims.
pub(super) struct Line {
    pub(super) key: u64,
    /// By rank.
    pub(super) booked: Tree,
    /// By priority, and then by when they could go. The absent come last in each priority.
    pub(super) aside: Tree,
    /// In its credit. Each has a key just above those of the waiters who came before it.
    pub(super) gaps: Tree,
    pub(super) pause: Option<Id>,
    pub(super) credit: Credit,
}

impl Line {
    pub(super) fn new(key: u64) -> Self {
        Self { key, booked: None, aside: None, gaps: None, pause: None, credit: Credit::default() }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.booked.is_none() && self.aside.is_none()
    }
}

/// A waiter between two polls.
pub(super) struct Waiter {
    pub(super) waker: Option<Waker>,
    /// When it should be polled next, by the limiter's clock.
    pub(super) expected: Nanos,
    pub(super) is_woken: bool,
    pub(super) is_booked: bool,
    is_strict: bool,
    /// It keeps its turn here while it waits for another limit.
    pub(super) holds: bool,
}

impl Value for Waiter {
    fn is_strict(&self) -> bool {
        self.is_strict
    }
}

impl Waiter {
    #[inline]
    pub(super) fn wake(&mut self, id: Id, time: Nanos, to_wake: &mut VecDeque<Id>) {
        self.expected = self.expected.min(time);
        if !core::mem::replace(&mut self.is_woken, true) && self.waker.is_some() {
            to_wake.push_back(id);
        }
    }

    /// Notes that it is being polled.
    #[inline]
    pub(super) fn answer(&mut self, wakers: &mut Wakers) {
        wakers.old = core::mem::replace(&mut self.waker, wakers.new.take());
        (self.expected, self.is_woken) = (FOR_EVER, false);
    }

    pub(super) fn sleep(&mut self, time: Nanos, length: Nanos) {
        if !self.is_woken {
            self.expected = time.saturating_add(length);
        }
    }
}

/// Carries one waker into the lock and another out of it, to be dropped outside (Q5).
#[derive(Default)]
pub(super) struct Wakers {
    pub(super) new: Option<Waker>,
    pub(super) old: Option<Waker>,
}

impl Wakers {
    pub(super) fn with(new: Waker) -> Self {
        Self { new: Some(new), old: None }
    }
}

/// A waiter's suspicion that those ahead of it are no longer polled (Q4).
#[derive(Default)]
#[repr(Rust, packed)]
pub(super) struct Doubt {
    since: Nanos,
    is_open: bool,
    /// Each doubt that proves wrong doubles the next grace, to spare a runtime that is overloaded.
    doublings: u8,
}

impl Doubt {
    fn left(&self, time: Nanos) -> Nanos {
        (GRACE << self.doublings).saturating_sub(time.abs_diff(self.since))
    }
}

/// What a waiter who cannot leave yet has found.
#[derive(Clone, Copy)]
pub(super) struct Outlook {
    pub(super) rank: u64,
    /// How many must leave before it.
    pub(super) ahead: u32,
    /// When it would look again for its own sake. At 0, only those ahead keep it from leaving.
    pub(super) sleep: Nanos,
    pub(super) has_rung: bool,
}

/// Where a node is to stand.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Place {
    pub(super) is_booked: bool,
    pub(super) key: u64,
    pub(super) tokens: Level,
}

/// A line, with the nodes that it is made of.
pub(super) struct Waiters<'a> {
    pub(super) line: &'a mut Line,
    pub(super) nodes: &'a mut Forest<Waiter>,
    pub(super) to_wake: &'a mut VecDeque<Id>,
}

impl Waiters<'_> {
    /// Adds a node to a line. `None` if the allocator refuses.
    #[inline]
    pub(super) fn enter(&mut self, place: Place, is_strict: bool) -> Option<Id> {
        let room = (self.nodes.high_water() + 1).saturating_sub(self.to_wake.len());
        self.to_wake.try_reserve(room).ok()?;
        let Place { is_booked, key, tokens } = place;
        let (waker, expected) = (None, FOR_EVER);
        let waiter =
            Waiter { waker, expected, is_woken: false, is_booked, is_strict, holds: false };
        let id = self.nodes.insert(Node::new(key, tokens, waiter))?;
        self.relink(id, true);
        Some(id)
    }

    #[inline]
    pub(super) fn leave(&mut self, id: Id, wakers: &mut Wakers) {
        self.relink(id, false);
        wakers.old = self.nodes[id].value.waker.take();
        self.nodes.remove(id);
    }

    pub(super) fn wake_front(&mut self, count: u32, time: Nanos) {
        let mut left = 0..count;
        self.nodes.walk(self.line.booked, &mut |id, node| {
            left.next().inspect(|_| node.value.wake(id, time, self.to_wake)).is_some()
        });
    }

    pub(super) fn place_of(&self, id: Id) -> Place {
        let Node { key, tokens, ref value, .. } = self.nodes[id];
        Place { is_booked: value.is_booked, key, tokens }
    }

    pub(super) fn move_to(&mut self, id: Id, place: Place) {
        if self.place_of(id) != place {
            self.relink(id, false);
            let node = &mut self.nodes[id];
            Place { is_booked: node.value.is_booked, key: node.key, tokens: node.tokens } = place;
            self.relink(id, true);
        }
    }

    /// Brings a node back to its rank if it was found absent, and returns its place.
    pub(super) fn rejoin(&mut self, id: Id) -> Place {
        let place = self.place_of(id);
        let place = Place { is_booked: true, key: place.key & !ABSENT, ..place };
        self.move_to(id, place);
        place
    }

    #[inline]
    pub(super) fn booked(&self) -> Sum {
        self.nodes.total(self.line.booked)
    }

    #[inline]
    pub(super) fn front(&self) -> Option<&Node<Waiter>> {
        self.nodes.first(self.line.booked).map(|id| &self.nodes[id])
    }

    /// What is booked ahead of a rank.
    pub(super) fn ahead(&self, rank: u64) -> Sum {
        self.nodes.below(self.line.booked, rank)
    }

    pub(super) fn is_near_the_front(&self, rank: u64) -> bool {
        self.nodes.below_until(self.line.booked, rank, NEAR_THE_FRONT).nodes < NEAR_THE_FRONT
    }

    /// The absent of this rank's priority or a higher one. They count towards `max_waiters`, or a
    /// program that polls nothing could queue without end.
    pub(super) fn absent(&self, rank: u64) -> u32 {
        self.nodes.below(self.line.aside, rank | (PRIORITY - 1)).strict
    }

    /// The tokens of those who stand aside, but could go by `time` and before a newcomer.
    pub(super) fn aside_ahead(&self, rank: u64, time: Nanos) -> Level {
        let (aside, mut tokens, mut from) = (self.line.aside, 0, 0);
        while let Some(next) = self.nodes.around(aside, from)[1].map(|id| self.nodes[id].key)
            && next / PRIORITY <= rank / PRIORITY
        {
            let [start, end] =
                [next, ready_at(next, time) + 1].map(|key| self.nodes.below(aside, key));
            tokens += (end.tokens - start.tokens).max(0);
            from = next | (PRIORITY - 1);
        }
        tokens
    }

    /// Ends a grace that has run out, and sets aside those ahead of `rank` who have not come. It
    /// says whether there were any.
    pub(super) fn clear_absent(&mut self, rank: u64, doubt: &mut Doubt, time: Nanos) -> bool {
        if !doubt.is_open || doubt.left(time) > 0 {
            return false;
        }
        let (mut from, mut has_cleared) = (0, false);
        while let Some(id) = self.nodes.around(self.line.booked, from)[1]
            && let Place { key, tokens, .. } = self.place_of(id)
            && key < rank
        {
            let waiter = &mut self.nodes[id].value;
            if waiter.expected <= doubt.since {
                // Nothing else would wake it.
                waiter.wake(id, time, self.to_wake);
                self.move_to(id, Place { is_booked: false, key: key | ABSENT, tokens });
                has_cleared = true;
            } else if !waiter.holds {
                break;
            }
            from = key + 1;
        }
        doubt.is_open = false;
        doubt.doublings = if has_cleared { 0 } else { (doubt.doublings + 1).min(16) };
        has_cleared
    }

    /// How long a waiter is to sleep. If the line seems stuck ahead of it, that is for a grace.
    pub(super) fn time_to_sleep(
        &mut self,
        Outlook { rank, ahead, sleep, has_rung }: Outlook,
        doubt: &mut Doubt,
        time: Nanos,
    ) -> Nanos {
        let (is_far, has_slipped) = (ahead >= NEAR_THE_FRONT, has_rung || sleep == 0);
        let is_sure = doubt.is_open || (sleep == 0 && !is_far);
        let backstop = if is_far { BACKSTOP * Nanos::from(ahead) } else { 0 };
        let first = (is_sure || has_slipped).then(|| self.nodes.first(self.line.booked));
        let suspect = first.flatten().filter(|first| {
            let Node { key, ref value, .. } = self.nodes[*first];
            // On a busy runtime the front has always just been woken, and all behind would doubt it.
            let margin = if value.is_woken { backstop } else { backstop.min(GRACE) };
            key < rank && (is_sure || value.expected.saturating_add(margin) <= time)
        });
        let sleep = match sleep {
            _ if is_far && has_slipped => sleep.saturating_add(backstop),
            0 => FOR_EVER,
            _ => sleep,
        };
        let Some(suspect) = suspect else {
            *doubt = Doubt::default();
            return sleep;
        };
        if !doubt.is_open {
            (doubt.since, doubt.is_open) = (time, true);
            self.nodes[suspect].value.wake(suspect, time, self.to_wake);
        }
        sleep.min(doubt.left(time))
    }

    fn relink(&mut self, id: Id, is_in: bool) {
        let Line { booked, aside, .. } = self.line;
        let tree = if self.nodes[id].value.is_booked { booked } else { aside };
        if is_in { self.nodes.link(tree, id) } else { self.nodes.unlink(tree, id) }
    }
}
