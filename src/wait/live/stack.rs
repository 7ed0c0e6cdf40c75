//! A wait for several claims at one moment, from its arrival to its end.
//!
//! Waiters with equal claims form a **group**, of which only the first competes. It is scheduled by
//! EASY backfilling, as a batch job is. Its slowest limit gives it a time, and it books there. On
//! each other limit it stands aside for as long as younger waiters cannot move that time, and then
//! books at its own rank, ahead of them. So the oldest waiter never starves.

use core::task::Waker;
use core::time::Duration;

use super::claim::WaitClaim;
use super::line::{Doubt, Outlook, Place, Wakers, next_rank};
use super::single::{Single, admit, quote_within};
use super::slab::Id;
use super::table::Table;
use super::ticket::{self, Delay, FOR_EVER, Nanos, Step, Ticket, Timer, nanos};
use crate::raw::Event;
use crate::sync::Relaxed;
use crate::wait::limits::{WaitError, WaitLimits};
use crate::wait::reservation::event;

/// Each call is given the same claims. Its owner must call `give_up` on a drop.
pub(in crate::wait) enum Stack {
    New(WaitLimits),
    One(Single),
    Several(Member),
    Ended,
}

/// A waiter's place in its group, which is a line in the wait table of its first claim.
pub(in crate::wait) struct Member {
    line: Id,
    node: Id,
    rank: u64,
    max_wait: Nanos,
    doubt: Doubt,
    /// How often it has had to give up a booking. Each time makes it book earlier.
    misses: u8,
}

impl Stack {
    /// After its end, it grants nothing more.
    #[inline]
    pub(in crate::wait) fn step(
        &mut self,
        claims: &mut [WaitClaim<'_>],
        waker: &dyn Fn() -> Waker,
        timer: Timer,
    ) -> Step {
        if let (Self::New(limits), [only]) = (&*self, &*claims) {
            *self = Self::One(Single::New { n: only.n, limits: *limits });
        }
        let has_joined = match *self {
            Self::New(limits) => self.arrive(claims, limits),
            Self::One(ref mut single) => return single.step(claims[0].limit(), waker, timer),
            Self::Several(_) => Ok(()),
            Self::Ended => return Step::SleepOn,
        };
        let step = has_joined.and_then(|()| match self {
            Self::Several(member) => member.step(WaitClaim::with_a_cost(claims), waker, timer),
            _ => Ok(Step::End(Ok(Duration::ZERO))),
        });
        if let Ok(Step::End(_)) | Err(_) = step {
            self.end(claims, step.is_ok());
        }
        step.unwrap_or_else(|error| Step::End(Err(error)))
    }

    /// Passes its turns on. It does nothing before the wait's arrival, or after its end.
    #[inline]
    pub(in crate::wait) fn give_up(&mut self, claims: &mut [WaitClaim<'_>]) {
        match self {
            Self::One(single) => single.give_up(claims[0].limit()),
            _ => self.end(claims, false),
        }
    }

    #[inline]
    fn end(&mut self, claims: &mut [WaitClaim<'_>], is_served: bool) {
        let Self::Several(member) = core::mem::replace(self, Self::Ended) else { return };
        for claim in &mut *claims {
            if claim.part.ticket.is_counted && !is_served {
                claim.limit().account.count(Event::Abandoned);
            }
            claim.leave();
        }
        let (host, mut wakers) = (&claims[0], Wakers::default());
        let time = host.part.ticket.when().time;
        host.table().with(|state| {
            let mut group = state.waiters(member.line);
            let was_near_the_front = group.ahead(member.rank).nodes < 2;
            group.leave(member.node, &mut wakers);
            // After a cancel the second's timer is late, and it is the one to notice an absent first.
            let count = if is_served { 1 } else { 2 * u32::from(was_near_the_front) };
            group.wake_front(count, time);
            state.remove_if_empty(member.line);
        });
        host.table().members.fetch_sub(1, Relaxed);
    }

    /// Takes every claim, or joins, or is refused. Only the limit at fault counts a refusal.
    #[inline]
    fn arrive(&mut self, all: &mut [WaitClaim<'_>], limits: WaitLimits) -> Result<(), WaitError> {
        *self = Self::Ended;
        WaitClaim::prepare(all);
        let claims = WaitClaim::with_a_cost(all);
        let group = WaitClaim::hash_of_all(claims);
        let table = claims.first().and_then(|host| host.limit().queue.table());
        let table = table.filter(|table| table.members.load(Relaxed) > 0);
        let may_wait = limits.max_waiters() > 0 && !limits.max_wait().is_zero();
        let has_equals = table.is_some_and(|table| table.with(|state| state.find(group).is_some()));
        let is_taken = !(has_equals && may_wait) && WaitClaim::take_now(claims);

        let mut at_fault = 0;
        if !is_taken && let Err(error) = self.join(claims, group, limits, &mut at_fault) {
            let (limit, cost) = (claims[at_fault].limit(), claims[at_fault].part.cost);
            limit.account.count_request(&limit.account.look(limit.clock), cost, event(Err(error)));
            return Err(error);
        }
        for claim in all.iter_mut().filter(|claim| !claim.limit().account.is_unlimited()) {
            claim.limit().account.count(event(Ok(!is_taken)));
            claim.part.ticket.is_counted = true;
        }
        Ok(())
    }

    /// Judges a newcomer by its slowest limit, and gives it a node beside each line.
    #[inline]
    fn join(
        &mut self,
        claims: &mut [WaitClaim<'_>],
        group: u64,
        limits: WaitLimits,
        slowest: &mut usize,
    ) -> Result<(), WaitError> {
        for (index, claim) in claims.iter_mut().enumerate() {
            *slowest = index;
            claim.limit().queue.make_table().ok_or(WaitError::QueueFull)?;
            claim.part.ticket = Ticket::start(claim.limit().clock);
        }
        let (rank, mut others) = (next_rank(limits.priority()), 0);
        let wait = quote_within(limits, |horizon| {
            let mut longest = 0;
            for (index, claim) in claims.iter().enumerate() {
                let (wait, waiters) = claim.quote(rank, horizon);
                if index == 0 || wait > longest {
                    (longest, others, *slowest) = (wait, waiters, index);
                }
            }
            longest
        });

        let table: &Table = claims[0].table();
        let (line, node) = table.with(|state| {
            let line = state.line_for(group).ok_or(WaitError::QueueFull)?;
            // The first of its equals may be in the slowest line too.
            let mut group = state.waiters(line);
            let equals = group.ahead(rank).nodes + group.absent(rank);
            let ahead = others.max(equals.min(1)).saturating_add(equals.saturating_sub(1));
            let node = admit(wait, ahead >= limits.max_waiters(), limits).and_then(|()| {
                let place = Place { is_booked: true, key: rank, tokens: 0 };
                group.enter(place, true).ok_or(WaitError::QueueFull)
            });
            state.remove_if_empty(line);
            node.map(|node| (line, node))
        })?;
        table.members.fetch_add(1, Relaxed);
        let (max_wait, doubt) = (nanos(limits.max_wait()), Doubt::default());
        *self = Self::Several(Member { line, node, rank, max_wait, doubt, misses: 0 });
        claims.iter_mut().enumerate().try_for_each(|(index, claim)| {
            *slowest = index;
            claim.enter(rank)
        })
    }
}

impl Member {
    #[inline]
    fn step(
        &mut self,
        claims: &mut [WaitClaim<'_>],
        waker: &dyn Fn() -> Waker,
        timer: Timer,
    ) -> Result<Step, WaitError> {
        claims.iter_mut().for_each(|claim| claim.part.ticket.advance(claim.limit().clock, timer));
        let Self { line, node, rank, .. } = *self;
        let (table, time) = (claims[0].table(), claims[0].part.ticket.when().time);
        let mut wakers = Wakers::with(waker());
        let equals = table.with(|state| {
            let mut group = state.waiters(line);
            group.rejoin(node);
            if group.clear_absent(rank, &mut self.doubt, time) {
                group.wake_front(1, time);
            }
            group.nodes[node].value.answer(&mut wakers);
            group.ahead(rank).nodes
        });

        let (wait, sleep) = loop {
            let grace = claims.iter_mut().try_fold(FOR_EVER, |grace, claim| {
                Ok(grace.min(claim.look(rank, equals, waker())?))
            })?;
            if equals == 0 && longest_wait(claims, None) == 0 && self.spend_all(claims) {
                return Ok(Step::End(Ok(Duration::from_nanos(ticket::waited(claims)))));
            }
            let wait = longest_wait(claims, None);
            if let Some(sleep) = self.book(claims, equals == 0, grace) {
                break (wait, sleep);
            }
        };

        let (sleep, has_rung) =
            (if wait == 0 { 0 } else { sleep.max(1) }, claims[0].part.ticket.has_rung);
        let outlook = Outlook { rank, ahead: equals, sleep, has_rung };
        let sleep = table.with(|state| {
            let sleep = state.waiters(line).time_to_sleep(outlook, &mut self.doubt, time);
            // Those ahead may have left meanwhile, and then it has been woken.
            state.nodes[node].value.sleep(time, sleep);
            sleep
        });
        ticket::sleep(claims, Delay { sleep, is_blocked: wait == 0 }, self.max_wait)
    }

    /// Books on the limits that it must hold by now, and stands aside on the rest. Returns how long
    /// to sleep, or `None` if a line has moved and it must look again.
    #[inline]
    fn book(
        &mut self,
        claims: &mut [WaitClaim<'_>],
        is_first: bool,
        grace: Nanos,
    ) -> Option<Nanos> {
        let (wait, misses) = (longest_wait(claims, None), self.misses);
        let until_booking = |claim: &WaitClaim<'_>| match is_first {
            true => claim.time_to_booking(wait, misses),
            false => FOR_EVER,
        };
        let bookings = claims.iter().map(until_booking).filter(|time| *time > 0);
        let sleep = bookings.fold(wait.min(grace), Nanos::min);
        let mut latest = 0;
        for index in 0..claims.len() {
            let (ready, claim) = (longest_wait(claims, Some(index)), &mut claims[index]);
            latest = latest.max(if until_booking(claim) == 0 {
                claim.book(self.rank, wait, sleep)?
            } else {
                self.misses =
                    self.misses.saturating_add(claim.stand_aside(self.rank, ready).into());
                claim.part.wait
            });
        }
        // The slowest line may have moved up before this waiter was booked there to be told.
        Some(sleep.min(latest))
    }

    /// `false`, with all put back, if another thread has moved a line since the last look.
    #[inline]
    fn spend_all(&self, claims: &mut [WaitClaim<'_>]) -> bool {
        let short = claims.iter_mut().position(|claim| !claim.spend(self.rank));
        short.inspect(|short| claims[..*short].iter_mut().for_each(WaitClaim::unspend)).is_none()
    }
}

fn longest_wait(claims: &[WaitClaim<'_>], except: Option<usize>) -> Nanos {
    let others = claims.iter().enumerate().filter(|(index, _)| Some(*index) != except);
    others.map(|(_, claim)| claim.part.wait).max().unwrap_or(0)
}
