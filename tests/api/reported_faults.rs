//! Faults that other limiters have had, restated in this API.

use std::time::Duration;

use stormgate::{Quota, WaitError, WaitLimits, try_take_all};

use crate::rig::*;

#[test]
fn an_idle_bucket_does_not_overfill() {
    let (limiter, clock) = drained(Quota::per_second(5));
    clock.set(secs(2));
    assert_eq!(passes(&limiter, "k", 6), 5);
}

#[test]
fn never_is_not_reported_as_later() {
    let (limiter, _) = rig(Quota::per_second(10));
    assert_eq!(limiter.decide("k", 11).retry_after(), None);
    assert_eq!(delay(&limiter, "k", 11, WIDE), Err(WaitError::Never));
    assert_eq!(limiter.available("k"), 10);
}

#[test]
fn a_step_back_causes_no_false_refusal() {
    let (limiter, clock) = rig(Quota::per_second(1).with_burst(10));
    clock.set(secs(100));
    assert!(limiter.try_take("k"));
    clock.set(ms(98_400));
    assert_eq!(passes(&limiter, "k", 10), 9);
}

#[test]
fn a_step_back_gives_no_free_tokens() {
    let (limiter, clock) = rig(Quota::per_second(1).with_burst(2));
    clock.set(secs(10));
    assert!(limiter.try_take_n("k", 2));
    clock.set(secs(5));
    assert!(!limiter.try_take_n("k", 3) && !limiter.try_take("k"));
    for (time, available) in [(10, 0), (11, 1)] {
        clock.set(secs(time));
        assert_eq!(limiter.available("k"), available);
    }
}

#[test]
fn a_retune_gives_no_fresh_burst() {
    let (limiter, _) = drained(Quota::per_second(10));
    limiter.set_quota(Quota::per_second(20));
    assert_eq!((limiter.available("k"), quote(&limiter, "k")), (0, Some(ms(50))));
}

#[test]
fn a_retune_does_not_reprice_the_past() {
    let (limiter, clock) = drained(Quota::per_second(1).with_burst(10));
    clock.set(secs(2));
    limiter.set_quota(Quota::per_second(10));
    assert_eq!(limiter.available("k"), 2);
    clock.set(ms(2500));
    assert_eq!(limiter.available("k"), 7);
    limiter.set_quota(Quota::per_second(1).with_burst(3));
    assert_eq!(limiter.available("k"), 3);
}

#[test]
fn a_raised_rate_is_reached() {
    let (limiter, clock) = drained(Quota::per_minute(5));
    limiter.set_quota(Quota::per_minute(10));
    for (time, available) in [(0, 0), (6, 1), (61, 10)] {
        clock.set(secs(time));
        assert_eq!(limiter.available("k"), available);
    }
}

#[test]
fn rate_zero_recovers_after_a_retune() {
    let (limiter, clock) = drained(Quota::per_second(0).with_burst(1));
    clock.set(secs(3600));
    assert_eq!(quote(&limiter, "k"), None);
    limiter.set_quota(Quota::per_second(10).with_burst(1));
    assert_eq!(quote(&limiter, "k"), Some(ms(100)));
}

#[test]
fn a_tiny_rate_does_not_overflow() {
    let period = Duration::from_nanos(u64::MAX);
    let (limiter, clock) = rig(Quota::new(1, period).unwrap());
    assert_eq!([limiter.try_take("k"), limiter.try_take("k")], [true, false]);
    let wait = quote(&limiter, "k").unwrap();
    assert!(wait.abs_diff(period) < period / (1 << 15), "{wait:?}");
    clock.advance(wait);
    assert!(limiter.try_take("k"));
}

#[test]
fn a_high_rate_is_limited() {
    let (limiter, _) = rig(Quota::per_second(6000));
    for call in 0..10_000 {
        let decision = limiter.decide("k", 1);
        assert_eq!(
            (decision.is_allowed(), decision.remaining()),
            (call < 6000, 5999_u32.saturating_sub(call))
        );
    }
}

#[test]
fn part_of_a_token_shortens_the_quote() {
    let (limiter, clock) = drained(Quota::per_second(1));
    clock.set(ms(200));
    assert_eq!(quote(&limiter, "k"), Some(ms(800)));
}

#[test]
fn a_quote_is_not_rounded_down() {
    for rate in 1..500 {
        let (limiter, clock) = drained(Quota::per_second(rate));
        clock.advance(quote(&limiter, "k").unwrap());
        assert!(limiter.try_take("k"), "at {rate} a second");
    }
}

/// The example on `Decision::retry_after` turns this into `Retry-After: 1`.
#[test]
fn a_refusal_never_quotes_zero() {
    for (rate, wait) in [(5, ms(200)), (u32::MAX, Duration::from_nanos(1))] {
        assert_eq!(quote(&drained(Quota::per_second(rate)).0, "k"), Some(wait));
    }
}

#[test]
fn an_early_caller_loses_no_refill() {
    let (limiter, clock) = drained(Quota::new(100, secs(10)).unwrap());
    for (time, passed) in [(9_990, 99), (20_000, 100), (29_990, 99), (40_000, 100)] {
        clock.set(ms(time));
        assert_eq!(passes(&limiter, "k", 200), passed);
    }
}

#[test]
fn a_key_flood_does_not_reset_an_offender() {
    let (limiter, clock) = drained(Quota::per_minute(20));
    (0..122_880).for_each(|key| _ = limiter.try_take(key));
    assert!(!limiter.try_take("k"));
    clock.set(secs(3));
    assert_eq!(limiter.available("k"), 1);
}

#[test]
fn one_limits_refusals_do_not_drain_another() {
    let [(each, _), (shared, _)] = [3, 10].map(|count| rig(Quota::per_minute(count)));
    let passed = [("a", 20), ("b", 3), ("c", 3), ("d", 3)].map(|(key, calls)| {
        (0..calls)
            .filter(|_| try_take_all([each.claim(key, 1), shared.claim((), 1)]).is_ok())
            .count()
    });
    assert_eq!((passed, each.available("d")), ([3, 3, 3, 1], 2));
}

#[test]
fn a_cancel_does_not_give_two_waiters_one_turn() {
    let (limiter, _) = drained(Quota::per_second(1));
    let [a, b] = [1, 1].map(|n| limiter.reserve("k", n, WIDE).unwrap());
    assert_eq!([a.delay(), b.delay()], [secs(1), secs(2)]);
    a.cancel();
    assert_eq!(delay(&limiter, "k", 1, WIDE), Ok(secs(3)));
}

#[test]
fn a_cancel_returns_the_right_count() {
    let (limiter, _) = drained(Quota::per_second(10));
    let [a, b] = [5, 2].map(|n| limiter.reserve("k", n, WIDE).unwrap());
    assert_eq!([a.delay(), b.delay()], [ms(500), ms(700)]);
    a.cancel();
    let c = limiter.reserve("k", 1, WIDE).unwrap();
    assert_eq!(c.delay(), ms(800));
    c.cancel();
    assert_eq!(delay(&limiter, "k", 1, WIDE), Ok(ms(800)));
}

#[test]
fn waiters_keep_to_the_rate() {
    let (limiter, _) = drained(Quota::new(100, ms(200)).unwrap());
    let mut delays =
        on_threads(100, |_| [1; 10].map(|n| delay(&limiter, "k", n, WIDE).unwrap())).concat();
    delays.sort();
    assert!(delays.into_iter().eq((1..=1000).map(|turn| ms(2 * turn))));
}

#[test]
fn waiters_can_be_capped() {
    let (limiter, _) = rig(Quota::new(1, ms(100)).unwrap().with_burst(3));
    let delays = [1; 10].map(|n| delay(&limiter, "k", n, WaitLimits::new(Duration::MAX, 5)));
    assert_eq!(delays[..8], [0, 0, 0, 100, 200, 300, 400, 500].map(|millis| Ok(ms(millis))));
    assert_eq!(delays[8..], [Err(WaitError::QueueFull); 2]);
}

#[test]
fn waiters_are_not_overtaken() {
    let (limiter, clock) = drained(Quota::per_minute(300));
    for turn in 1..=100 {
        assert_eq!(delay(&limiter, "k", 1, WIDE), Ok(ms(200 * turn)));
    }
    clock.set(secs(10));
    assert!(!limiter.try_take("k"));
}
