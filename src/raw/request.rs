//! One call's dealings with a bucket: a rule, and the time at which to apply it.

use super::credit::{CreditClock, Reading, Stamp};
use super::mark::{Gauge, Level, Mark};
use super::rule::{Rule, Visit};
use crate::clock::Clock;

/// A take of at least one token, as the hit path sees it.
#[derive(Clone, Copy)]
pub(super) struct Hit<'a> {
    pub(super) credit: &'a CreditClock,
    pub(super) now: Stamp,
    pub(super) cost: Level,
}

/// A call's view of the credit.
pub(super) struct Reader<'a> {
    pub(super) credit: &'a CreditClock,
    pub(super) clock: &'a dyn Clock,
    /// The latest reading of `clock`.
    pub(super) now: Stamp,
}

/// How much a call needs to know. The less, the sooner it is answered.
#[derive(Clone, Copy)]
pub(super) enum Asks {
    /// Whether the key holds this cost.
    Whether(Level),
    /// That, and if not, then when it will.
    When(Level),
    /// The bucket's level, to the last step.
    Exactly,
}

pub(super) struct Request<'a, R> {
    pub(super) reader: Reader<'a>,
    pub(super) asks: Asks,
    pub(super) rule: R,
    pub(super) evicted_in_debt: u32,
}

impl<R: Rule> Request<'_, R> {
    /// Applies the rule to a mark that has just been loaded (C4).
    #[inline(always)]
    pub(super) fn judge(&mut self, mark: Mark) -> Visit {
        if let Asks::Whether(cost @ 1..) | Asks::When(cost @ 1..) = self.asks {
            if let Some(reading) = self.reader.credit.read_steady(self.reader.now) {
                let before = reading.gauge.bucket(mark);
                if reading.settles(before.level, cost) {
                    return Visit::new(reading, before, &self.rule);
                }
            }
        }
        self.reader.judge_afresh(mark, &self.rule)
    }
}

impl Reader<'_> {
    /// The mark may come from a later time than ours, and so look short (G2). Read the clock again.
    #[inline(never)]
    pub(super) fn judge_afresh(&mut self, mark: Mark, rule: &dyn Rule) -> Visit {
        loop {
            self.now = self.credit.stamp(self.clock);
            let reading: Reading = self.credit.read(self.now, self.clock);
            let visit = Visit::new(reading, reading.bucket(mark), rule);
            if visit.after.is_none_or(|after| self.credit.cover(&reading, after.level)) {
                return visit;
            }
        }
    }

    /// A gauge for the marks loaded so far (C4).
    #[inline]
    pub(super) fn gauge(&self) -> Gauge {
        match self.credit.read_steady(self.now) {
            Some(reading) => reading.gauge,
            None => self.credit.read(self.now, self.clock).gauge,
        }
    }
}
