//! Several limits charged together or not at all: check each, charge each, and undo after a race.
//!
//! The check allows for what the stack's own charges will do, so that only another thread can make
//! a charge fail. Otherwise a refused stack could cost somebody tokens (G2).

use core::cell::Cell;
use core::cmp::Reverse;
use core::time::Duration;

use super::counters::Event;
use super::credit::Stamp;
use super::engine::Engine;
use super::mark::{Gauge, Level, tokens};
use super::outcome::Outcome;
use super::request::Hit;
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
    progress: Cell<Progress>,
}

#[derive(Clone, Copy)]
enum Progress {
    Untouched,
    Checked {
        now: Stamp,
        stranger: bool,
    },
    /// With what an undo must know of that moment.
    Charged {
        gauge: Gauge,
        retunes: u64,
    },
}

/// Which claim speaks for a stack that is refused.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Report {
    FirstRefused,
    LongestWait,
}

pub(crate) trait Claims<'a>: Iterator<Item = &'a Claim<'a>> + Clone {}
impl<'a, I: Iterator<Item = &'a Claim<'a>> + Clone> Claims<'a> for I {}

/// Takes every claim or none. Returns the claim that speaks for them, which after a grant is the
/// one with the least left, and `None` if there are no claims.
pub(crate) fn take_all<'a>(claims: impl Claims<'a>, report: Report) -> Option<(usize, Outcome)> {
    claims.clone().for_each(|claim| claim.progress.set(Progress::Untouched));
    loop {
        let Some((index, claim)) = check(claims.clone(), report) else { return charge(claims) };
        let (visit, cost) = claim.weigh(claims.clone(), index, true);
        if !visit.before.holds(cost) {
            claim.engine.count_take(&visit, cost);
            return Some((index, Outcome::new(&visit, cost)));
        }
    }
}

/// The claim that speaks for a refusal, if there is one.
fn check<'a>(claims: impl Claims<'a>, report: Report) -> Option<(usize, &'a Claim<'a>)> {
    let mut speaker: Option<(usize, &Claim<'_>, _)> = None;
    for (index, claim) in claims.clone().enumerate() {
        if claim.plainly_passes(claims.clone().take(index)) {
            continue;
        }
        let (visit, cost) = claim.weigh(claims.clone(), index, false);
        if visit.before.holds(cost) {
            continue;
        }
        if report == Report::FirstRefused {
            return Some((index, claim));
        }
        let wait = wait(&Outcome::new(&visit, cost));
        if speaker.is_none_or(|(.., longest)| wait > longest) {
            speaker = Some((index, claim, wait));
        }
    }
    speaker.map(|(index, claim, _)| (index, claim))
}

fn charge<'a>(claims: impl Claims<'a>) -> Option<(usize, Outcome)> {
    let mut tightest: Option<(usize, Outcome)> = None;
    // Strangers come last, because a slot that one is given may be another claim's.
    for strangers in [false, true] {
        for (index, claim) in claims.clone().enumerate() {
            let Progress::Checked { now, stranger } = claim.progress.get() else { continue };
            if stranger != strangers {
                continue;
            }
            let outcome = claim.charge(now);
            if !outcome.allowed {
                claims.for_each(Claim::undo);
                return Some((index, outcome));
            }
            let rank = |(index, outcome): (usize, Outcome)| Reverse((outcome.remaining(), index));
            if tightest.is_none_or(|tightest| rank((index, outcome)) > rank(tightest)) {
                tightest = Some((index, outcome));
            }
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
        Self { engine, clock, key, cost: tokens(n), progress: Cell::new(Progress::Untouched) }
    }

    /// A shortcut for the usual claim: the first on its key, which is near home and holds the cost.
    #[inline]
    fn plainly_passes(&self, mut earlier: impl Claims<'a>) -> bool {
        let Self { engine, key, cost, .. } = *self;
        if cost == 0 || earlier.any(|other| other.key == key && core::ptr::eq(other.engine, engine))
        {
            return false;
        }
        let (credit, now) = (&engine.credit, engine.credit.stamp(self.clock));
        self.progress.set(Progress::Checked { now, stranger: false });
        let take = Hit { credit, version: credit.version(), now, cost };
        engine.table.foresee_hit(key, take).is_some_and(|visit| visit.after.is_some())
    }

    /// The bucket as this claim's charge would find it, and the cost of all the key's claims up to
    /// this one. It takes nothing, and writes down a first denial if `denies`.
    #[inline(never)]
    fn weigh(&self, claims: impl Claims<'a>, index: usize, denies: bool) -> (Visit, Level) {
        const OVER_ANY_BURST: Level = tokens(u32::MAX) + tokens(1);
        let Self { engine, key, .. } = *self;
        let neighbours = claims.enumerate().filter(|(_, other)| {
            core::ptr::eq(other.engine, engine) && engine.table.share_a_shard(key, other.key)
        });
        let (mut cost, mut others, mut follows_a_stranger) = (0, 0, false);
        for (place, other) in neighbours {
            if other.key == key {
                cost = OVER_ANY_BURST.min(cost + if place <= index { other.cost } else { 0 });
            } else if other.cost != 0 {
                others += 1;
                follows_a_stranger |= place < index
                    && matches!(other.progress.get(), Progress::Checked { stranger: true, .. });
            }
        }

        let now = engine.credit.stamp(self.clock);
        let mut visit =
            self.visit(now, cost, &|_, bucket| rule::deny(bucket, cost).filter(|_| denies));
        self.progress.set(Progress::Checked { now, stranger: visit.stranger });
        if self.cost == 0 || visit.reading.unlimited {
            return (visit, 0);
        }
        let is_crowded = || !engine.table.has_room_after(key, others, cost, visit.reading.gauge);
        if visit.stranger && follows_a_stranger && visit.before.holds(cost) && is_crowded() {
            visit.put_behind_a_queue();
        }
        (visit, cost)
    }

    fn visit(&self, now: Stamp, cost: Level, rule: &dyn Rule) -> Visit {
        self.engine.visit_to_decide(self.key, cost, now, self.clock, rule)
    }

    #[inline]
    fn charge(&self, now: Stamp) -> Outcome {
        let Self { engine, key, cost, .. } = *self;
        match engine.hit(key, cost, engine.credit.version(), now) {
            Ok(visit) if visit.after.is_some() => self.conclude(visit),
            _ => self.conclude(
                self.visit(now, cost, &|now, bucket| rule::take_or_deny(now.gauge, bucket, cost)),
            ),
        }
    }

    #[inline(always)]
    fn conclude(&self, visit: Visit) -> Outcome {
        let cost = self.cost;
        let Visit { reading, before, .. } = &visit;
        self.progress.set(if before.holds(cost) && !reading.unlimited {
            Progress::Charged { gauge: reading.gauge, retunes: reading.retunes() }
        } else {
            self.engine.count_take(&visit, cost);
            Progress::Untouched
        });
        Outcome::new(&visit, cost)
    }

    fn count_grant(&self) {
        if let Progress::Charged { .. } = self.progress.get() {
            self.engine.count(Event::Allowed);
        }
    }

    /// Returns only what the clock cannot have replaced. The bucket may have been filled and
    /// drained again while this thread was stopped, and a whole refund would then be a bypass (G1).
    fn undo(&self) {
        let Progress::Charged { gauge, retunes } = self.progress.get() else { return };
        self.engine.visit_now(self.key, self.clock, &|now, bucket| {
            // A burst that was lowered and raised again leaves no trace in the gauges.
            if now.retunes() - retunes > 1 {
                return None;
            }
            let replaced = now.gauge.refilled_since(gauge).min(self.cost as u64) as Level;
            rule::refund(now.gauge, bucket, self.cost - replaced)
        });
    }
}
