//! Waiting for a recipient's limit and an account's together.

use stormgate::{ManualClock, Quota, WaitError, WaitLimits, take_all};
use tokio::task::JoinHandle;

use crate::rig::*;

/// The account's one key is "k".
async fn send(
    recipients: &Shared,
    to: u32,
    account: &Shared,
    limits: WaitLimits,
) -> JoinHandle<End> {
    let (first, second) = (recipients.clone(), account.clone());
    let wait =
        async move { take_all([first.wait_claim(to, 1), second.wait_claim("k", 1)], limits).await };
    start(account, wait).await
}

#[tokio::test(start_paused = true)]
async fn the_first_limit_holds_when_the_second_releases_a_bunch() {
    let (recipients, account) = (full("1/s"), full("100/s"));
    assert!(account.pause("k", ms(5000)));
    let mut tasks = Vec::new();
    for _ in 0..4 {
        tasks.push(send(&recipients, 7, &account, WIDE).await);
    }
    assert_served(&ends(tasks).await, &[5010, 6010, 7010, 8010]);
}

#[tokio::test(start_paused = true)]
async fn a_waiter_held_up_by_one_key_holds_up_no_other() {
    let (recipients, account) = (full("1/min"), full("10/s burst 1"));
    let mut tasks = Vec::new();
    for to in [1, 1, 1, 2, 3] {
        tasks.push(send(&recipients, to, &account, WIDE).await);
    }
    assert_served(&ends(tasks).await, &[0, 60_000, 120_000, 100, 200]);
}

#[tokio::test(start_paused = true)]
async fn giving_up_a_stack_costs_nothing() {
    let (recipients, account) = (full("1/min"), drained("1/s"));
    let quitter = send(&recipients, 1, &account, WIDE).await;
    let tasks =
        [send(&recipients, 1, &account, WIDE).await, send(&recipients, 2, &account, WIDE).await];
    until(&account, 500).await;
    give_up(quitter).await;
    let mut ends = ends(tasks).await;
    ends.sort_by_key(|end| end.ok());
    assert_served(&ends, &[1000, 2000]);
    for counts in [recipients.counts(), account.counts()] {
        assert_eq!((counts.delayed, counts.abandoned), (3, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_refused_stack_takes_nothing_and_names_its_limit() {
    let (recipients, account) = (full("5/s"), drained("1/s"));
    let both =
        |n, limits| take_all([recipients.wait_claim(1, 1), account.wait_claim("k", n)], limits);
    assert_eq!(both(2, WIDE).await, Err(WaitError::Never));
    assert_eq!(both(1, WaitLimits::new(ms(999), 9)).await, Err(WaitError::TimedOut));
    assert_eq!(both(1, WaitLimits::new(ms(9999), 0)).await, Err(WaitError::QueueFull));
    let counts = account.counts();
    assert_eq!([counts.denied, counts.timed_out, counts.queue_full], [1, 1, 1]);
    assert_eq!((recipients.available(1), recipients.counts()), (5, Default::default()));
}

#[tokio::test(start_paused = true)]
async fn the_clocks_of_a_stack_may_differ_in_type_and_origin() {
    let earlier = drained("1/s");
    tokio::time::sleep(ms(400)).await;
    let (later, still) = (drained("2/s"), on(ManualClock::new(), "5/s"));
    let claims =
        vec![earlier.wait_claim("k", 1), later.wait_claim("k", 1), still.wait_claim("k", 2)];
    assert_eq!(take_all(claims, WIDE).await, Ok(ms(600)));
    assert_eq!([earlier.available("k"), later.available("k"), still.available("k")], [0, 0, 3]);
}

#[tokio::test(start_paused = true)]
async fn a_retune_of_either_limit_reaches_a_stack() {
    let (recipients, account) = (full("1/min"), drained("1/min"));
    let tasks =
        [send(&recipients, 1, &account, WIDE).await, send(&recipients, 1, &account, WIDE).await];
    account.set_quota(quota("1/s"));
    until(&account, 5000).await;
    recipients.set_quota(Quota::unlimited());
    assert_served(&ends(tasks).await, &[1000, 5000]);
}

#[tokio::test(start_paused = true)]
async fn claims_on_one_key_add_up_and_no_claims_pass() {
    let limiter = drained("4/s");
    let twice = |n| take_all([limiter.wait_claim("k", n), limiter.wait_claim("k", n)], WIDE);
    assert_eq!((twice(3).await, twice(2).await), (Err(WaitError::Never), Ok(ms(1000))));
    assert_eq!(take_all([], WIDE).await, Ok(ms(0)));
}
