//! The two ways to sleep between a live wait's steps: on a future, or on the thread.

use core::pin::Pin;
use core::task::{Context, Poll};
use core::time::Duration;
use std::thread;
use std::time::Instant;

use super::limits::WaitError;
use crate::clock::Clock;
use crate::limiter::Limiter;
use crate::queue::{Bell, Site, Step, Timer};

impl<C: Clock, S> Limiter<C, S> {
    pub(super) fn site(&self) -> Site<'_> {
        Site { engine: &self.engine, clock: &self.clock, queue: &self.queue }
    }
}

pub(super) fn poll_wait<F: Future>(
    mut step: impl FnMut(&Bell, Timer) -> Step,
    mut sleep: Pin<&mut Option<F>>,
    mut make_sleep: impl FnMut(Duration) -> F,
    context: &mut Context<'_>,
) -> Poll<Result<Duration, WaitError>> {
    let bell = Bell::Task(context.waker().clone());
    let mut timer = poll_timer(sleep.as_mut(), context);
    loop {
        match step(&bell, timer) {
            Step::End(outcome) => {
                sleep.set(None);
                return Poll::Ready(outcome.map_err(WaitError::new));
            }
            Step::SleepOn => return Poll::Pending,
            Step::Sleep(length) => {
                // If making the new sleep panics, the old one must not pass for it.
                sleep.set(None);
                sleep.set(Some(make_sleep(length)));
                timer = poll_timer(sleep.as_mut(), context);
                if timer == Timer::Running {
                    return Poll::Pending;
                }
            }
        }
    }
}

fn poll_timer<F: Future>(mut sleep: Pin<&mut Option<F>>, context: &mut Context<'_>) -> Timer {
    let Some(running) = sleep.as_mut().as_pin_mut() else { return Timer::Unset };
    if running.poll(context).is_pending() {
        return Timer::Running;
    }
    sleep.set(None);
    Timer::Finished
}

#[inline]
pub(super) fn block(step: &mut dyn FnMut(&Bell, Timer) -> Step) -> Result<Duration, WaitError> {
    let bell = Bell::Thread(thread::current());
    let (mut timer, mut alarm) = (Timer::Unset, None);
    loop {
        match step(&bell, timer) {
            Step::End(outcome) => return outcome.map_err(WaitError::new),
            Step::Sleep(length) => alarm = Some((Instant::now(), length)),
            Step::SleepOn => {}
        }
        let left = |(since, length): (Instant, Duration)| length.saturating_sub(since.elapsed());
        alarm.map(left).map_or_else(thread::park, thread::park_timeout);
        timer = match alarm.take_if(|alarm| left(*alarm).is_zero()) {
            Some(_) => Timer::Finished,
            None if alarm.is_some() => Timer::Running,
            None => Timer::Unset,
        };
    }
}
