//! One call's dealings with a bucket: a rule, and the time at which to apply it.

use crate::clock::Clock;
use crate::raw::credit::{CreditClock, Reading};
use crate::raw::mark::{Gauge, Level, Mark};
use crate::raw::rule::{Rule, Visit};

/// A take of at least one token, as the hit path sees it.
#[derive(Clone, Copy)]
pub(super) struct Hit<'a> {
    pub(super) credit: &'a CreditClock,
    pub(super) now: u64,
    pub(super) cost: Level,
}

pub(super) struct Request<'a, R> {
    pub(super) credit: &'a CreditClock,
    pub(super) clock: &'a dyn Clock,
    /// The latest reading of `clock`.
    pub(super) now: u64,
    pub(super) rule: R,
    pub(super) evicted_in_debt: u32,
}

impl<R: Rule> Request<'_, R> {
    /// Applies the rule to a mark that has just been loaded (C4).
    #[inline(always)]
    pub(super) fn judge(&mut self, mark: Mark) -> Visit {
        if let Some(reading) = self.credit.read_steady(self.now) {
            let visit = self.judge_by(reading, mark);
            if visit.takes_tokens() && visit.left().level >= 0 {
                return visit;
            }
        }
        // The mark may come from a later time than ours. That cannot make a grant wrong, but it
        // can any other answer (G2).
        self.now = self.clock.now_nanos();
        self.judge_by(self.credit.read(self.now, self.clock), mark)
    }

    /// A gauge for the marks loaded so far (C4).
    pub(super) fn gauge(&self) -> Gauge {
        self.credit.read(self.now, self.clock).gauge
    }

    #[inline(always)]
    fn judge_by(&self, reading: Reading, mark: Mark) -> Visit {
        let before = reading.bucket(mark);
        let after =
            (self.rule)(&reading, before).filter(|after| *after != before && !reading.unlimited);
        if let Some(after) = after {
            self.credit.note_queue(-after.level);
        }
        Visit { reading, before, after, stranger: false }
    }
}
