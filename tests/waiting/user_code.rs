//! Wakers, sleeps and clocks that panic, or that call the limiter themselves.

use std::cell::Cell;
use std::future::{Pending, pending};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::pin;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::task::{Context, Poll, Wake, Waker};
use std::thread;
use std::time::Duration;

use stormgate::{Clock, ManualClock, take_all_blocking};

use crate::rig::*;

struct OnWake<F>(F);

impl<F: Fn()> Wake for OnWake<F> {
    fn wake(self: Arc<Self>) {
        self.0();
    }
}

/// Polls a future once with a waker that runs `on_wake`.
fn parked_with<F: Future>(future: F, on_wake: impl Fn() + Send + Sync + 'static) -> impl Sized {
    let (mut future, waker) = (Box::pin(future), Waker::from(Arc::new(OnWake(on_wake))));
    assert!(future.as_mut().poll(&mut Context::from_waker(&waker)).is_pending());
    future
}

fn never(_: Duration) -> Pending<()> {
    pending()
}

fn panics<T>(work: impl FnOnce() -> T) -> bool {
    catch_unwind(AssertUnwindSafe(work)).is_err()
}

fn without_deadlock(work: impl FnOnce() + Send + 'static) {
    let (done, ended) = mpsc::channel();
    thread::spawn(move || {
        work();
        done.send(())
    });
    ended.recv_timeout(Duration::from_secs(30)).expect("it panicked, or met the lock");
}

#[tokio::test(start_paused = true)]
async fn a_waker_that_panics_keeps_nobody_else_asleep() {
    let limiter = drained("1/min");
    let _faulty = parked_with(limiter.take("k", 1, WIDE), || panic!("in a waker"));
    let tasks = line(&limiter, 2, WIDE).await;
    limiter.set_quota(quota("1/s"));
    assert_served(&ends(tasks).await, &[2000, 3000]);
}

#[tokio::test(start_paused = true)]
async fn a_sleep_that_panics_gives_up_its_turn() {
    let limiter = drained("1/s");
    let when_made = |_| -> Pending<()> { panic!("in making a sleep") };
    assert!(panics(|| parked(limiter.take_on("k", 1, WIDE, when_made))));
    assert!(panics(|| parked(limiter.take_on("k", 1, WIDE, |_| async { panic!("in a sleep") }))));
    assert_served(&ends(line(&limiter, 1, WIDE).await).await, &[1000]);
    assert_eq!(limiter.counts().abandoned, 2);
}

#[test]
fn outside_a_runtime_only_a_take_that_must_sleep_panics() {
    let limiter = on(ManualClock::new(), "1/s");
    assert_eq!(poll(pin!(limiter.take("k", 1, WIDE))), Poll::Ready(Ok(ms(0))));
    let owned = limiter.take_owned("k", 1, WIDE).unwrap();
    assert!(panics(|| parked(limiter.take("k", 1, WIDE))) && panics(|| parked(owned)));
    assert_eq!(limiter.peek("k", 1).retry_after(), Some(ms(1000)));
}

#[test]
fn wakers_and_sleeps_run_outside_the_lock() {
    without_deadlock(|| {
        let (limiter, calls) = (drained_on(ManualClock::new(), "1/s"), Arc::new(AtomicU32::new(0)));
        let (inner, counter) = (limiter.clone(), calls.clone());
        // `stats` takes the lock, to size the queue.
        let lock = move || _ = (inner.stats(), counter.fetch_add(1, Relaxed));
        let first = parked(limiter.take_on("k", 1, WIDE, never));
        let sleep = |length| (lock(), never(length)).1;
        let _second = parked_with(limiter.take_on("k", 1, WIDE, sleep), lock.clone());
        drop(first);
        assert_eq!(calls.load(Relaxed), 2);
    });
}

thread_local!(static AT_NEXT_READING: Cell<Option<Box<dyn FnMut()>>> = const { Cell::new(None) });

/// Stands at 0, and runs this thread's hook at each reading but the hook's own.
struct Hooked;

impl Clock for Hooked {
    fn now_nanos(&self) -> u64 {
        if let Some(mut hook) = AT_NEXT_READING.take() {
            hook();
            AT_NEXT_READING.set(Some(hook));
        }
        0
    }
}

#[test]
fn g3_calls_that_need_not_sleep_go_on_while_the_lock_is_held() {
    without_deadlock(|| {
        let limiter = drained_on(Hooked, "1000/s");
        let inner = limiter.clone();
        // The queue reads the clock under its lock.
        AT_NEXT_READING.set(Some(Box::new(move || {
            assert!(!inner.try_take("k") && inner.decide("other", 1).is_allowed());
            inner.reserve("k", 1, WIDE).unwrap().cancel();
            assert_eq!(inner.take_blocking("other", 1, WIDE), Ok(ms(0)));
            assert_eq!(take_all_blocking([inner.wait_claim("other", 1)], WIDE), Ok(ms(0)));
        })));
        drop(parked(limiter.take_on("k", 1, WIDE, never)));
        drop(AT_NEXT_READING.take());
        assert!(limiter.available("other") < 1000);
    });
}

#[test]
fn a_clock_that_panics_at_any_reading_leaves_no_line_stuck() {
    for fatal in 0..20 {
        let limiter = drained_on(Hooked, "1000/s burst 1");
        let mut readings = 0..;
        AT_NEXT_READING.set(Some(Box::new(move || assert_ne!(readings.next(), Some(fatal)))));
        let has_panicked = panics(|| limiter.take_blocking("k", 1, WIDE));
        drop(AT_NEXT_READING.take());
        assert!(has_panicked || fatal > 0);
        let only = stormgate::WaitLimits::new(ms(100), 1);
        assert!(limiter.take_blocking("k", 1, only).is_ok(), "at reading {fatal}");
    }
}

#[test]
fn a_clock_that_panics_at_any_reading_leaves_no_line_behind() {
    let limiter = drained_on(Hooked, "1/h");
    drop(parked(limiter.take_on("k", 1, WIDE, never)));
    let bytes = limiter.stats().bytes;
    for key in 0..80 {
        assert!(limiter.try_take(key));
        let mut readings = 0..;
        AT_NEXT_READING.set(Some(Box::new(move || assert_ne!(readings.next(), Some(key % 8)))));
        let mut wait = pin!(limiter.take_on(key, 1, WIDE, never));
        panics(|| poll(wait.as_mut()));
        drop(AT_NEXT_READING.take());
    }
    assert_eq!(limiter.stats().bytes, bytes);
}
