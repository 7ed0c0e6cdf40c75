//! What a limiter and its decisions tell.

use stormgate::{Clock, Quota, WhenFull};

use crate::rig::*;

#[test]
fn the_capacity_is_as_it_was_asked_for() {
    for capacity in [1, 23, 24, 1000] {
        let (limiter, _) = rig_with(Quota::per_day(1), capacity, WhenFull::Inherit);
        assert_eq!(limiter.capacity(), capacity);
    }
}

#[test]
fn the_clock_is_the_one_that_was_given() {
    let (limiter, clock) = drained(Quota::per_second(2));
    limiter.clock().advance(ms(500));
    assert_eq!((clock.now_nanos(), limiter.available("k")), (500_000_000, 1));
}

#[test]
fn counts_are_those_of_stats() {
    let (limiter, _) = one_shard(Quota::per_day(1));
    (0..100).for_each(|key| _ = limiter.try_take(key));
    assert!(limiter.reserve(0, 1, WIDE).is_ok());
    let (got, stats) = (limiter.counts(), limiter.stats());
    assert_eq!(
        [got.allowed, got.delayed, got.denied, got.queue_full, got.timed_out],
        counts(stats)
    );
    assert_eq!(counts(stats), [45, 1, 55, 0, 0]);
    assert_eq!((got.crowded_out, got.evicted_in_debt), (55, stats.evicted_in_debt));
}

#[test]
fn crowded_out_counts_only_what_a_full_bucket_would_have_passed() {
    let (limiter, _) = one_shard(Quota::per_day(1));
    assert!(limiter.try_take(0) && !limiter.try_take(0) && !limiter.try_take_n("stranger", 2));
    assert!((1..=SLOTS).all(|key| limiter.try_take(key)));
    assert!(!limiter.try_take(SLOTS) && !limiter.try_take_n("stranger", 2));
    assert_eq!(limiter.counts().crowded_out, 0);
    assert!(!limiter.try_take("stranger") && !limiter.decide("stranger", 1).is_allowed());
    assert_eq!(limiter.counts().crowded_out, 2);
}

#[test]
fn a_decision_says_when_the_bucket_is_full() {
    let (limiter, clock) = rig(Quota::per_second(3).with_burst(6));
    assert_eq!(limiter.decide("k", 0).full_after(), Some(secs(0)));
    let full_after = limiter.decide("k", 4).full_after().unwrap();
    assert_eq!(full_after.as_nanos(), 1_333_333_334);
    assert_eq!(limiter.decide("k", 7).full_after(), Some(full_after));
    clock.advance(full_after - std::time::Duration::from_nanos(1));
    assert_eq!(limiter.available("k"), 5);
    clock.advance(std::time::Duration::from_nanos(1));
    assert_eq!(limiter.available("k"), 6);
}

#[test]
fn a_bucket_is_full_only_after_its_queue() {
    let (limiter, _) = drained(Quota::per_second(2));
    assert!(limiter.reserve("k", 2, WIDE).is_ok());
    assert_eq!(limiter.decide("k", 1).full_after(), Some(secs(2)));
}

#[test]
fn without_refill_only_a_full_bucket_is_ever_full() {
    let (limiter, _) = rig(Quota::per_second(0).with_burst(2));
    assert_eq!(limiter.decide("k", 3).full_after(), Some(secs(0)));
    assert_eq!(limiter.decide("k", 1).full_after(), None);
    limiter.set_quota(Quota::unlimited());
    assert_eq!(limiter.decide("k", 1).full_after(), Some(secs(0)));
}

#[test]
fn decisions_are_equal_when_they_answer_alike() {
    let (limiter, _) = rig(Quota::per_second(2));
    assert_eq!(limiter.decide("a", 1), limiter.decide("b", 1));
    assert_ne!(limiter.decide("a", 1), limiter.decide("c", 1));
    let [first, second, third] = [(); 3].map(|()| limiter.decide("a", 1));
    assert!(first != second && second == third);
}

#[test]
fn a_peek_foresees_the_decision_and_changes_nothing() {
    for quota in [Quota::per_second(5), Quota::unlimited()] {
        let (limiter, _) = rig(quota);
        for n in [0, 2, 3] {
            let before = limiter.stats();
            let foreseen = limiter.peek("k", n);
            assert_eq!(limiter.stats(), before);
            assert_eq!(foreseen, limiter.decide("k", n));
        }
    }
    let (limiter, _) = drained(Quota::per_second(5));
    let foreseen = limiter.peek("k", 1);
    assert!(!foreseen.is_first_denial() && limiter.decide("k", 1).is_first_denial());
    assert_eq!(foreseen, limiter.decide("k", 1));
}
