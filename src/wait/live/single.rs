//! A wait for one key's tokens, from its arrival to its end.

use core::slice;
use core::task::Waker;
use core::time::Duration;

use super::credit::OpenLine;
use super::line::{GRACE, Outlook, Place, Wakers, next_rank};
use super::slab::Id;
use super::ticket::{self, Delay, FOR_EVER, Nanos, Seat, Step, Ticket, Timer, nanos};
use super::tree::Sum;
use crate::raw::{Event, Level};
use crate::wait::limits::{WaitError, WaitLimits};
use crate::wait::queue::Limit;
use crate::wait::reservation::{delay, event};

/// It borrows nothing, so each call is told the limit. Its owner must call `give_up` on a drop.
pub(in crate::wait) enum Single {
    New { n: u32, limits: WaitLimits },
    Joined(Joined),
}

pub(in crate::wait) struct Joined {
    ticket: Ticket,
    max_wait: Nanos,
}

impl Single {
    /// Takes the tokens, or joins the key's line without sleeping yet. It says whether it joined.
    /// One that `must_queue` never leaves at once, unless the quota is unlimited.
    #[cfg(feature = "tokio")]
    #[inline]
    pub(in crate::wait) fn join(
        &mut self,
        limit: Limit<'_>,
        must_queue: bool,
    ) -> Result<bool, WaitError> {
        self.arrive(limit, &|| None, must_queue).map(|delay| delay.is_some())
    }

    /// After its end, it grants nothing more.
    #[inline]
    pub(in crate::wait) fn step(
        &mut self,
        limit: Limit<'_>,
        waker: &dyn Fn() -> Waker,
        timer: Timer,
    ) -> Step {
        let delay = match self {
            Self::New { .. } => self.arrive(limit, &|| Some(waker()), false),
            Self::Joined(Joined { ticket: Ticket { seat: None, .. }, .. }) => return Step::SleepOn,
            Self::Joined(Joined { ticket, .. }) => {
                ticket.advance(limit.clock, timer);
                let mut wakers = Wakers::with(waker());
                limit
                    .with_line(ticket.when(), ticket.seat, |line| look(line, ticket, &mut wakers))
                    .and_then(|ok| ok)
            }
        };
        let Self::Joined(Joined { ticket, max_wait }) = self else { return Step::SleepOn };
        let step = delay.and_then(|delay| match delay {
            Some(delay) => ticket::sleep(slice::from_mut(ticket), delay, *max_wait),
            None => Ok(Step::End(Ok(Duration::from_nanos(ticket.waited)))),
        });
        step.unwrap_or_else(|error| {
            self.give_up(limit);
            Step::End(Err(error))
        })
    }

    /// Passes the turn on. It does nothing before the wait's arrival, or after its end.
    #[inline]
    pub(in crate::wait) fn give_up(&mut self, limit: Limit<'_>) {
        if let Self::Joined(Joined { ticket, .. }) = self {
            if ticket.seat.is_some() && ticket.is_counted {
                limit.account.count(Event::Abandoned);
            }
            limit.leave(ticket, true);
        }
    }

    /// `None` if it has its tokens.
    #[inline]
    fn arrive(
        &mut self,
        limit: Limit<'_>,
        waker: &dyn Fn() -> Option<Waker>,
        must_queue: bool,
    ) -> Result<Option<Delay>, WaitError> {
        let Self::New { n, limits } = *self else { return Ok(None) };
        let max_wait = nanos(limits.max_wait());
        *self = Self::Joined(Joined { ticket: Ticket::default(), max_wait });
        let (Self::Joined(Joined { ticket, .. }), false) = (self, limit.account.is_unlimited())
        else {
            return Ok(None);
        };
        let cost = limit.account.cost(n);
        let visit = limit.take(if must_queue { 0 } else { cost });
        let outcome = if visit.after.is_some() || cost == 0 || visit.reading.is_unlimited() {
            Ok(None)
        } else {
            // Until somebody has slept the bucket tells all, and a refusal needs no table.
            let is_plain = limit.queue.table().is_none() || cost > visit.reading.burst();
            let has_place = |_| limits.max_waiters() > 0;
            let refusal =
                is_plain.then(|| delay(&visit.reading, visit.before, cost, limits, &has_place));
            refusal.transpose().and_then(|_| {
                limit.queue.make_table().ok_or(WaitError::QueueFull)?;
                *ticket = Ticket::start(limit.clock);
                let mut wakers = Wakers { new: waker(), old: None };
                limit.with_line(ticket.when(), ticket.seat, |line| {
                    enter(line, ticket, (cost, limits, must_queue), &mut wakers)
                })?
            })
        };
        limit.account.count_request(&visit, cost, event(outcome.map(|delay| delay.is_some())));
        ticket.is_counted = outcome.is_ok();
        outcome
    }
}

/// A newcomer's wait, as exactly as it takes to judge it by `max_wait`.
///
/// `quote` gives the wait if all who could go by some horizon went first. The true wait is the least
/// that is within its own horizon, since those who can go only later will not be in the way.
pub(super) fn quote_within(limits: WaitLimits, mut quote: impl FnMut(Nanos) -> Nanos) -> Nanos {
    let max_wait = nanos(limits.max_wait()).min(FOR_EVER - 1);
    let (mut horizon, mut wait) = (0, quote(max_wait));
    if wait > max_wait {
        wait = quote(horizon);
        while horizon < wait && wait <= max_wait {
            horizon = wait.max(horizon.saturating_add(horizon / 4)).min(max_wait);
            wait = quote(horizon);
        }
    }
    wait
}

/// Judges a newcomer that cannot leave at once.
pub(super) fn admit(wait: Nanos, is_full: bool, limits: WaitLimits) -> Result<(), WaitError> {
    match () {
        () if wait == FOR_EVER => Err(WaitError::Never),
        () if is_full => Err(WaitError::QueueFull),
        () if wait.max(1) > nanos(limits.max_wait()) => Err(WaitError::TimedOut),
        () => Ok(()),
    }
}

/// Books a newcomer, if its limits allow.
#[inline]
fn enter(
    line: &mut OpenLine<'_>,
    ticket: &mut Ticket,
    (cost, limits, must_queue): (Level, WaitLimits, bool),
    wakers: &mut Wakers,
) -> Result<Option<Delay>, WaitError> {
    let rank = next_rank(limits.priority());
    let ahead = line.waiters.ahead(rank);
    let wait = line.time_to(line.turn(rank, ahead.tokens, cost));
    let is_due = wait == 0 && ahead.strict == 0 && !must_queue;
    if !is_due {
        let is_full = ahead.nodes + line.waiters.absent(rank) >= limits.max_waiters();
        let quote = match line.waiters.line.aside {
            Some(_) => {
                quote_within(limits, |horizon| line.quote(rank, ahead.tokens, cost, horizon))
            }
            None => wait,
        };
        admit(quote, is_full || cost > line.room(), limits)?;
    }
    let place = Place { is_booked: true, key: rank, tokens: cost };
    let me = line.waiters.enter(place, true).ok_or(WaitError::QueueFull)?;
    (ticket.seat, *line.count) = (Some(Seat { line: line.id, node: me }), *line.count + 1);
    if !line.settle() {
        leave(line, ticket, me, wakers);
        return Err(WaitError::QueueFull);
    }
    if must_queue {
        line.waiters.nodes[me].value.sleep(line.when.time, wait);
        return Ok(Some(Delay { sleep: wait, is_blocked: false }));
    }
    Ok(leave_or_sleep(line, ticket, me, ahead, wakers))
}

/// `None` if it has its tokens.
#[inline]
fn look(
    line: &mut OpenLine<'_>,
    ticket: &mut Ticket,
    wakers: &mut Wakers,
) -> Result<Option<Delay>, WaitError> {
    let Some(Seat { node: me, .. }) = ticket.seat else { return Ok(None) };
    let Place { key: rank, tokens: cost, .. } = line.waiters.rejoin(me);
    if line.is_over_the_burst(cost) {
        return Err(WaitError::Never);
    }
    line.clear_absent(rank, ticket);
    line.settle();
    let ahead = line.waiters.ahead(rank);
    Ok(leave_or_sleep(line, ticket, me, ahead, wakers))
}

/// Releases the waiter if its turn has come (Q2), and gives `None` then.
#[inline]
fn leave_or_sleep(
    line: &mut OpenLine<'_>,
    ticket: &mut Ticket,
    me: Id,
    ahead: Sum,
    wakers: &mut Wakers,
) -> Option<Delay> {
    let (Place { key: rank, tokens: cost, .. }, time) = (line.waiters.place_of(me), line.when.time);
    let wait = line.wait_for(line.turn(rank, ahead.tokens, cost));
    if wait == 0 && (ahead.strict == 0 || line.now().is_unlimited()) {
        line.spend(cost);
        leave(line, ticket, me, wakers);
        line.pass_on();
        return None;
    }
    // Timers within one tick go off in any order. So where turns are that short, those behind the
    // front leave it to the front to wake them.
    let is_dense =
        wait > 0 && ahead.nodes > 0 && line.now().refill(Duration::from_millis(1)) > cost;
    let sleep = wait.saturating_add(if is_dense { GRACE / 2 } else { 0 });
    let outlook = Outlook { rank, ahead: ahead.strict, sleep, has_rung: ticket.has_rung };
    let sleep = line.waiters.time_to_sleep(outlook, &mut ticket.doubt, time);
    line.waiters.nodes[me].value.answer(wakers);
    line.waiters.nodes[me].value.sleep(time, sleep);
    Some(Delay { sleep, is_blocked: wait == 0 })
}

fn leave(line: &mut OpenLine<'_>, ticket: &mut Ticket, me: Id, wakers: &mut Wakers) {
    line.waiters.leave(me, wakers);
    (ticket.seat, *line.count) = (None, *line.count - 1);
}
