//! Waiting in a table that is over its capacity.

use std::future::{pending, poll_fn};
use std::pin::pin;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::task::Poll;

use stormgate::{Clock, Limiter, ManualClock, PlanLimiter, TokioClock, WaitError, take_all};

use crate::rig::*;

/// Gains a microsecond at each reading, as a real clock never stands still.
#[derive(Default)]
struct Running(AtomicU64);

impl Clock for Running {
    fn now_nanos(&self) -> u64 {
        self.0.fetch_add(1000, Relaxed)
    }
}

#[test]
fn a_new_key_that_inherits_an_empty_bucket_waits_for_its_token() {
    let plans = PlanLimiter::builder().capacity(1).clock(Running::default());
    let plans = plans.hasher(FixedHasher::new()).build().unwrap();
    (0..100).for_each(|key| _ = plans.with_quota(quota("1/min burst 4")).try_take_n(key, 4));

    let mut wait =
        parked(plans.with_quota(quota("10/min")).take_on("k", 1, WIDE, |_| pending::<()>()));
    plans.clock().0.fetch_add(5_900_000_000, Relaxed);
    assert!(poll(wait.as_mut()).is_pending());
    plans.clock().0.fetch_add(200_000_000, Relaxed);
    assert!(matches!(poll(wait.as_mut()), Poll::Ready(Ok(_))));
}

#[test]
fn a_new_key_is_refused_when_every_slot_has_a_backlog() {
    let limiter = Limiter::builder(quota("1/min burst 10")).capacity(1).clock(ManualClock::new());
    let limiter = limiter.hasher(FixedHasher::new()).build().unwrap();
    (0..45).for_each(|key| assert!(limiter.try_take(key)));
    (0..90).for_each(|key| _ = limiter.reserve(key / 2, 10, WIDE));

    let mut wait = Box::pin(limiter.take_on("k", 1, WIDE, |_| pending::<()>()));
    assert_eq!(poll(wait.as_mut()), Poll::Ready(Err(WaitError::QueueFull)));
}

#[test]
fn a_slow_plans_served_waiters_do_not_lock_a_quick_plan_out() {
    let plans = PlanLimiter::builder().capacity(1).clock(ManualClock::new());
    let plans = plans.hasher(FixedHasher::new()).build().unwrap();
    let slow = plans.with_quota(quota("86400/day"));
    let waits = Vec::from_iter((0..44).map(|key| {
        assert!(slow.try_take_n(key, 86_400));
        parked(slow.take_on(key, 1, WIDE, |_| pending::<()>()))
    }));
    plans.clock().advance(ms(1000));
    waits.into_iter().for_each(|mut wait| assert!(poll(wait.as_mut()).is_ready()));

    assert!(plans.with_quota(quota("10/s")).try_take_n("k", 10));
}

#[tokio::test(start_paused = true)]
async fn a_stack_whose_key_can_have_no_slot_sleeps_until_one_is_due() {
    let crowded = Limiter::builder(quota("1/min burst 10")).capacity(1).clock(TokioClock::new());
    let (crowded, idle) = (crowded.hasher(FixedHasher::new()).build().unwrap(), full("1/s"));
    (0..45).for_each(|key| assert!(crowded.try_take(key)));
    (0..90).for_each(|key| _ = crowded.reserve(key / 2, 10, WIDE));

    let mut wait = pin!(take_all([crowded.wait_claim("k", 1), idle.wait_claim("k", 1)], WIDE));
    let mut polls = 0;
    let counted = poll_fn(|context| {
        polls += 1;
        wait.as_mut().poll(context)
    });
    assert!(tokio::time::timeout(ms(10_000), counted).await.is_err());
    assert!(polls <= 2, "{polls} polls");
}
