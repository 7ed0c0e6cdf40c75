//! The time between two lives.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use stormgate::{Clock, Limiter, Quota, StableHasher};

use crate::rig::*;

fn started_at(quota: Quota, origin: Duration) -> Life {
    let limiter = start(quota);
    limiter.clock().set(origin);
    limiter
}

#[test]
fn two_a_day_with_a_restart_every_six_hours_grants_eight_in_three_days() {
    let mut random = fastrand::Rng::with_seed(1);
    let quota = Quota::per_day(2);
    let (mut limiter, mut grants) = (start(quota), Vec::new());
    for minute in 0..=3 * 24 * 60 + 1 {
        if minute % (6 * 60) == 0 {
            let wall = NOON + secs(60 * minute);
            let bytes = limiter.snapshot(wall);
            limiter = started_at(quota, Duration::from_nanos(random.u64(..1 << 62)));
            limiter.restore(&bytes, wall).unwrap();
        }
        grants.extend((0..3).filter(|_| limiter.try_take("member")).map(|_| minute));
        limiter.clock().advance(secs(60));
    }
    assert_eq!(grants, [0, 0, 720, 1440, 2160, 2880, 3600, 4320]);
}

#[test]
fn a_crash_loop_neither_gains_nor_loses_a_fraction() {
    // Each life, and each gap, refills less than the 2^-16 token that a bucket can tell.
    let (quota, moment) = (Quota::per_hour(1), Duration::from_millis(50));
    let mut limiter = sized(quota, 1);
    assert!(limiter.try_take("k"));
    for life in 0..3000 {
        limiter.clock().advance(moment);
        let next = sized(quota, 1);
        next.clock().set(Duration::from_nanos(life * 987_654_321_987));
        limiter = restarted(&limiter, moment, next);
    }
    limiter.clock().advance(secs(3300) - Duration::from_micros(1));
    assert!(!limiter.try_take("k"));
    limiter.clock().advance(Duration::from_micros(1));
    assert!(limiter.try_take("k"));
}

#[test]
fn downtime_refills_up_to_the_burst() {
    let quota = Quota::per_minute(10).with_burst(20);
    let before = start(quota);
    assert!(before.try_take_n("k", 20));
    before.clock().advance(secs(1));
    let after = |down| restarted(&before, down, start(quota)).available("k");
    let downtimes = [secs(0), secs(5) - Duration::from_nanos(1), secs(5), secs(59), HOUR];
    assert_eq!(downtimes.map(after), [0, 0, 1, 10, 20]);
}

#[test]
fn a_wall_clock_that_is_behind_gives_nothing_and_freezes_nothing() {
    let before = start(Quota::per_hour(1).with_burst(5));
    assert!(before.try_take_n("k", 4));
    for wall in [Duration::ZERO, NOON - secs(1)] {
        let mut after = start(before.quota());
        after.restore(&before.snapshot(NOON), wall).unwrap();
        assert_eq!([after.available("k"), after.available("stranger")], [1, 5]);
        after.clock().advance(HOUR);
        assert_eq!(after.available("k"), 2);
    }
}

#[test]
fn no_wall_time_or_quota_overflows() {
    let slowest = Quota::new(1, Duration::from_nanos(u64::MAX)).unwrap().with_burst(u32::MAX);
    let never = Quota::per_day(0).with_burst(u32::MAX);
    for (quota, refilled) in
        [(Quota::per_second(u32::MAX), u32::MAX), (slowest, 1_000_000_000), (never, 0)]
    {
        let before = start(quota);
        assert!(before.try_take_n("k", u32::MAX));
        for (then, now, held) in
            [(Duration::ZERO, Duration::MAX, refilled), (Duration::MAX, NOON, 0)]
        {
            let mut after = started_at(quota, Duration::MAX);
            after.restore(&before.snapshot(then), now).unwrap();
            assert_eq!(after.available("k"), held, "{quota}");
        }
    }
}

#[test]
fn queued_turns_come_back_as_debt() {
    let before = start(Quota::per_hour(1));
    (0..5).for_each(|_| _ = before.reserve("k", 1, WIDE).unwrap());
    let after = restarted(&before, HOUR, start(before.quota()));
    assert_eq!(after.available("stranger"), 1);
    after.clock().advance(4 * HOUR - secs(1));
    assert!(!after.try_take("k"));
    after.clock().advance(secs(1));
    assert!(after.try_take("k"));
}

#[test]
fn the_longest_queue_is_not_read_as_a_full_bucket() {
    let before = start(Quota::per_day(1).with_burst(u32::MAX));
    (0..4).for_each(|_| _ = before.reserve("k", u32::MAX, WIDE).unwrap());
    let after = restarted(&before, Duration::ZERO, start(before.quota()));
    let wait = after.decide("k", 1).retry_after().unwrap();
    assert_eq!(Some(wait), before.decide("k", 1).retry_after());
    // Leaving `unlimited` has to fill this bucket too.
    after.set_quota(Quota::unlimited());
    after.set_quota(FIXED);
    assert_eq!(after.available("k"), 10);
}

#[test]
fn a_storms_first_refusal_is_not_reported_again() {
    let before = start(Quota::per_day(1));
    assert!(before.try_take("reported") && before.try_take("not yet"));
    assert!(before.decide("reported", 1).is_first_denial());
    let after = restarted(&before, HOUR, start(before.quota()));
    let first = ["reported", "not yet"].map(|key| after.decide(key, 1).is_first_denial());
    assert_eq!(first, [false, true]);
}

/// Gains a second at each reading.
struct Hurried<'a>(&'a AtomicU64);

impl Clock for Hurried<'_> {
    fn now_nanos(&self) -> u64 {
        self.0.fetch_add(1, Relaxed) * 1_000_000_000
    }
}

#[test]
fn the_time_that_a_snapshot_takes_is_paid_once() {
    let (seconds, quota) = (AtomicU64::new(0), Quota::per_second(1).with_burst(10_000));
    let builder = Limiter::builder(quota).clock(Hurried(&seconds));
    let before = builder.hasher(StableHasher::new(SECRET)).build().unwrap();
    assert!(before.try_take_n("k", 10_000));
    let began = seconds.load(Relaxed);
    let bytes = before.snapshot(NOON);
    assert!(seconds.load(Relaxed) - began > 100, "the walk should be slow on this clock");

    let mut after = start(quota);
    after.restore(&bytes, NOON + secs(1000)).unwrap();
    assert!((995..=1005).contains(&after.available("k")), "{}", after.available("k"));
}
