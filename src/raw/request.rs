//! One call's dealings with a bucket: a rule, and the time at which to apply it.

use crate::clock::Clock;
use crate::raw::credit::{CreditClock, Reading};
use crate::raw::mark::{Bucket, Gauge, Level, Mark};

/// What a call makes of a bucket, or `None` to leave it alone. It is pure and may run many times.
pub(crate) trait Rule: Fn(&Reading, Bucket) -> Option<Bucket> {}
impl<F: Fn(&Reading, Bucket) -> Option<Bucket>> Rule for F {}

/// What a call found, and what it does about it.
#[derive(Clone, Copy)]
pub(crate) struct Visit {
    pub(crate) reading: Reading,
    pub(crate) before: Bucket,
    pub(crate) after: Option<Bucket>,
}

impl Visit {
    /// The bucket as the visit leaves it.
    #[inline]
    pub(crate) fn left(&self) -> Bucket {
        self.after.unwrap_or(self.before)
    }

    #[inline]
    pub(crate) fn takes_tokens(&self) -> bool {
        self.left().level < self.before.level
    }

    pub(crate) fn adds_tokens(&self) -> bool {
        self.left().level > self.before.level
    }

    /// The outcome for a key that cannot be given a slot: it holds nothing, and nothing is written.
    pub(crate) fn without_room(self) -> Self {
        Self {
            before: Bucket { level: self.before.level.min(0), denied: false },
            after: None,
            ..self
        }
    }
}

/// A take of at least one token, as the hit path sees it.
#[derive(Clone, Copy)]
pub(crate) struct Hit<'a> {
    pub(crate) credit: &'a CreditClock,
    pub(crate) now: u64,
    pub(crate) cost: Level,
}

pub(crate) struct Request<'a, R> {
    pub(crate) credit: &'a CreditClock,
    pub(crate) clock: &'a dyn Clock,
    /// The latest reading of `clock`.
    pub(crate) now: u64,
    pub(crate) rule: R,
    pub(crate) evicted_in_debt: u32,
}

impl<R: Rule> Request<'_, R> {
    /// Applies the rule to a mark that has just been loaded (C4).
    #[inline(always)]
    pub(crate) fn judge(&mut self, mark: Mark) -> Visit {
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
    pub(crate) fn gauge(&self) -> Gauge {
        self.credit.read(self.now, self.clock).gauge
    }

    #[inline(always)]
    fn judge_by(&self, reading: Reading, mark: Mark) -> Visit {
        let before = reading.gauge.bucket(mark);
        let after =
            (self.rule)(&reading, before).filter(|after| *after != before && !reading.unlimited);
        Visit { reading, before, after }
    }
}
