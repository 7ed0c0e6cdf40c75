//! The takes. Each tries the table's three paths in turn: hit, newcomer and general.
//!
//! Only the hit is inlined into the caller. The rest is compiled twice: once for a plain yes or no,
//! which computes no more than that, and once for a take that is explained.

use super::account::Account;
use super::counters::Event;
use super::engine::Engine;
use super::plan::Plan;
use super::reading::Reading;
use super::table::{KeyHash, KnownSlot, Miss, Take};
use super::time::{Sequence, Stamp};
use super::visit::{self, Visit};
use super::word::{Level, tokens};
use crate::clock::Clock;

/// After a lost race the winner may keep the cache line for this long, which is quicker for both.
const SPINS_AFTER_A_RACE: u32 = 12;

/// What a take returns: a `bool` or a `Decision`.
pub(crate) trait Answer: Sized {
    /// As [`Take::explains`].
    const EXPLAINS: bool;

    fn unlimited() -> Self;

    /// Counts the request, and answers it.
    #[inline(always)]
    fn conclude(account: Account<'_>, visit: &Visit, cost: Level) -> Self {
        Self::conclude_as(visit.before.holds(cost), account, visit, cost)
    }

    /// The same for the quick paths, which write only to grant, and so know the answer.
    fn conclude_as(allowed: bool, account: Account<'_>, visit: &Visit, cost: Level) -> Self;
}

impl Answer for bool {
    const EXPLAINS: bool = false;

    #[inline]
    fn unlimited() -> bool {
        true
    }

    #[inline(always)]
    fn conclude_as(allowed: bool, account: Account<'_>, visit: &Visit, cost: Level) -> bool {
        account.count_request(visit, cost, if allowed { Event::Allowed } else { Event::Denied });
        allowed
    }
}

impl Engine {
    /// While the quota is unlimited, it neither hashes the key nor reads the clock.
    #[inline(always)]
    pub(crate) fn take<A: Answer>(
        &self,
        key: impl FnOnce() -> KeyHash,
        n: u32,
        clock: &impl Clock,
    ) -> A {
        let sequence = self.time.sequence();
        if sequence.is_unlimited() {
            return A::unlimited();
        }
        // The hash comes before the clock, so that the processor works on it while it reads that.
        let account = self.account(key());
        let take = account.begin(tokens(n), sequence, self.time.stamp(clock), A::EXPLAINS);
        account.answer(take, clock)
    }

    /// The same for a handle, which knows its key's hash and perhaps its slot.
    #[inline(always)]
    pub(crate) fn take_known<'a, A: Answer>(
        &'a self,
        key: &KeyHash,
        known: &KnownSlot<'a>,
        n: u32,
        clock: &impl Clock,
    ) -> A {
        let sequence = self.time.sequence();
        if sequence.is_unlimited() {
            return A::unlimited();
        }
        let account = self.account(*key);
        let take = account.begin(tokens(n), sequence, self.time.stamp(clock), A::EXPLAINS);
        match known.try_hit(take) {
            Ok(visit) => A::conclude_as(visit.after.is_some(), account, &visit, take.cost),
            Err(miss) => self.take_and_find(key, known, take.cost, miss, clock),
        }
    }

    #[cold]
    #[inline(never)]
    fn take_and_find<'a, A: Answer>(
        &'a self,
        key: &KeyHash,
        known: &KnownSlot<'a>,
        cost: Level,
        miss: Miss,
        clock: &dyn Clock,
    ) -> A {
        let answer = answer_a_miss(self, *key, cost, self.stamp_again(miss, clock), clock);
        if matches!(miss, Miss::NotAtHome) {
            known.find(self.table.shard(*key), *key);
        }
        answer
    }

    /// Takes one token for each key, on one reading of the clock.
    pub(crate) fn take_each(
        &self,
        keys: &[KeyHash],
        allowed: &mut [bool],
        clock: &dyn Clock,
    ) -> usize {
        let sequence = self.time.sequence();
        if sequence.is_unlimited() {
            allowed.fill(true);
            return keys.len();
        }
        // A CAS waits for its cache line and holds up later loads, so ask for all the lines first.
        for key in keys {
            self.table.shard(*key).inspect(|shard| shard.warm(*key));
        }
        let (stamp, mut passed) = (self.time.stamp(clock), 0);
        for (key, allowed) in keys.iter().zip(allowed) {
            let account = self.account(*key);
            *allowed = account.answer(account.begin(tokens(1), sequence, stamp, false), clock);
            passed += usize::from(*allowed);
        }
        passed
    }

    #[cold]
    fn stamp_again(&self, miss: Miss, clock: &dyn Clock) -> Stamp {
        if matches!(miss, Miss::Raced) {
            (0..SPINS_AFTER_A_RACE).for_each(|_| core::hint::spin_loop());
        }
        self.time.stamp(clock)
    }
}

impl<'a> Account<'a> {
    /// Takes `cost` or nothing, and counts nothing. Unlike a stack's charge, it records no denial.
    pub(crate) fn take(self, cost: Level, clock: &dyn Clock) -> Visit {
        let time = &self.engine.time;
        match self.hit(self.begin(cost, time.sequence(), time.stamp(clock), false)) {
            Ok(visit) => visit,
            Err(_) => self.general(cost, false, clock),
        }
    }

    /// A whole take. The caller has seen that the quota is not unlimited.
    #[inline(always)]
    pub(crate) fn take_n<A: Answer>(self, n: u32, clock: &impl Clock) -> A {
        let time = &self.engine.time;
        self.answer(
            self.begin(self.cost(n), time.sequence(), time.stamp(clock), A::EXPLAINS),
            clock,
        )
    }

    #[inline(always)]
    pub(super) fn begin(
        self,
        cost: Level,
        sequence: Sequence,
        stamp: Stamp,
        explains: bool,
    ) -> Take<'a> {
        let base = self.plan.map_or(0, |plan| plan.base);
        Take { time: &self.engine.time, sequence, stamp, cost, base, explains }
    }

    #[inline(always)]
    fn answer<A: Answer>(self, take: Take<'_>, clock: &dyn Clock) -> A {
        let (Self { engine, key, plan }, cost) = (self, take.cost);
        match (self.hit(take), plan) {
            (Ok(visit), _) if visit.after.is_some() => A::conclude_as(true, self, &visit, cost),
            (Ok(visit), _) => A::conclude_as(false, self, &visit, cost),
            (Err(Miss::NotAtHome), None) => answer_a_miss(engine, key, cost, take.stamp, clock),
            (Err(Miss::NotAtHome), Some(plan)) => {
                answer_a_plans_miss(engine, key, plan, cost, take.stamp, clock)
            }
            (Err(Miss::Raced), None) => {
                answer_a_miss(engine, key, cost, engine.stamp_again(Miss::Raced, clock), clock)
            }
            _ => answer_in_general(engine, key, plan, cost, clock),
        }
    }

    #[inline(always)]
    pub(super) fn hit(self, take: Take<'_>) -> Result<Visit, Miss> {
        self.engine.table.shard(self.key).ok_or(Miss::NotPlain)?.try_hit(self.key, take)
    }

    /// Whether the key seems to have a plain bucket where `hit` looks.
    #[inline(always)]
    pub(super) fn is_at_home(self) -> bool {
        self.engine.table.shard(self.key).is_some_and(|shard| shard.has_at_home(self.key))
    }

    /// What `hit` would come to, explained. It changes no bucket.
    #[inline(always)]
    pub(super) fn foresee(self, cost: Level, stamp: Stamp) -> Option<Visit> {
        let shard = self.engine.table.shard(self.key)?;
        let take = self.begin(cost, self.engine.time.sequence(), stamp, true);
        shard.foresee_hit(self.key, take)
    }

    /// The rest of an explained take, for a caller that does its own counting.
    pub(super) fn explain_a_miss(self, cost: Level, stamp: Stamp, clock: &dyn Clock) -> Visit {
        let visit = if self.plan.is_none() { self.newcomer(cost, stamp, true) } else { None };
        visit.unwrap_or_else(|| self.general(cost, true, clock))
    }

    #[inline(always)]
    fn newcomer(self, cost: Level, stamp: Stamp, explains: bool) -> Option<Visit> {
        let Engine { time, table, counters } = self.engine;
        let take = self.begin(cost, time.sequence(), stamp, explains);
        table.shard(self.key)?.try_newcomer(self.key, take, table.policy, counters).ok()
    }

    fn general(self, cost: Level, explains: bool, clock: &dyn Clock) -> Visit {
        let rule = |now: &Reading, bucket| {
            visit::take(now, bucket, cost).or(visit::deny(bucket, cost).filter(|_| explains))
        };
        self.apply(clock, &rule)
    }
}

// These take an account in parts. A whole one would have to be built in memory, on the hit path too.

#[inline(never)]
fn answer_a_plans_miss<A: Answer>(
    engine: &Engine,
    key: KeyHash,
    plan: Plan,
    cost: Level,
    stamp: Stamp,
    clock: &dyn Clock,
) -> A {
    let account = engine.plan_account(key, plan);
    let take = account.begin(cost, engine.time.sequence(), stamp, A::EXPLAINS);
    match engine.table.shard(key).map(|shard| shard.try_away_from_home(key, take)) {
        Some(Ok(visit)) => A::conclude_as(visit.after.is_some(), account, &visit, cost),
        _ => answer_in_general(engine, key, Some(plan), cost, clock),
    }
}

#[inline(never)]
fn answer_a_miss<A: Answer>(
    engine: &Engine,
    key: KeyHash,
    cost: Level,
    stamp: Stamp,
    clock: &dyn Clock,
) -> A {
    let account = engine.account(key);
    match account.newcomer(cost, stamp, A::EXPLAINS) {
        Some(visit) => A::conclude_as(visit.after.is_some(), account, &visit, cost),
        None => answer_in_general(engine, key, None, cost, clock),
    }
}

#[cold]
#[inline(never)]
fn answer_in_general<A: Answer>(
    engine: &Engine,
    key: KeyHash,
    plan: Option<Plan>,
    cost: Level,
    clock: &dyn Clock,
) -> A {
    let account = Account { engine, key, plan };
    A::conclude(account, &account.general(cost, A::EXPLAINS, clock), cost)
}
