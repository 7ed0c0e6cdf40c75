//! Three ways to apply a rule to a mark. A take tries them in turn: each of the first two does only
//! what most calls need, and gives up on the rest.

use super::credit::{CreditClock, Reading, Stamp, Version};
use super::mark::{Gauge, Level, Mark};
use super::rule::{self, Rule, Visit};
use super::step::{Raced, Step, raced_unless};
use crate::clock::Clock;

/// A take of at least one token, from a bucket with no queue.
#[derive(Clone, Copy)]
pub(super) struct Hit<'a> {
    pub(super) credit: &'a CreditClock,
    pub(super) version: Version,
    pub(super) now: Stamp,
    pub(super) cost: Level,
}

impl Hit<'_> {
    /// A plain grant or a plain refusal, from a bucket's mark that has just been loaded (C4).
    #[inline(always)]
    pub(super) fn judge(self, mark: Mark) -> Option<Visit> {
        let reading = self.credit.read_for_hit(self.version, self.now)?;
        let before = reading.gauge.bucket_behind(mark)?;
        let after = rule::take(reading.gauge, before, self.cost);
        let is_plain =
            reading.settles(before.level, self.cost) && !(after.is_some() && before.denied);
        is_plain.then_some(Visit { reading, before, after, stranger: false })
    }
}

/// Why the hit path gave no answer.
#[derive(Clone, Copy)]
pub(super) enum Miss {
    /// The key has no bucket near its home. The quick path is next.
    NotNear,
    /// Another thread's write came first.
    Raced,
    /// Something else was not plain, and the quick path would do no better.
    NotPlain,
}

/// What a shard asks of a call, while it finds the key or gives it a slot.
pub(super) trait Request {
    /// Applies the rule to a mark that has just been loaded (C4).
    fn judge(&self, mark: Mark) -> Step<Visit>;

    /// A gauge for the marks that were loaded since `reading` (C4).
    fn gauge_since(&self, reading: &Reading) -> Step<Gauge>;

    /// Looks at a mark at a time read after it, and applies no rule.
    fn look(&self, mark: Mark) -> Step<Visit>;

    /// Whether a refusal must say how long to wait.
    fn quotes_a_wait(&self) -> bool;
}

/// A take of at least one token, on the one reading of the clock that the call began with.
pub(super) struct Quick<'a, R> {
    pub(super) credit: &'a CreditClock,
    pub(super) now: Stamp,
    pub(super) cost: Level,

    pub(super) rule: R,
    pub(super) quotes_a_wait: bool,
}

impl<R: Rule> Request for Quick<'_, R> {
    #[inline(always)]
    fn judge(&self, mark: Mark) -> Step<Visit> {
        let reading = self.credit.read_steady(self.now).ok_or(Raced)?;
        let before = reading.gauge.bucket(mark);
        raced_unless(reading.settles(before.level, self.cost))?;
        Ok(Visit::new(reading, before, &self.rule))
    }

    #[inline(always)]
    fn gauge_since(&self, reading: &Reading) -> Step<Gauge> {
        raced_unless(self.credit.is_current(reading)).map(|()| reading.gauge)
    }

    #[inline(always)]
    fn look(&self, _: Mark) -> Step<Visit> {
        Err(Raced)
    }

    #[inline(always)]
    fn quotes_a_wait(&self) -> bool {
        self.quotes_a_wait
    }
}

/// Any call, in any state. It reads the clock after each mark, which may come from a later time
/// than the call began at, and would then look short (G2).
pub(super) struct Full<'a> {
    pub(super) credit: &'a CreditClock,
    pub(super) clock: &'a dyn Clock,
    pub(super) rule: &'a dyn Rule,
}

impl Request for Full<'_> {
    #[inline(never)]
    fn judge(&self, mark: Mark) -> Step<Visit> {
        let reading = self.credit.read(self.clock);
        let visit = Visit::new(reading, reading.bucket(mark), self.rule);
        let is_covered = visit.after.is_none_or(|after| self.credit.cover(&reading, after.level));
        raced_unless(is_covered).map(|()| visit)
    }

    fn gauge_since(&self, _: &Reading) -> Step<Gauge> {
        Ok(self.credit.read(self.clock).gauge)
    }

    fn look(&self, mark: Mark) -> Step<Visit> {
        Full { rule: &|_, _| None, ..*self }.judge(mark)
    }

    fn quotes_a_wait(&self) -> bool {
        true
    }
}
