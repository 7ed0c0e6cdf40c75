//! Reservations, their limits, and the future that waits for one.

use std::cell::Cell;
use std::future::{pending, ready};
use std::pin::pin;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use stormgate::{Quota, WaitError, WaitLimits};

use crate::rig::*;

const INBOUND: Quota = Quota::per_second(20).with_burst(40);
const INBOUND_LIMITS: WaitLimits = WaitLimits::new(Duration::from_secs(30), 200);

#[test]
fn three_hundred_at_once_split_forty_two_hundred_and_sixty() {
    let (limiter, _) = rig(INBOUND);
    for message in 1..=300_u64 {
        let expected = if message <= 240 {
            Ok(ms(50 * message.saturating_sub(40)))
        } else {
            Err(WaitError::QueueFull)
        };
        assert_eq!(delay(&limiter, "k", 1, INBOUND_LIMITS), expected);
    }
    assert_eq!(counts(limiter.stats()), [40, 200, 0, 60, 0]);
    assert_eq!(delay(&limiter, "other", 1, INBOUND_LIMITS), Ok(Duration::ZERO));
}

#[test]
fn a_refused_wait_takes_nothing_and_names_its_limit() {
    let (limiter, _) = drained(Quota::per_second(1));
    let just_short = secs(1) - Duration::from_nanos(1);
    assert_eq!(delay(&limiter, "k", 1, WaitLimits::new(just_short, 9)), Err(WaitError::TimedOut));
    assert_eq!(delay(&limiter, "k", 1, WaitLimits::new(secs(1), 0)), Err(WaitError::QueueFull));
    assert_eq!(delay(&limiter, "k", 2, WIDE), Err(WaitError::Never));
    assert_eq!(delay(&limiter, "k", 1, WaitLimits::new(secs(1), 1)), Ok(secs(1)));
    assert_eq!(counts(limiter.stats()), [1, 1, 1, 1, 1]);
    assert!(WaitError::QueueFull.to_string().contains("max_waiters"));
    assert!(WaitError::TimedOut.to_string().contains("max_wait"));
}

#[test]
fn zero_limits_pass_only_what_need_not_wait() {
    let (limiter, _) = rig(Quota::per_second(1));
    let none = WaitLimits::new(Duration::ZERO, 0);
    assert_eq!(
        [1, 1, 0].map(|n| delay(&limiter, "k", n, none)),
        [Ok(ms(0)), Err(WaitError::QueueFull), Ok(ms(0))]
    );
    assert_eq!(counts(limiter.stats()), [2, 0, 0, 1, 0]);
}

#[test]
fn rate_zero_serves_its_budget_and_then_never() {
    let (limiter, _) = rig(Quota::per_second(0).with_burst(3));
    assert_eq!(
        [2, 2, 1].map(|n| delay(&limiter, "k", n, WIDE)),
        [Ok(ms(0)), Err(WaitError::Never), Ok(ms(0))]
    );
}

#[test]
fn the_queue_is_counted_in_requests_of_this_size() {
    let (limiter, _) = drained(Quota::per_second(10));
    assert!(limiter.reserve("k", 7, WIDE).is_ok());
    let three = WaitLimits::new(Duration::MAX, 3);
    assert_eq!(
        [3, 4].map(|n| delay(&limiter, "k", n, three)),
        [Err(WaitError::QueueFull), Ok(ms(1100))]
    );
}

#[test]
fn a_queue_stops_short_of_the_wrap() {
    let (limiter, _) = drained(Quota::per_second(u32::MAX));
    assert_eq!(
        [u32::MAX; 3].map(|n| delay(&limiter, "k", n, WIDE)),
        [1, 2, 3].map(|turn| Ok(secs(turn)))
    );
    let room = ((1 << 34) - (1 << 20) - 3 * u64::from(u32::MAX)) as u32;
    assert_eq!(delay(&limiter, "k", room + 1, WIDE), Err(WaitError::QueueFull));
    assert!(limiter.reserve("k", room, WIDE).is_ok());
    assert!(!limiter.try_take("k") && limiter.try_take_n("k", 0));
}

#[test]
fn dropping_a_reservation_keeps_its_tokens_spent() {
    let (limiter, _) = drained(Quota::per_second(1));
    assert_eq!([1, 1].map(|n| delay(&limiter, "k", n, WIDE)), [Ok(secs(1)), Ok(secs(2))]);
}

#[test]
fn cancels_from_the_back_empty_the_queue() {
    let (limiter, _) = rig(Quota::per_second(2));
    let queue = [1, 2, 1].map(|n| limiter.reserve("k", n, WIDE).unwrap());
    queue.into_iter().rev().for_each(|reservation| reservation.cancel());
    assert_eq!(limiter.available("k"), 2);
}

#[test]
fn a_retune_prices_only_new_waiters() {
    let (limiter, _) = drained(Quota::per_second(1));
    let first = limiter.reserve("k", 1, WIDE).unwrap();
    limiter.set_quota(Quota::per_minute(1));
    assert_eq!((first.delay(), delay(&limiter, "k", 1, WIDE)), (secs(1), Ok(secs(120))));
}

#[test]
fn g6_concurrent_waiters_are_all_accounted_for() {
    for (callers, quota, waiters, expected) in [
        (20, Quota::per_second(1), 5, [1, 5, 0, 14, 0]),
        (100, Quota::per_second(2), 200, [2, 60, 0, 0, 38]),
    ] {
        let (limiter, _) = rig(quota);
        let served = on_threads(callers, |_| {
            limiter.reserve("k", 1, WaitLimits::new(secs(30), waiters)).is_ok()
        });
        assert_eq!(counts(limiter.stats()), expected);
        assert_eq!(
            served.iter().filter(|served| **served).count() as u64,
            expected[0] + expected[1]
        );
    }
}

fn poll<F: Future>(future: std::pin::Pin<&mut F>) -> Poll<F::Output> {
    future.poll(&mut Context::from_waker(Waker::noop()))
}

#[test]
fn the_future_sleeps_once_for_its_delay_and_only_if_it_must() {
    let (limiter, _) = rig(Quota::per_second(4).with_burst(1));
    let slept = Cell::new(None);
    let sleep = |delay| ready(slept.replace(Some(delay)));
    assert_eq!(
        (poll(pin!(limiter.take_with("k", 1, WIDE, sleep))), slept.get()),
        (Poll::Ready(Ok(ms(0))), None)
    );
    let mut second = pin!(limiter.take_with("k", 1, WIDE, sleep));
    assert_eq!((poll(second.as_mut()), slept.get()), (Poll::Ready(Ok(ms(250))), Some(ms(250))));
    assert_eq!(poll(second), Poll::Pending);
    assert_eq!(
        poll(pin!(limiter.take_with("k", 2, WIDE, sleep))),
        Poll::Ready(Err(WaitError::Never))
    );
    assert_eq!(quote(&limiter, "k"), Some(ms(500)));
}

#[test]
fn the_future_queues_when_polled_and_cancels_when_dropped() {
    let (limiter, _) = drained(Quota::per_second(1));
    let mut waiter = Box::pin(limiter.take_with("k", 1, WIDE, |_| pending::<()>()));
    assert_eq!(quote(&limiter, "k"), Some(secs(1)));
    assert_eq!([poll(waiter.as_mut()), poll(waiter.as_mut())], [Poll::Pending; 2]);
    assert_eq!(quote(&limiter, "k"), Some(secs(2)));
    drop(waiter);
    assert_eq!(quote(&limiter, "k"), Some(secs(1)));
}
