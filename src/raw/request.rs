//! Three ways to apply a rule to a mark. A take tries them in turn: each of the first two does only
//! what most calls need, and gives up on the rest.

use super::credit::{Basis, CreditClock, Stamp, Version};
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

/// Gives a gauge for the marks that were loaded since an earlier one (C4).
pub(super) trait GaugeSince {
    fn gauge(&self) -> Step<Gauge>;
}

// A `dyn Fn` would put a second copy of the body into every program.
impl<F: Fn() -> Step<Gauge>> GaugeSince for F {
    fn gauge(&self) -> Step<Gauge> {
        self()
    }
}

/// What a shard asks of a call, while it finds the key or gives it a slot. A visit is filled in
/// place, because copies of it would be most of the full path's code.
pub(super) trait Request {
    /// Applies the rule to a mark that has just been loaded (C4).
    fn judge(&self, mark: Mark, visit: &mut Visit) -> Step;

    fn gauge_since(&self, gauge: Gauge, basis: Basis) -> impl GaugeSince;

    /// Looks at a mark at a time read after it, and applies no rule.
    fn look(&self, mark: Mark, visit: &mut Visit) -> Step;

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
    fn judge(&self, mark: Mark, visit: &mut Visit) -> Step {
        visit.reading = self.credit.read_steady(self.now).ok_or(Raced)?;
        visit.apply(&self.rule, mark);
        raced_unless(visit.reading.settles(visit.before.level, self.cost))
    }

    #[inline(always)]
    fn gauge_since(&self, gauge: Gauge, basis: Basis) -> impl GaugeSince {
        let credit = self.credit;
        move || raced_unless(credit.is_current(basis)).map(|()| gauge)
    }

    #[inline(always)]
    fn look(&self, _: Mark, _: &mut Visit) -> Step {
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
    fn judge(&self, mark: Mark, visit: &mut Visit) -> Step {
        visit.reading = self.credit.read(self.clock);
        visit.apply(self.rule, mark);
        raced_unless(visit.after.is_none_or(|after| self.credit.cover(&visit.reading, after.level)))
    }

    fn gauge_since(&self, _: Gauge, _: Basis) -> impl GaugeSince {
        || Ok(self.credit.read(self.clock).gauge)
    }

    fn look(&self, mark: Mark, visit: &mut Visit) -> Step {
        Full { rule: &|_, _| None, ..*self }.judge(mark, visit)
    }

    fn quotes_a_wait(&self) -> bool {
        true
    }
}
