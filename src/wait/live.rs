//! A borrowed wait in the live queue, which joins at its first poll.

use core::pin::Pin;
use core::task::{Context, Poll};
use core::time::Duration;

use super::limits::{WaitError, WaitLimits};
use super::sleeping::poll_wait;
use crate::clock::Clock;
use crate::limiter::Limiter;
use crate::queue::{Queue, Single, Site};
use crate::raw::{Engine, KeyHash};

/// Its function pointers stand in for bounds that the released `Take` does not have.
pub(super) struct Live<'a, C, F, M> {
    request: Option<(KeyHash, u32, WaitLimits)>,
    waiting: GiveUpOnDrop<'a, C>,
    make_sleep: M,
    call: fn(&mut M, Duration) -> F,
}

struct GiveUpOnDrop<'a, C> {
    engine: &'a Engine,
    queue: &'a Queue,
    clock: &'a C,
    as_clock: fn(&C) -> &dyn Clock,
    wait: Option<Single>,
}

impl<'a, C> GiveUpOnDrop<'a, C> {
    fn site(&self) -> Site<'a> {
        Site { engine: self.engine, clock: (self.as_clock)(self.clock), queue: self.queue }
    }
}

impl<C> Drop for GiveUpOnDrop<'_, C> {
    fn drop(&mut self) {
        if let Some(mut wait) = self.wait.take() {
            wait.give_up(self.site());
        }
    }
}

impl<'a, C: Clock, F: Future, M> Live<'a, C, F, M> {
    pub(super) fn new<S>(
        limiter: &'a Limiter<C, S>,
        key: KeyHash,
        n: u32,
        limits: WaitLimits,
        make_sleep: M,
    ) -> Self
    where
        M: FnMut(Duration) -> F,
    {
        let Limiter { engine, queue, clock, .. } = limiter;
        Self {
            request: Some((key, n, limits)),
            waiting: GiveUpOnDrop { engine, queue, clock, as_clock: |clock| clock, wait: None },
            make_sleep,
            call: |make_sleep, length| make_sleep(length),
        }
    }

    pub(super) fn poll(
        &mut self,
        sleep: Pin<&mut Option<F>>,
        context: &mut Context<'_>,
    ) -> Poll<Result<Duration, WaitError>> {
        let site = self.waiting.site();
        if let Some((key, n, limits)) = self.request.take() {
            self.waiting.wait =
                Single::join(site, key, n, limits.patience()).map_err(WaitError::new)?;
            if self.waiting.wait.is_none() {
                return Poll::Ready(Ok(Duration::ZERO));
            }
        }
        let Some(wait) = &mut self.waiting.wait else { return Poll::Pending };
        let make_sleep = |length| (self.call)(&mut self.make_sleep, length);
        poll_wait(|bell, timer| wait.step(site, bell, timer), sleep, make_sleep, context)
    }
}
