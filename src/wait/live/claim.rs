//! One limit's part in a wait for several, and each step that it takes under that limit's lock.

use core::fmt;
use core::task::Waker;

use super::credit::OpenLine;
use super::line::{Outlook, Place, Wakers, ready_at};
use super::slab::Id;
use super::table::Table;
use super::ticket::{FOR_EVER, Holder, Nanos, Seat, Ticket, nanos};
use crate::clock::Clock;
use crate::raw::{Account, Level, Position, Receipt};
use crate::wait::limits::WaitError;
use crate::wait::queue::{Limit, Queue};

/// One limit's part in `take_all` or [`take_all_blocking`](crate::take_all_blocking), from
/// [`Limiter::wait_claim`](crate::Limiter::wait_claim). It is `Send`, and holds no key.
#[must_use = "a claim takes nothing until it is passed to `take_all`"]
pub struct WaitClaim<'a> {
    account: Account<'a>,
    queue: &'a Queue,
    clock: &'a (dyn Clock + Sync),
    pub(super) n: u32,
    pub(super) part: Part<'a>,
}

/// What a claim keeps for the length of one wait.
#[derive(Default)]
pub(super) struct Part<'a> {
    /// The first of several claims on one key stands for them all, and the rest cost nothing.
    pub(super) cost: Level,
    pub(super) ticket: Ticket,
    /// A limiter counts the waiter once, however many of its keys are claimed.
    stands_for_the_waiter: bool,
    /// Whether the rate has been 0 ever since it arrived, so that no retune is to be expected.
    is_a_budget: bool,
    /// These four are as of the last look. This is how long this limit alone would keep it.
    pub(super) wait: Nanos,
    /// How long its cost takes to refill, or 0 if it never does.
    turn: Nanos,
    is_idle: bool,
    has_reservations: bool,
    /// Where its tokens start, while it holds its turn for another limit.
    held_from: Option<Position>,
    /// What it takes to undo a charge from a line, or from the bucket itself.
    spent_to: Position,
    receipt: Option<Receipt<'a>>,
}

impl<'a> WaitClaim<'a> {
    pub(crate) fn new(
        account: Account<'a>,
        queue: &'a Queue,
        clock: &'a (dyn Clock + Sync),
        n: u32,
    ) -> Self {
        Self { account, queue, clock, n, part: Part::default() }
    }

    pub(super) fn limit(&self) -> Limit<'a> {
        Limit { account: self.account, queue: self.queue, clock: self.clock }
    }

    pub(super) fn table(&self) -> &'a Table {
        self.queue.table().expect("a waiter has made its tables")
    }

    /// Adds up the claims on each key, and puts them in one order, with those that cost nothing last.
    #[inline]
    pub(super) fn prepare(claims: &mut [Self]) {
        claims.sort_unstable_by_key(Self::bucket);
        for same in claims.chunk_by_mut(|one, other| one.bucket() == other.bucket()) {
            let n = same.iter().try_fold(0_u32, |sum, claim| sum.checked_add(claim.n));
            same.iter_mut().for_each(|claim| claim.part = Part::default());
            // Any sum over every burst is as good as another.
            let (account, extra) = (same[0].account, n.is_none().into());
            same[0].part.cost = account.cost(n.unwrap_or(u32::MAX)) + account.cost(extra);
        }
        claims.sort_unstable_by_key(|claim| (claim.part.cost == 0, claim.bucket()));
        for same in claims.chunk_by_mut(|one, other| core::ptr::eq(one.queue, other.queue)) {
            same[0].part.stands_for_the_waiter = true;
        }
    }

    pub(super) fn with_a_cost(prepared: &mut [Self]) -> &mut [Self] {
        let count = prepared.partition_point(|claim| claim.part.cost != 0);
        &mut prepared[..count]
    }

    pub(super) fn hash_of_all(prepared: &[Self]) -> u64 {
        let words =
            |claim: &Self| [claim.bucket().0 as u64, claim.bucket().1, claim.part.cost as u64];
        prepared.iter().flat_map(words).fold(0, |hash, word| {
            let product = u128::from(hash ^ word) * 0x9e37_79b9_7f4a_7c15;
            (product >> 64) as u64 ^ product as u64
        })
    }

    /// Takes every claim or none, with no lock.
    pub(super) fn take_now(claims: &mut [Self]) -> bool {
        let holds = |claim: &Self| {
            let visit = claim.account.look(claim.clock);
            visit.reading.is_unlimited() || visit.before.holds(claim.part.cost)
        };
        let take = |claim: &mut Self| {
            let visit = claim.limit().take(claim.part.cost);
            claim.part.receipt = visit.after.map(|_| visit.receipt(claim.account));
            visit.after.is_some() || visit.reading.is_unlimited()
        };
        let is_taken = claims.iter().all(holds) && claims.iter_mut().all(take);
        for claim in claims.iter_mut().filter(|_| !is_taken) {
            claim.part.receipt.take().map(Receipt::cancel);
        }
        is_taken
    }

    /// A newcomer's wait by this limit alone, and the waiters ahead of it.
    #[inline]
    pub(super) fn quote(&self, rank: u64, horizon: Nanos) -> (Nanos, u32) {
        let cost = self.part.cost;
        let quote =
            self.limit().with_line(self.part.ticket.when(), self.part.ticket.seat, |line| {
                match () {
                    () if line.is_over_the_burst(cost) => (FOR_EVER, 0),
                    () if line.now().is_unlimited() => (0, 0),
                    () => {
                        let ahead = line.waiters.ahead(rank);
                        let waiters = ahead.nodes + line.waiters.absent(rank);
                        (line.quote(rank, ahead.tokens, cost, horizon), waiters)
                    }
                }
            });
        quote.unwrap_or((FOR_EVER - 1, u32::MAX))
    }

    #[inline]
    pub(super) fn enter(&mut self, rank: u64) -> Result<(), WaitError> {
        let (limit, part) = (self.limit(), &mut self.part);
        limit.with_line(part.ticket.when(), part.ticket.seat, |line| {
            let tokens = line.tokens_for(part.cost);
            let place = Place { is_booked: false, key: ready_at(rank, FOR_EVER), tokens };
            if tokens == 0 || tokens <= line.room() {
                let node = line.waiters.enter(place, false);
                part.ticket.seat = node.map(|node| Seat { line: line.id, node });
            }
            part.is_a_budget = line.time_to(part.cost) == FOR_EVER;
            *line.count += u64::from(part.stands_for_the_waiter && part.ticket.seat.is_some());
        })?;
        part.ticket.seat.map(drop).ok_or(WaitError::QueueFull)
    }

    /// Sees how long this limit would keep it, behind `equals` of its group. Returns what is left of
    /// any grace that it gives to those ahead.
    #[inline]
    pub(super) fn look(
        &mut self,
        rank: u64,
        equals: u32,
        waker: Waker,
    ) -> Result<Nanos, WaitError> {
        let mut wakers = Wakers::with(waker);
        let grace = self.on_line(|line, me, part| {
            line.clear_absent(rank, &mut part.ticket);
            line.waiters.nodes[me].value.answer(&mut wakers);
            let cost = line.tokens_for(part.cost);
            let group = cost.saturating_mul(equals.into()).min(line.now().max_backlog());
            let ahead = line.waiters.ahead(rank).tokens;
            part.wait = line.time_to(line.turn(rank, ahead.max(group), cost));
            part.turn = line.now().time_to_gain(cost).map_or(0, nanos);
            (part.is_idle, part.has_reservations) = (line.is_idle(), line.has_reservations());
            part.is_a_budget &= part.turn == 0;
            let is_spent = part.is_a_budget && part.wait == FOR_EVER && equals == 0;
            if is_spent || line.is_over_the_burst(part.cost) {
                return None;
            }
            let has_rung = part.ticket.has_rung && equals == 0;
            let outlook = Outlook { rank, ahead: 0, sleep: FOR_EVER, has_rung };
            Some(line.waiters.time_to_sleep(outlook, &mut part.ticket.doubt, line.when.time))
        });
        grace.ok_or(WaitError::Never)
    }

    /// How long it can stand aside here, if all its limits together keep it for `wait`.
    pub(super) fn time_to_booking(&self, wait: Nanos, misses: u8) -> Nanos {
        let Part { wait: own, turn, is_idle, has_reservations, .. } = self.part;
        // Those who book later than this cannot be served before it, without moving its time.
        let turns = if has_reservations { 1 + Nanos::from(misses) } else { 1 };
        let notice = turn.saturating_mul(turns);
        match () {
            () if own == wait => 0,
            // An idle limit is left open to others, until that has cost it a turn once.
            () if wait == FOR_EVER || (is_idle && misses == 0) => FOR_EVER,
            () if wait - own <= notice => 0,
            // Reservations pay no heed to rank, so it must book before they reach its time.
            () if has_reservations => (wait - own - notice).max(turn / 2),
            () => wait - notice,
        }
    }

    /// Books a turn for when `wait` is over. Returns this limit's own wait, or `None` if the line
    /// had to move.
    #[inline]
    pub(super) fn book(&mut self, rank: u64, wait: Nanos, sleep: Nanos) -> Option<Nanos> {
        self.on_line(|line, me, part| {
            let (before, holds) = (line.waiters.booked().tokens, part.wait < wait);
            line.waiters.nodes[me].value.holds = holds;
            let cost = line.tokens_for(part.cost);
            let from = line.hold(me, rank, cost, if holds { wait } else { 0 });
            part.held_from = from.filter(|_| holds);
            line.waiters.nodes[me].value.sleep(line.when.time, sleep);
            if line.waiters.booked().tokens < before {
                line.close_up(2);
            }
            line.settle();
            let ahead = line.waiters.ahead(rank).tokens;
            from.map(|_| line.wait_for(line.turn(rank, ahead, cost)))
        })
    }

    /// It could go after `ready`, for all that its other limits say. Returns whether it was booked.
    #[inline]
    pub(super) fn stand_aside(&mut self, rank: u64, ready: Nanos) -> bool {
        self.on_line(|line, me, part| {
            let was_booked = line.waiters.place_of(me).is_booked;
            let key = ready_at(rank, line.when.time.saturating_add(ready));
            let tokens = line.tokens_for(part.cost);
            line.waiters.move_to(me, Place { is_booked: false, key, tokens });
            part.held_from = None;
            if was_booked {
                line.close_up(2);
            }
            was_booked
        })
    }

    /// Takes its tokens from the line if they are due, and otherwise notes the wait.
    #[inline]
    pub(super) fn spend(&mut self, rank: u64) -> bool {
        self.on_line(|line, me, part| {
            let (ahead, tokens) = (line.waiters.ahead(rank), line.tokens_for(part.cost));
            // To have held a turn is not to be late for it, so that time is not caught up.
            if let Some(from) = part.held_from.take().filter(|_| ahead.nodes == 0) {
                line.forfeit(from);
            }
            line.waiters.nodes[me].value.holds = false;
            line.waiters.move_to(me, Place { is_booked: true, key: rank, tokens });
            line.settle();
            part.wait = line.wait_for(line.turn(rank, ahead.tokens, tokens));
            // The retune that has lowered the burst wakes it, to be refused.
            part.wait = part.wait.max(line.is_over_the_burst(part.cost).into());
            if part.wait == 0 {
                part.spent_to = line.spend(tokens);
                let key = ready_at(rank, FOR_EVER);
                line.waiters.move_to(me, Place { is_booked: false, key, tokens: 0 });
                line.pass_on();
            }
            part.wait == 0
        })
    }

    #[inline]
    pub(super) fn unspend(&mut self) {
        self.on_line(|line, _, part| {
            line.unspend(part.cost, part.spent_to);
            line.close_up(2);
        });
    }

    #[inline]
    pub(super) fn leave(&mut self) {
        self.limit().leave(&mut self.part.ticket, self.part.stands_for_the_waiter);
    }

    #[inline]
    fn on_line<R>(&mut self, work: impl FnOnce(&mut OpenLine<'_>, Id, &mut Part<'a>) -> R) -> R {
        let (limit, part) = (self.limit(), &mut self.part);
        let done = part.ticket.seat.and_then(|seat| {
            limit
                .with_line(part.ticket.when(), part.ticket.seat, |line| work(line, seat.node, part))
                .ok()
        });
        done.expect("a waiter's lines last as long as it does")
    }

    /// Which limiter, and which key of it. A limiter cannot move while it is claimed.
    fn bucket(&self) -> (usize, u64) {
        (core::ptr::from_ref(self.queue).addr(), self.account.key().bits())
    }
}

impl Holder for WaitClaim<'_> {
    fn ticket(&mut self) -> &mut Ticket {
        &mut self.part.ticket
    }
}

impl fmt::Debug for WaitClaim<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("WaitClaim").field("n", &self.n).finish_non_exhaustive()
    }
}
