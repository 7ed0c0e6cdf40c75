//! Clocks that restart, read wildly or alternate between origins.

use std::cell::Cell;
use std::time::Duration;

use stormgate::{Limiter, ManualClock, Quota};

use super::{DAY, RESENDS};
use crate::rig::*;

const SECOND: u64 = 1_000_000_000;

fn drained_at(quota: Quota, time: Duration) -> (TestLimiter, ManualClock) {
    let (limiter, clock) = rig(quota);
    clock.set(time);
    assert!(limiter.try_take_n("k", quota.burst()));
    (limiter, clock)
}

/// The tokens that a greedy key gets, when it looks every `gap` seconds.
fn harvest(limiter: &TestLimiter, clock: &ManualClock, gap: u64, looks: usize) -> usize {
    let look = |_| {
        clock.advance(secs(gap));
        passes(limiter, "k", 25)
    };
    (0..looks).map(look).sum()
}

#[test]
fn a_restarted_clock_gives_no_token_and_refill_goes_on() {
    let (limiter, clock) = drained_at(RESENDS, secs(7 * DAY));
    clock.set(Duration::ZERO);
    assert!(!limiter.try_take("k"));
    let take = |_: &u32| {
        clock.advance(secs(60));
        limiter.try_take("k")
    };
    assert_eq!((0..1440).filter(take).count(), 1440);
}

#[test]
fn refill_keeps_its_rate_after_any_step_back_of_a_minute_or_more() {
    // The new readings pass the old ones within the hour for the shorter steps.
    for step in [60, 61, 90, 600, 3000, 7 * DAY] {
        for gap in [1, 6, 30] {
            let (limiter, clock) = drained_at(RESENDS, secs(7 * DAY));
            clock.set(secs(7 * DAY - step));
            assert_eq!(limiter.decide("k", 1).retry_after(), Some(secs(6)), "{step} s back");
            let got = harvest(&limiter, &clock, gap, (3600 / gap) as usize);
            assert!((599..=600).contains(&got), "{got} tokens after {step} s back, every {gap} s");
        }
    }
}

#[test]
fn a_step_back_of_under_a_minute_pauses_refill() {
    let (limiter, clock) = drained_at(RESENDS, secs(DAY));
    clock.set(secs(DAY - 59));
    assert_eq!(quote(&limiter, "k"), Some(secs(65)));
    assert_eq!(harvest(&limiter, &clock, 1, 64), 0);
    assert_eq!(harvest(&limiter, &clock, 1, 1), 1);
}

#[test]
fn a_restart_keeps_tokens_fractions_and_queues() {
    let (limiter, clock) = drained_at(RESENDS, secs(DAY));
    assert!(limiter.try_take_n("half", 10));
    assert_eq!(delay(&limiter, "k", 2, WIDE), Ok(secs(12)));
    clock.advance(secs(3));
    assert_eq!(limiter.available("half"), 10);
    clock.set(Duration::ZERO);
    assert_eq!(delay(&limiter, "k", 1, WIDE), Ok(secs(15)));
    clock.advance(secs(3));
    assert_eq!((limiter.available("half"), limiter.available("stranger")), (11, 20));
}

#[test]
fn a_retune_may_be_the_first_to_see_a_restart() {
    let (limiter, clock) = drained_at(RESENDS, secs(DAY));
    clock.set(Duration::ZERO);
    limiter.set_quota(Quota::per_second(1).with_burst(20));
    assert_eq!(harvest(&limiter, &clock, 5, 100), 500);
}

#[test]
fn a_clock_may_restart_again_and_again() {
    // Each life is shorter than the last, as long, or longer.
    for lives in [[50, 40, 30, 20], [30; 4], [20, 30, 40, 50]] {
        let (limiter, clock) = drained_at(RESENDS, secs(DAY));
        for looks in lives.repeat(10) {
            clock.set(Duration::ZERO);
            assert!(!limiter.try_take("k"));
            assert_eq!(harvest(&limiter, &clock, 6, looks), looks, "lives of {lives:?}");
        }
    }
}

#[test]
fn a_wild_reading_far_ahead_freezes_nothing() {
    for wild in [secs(DAY + 120), secs(400 * DAY), Duration::MAX] {
        let (limiter, clock) = drained_at(RESENDS, secs(DAY));
        for round in 0..5 {
            clock.set(wild);
            assert!(passes(&limiter, "k", 25) <= 20);
            clock.set(secs(DAY + round * 6));
            assert!(passes(&limiter, "k", 25) <= 1);
            assert_eq!(harvest(&limiter, &clock, 6, 1), 1, "{wild:?}, round {round}");
        }
        assert!((599..=600).contains(&harvest(&limiter, &clock, 6, 600)), "{wild:?}");
    }
}

#[test]
fn one_stale_reading_is_no_restart() {
    let (now, stale) = (Cell::new(DAY * SECOND), Cell::new(None));
    let clock = Scripted(|| stale.take().unwrap_or(now.get()));
    let limiter = Limiter::builder(RESENDS).clock(clock).hasher(FixedHasher::default());
    let limiter = limiter.build().unwrap();
    assert!(limiter.try_take_n("k", 20));
    for _ in 0..10 {
        // As if this thread had read the clock an hour ago, and been stopped since.
        stale.set(Some(now.get() - 3600 * SECOND));
        assert!(!limiter.try_take("k"));
        now.set(now.get() + 6 * SECOND);
        assert!(limiter.try_take("k") && !limiter.try_take("k"));
    }
}

/// The tokens that a drained key gets in an hour, on a clock that goes round `origins`. It moves to
/// the next after `stay` calls, or at each reading if that is 0.
fn hour_among(origins: &[u64], stay: usize) -> usize {
    let (true_time, turn) = (Cell::new(0), Cell::new(0));
    let clock = Scripted(|| {
        let origin = origins[turn.replace(turn.get() + usize::from(stay == 0)) % origins.len()];
        origin * SECOND + true_time.get()
    });
    let limiter = Limiter::builder(RESENDS).clock(clock).hasher(FixedHasher::default());
    let limiter = limiter.build().unwrap();
    // The first sight of a higher origin looks like idle time, so the key is drained after it.
    let take = |call: &usize| {
        true_time.set(true_time.get() + SECOND / 2);
        turn.set(call.checked_div(stay).unwrap_or(turn.get()));
        limiter.try_take("k")
    };
    (0..600).filter(take).for_each(drop);
    (600..600 + 7200).filter(take).count()
}

#[test]
fn a_clock_that_alternates_between_origins_refills_at_the_true_rate() {
    let far = 400 * DAY;
    let rounds: [&[u64]; 7] = [
        &[0, 90],
        &[0, DAY],
        &[far, 0],
        &[0, DAY, far],
        &[far, DAY, 0],
        &[0, far, DAY, far],
        &[0, 3600, 2 * 3600, 3 * 3600],
    ];
    for origins in rounds {
        for stay in [0, 1, 2, 10, 50] {
            let got = hour_among(origins, stay);
            assert!((590..=610).contains(&got), "{got} of 600 on {origins:?}, {stay} calls each");
        }
    }
}
