//! What a waiter keeps for each claim: its node, its own time, and its timer.

use core::time::Duration;

use super::line::{Doubt, GRACE};
use super::slab::Id;
use crate::clock::Clock;
use crate::wait::limits::WaitError;

/// A time or a length of time. A `Duration` would make every waiter larger.
pub(super) type Nanos = u64;
/// The wait at rate 0, and a `max_wait` beyond the range of any clock.
pub(super) const FOR_EVER: Nanos = Nanos::MAX;
/// A running timer is not replaced to gain less than this, which is the noise between two polls.
pub(super) const NOISE: Nanos = 50_000;

pub(super) fn nanos(length: Duration) -> Nanos {
    length.as_nanos().try_into().unwrap_or(FOR_EVER)
}

/// The state of the sleep that was last asked for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::wait) enum Timer {
    Unset,
    Running,
    Finished,
}

/// What a waiter must do next. Unless it has ended, it also steps again when it is woken.
pub(in crate::wait) enum Step {
    End(Result<Duration, WaitError>),
    /// Replace the timer with this one.
    Sleep(Duration),
    /// Leave the timer as it is, or unset.
    SleepOn,
}

/// The time as one waiter believes it.
#[derive(Clone, Copy)]
pub(super) struct When {
    /// The clock's reading plus `lead`.
    pub(super) time: Nanos,
    /// How far the waiter's finished sleeps have run ahead of the clock.
    pub(super) lead: Nanos,
}

impl When {
    pub(super) fn by(clock: &dyn Clock) -> Self {
        Self { time: clock.now_nanos(), lead: 0 }
    }
}

/// Where a waiter stands.
#[derive(Clone, Copy)]
pub(super) struct Seat {
    pub(super) line: Id,
    pub(super) node: Id,
}

/// Each claim has its own time, because each limiter has its own clock. A sleep that has finished
/// is believed, even if that clock has stood still.
#[derive(Default)]
pub(super) struct Ticket {
    pub(super) seat: Option<Seat>,
    pub(super) doubt: Doubt,
    /// Whether the limiter has counted it as delayed, and so must hear if it gives up.
    pub(super) is_counted: bool,
    /// Whether the timer had gone off at the last `advance`.
    pub(super) has_rung: bool,
    pub(super) waited: Nanos,
    reading: Nanos,
    by_the_clock: Nanos,
    /// What `waited` will be when the timer goes off, or 0 if none is set.
    alarm: Nanos,
}

impl Ticket {
    pub(super) fn start(clock: &dyn Clock) -> Self {
        Self { reading: clock.now_nanos(), ..Self::default() }
    }

    pub(super) fn when(&self) -> When {
        let lead = self.waited - self.by_the_clock;
        When { time: self.reading.saturating_add(lead), lead }
    }

    /// Brings the time up to date.
    pub(super) fn advance(&mut self, clock: &dyn Clock, timer: Timer) {
        if timer == Timer::Finished {
            self.waited = self.waited.max(self.alarm);
        }
        let previous = core::mem::replace(&mut self.reading, clock.now_nanos());
        self.by_the_clock = match self.reading.checked_sub(previous) {
            Some(passed) => self.by_the_clock.saturating_add(passed),
            // After a step back nobody can say what the clock has missed.
            None => self.waited,
        };
        self.waited = self.waited.max(self.by_the_clock);
        self.has_rung = self.alarm != 0 && self.alarm <= self.waited;
        if self.has_rung || timer != Timer::Running {
            self.alarm = 0;
        }
    }

    /// Whether the timer would go off too late for `sleep`. One that is early is kept, and on a
    /// clock that stands still so is one that is a little late: the time that it has run would be lost.
    fn needs_timer(&self, sleep: Nanos) -> bool {
        let slack = if self.by_the_clock == 0 { GRACE } else { NOISE };
        self.alarm == 0 || self.alarm - self.waited > sleep.saturating_add(slack)
    }
}

/// Whatever holds a ticket: a waiter for one claim, or each claim of a waiter for several.
pub(super) trait Holder {
    fn ticket(&mut self) -> &mut Ticket;
}

impl Holder for Ticket {
    fn ticket(&mut self) -> &mut Self {
        self
    }
}

/// Why a waiter cannot leave yet.
#[derive(Clone, Copy)]
pub(super) struct Delay {
    /// How long until it should look again.
    pub(super) sleep: Nanos,
    /// Its tokens are there, and only waiters who have not been polled yet are in its way.
    pub(super) is_blocked: bool,
}

/// The one timer step: how a waiter that cannot leave yet sleeps, unless its time is up.
pub(super) fn sleep(
    holders: &mut [impl Holder],
    delay: Delay,
    max_wait: Nanos,
) -> Result<Step, WaitError> {
    // If its turn came in time, the order in which timers go off must not cost it that turn.
    let deadline = max_wait.saturating_add(if delay.is_blocked { 2 * GRACE } else { 0 });
    let left = deadline.saturating_sub(waited(holders));
    if left == 0 {
        return Err(WaitError::TimedOut);
    }
    let sleep = if deadline == FOR_EVER { delay.sleep } else { delay.sleep.min(left) }.max(1);
    if sleep == FOR_EVER || !holders.iter_mut().any(|holder| holder.ticket().needs_timer(sleep)) {
        return Ok(Step::SleepOn);
    }
    for ticket in holders.iter_mut().map(Holder::ticket) {
        ticket.alarm = ticket.waited.saturating_add(sleep);
    }
    Ok(Step::Sleep(Duration::from_nanos(sleep)))
}

pub(super) fn waited(holders: &mut [impl Holder]) -> Nanos {
    holders.iter_mut().map(|holder| holder.ticket().waited).max().unwrap_or(0)
}
