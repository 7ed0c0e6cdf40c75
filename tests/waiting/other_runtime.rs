//! `take_on` on smol's reactor, in real time and with no tokio runtime.

use std::future::poll_fn;
use std::rc::Rc;
use std::task::Poll;
use std::thread;
use std::time::{Duration, Instant};

use async_io::{Timer, block_on};
use stormgate::StdClock;

use crate::rig::*;

/// Its future is not `Send`.
async fn sleep(length: Duration) {
    let local = Rc::new(());
    Timer::after(length).await;
    drop(local);
}

#[test]
fn one_task_drives_a_line_in_order_and_never_early() {
    let (start, mut served) = (Instant::now(), Vec::new());
    let limiter = on(StdClock::default(), "50/s burst 1");
    let mut waits = [(); 5].map(|()| Some(Box::pin(limiter.take_on("k", 1, WIDE, sleep))));
    block_on(poll_fn(|context| {
        for (index, slot) in waits.iter_mut().enumerate() {
            if let Some(Poll::Ready(outcome)) =
                slot.as_mut().map(|wait| wait.as_mut().poll(context))
            {
                assert!(outcome.is_ok() && start.elapsed() >= ms(20 * served.len() as u64));
                served.push(index);
                *slot = None;
            }
        }
        if served.len() == waits.len() { Poll::Ready(()) } else { Poll::Pending }
    }));
    assert_eq!(served, [0, 1, 2, 3, 4]);
}

#[test]
fn a_cancel_wakes_a_waiter_on_another_thread() {
    let limiter = drained_on(StdClock::default(), "10/s burst 600");
    let a_minutes_worth = parked(limiter.take_on("k", 600, WIDE, sleep));
    let waited = thread::scope(|scope| {
        let behind = scope.spawn(|| block_on(limiter.take_on("k", 1, WIDE, sleep)));
        while limiter.counts().delayed < 2 {
            thread::yield_now();
        }
        thread::sleep(ms(20));
        drop(a_minutes_worth);
        behind.join().unwrap()
    });
    assert!(waited.unwrap() < ms(50_000));
}
