//! Waking sleepers, and noticing those who do not answer.

use alloc::collections::VecDeque;
use core::task::Waker;
use core::time::Duration;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::thread::Thread;

/// How long a waiter that has been woken may keep those behind it waiting.
pub(super) const GRACE: Duration = Duration::from_millis(4);

/// What wakes a waiter. A waker is the user's code, and so is never cloned, run or dropped under
/// the lock (Q5).
#[derive(Clone)]
pub(crate) enum Bell {
    Task(Waker),
    Thread(Thread),
}

impl Bell {
    #[inline]
    pub(super) fn ring(self) {
        match self {
            // The panic hook has reported it, and it is not the fault of whoever rings.
            Self::Task(waker) => drop(catch_unwind(AssertUnwindSafe(|| waker.wake()))),
            Self::Thread(thread) => thread.unpark(),
        }
    }
}

/// The bells to ring once the lock is released.
pub(super) type Bells = VecDeque<Bell>;

/// A waiter between two polls. Times are readings of the limiter's clock.
pub(super) struct Sleeper {
    /// `None` once it has been woken, and before its first poll.
    pub(super) bell: Option<Bell>,
    /// When it should be polled next.
    pub(super) expected: u64,
    /// When it saw that its turn had come, and kept the turn while it waits for another key.
    holds_since: Option<u64>,
}

impl Sleeper {
    /// It is expected after `sleep`, or else only when woken.
    pub(super) fn new(bell: Option<Bell>, time: u64, sleep: Option<Duration>) -> Self {
        let expected = sleep.map_or(u64::MAX, |sleep| later(time, sleep));
        Self { bell, expected, holds_since: None }
    }

    /// One who stays on when due is absent only if it does not answer its bell.
    pub(super) fn holding(bell: Bell, time: u64) -> Self {
        Self { bell: Some(bell), expected: u64::MAX, holds_since: Some(time) }
    }

    /// Whether it has just seen that it is due. To tell it again at once would let two stacks, each
    /// at the front of a line that the other is in, wake each other without end.
    pub(super) fn knows_it_is_due(&self, time: u64) -> bool {
        self.holds_since.is_some_and(|since| Duration::from_nanos(time.abs_diff(since)) < GRACE)
    }

    #[inline]
    pub(super) fn wake(&mut self, time: u64, bells: &mut Bells) {
        self.expected = self.expected.min(time);
        bells.extend(self.bell.take());
    }
}

pub(super) fn later(time: u64, by: Duration) -> u64 {
    time.saturating_add(by.as_nanos().try_into().unwrap_or(u64::MAX))
}

/// A waiter's suspicion that those ahead of it are no longer polled (Q4).
#[derive(Default)]
pub(super) struct Doubt {
    since: Option<u64>,
    /// How many graces in a row have run out.
    pub(super) rounds: u32,
}

impl Doubt {
    pub(super) fn is_open(&self) -> bool {
        self.since.is_some()
    }

    /// Starts a grace unless one is running, and returns what is left of it.
    pub(super) fn raise(&mut self, time: u64) -> Duration {
        let since = *self.since.get_or_insert(time);
        GRACE.saturating_sub(Duration::from_nanos(time.abs_diff(since)))
    }

    /// Ends a grace that has run out. Whoever was expected by the time returned is absent.
    pub(super) fn expire(&mut self, time: u64) -> Option<u64> {
        let since =
            self.since.take_if(|since| Duration::from_nanos(time.abs_diff(*since)) >= GRACE)?;
        self.rounds = self.rounds.saturating_add(1);
        Some(since)
    }
}
