//! The credit that a line has booked from its key's bucket (Q1, Q2).
//!
//! It is one stretch of virtual time, with a **gap** wherever somebody else has booked in between,
//! as a reservation does. Waiters own no part of it. Each uses up its start when it is released,
//! so those behind a cancel move up at no cost.
//!
//! The code counts in **offsets**: tokens from now, negative for those that have been issued.

mod changes;
mod follow;

use core::time::Duration;

use super::line::{GRACE, NEAR_THE_FRONT, Place, Waiters};
use super::slab::{Id, Slab};
use super::table::{State, Table};
use super::ticket::{FOR_EVER, NOISE, Nanos, Ticket, When, nanos};
use super::tree::{Forest, Node, Value};
use crate::raw::{Bucket, Level, Look, Position, Reading, Visit};
use crate::wait::queue::Limit;

/// How late a turn may be used beyond what the burst allows. Timers tick as seldom as every 16 ms,
/// which would otherwise hold a fast rate with a small burst far under its quota.
pub(super) const CATCH_UP: Duration = Duration::from_millis(20);
/// Lateness beyond this is a stall and not a timer's, and none of it is caught up.
const STALL: Duration = Duration::from_millis(500);
/// The most that are woken together, which bounds the time under the lock.
const MOST_WOKEN: u32 = 1024;

#[derive(Default)]
pub(super) struct Credit {
    start: Position,
    /// Where the bucket was empty when the line last looked.
    end: Position,
    /// Tokens that were refunded, and so may be used on top of the burst.
    refunded: Level,
}

/// A pause that is running on a key with waiters.
#[derive(Clone, Copy)]
pub(super) struct KnownPause {
    end: u64,
    /// Where its end was in virtual time, at the last look.
    at: Position,
}

/// A line and all that a change to it needs, under the lock.
pub(super) struct OpenLine<'a> {
    pub(super) waiters: Waiters<'a>,
    pub(super) id: Id,
    /// The live waiters of the whole limiter.
    pub(super) count: &'a mut u64,
    pub(super) when: When,
    gaps: &'a mut Forest<Position>,
    pauses: &'a mut Slab<KnownPause>,
    table: &'a Table,
    limit: Limit<'a>,
    /// The last look at the bucket. Offsets are from its reading.
    look: &'a mut Look<'a>,
}

impl Value for Position {}

impl Limit<'_> {
    /// Takes `cost` if the bucket holds it, with no lock. Just after a late release it draws on what
    /// overflowed meanwhile, or a lone sender could never catch up.
    pub(super) fn take(self, cost: Level) -> Visit {
        let (key, Self { account, clock, .. }) = (self.account.key(), self);
        let Some(table) = self.queue.table().filter(|table| cost != 0 && table.is_late(key)) else {
            return account.take(cost, clock);
        };
        loop {
            let mut look = account.open(clock);
            let Visit { reading: now, before, .. } = look.visit;
            let spare = match before.level - now.burst() {
                // More than this is idleness.
                overflow if overflow > now.refill(2 * CATCH_UP) => 0,
                overflow => overflow.clamp(0, now.refill(CATCH_UP)),
            };
            if spare == 0 {
                table.set_late(key, false);
                return account.take(cost, clock);
            }
            let before = Bucket { level: now.burst() + spare, ..before };
            let after = (cost <= now.burst()).then(|| now.spend(before, cost));
            if after.is_none_or(|after| look.try_replace(after).is_ok()) {
                return Visit { reading: now, before, after, is_new: false };
            }
        }
    }
}

impl OpenLine<'_> {
    /// Does some work on the key's line, once it has caught up with its bucket. It is found or made
    /// unless it is `known`, and removed if it is left empty. `None` if the allocator refuses.
    #[inline(always)]
    pub(super) fn with<R>(
        (table, state): (&Table, &mut State),
        (limit, when): (Limit<'_>, When),
        known: Option<Id>,
        work: impl FnOnce(&mut OpenLine<'_>) -> R,
    ) -> Option<R> {
        // This reads the clock, so it comes before a new line is made (Q5).
        let look = &mut limit.account.open(limit.clock);
        look.confirm();
        let id = known.or_else(|| state.line_for(limit.account.key().bits()))?;
        let State { lines, nodes, gaps, pauses, to_wake, count, .. } = state;
        let waiters = Waiters { line: &mut lines[id], nodes, to_wake };
        let mut line = OpenLine { waiters, id, count, when, gaps, pauses, table, limit, look };
        line.follow_bucket();
        let result = work(&mut line);
        if line.waiters.line.is_empty() {
            line.drop_gaps();
            line.set_pause(None);
            state.remove_if_empty(id);
        }
        Some(result)
    }

    #[inline]
    pub(super) fn now(&self) -> &Reading {
        &self.look.visit.reading
    }

    pub(super) fn is_over_the_burst(&self, cost: Level) -> bool {
        !self.now().is_unlimited() && cost > self.now().burst()
    }

    /// What a claim of `cost` weighs. An unlimited quota takes any cost, which no sum could hold.
    pub(super) fn tokens_for(&self, cost: Level) -> Level {
        if self.now().is_unlimited() { 0 } else { cost.min(self.now().burst()) }
    }

    /// Sets aside those ahead who have let the ticket's grace run out (Q4).
    pub(super) fn clear_absent(&mut self, rank: u64, ticket: &mut Ticket) {
        if self.waiters.clear_absent(rank, &mut ticket.doubt, self.when.time) {
            self.close_up(NEAR_THE_FRONT);
        }
    }

    /// Whether the bucket is full and nobody is booked.
    pub(super) fn is_idle(&self) -> bool {
        self.waiters.booked().nodes == 0 && self.look.visit.before.level >= self.now().burst()
    }

    pub(super) fn has_reservations(&self) -> bool {
        self.end() - self.start().min(0) > self.waiters.booked().tokens
    }

    /// How many more tokens the line can take in, booked or aside.
    pub(super) fn room(&self) -> Level {
        let aside = self.waiters.nodes.total(self.waiters.line.aside).tokens;
        self.now().max_backlog() - self.waiters.booked().tokens.max(self.end()) - aside
    }

    /// How long until an offset, by the waiter's own time.
    pub(super) fn time_to(&self, offset: Level) -> Nanos {
        time_to(self.now(), offset, self.when.lead)
    }

    /// Where the turn ends of a waiter of this rank and cost, with `ahead` tokens before it.
    #[inline]
    pub(super) fn turn(&self, rank: u64, ahead: Level, cost: Level) -> Level {
        let turn = self.start() + ahead + cost;
        if self.waiters.line.gaps.is_none() {
            turn
        } else {
            self.past_gaps(turn, rank, ahead, cost)
        }
    }

    fn past_gaps(&self, mut turn: Level, rank: u64, ahead: Level, cost: Level) -> Level {
        let gaps = self.waiters.line.gaps;
        let [earlier, mut later] = self.gaps.around(gaps, rank);
        if let Some(gap) = earlier {
            // It moves up no further than the reservation before it.
            let behind = ahead - self.waiters.ahead(self.gaps[gap].key).tokens;
            turn += self.gaps.below(gaps, rank).tokens;
            turn = turn.max(self.gap(gap).1 + behind.max(0) + cost);
        }
        while let Some((gap, (from, to))) = later.map(|gap| (gap, self.gap(gap)))
            && turn > from
        {
            turn = (turn + to - from).max(to + cost);
            later = self.gaps.around(gaps, self.gaps[gap].key + 1)[1];
        }
        turn
    }

    /// How long a newcomer would wait behind `ahead` booked tokens, if all who stand aside and could
    /// go by `horizon` from now went before it too.
    pub(super) fn quote(&self, rank: u64, ahead: Level, cost: Level, horizon: Nanos) -> Nanos {
        let aside = self.waiters.aside_ahead(rank, self.when.time.saturating_add(horizon));
        self.time_to(self.turn(rank, ahead + aside, cost))
    }

    /// How long until a booked waiter's turn. It is never due on credit that is not the line's.
    pub(super) fn wait_for(&self, turn: Level) -> Nanos {
        match self.time_to(turn) {
            // The table had no room to book the turn.
            0 if turn > self.end() && !self.now().is_unlimited() => nanos(CATCH_UP),
            wait => wait,
        }
    }

    /// Uses up `cost` from the start, and returns where the credit starts then.
    pub(super) fn spend(&mut self, cost: Level) -> Position {
        if !self.now().is_unlimited() {
            if self.start() < self.full() {
                self.table.set_late(self.limit.account.key(), true);
            }
            self.set_start(self.start() + cost);
            self.credit_mut().refunded = (self.credit().refunded - cost).max(0);
        }
        self.credit().start
    }

    /// Undoes `spend`, unless the line has moved on. The credit could be somebody else's then.
    pub(super) fn unspend(&mut self, cost: Level, left_at: Position) {
        if self.credit().start == left_at && !self.now().is_unlimited() {
            self.set_start(self.start() - cost);
        }
    }

    /// Forfeits the credit before `position`, but none that a full bucket holds.
    pub(super) fn forfeit(&mut self, position: Position) {
        self.set_start(self.start().max(self.offset(position).min(-self.now().burst())));
    }

    /// Books or gives back until the credit is what the booked waiters need. `false` if the table
    /// has no room for the key.
    pub(super) fn settle(&mut self) -> bool {
        while !self.now().is_unlimited() {
            self.skip_gaps(false);
            let wanted = self.turn(u64::MAX, self.waiters.booked().tokens, 0);
            let more = wanted.min(self.now().max_backlog()) - self.end();
            if more == 0 {
                break;
            }
            let before = self.look.visit.before;
            let level = before.level.min(-self.end());
            match self.look.try_replace(self.now().spend(Bucket { level, ..before }, more)) {
                Ok(false) if self.look.visit.is_new => {
                    // The look has become a refusal, whose reading quotes a wait for a slot.
                    self.look.refresh();
                    self.look.confirm();
                    self.follow_bucket();
                    return false;
                }
                Ok(_) => {
                    self.credit_mut().end = self.position(-self.look.visit.before.level);
                    break;
                }
                Err(_) => self.look_again(),
            }
        }
        true
    }

    #[cold]
    fn look_again(&mut self) {
        self.look.refresh();
        self.follow_bucket();
    }

    /// Settles a line that may have moved up. It wakes those who are due, and those of the next
    /// `window` whose timers are now late (Q3).
    pub(super) fn close_up(&mut self, mut window: u32) {
        self.settle();
        let (mut turn, When { time, lead }) = (self.start(), self.when);
        let barrier = self.gaps.first(self.waiters.line.gaps).map(|gap| self.gaps[gap].key);
        let (Waiters { line, nodes, to_wake }, now) = (&mut self.waiters, &self.look.visit.reading);
        let (mut front_wait, mut count) = (None, 0);
        nodes.walk(line.booked, &mut |id, Node { key, tokens, value: waiter, .. }| {
            (turn, count) = (turn + *tokens, count + 1);
            if count > 1 && barrier.is_some_and(|barrier| *key > barrier) {
                return false;
            }
            let wait = time_to(now, turn, lead);
            // One behind the front is needed only if the front is absent, and may be turns late.
            let slack = front_wait.map_or(NOISE, |front| GRACE.saturating_add(wait - front));
            front_wait.get_or_insert(wait);
            let is_late = waiter.expected > time.saturating_add(wait).saturating_add(slack);
            if !waiter.holds && (wait == 0 || is_late) {
                waiter.wake(id, time, to_wake);
            }
            window -= u32::from(wait > 0);
            window > 0 && count < MOST_WOKEN
        });
    }

    /// The same after a release. If the next waiter has been woken, so have all who are due.
    pub(super) fn pass_on(&mut self) {
        if self.waiters.front().is_none_or(|next| next.value.is_woken) {
            self.settle();
        } else {
            self.close_up(2);
        }
    }

    /// Books a waiter that can leave only after `wait`, with enough credit that its tokens are still
    /// within the burst then. Returns where they start, or `None` if a gap was in the way and the
    /// line has moved past it.
    pub(super) fn hold(&mut self, id: Id, rank: u64, cost: Level, wait: Nanos) -> Option<Position> {
        let ahead = self.waiters.ahead(rank);
        let from = self.now().refill(Duration::from_nanos(wait)).min(self.now().max_backlog());
        let from = from - self.now().burst();
        let pad = if wait == 0 { 0 } else { from + cost - self.turn(rank, ahead.tokens, cost) };
        let tokens = cost + pad.min(self.room()).max(0);
        self.waiters.move_to(id, Place { is_booked: true, key: rank, tokens });
        let start = self.start();
        self.skip_gaps(ahead.nodes == 0);
        (self.start() == start).then(|| self.position(from))
    }

    /// A start from which no credit is too old to use (Q2).
    fn fresh(&self, start: Level) -> Level {
        match self.full() - start {
            ..=0 => start,
            overflow if overflow > self.now().refill(STALL) => self.full(),
            overflow => self.full() - overflow.min(self.now().refill(CATCH_UP)),
        }
    }

    /// Where a full bucket's tokens start.
    fn full(&self) -> Level {
        -self.now().burst() - self.credit().refunded
    }

    fn gap(&self, id: Id) -> (Level, Level) {
        let from = self.offset(self.gaps[id].value);
        (from, from + self.gaps[id].tokens)
    }

    fn start(&self) -> Level {
        self.offset(self.credit().start)
    }

    fn end(&self) -> Level {
        self.offset(self.credit().end)
    }

    fn set_start(&mut self, offset: Level) {
        self.credit_mut().start = self.position(offset);
    }

    fn offset(&self, position: Position) -> Level {
        -self.now().level_at(position)
    }

    fn position(&self, offset: Level) -> Position {
        self.now().position(-offset)
    }

    fn credit(&self) -> &Credit {
        &self.waiters.line.credit
    }

    fn credit_mut(&mut self) -> &mut Credit {
        &mut self.waiters.line.credit
    }
}

fn time_to(now: &Reading, offset: Level, lead: Nanos) -> Nanos {
    let wait = if now.is_unlimited() { Some(Duration::ZERO) } else { now.time_to_gain(offset) };
    wait.map_or(FOR_EVER, |wait| nanos(wait).min(FOR_EVER - 1).saturating_sub(lead))
}
