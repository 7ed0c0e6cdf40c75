//! What a waiter finds when it is polled, and what it does about those who are not (Q2, Q4).

use core::time::Duration;

use super::{OpenLine, WINDOW};
use crate::queue::bell::{Doubt, GRACE};
use crate::queue::slab::Id;
use crate::queue::stopwatch::Standing;
use crate::raw::Position;

/// How late a turn may be used beyond what the burst allows. Timers are late by a millisecond or
/// two, which would otherwise hold a fast rate with a small burst far under its quota.
const CATCH_UP: Duration = Duration::from_millis(10);

impl OpenLine<'_> {
    /// The caller has taken out the waiter's bell, so that nothing here wakes it.
    pub(in crate::queue) fn look(&mut self, me: Id, doubt: &mut Doubt) -> Standing {
        if self.now.is_unlimited() {
            return Standing::Due;
        }
        if self.waiters[me].cost > self.now.burst() {
            return Standing::OverTheBurst;
        }
        if self.waiters[me].earliest.is_none() {
            self.bring_back(me, self.line.last_returned);
        }
        let cleared = doubt.expire(self.time).is_some_and(|since| self.clear_absent(me, since));
        if cleared {
            doubt.rounds = 0;
        }
        self.settle();
        if doubt.rounds >= 2 && self.can_overtake(me) {
            self.set_aside(me);
            self.bring_back(me, None);
            self.settle();
        }
        if self.front() == Some(me) && self.has_lapsed() {
            self.postpone(self.now.full_from());
        }
        self.survey(WINDOW, cleared);

        let standing = match self.front() {
            // A retune came in between.
            _ if self.waiters[me].earliest.is_none() => Standing::OverTheBurst,
            Some(front) if front != me => self.behind(me, front, doubt, cleared),
            _ => self.at_front(me),
        };
        if !matches!(standing, Standing::Blocked(_)) {
            *doubt = Doubt::default();
        }
        standing
    }

    fn at_front(&self, me: Id) -> Standing {
        let turn = self.turn_at_front(me);
        if !self.now.has_reached(turn) {
            Standing::Waiting(self.now.wait(turn))
        } else if self.line.runs.covers(self.runs, self.waiters[me].cost) {
            Standing::Due
        } else {
            // The table had no room to book its turn again.
            Standing::Waiting(Some(CATCH_UP))
        }
    }

    fn behind(&mut self, me: Id, front: Id, doubt: &mut Doubt, cleared: bool) -> Standing {
        let front_is_due = self.now.has_reached(self.turn_at_front(front));
        if !front_is_due && self.now.has_reached(self.estimate(me)) {
            // A setback has pushed turns past a fixed appointment, which no estimate allows for.
            self.survey(usize::MAX, false);
        }
        let turn = self.estimate(me);
        self.aim(me, turn);
        match (front_is_due, self.now.has_reached(turn)) {
            (true, due) if due || cleared || doubt.is_open() => {
                Standing::Blocked(doubt.raise(self.time))
            }
            (_, true) => Standing::Waiting(Some(GRACE)),
            (_, false) => Standing::Waiting(self.now.wait(turn)),
        }
    }

    /// Sets aside those at the front who were expected by `since`, and says whether there were any.
    fn clear_absent(&mut self, me: Id, since: u64) -> bool {
        let first = self.front();
        while let Some(front) =
            self.front().filter(|id| *id != me && self.waiters[*id].sleeper.expected <= since)
        {
            self.send_away(front);
        }
        self.front() != first
    }

    /// Whether the tokens are there for a waiter and for all ahead of it. On a busy runtime, each
    /// waking the next would be slower than the rate.
    fn can_overtake(&self, me: Id) -> bool {
        self.front() != Some(me) && self.now.has_reached(self.estimate(me)) && !self.has_lapsed()
    }

    fn has_lapsed(&self) -> bool {
        self.now.has_overflowed(self.line.runs.start(self.runs), CATCH_UP)
    }

    fn turn_at_front(&self, id: Id) -> Position {
        self.line.runs.start(self.runs).plus(self.waiters[id].cost)
    }
}
