//! Several limits charged together or not at all: check each, charge each, and undo after a race.

use core::cell::Cell;
use core::cmp::Reverse;
use core::time::Duration;

use super::counters::Event;
use super::engine::Engine;
use super::mark::{Gauge, Level, tokens};
use super::outcome::Outcome;
use super::rule::{self, Rule, Visit};
use super::table::KeyHash;
use crate::clock::Clock;

/// One limit's part in a stack.
pub(crate) struct Claim<'a> {
    engine: &'a Engine,
    clock: &'a dyn Clock,
    key: KeyHash,
    cost: Level,
    /// Kept here so that a stack of any length needs no allocation.
    charge: Cell<Option<Charge>>,
}

/// What an undo must know of the moment when a claim was charged.
#[derive(Clone, Copy)]
struct Charge {
    gauge: Gauge,
    retunes: u64,
}

/// Which claim speaks for a stack that is refused.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Report {
    FirstRefused,
    LongestWait,
}

/// Takes every claim or none. Returns the claim that speaks for them, which after a grant is the
/// one with the least left, and `None` if there are no claims.
pub(crate) fn take_all<'a>(
    claims: impl Iterator<Item = &'a Claim<'a>> + Clone,
    report: Report,
) -> Option<(usize, Outcome)> {
    let mut refused = claims.clone().enumerate().filter_map(|(index, claim)| {
        let outcome = Outcome::new(&claim.visit(&|_, _| None), claim.cost);
        (!outcome.allowed).then_some((index, claim, outcome))
    });
    let speaker = match report {
        Report::FirstRefused => refused.next(),
        Report::LongestWait => refused.min_by_key(|(.., outcome)| Reverse(wait(outcome))),
    };
    if let Some((index, claim, _)) = speaker {
        let visit = claim.visit(&|_, bucket| rule::deny(bucket, claim.cost));
        if !visit.before.holds(claim.cost) {
            return Some((index, claim.refuse(&visit)));
        }
    }

    let mut tightest: Option<(usize, Outcome)> = None;
    for (index, claim) in claims.clone().enumerate() {
        let outcome = claim.charge();
        if !outcome.allowed {
            claims.take(index).for_each(Claim::undo);
            return Some((index, outcome));
        }
        if tightest.is_none_or(|(_, tightest)| outcome.remaining() < tightest.remaining()) {
            tightest = Some((index, outcome));
        }
    }
    claims.for_each(Claim::count_grant);
    tightest
}

/// Orders waits, with "never" last.
fn wait(outcome: &Outcome) -> (bool, Option<Duration>) {
    let wait = outcome.retry_after();
    (wait.is_none(), wait)
}

impl<'a> Claim<'a> {
    pub(crate) fn new(engine: &'a Engine, clock: &'a dyn Clock, key: KeyHash, n: u32) -> Self {
        Self { engine, clock, key, cost: tokens(n), charge: Cell::new(None) }
    }

    fn visit(&self, rule: &dyn Rule) -> Visit {
        self.engine.visit_now(self.key, self.clock, rule)
    }

    fn refuse(&self, visit: &Visit) -> Outcome {
        self.engine.count_take(visit, self.cost);
        Outcome::new(visit, self.cost)
    }

    fn charge(&self) -> Outcome {
        let retunes = self.engine.credit.retunes();
        let visit = self.visit(&|now, bucket| rule::take_or_deny(now.gauge, bucket, self.cost));
        if !visit.before.holds(self.cost) {
            return self.refuse(&visit);
        }
        let gauge = visit.reading.gauge;
        self.charge.set((!visit.reading.unlimited).then_some(Charge { gauge, retunes }));
        Outcome::new(&visit, self.cost)
    }

    fn count_grant(&self) {
        if self.charge.take().is_some() {
            self.engine.count(Event::Allowed);
        }
    }

    /// Returns only what the clock cannot have replaced. The bucket may have been filled and
    /// drained again while this thread was stopped, and a whole refund would then be a bypass (G1).
    fn undo(&self) {
        let Some(charge) = self.charge.take() else { return };
        self.visit(&|now, bucket| {
            // A burst that was lowered and raised again leaves no trace in the gauges.
            if self.engine.credit.retunes() - charge.retunes > 1 {
                return None;
            }
            let replaced = now.gauge.refilled_since(charge.gauge).min(self.cost as u64) as Level;
            rule::refund(now.gauge, bucket, self.cost - replaced)
        });
    }
}
