//! Several limits charged together or not at all: check each, charge each, and undo after a race.
//!
//! The check allows for what the stack's own charges will do, so that only another thread can make
//! a charge fail. Otherwise a refused stack could cost somebody tokens (G2).

use core::cell::Cell;
use core::time::Duration;

use super::account::Account;
use super::counters::Event;
use super::gcra::View;
use super::outcome::Outcome;
use super::plan::SHARED_BURST;
use super::reading::Reading;
use super::take::Answer;
use super::time::Stamp;
use super::visit::{self, Visit};
use super::word::Level;
use crate::clock::Clock;

/// One limit's part in a stack.
pub(crate) struct Claim<'a> {
    account: Account<'a>,
    clock: &'a dyn Clock,
    cost: Level,
    /// Kept here so that a stack of any length needs no allocation.
    progress: Cell<Progress>,
}

#[derive(Clone, Copy)]
enum Progress {
    Untouched,
    Checked {
        stamp: Stamp,
        is_new: bool,
    },
    /// With what an undo must know of that moment.
    Charged {
        view: View,
        retunes: u64,
    },
}

/// Which claim's outcome is returned.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Report {
    /// After a grant, none.
    FirstRefused,
    /// After a grant, the one with the fewest tokens left.
    LongestWait,
}

pub(crate) trait Claims<'a>: Iterator<Item = &'a Claim<'a>> + Clone {}
impl<'a, I: Iterator<Item = &'a Claim<'a>> + Clone> Claims<'a> for I {}

/// Takes every claim or none. Returns the index and outcome of the claim to report, if any.
#[inline(always)]
pub(crate) fn take_all<'a>(claims: impl Claims<'a>, report: Report) -> Option<(usize, Outcome)> {
    let needs_a_check = !only_the_first_may_be_short(claims.clone());
    while needs_a_check && let Some((index, claim)) = check(claims.clone(), report) {
        // Look again, now to record the denial. The tokens may have come meanwhile.
        let (visit, cost) = claim.weigh(claims.clone(), index, true);
        if !visit.before.holds(cost) {
            bool::conclude(claim.account, &visit, cost);
            return Some((index, claim.account.outcome(&visit, cost)));
        }
    }
    charge(claims, report)
}

/// The first claim is charged first, so if it is refused there is nothing to undo. It needs no check
/// as long as the rest pass and it has a slot, so that its charge evicts nobody.
#[inline(always)]
fn only_the_first_may_be_short<'a>(claims: impl Claims<'a>) -> bool {
    let mut rest = claims.clone().enumerate();
    let Some((_, first)) = rest.next().filter(|(_, first)| first.account.is_at_home()) else {
        return false;
    };
    let stamp = first.account.engine.time.stamp(first.clock);
    first.progress.set(Progress::Checked { stamp, is_new: false });
    for (index, claim) in rest {
        if !claim.plainly_passes(claims.clone().take(index)) {
            return false;
        }
    }
    true
}

/// The refused claim to report, if any is refused.
#[inline(never)]
fn check<'a>(claims: impl Claims<'a>, report: Report) -> Option<(usize, &'a Claim<'a>)> {
    let mut refused: Option<(usize, &Claim<'_>, _)> = None;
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
        let wait = wait(&claim.account.outcome(&visit, cost));
        if refused.is_none_or(|(.., longest)| wait > longest) {
            refused = Some((index, claim, wait));
        }
    }
    refused.map(|(index, claim, _)| (index, claim))
}

#[inline(always)]
fn charge<'a>(claims: impl Claims<'a>, report: Report) -> Option<(usize, Outcome)> {
    let mut tightest: Option<(usize, Outcome)> = None;
    // New keys come last, because the slot that one is given may be another claim's.
    for new_keys in [false, true] {
        for (index, claim) in claims.clone().enumerate() {
            let Progress::Checked { stamp, is_new } = claim.progress.get() else { continue };
            if is_new != new_keys {
                continue;
            }
            let outcome = claim.charge(stamp, report == Report::LongestWait);
            if !outcome.is_allowed() {
                claims.for_each(Claim::undo);
                return Some((index, outcome));
            }
            let is_tighter = |(at, other): &(usize, Outcome)| {
                (outcome.remaining(), index) < (other.remaining(), *at)
            };
            if report == Report::LongestWait && tightest.as_ref().is_none_or(is_tighter) {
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
    #[inline]
    pub(crate) fn new(account: Account<'a>, clock: &'a dyn Clock, n: u32) -> Self {
        Self { account, clock, cost: account.cost(n), progress: Cell::new(Progress::Untouched) }
    }

    /// A shortcut for the usual claim: the first on its key, which has a slot and holds the cost.
    #[inline(always)]
    fn plainly_passes(&self, mut earlier: impl Claims<'a>) -> bool {
        if earlier.any(|other| other.account.id() == self.account.id()) {
            return false;
        }
        let stamp = self.account.engine.time.stamp(self.clock);
        self.progress.set(Progress::Checked { stamp, is_new: false });
        self.account.foresee(self.cost, stamp).is_some_and(|visit| visit.after.is_some())
    }

    /// The bucket as this claim's charge would find it, and the cost of all the key's claims up to
    /// this one. It takes nothing, and records a first denial if `denies`.
    #[inline(never)]
    fn weigh(&self, claims: impl Claims<'a>, index: usize, denies: bool) -> (Visit, Level) {
        let Account { engine, key, .. } = self.account;
        let neighbours = claims.enumerate().filter(|(_, Claim { account: other, .. })| {
            core::ptr::eq(other.engine, engine) && engine.table.share_a_shard(key, other.key)
        });
        let (mut cost, mut others, mut follows_a_new_key) = (0, 0, false);
        for (place, other) in neighbours {
            if other.account.key == key {
                // Any sum over every burst is as good as another.
                cost = SHARED_BURST.min(cost + if place <= index { other.cost } else { 0 });
            } else if other.cost != 0 {
                others += 1;
                follows_a_new_key |= place < index
                    && matches!(other.progress.get(), Progress::Checked { is_new: true, .. });
            }
        }

        let stamp = engine.time.stamp(self.clock);
        let mut visit = match self.account.foresee(cost, stamp) {
            Some(refusal) if refusal.after.is_none() => refusal,
            _ => self
                .account
                .update(self.clock, &|_, bucket| visit::deny(bucket, cost).filter(|_| denies)),
        };
        self.progress.set(Progress::Checked { stamp, is_new: visit.is_new });
        if self.cost == 0 || visit.reading.unlimited {
            return (visit, 0);
        }
        if visit.is_new
            && follows_a_new_key
            && visit.before.holds(cost)
            && self.is_crowded(&visit, cost, others)
        {
            visit.put_behind_a_backlog(0);
        }
        (visit, cost)
    }

    /// Whether giving slots to `others` keys could raise the watermark so far that this new key no
    /// longer starts with `cost`.
    fn is_crowded(&self, visit: &Visit, cost: Level, others: usize) -> bool {
        let (table, reading) = (&self.account.engine.table, &visit.reading);
        let is_short = |word| reading.view.level(word) < reading.base + cost || word.is_held();
        let shard = table.shard(self.account.key).filter(|_| table.policy.inherits);
        shard.is_some_and(|shard| shard.slots_except(is_short) < others)
    }

    /// A grant's outcome has its quota only if it is reported.
    #[inline(always)]
    fn charge(&self, stamp: Stamp, is_reported: bool) -> Outcome {
        let (account, cost) = (self.account, self.cost);
        match account.hit(account.begin(cost, account.engine.time.sequence(), stamp, is_reported)) {
            Ok(visit) if visit.after.is_some() => {
                self.record_a_charge(&visit.reading);
                account.outcome_as(true, &visit, cost)
            }
            _ => self.charge_after_a_miss(stamp),
        }
    }

    #[inline(never)]
    fn charge_after_a_miss(&self, stamp: Stamp) -> Outcome {
        let (account, cost) = (self.account, self.cost);
        let visit = account.explain_a_miss(cost, stamp, self.clock);
        if visit.before.holds(cost) && !visit.reading.unlimited {
            self.record_a_charge(&visit.reading);
        } else {
            bool::conclude(account, &visit, cost);
            self.progress.set(Progress::Untouched);
        }
        account.outcome(&visit, cost)
    }

    #[inline]
    fn record_a_charge(&self, now: &Reading) {
        self.progress.set(Progress::Charged { view: now.view, retunes: now.sequence.retunes() });
    }

    #[inline]
    fn count_grant(&self) {
        if let Progress::Charged { .. } = self.progress.get() {
            self.account.count(Event::Allowed);
        }
    }

    /// Returns only what the clock cannot have replaced. The bucket may have been filled and
    /// drained again while this thread was stopped, and a whole refund would then be a bypass (G1).
    fn undo(&self) {
        let Progress::Charged { view, retunes } = self.progress.get() else { return };
        self.account.update(self.clock, &|now, bucket| {
            // A burst that was lowered and raised again leaves no trace in the two views.
            if now.sequence.retunes() - retunes > 1 {
                return None;
            }
            let replaced = now.view.refilled_since(view).min(self.cost as u64) as Level;
            visit::refund(now, bucket, self.cost - replaced)
        });
    }
}
