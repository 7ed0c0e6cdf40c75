//! One key's bucket under one limit, and all that can be done to it on the general path.

use core::time::Duration;

use super::counters::Event;
use super::engine::Engine;
use super::gcra::Bucket;
use super::outcome::Outcome;
use super::plan::Plan;
use super::reading::Reading;
#[cfg(feature = "std")]
use super::table::Look;
use super::table::{KeyHash, Request};
use super::visit::{self, Rule, Visit};
use super::word::{Level, STEP, TOKEN, Word, tokens};
use crate::clock::Clock;
use crate::sync::size;

/// A pause leaves this many slots of its shard for other keys. Paused keys are never evicted, so
/// without it they could leave new keys no slot at all.
const SLOTS_KEPT_FROM_PAUSES: usize = size(2, 0);

/// It holds no clock, so that it is `Send` and `Sync` whatever the clock is.
#[derive(Clone, Copy)]
pub(crate) struct Account<'a> {
    pub(super) engine: &'a Engine,
    pub(super) key: KeyHash,
    /// `None` for the engine's own quota.
    pub(super) plan: Option<Plan>,
}

impl Engine {
    #[inline]
    pub(crate) fn account(&self, key: KeyHash) -> Account<'_> {
        Account { engine: self, key, plan: None }
    }

    /// For an engine that was made for plans. The plan is already mixed into the key.
    #[inline]
    pub(crate) fn plan_account(&self, key: KeyHash, plan: Plan) -> Account<'_> {
        Account { engine: self, key, plan: Some(plan) }
    }
}

impl<'a> Account<'a> {
    #[cfg(feature = "std")]
    pub(crate) fn key(self) -> KeyHash {
        self.key
    }

    /// The same for two accounts of one bucket. An engine cannot move while it is borrowed.
    pub(crate) fn id(self) -> (usize, u64) {
        (core::ptr::from_ref(self.engine).addr(), self.key.bits())
    }

    /// A shortcut past the clock. Every call is right without it.
    #[inline]
    pub(crate) fn is_unlimited(self) -> bool {
        self.plan.map_or_else(|| self.engine.is_unlimited(), Plan::is_unlimited)
    }

    #[inline]
    pub(crate) fn cost(self, n: u32) -> Level {
        self.plan.map_or(tokens(n), |plan| plan.cost(n))
    }

    /// Applies a rule atomically, and gives a new key a slot if the result needs one.
    pub(crate) fn update(self, clock: &dyn Clock, rule: Rule<'_>) -> Visit {
        self.apply(clock, &|now, bucket| rule(now, bucket).map(|after| now.storable(after)))
    }

    /// For a rule that books nothing behind a pause, so that its result needs no rounding.
    pub(super) fn apply(self, clock: &dyn Clock, rule: Rule<'_>) -> Visit {
        loop {
            let mut look = self.request(clock).look(true);
            if look.try_write(rule(&look.visit.reading, look.visit.before)).is_ok() {
                return look.visit;
            }
        }
    }

    /// A look that a write may follow. A bucket that has overflowed is shown with all that it would
    /// have gained.
    #[cfg(feature = "std")]
    pub(crate) fn open(self, clock: &'a dyn Clock) -> Look<'a> {
        self.request(clock).look(false)
    }

    #[inline]
    fn request(self, clock: &'a dyn Clock) -> Request<'a> {
        let (Self { key, plan, .. }, Engine { time, table, counters }) = (self, self.engine);
        Request { key, plan, table, time, clock, counters }
    }

    pub(crate) fn look(self, clock: &dyn Clock) -> Visit {
        self.update(clock, &|_, _| None)
    }

    /// What a take of `n` would come to.
    pub(crate) fn peek(self, n: u32, clock: &dyn Clock) -> Outcome {
        self.outcome(&self.look(clock), self.cost(n))
    }

    /// `false`, and no change, while the key has a backlog or a pause.
    pub(crate) fn refund(self, amount: Level, clock: &dyn Clock) -> bool {
        self.update(clock, &|now, bucket| visit::refund(now, bucket, amount)).before.level >= 0
    }

    pub(crate) fn reset(self, clock: &dyn Clock) {
        self.update(clock, &|now, _| Some(Bucket::at(now.burst())));
    }

    /// Leaves the bucket at least as many tokens short as `from` is, down to empty at most.
    pub(crate) fn carry_over(self, from: Self, clock: &dyn Clock) {
        let Visit { reading, before, .. } = from.look(clock);
        let steps = ((reading.burst() - before.level) / STEP) as u128;
        let steps = (steps * self.cost(1) as u128).div_ceil(from.cost(1) as u128);
        self.update(clock, &|now, bucket| {
            let short = steps.min((now.burst() / STEP) as u128) as Level * STEP;
            Some(Bucket { level: bucket.level.min(now.burst() - short), ..bucket })
        });
    }

    /// Gives the key nothing for `length`. `false`, and no change, if that cannot be recorded.
    pub(crate) fn pause(self, length: Duration, clock: &dyn Clock) -> bool {
        let now = self.engine.time.read(clock);
        if now.pause_nears_the_wrap(length) {
            self.engine.release_lapsed_holds(clock);
        }
        let has_room = self.evictable_slots(&now) > SLOTS_KEPT_FROM_PAUSES;
        let visit = self.update(clock, &|now, bucket| {
            let is_protected_already = bucket.level < 0 || bucket.pause.is_some();
            now.paused_for(bucket, length).filter(|_| has_room || is_protected_already)
        });
        // Nothing is written if a longer pause is running. A new key is shown other keys' debts.
        let Visit { reading, before, after, is_new, .. } = visit;
        let is_paused_already = !is_new && reading.paused_for(before, length) == Some(before);
        after.is_some() || (is_paused_already && !reading.unlimited)
    }

    #[inline]
    pub(crate) fn count(self, event: Event) {
        self.engine.count(event);
    }

    /// Counts a request for `cost` that came to `event` (G6), unless the quota was unlimited.
    #[inline(always)]
    pub(crate) fn count_request(self, visit: &Visit, cost: Level, event: Event) {
        if visit.reading.unlimited {
            return;
        }
        if event.is_refusal() && visit.crowds_out(cost) {
            self.engine.counters.count([event, Event::CrowdedOut]);
        } else {
            self.count(event);
        }
    }

    #[inline(always)]
    pub(crate) fn outcome(self, visit: &Visit, cost: Level) -> Outcome {
        self.outcome_as(visit.before.holds(cost), visit, cost)
    }

    #[inline(always)]
    pub(crate) fn outcome_as(self, allowed: bool, visit: &Visit, cost: Level) -> Outcome {
        Outcome::new(allowed, visit, cost, self.plan.map_or(TOKEN, Plan::token))
    }

    /// How many slots of the key's shard have neither waiters nor a pause.
    fn evictable_slots(self, now: &Reading) -> usize {
        let is_protected = |word: Word| match word.is_held() {
            true => now.lapsed(word).is_none_or(|bucket| bucket.level < 0),
            false => now.view.level(word) < 0,
        };
        self.engine
            .table
            .shard(self.key)
            .map_or(usize::MAX, |shard| shard.slots_except(is_protected))
    }
}

/// What it takes to give a visit's tokens back later, with no clock at hand.
#[derive(Clone, Copy)]
pub(crate) struct Receipt<'a> {
    engine: &'a Engine,
    key: KeyHash,
    /// As the visit left it.
    word: Word,
    cost: Level,
}

impl Visit {
    pub(crate) fn receipt<'a>(&self, Account { engine, key, .. }: Account<'a>) -> Receipt<'a> {
        let left = self.left();
        Receipt { engine, key, word: self.reading.word(left), cost: self.before.level - left.level }
    }
}

impl Receipt<'_> {
    /// Gives the tokens back if nobody has changed the bucket since, and says whether it did.
    pub(crate) fn cancel(self) -> bool {
        let (table, word, cost) = (&self.engine.table, self.word, self.cost);
        let earlier = match word.is_held() {
            true if !table.policy.has_plans => word.with_less_backlog(cost),
            true => Word::held(word.payload().wrapping_sub(cost as u64)),
            false => Word(word.0.wrapping_sub(cost as u64)),
        };
        cost > 0 && table.shard(self.key).is_some_and(|shard| shard.undo(self.key, word, earlier))
    }
}
