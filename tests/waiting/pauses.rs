//! A server's "retry after", among live waiters.

use stormgate::{WaitError, WaitLimits};
use tokio::time::sleep;

use crate::rig::*;

#[tokio::test(start_paused = true)]
async fn a_pause_holds_live_waiters_and_ends_with_an_empty_bucket() {
    for length in [1200, 30_000] {
        let limiter = drained("1/s burst 5");
        let mut tasks = line(&limiter, 3, WIDE).await;
        until(&limiter, 500).await;
        assert!(limiter.pause("k", ms(length)) && limiter.pause("k", ms(1000)));
        tasks.push(join(&limiter, 1, WIDE).await);
        assert_eq!(limiter.take("other", 5, WIDE).await, Ok(ms(0)));
        assert_served(&ends(tasks).await, &[1500, 2500, 3500, 4500].map(|time| time + length));
    }
}

#[tokio::test(start_paused = true)]
async fn waiters_who_give_up_do_not_shorten_a_pause() {
    let limiter = drained("1/s");
    let tasks = line(&limiter, 5, WIDE).await;
    assert!(limiter.pause("k", ms(3000)));
    for task in tasks {
        give_up(task).await;
    }
    assert_served(&ends(line(&limiter, 1, WIDE).await).await, &[4000]);
}

#[tokio::test(start_paused = true)]
async fn a_pause_past_max_wait_times_a_waiter_out() {
    let limiter = drained("1/s");
    let tasks = line(&limiter, 1, WaitLimits::new(ms(5000), 9)).await;
    assert!(limiter.pause("k", ms(30_000)));
    assert_eq!(ends(tasks).await, [Err((WaitError::TimedOut, 5000))]);
}

#[tokio::test(start_paused = true)]
async fn an_earlier_fixed_appointment_stands_and_a_later_one_waits() {
    let limiter = drained("1/s");
    let own = limiter.clone();
    let earlier = start(&limiter, async move { own.take_with("k", 1, WIDE, sleep).await }).await;
    assert!(limiter.pause("k", ms(30_000)));
    assert_eq!(limiter.reserve("k", 1, WIDE).unwrap().delay(), ms(31_000));
    assert_served(&ends([earlier]).await, &[1000]);
}

#[tokio::test(start_paused = true)]
async fn a_retune_stretches_or_shortens_a_pause() {
    for (text, time) in [("5/s", 60_200), ("20/s", 15_050)] {
        let limiter = full("10/s");
        assert!(limiter.pause("k", ms(30_000)));
        let tasks = line(&limiter, 1, WIDE).await;
        limiter.set_quota(quota(text));
        assert_served(&ends(tasks).await, &[time]);
    }
}
