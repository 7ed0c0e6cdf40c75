//! Making, parsing and printing quotas.

use std::time::Duration;

use stormgate::{Quota, QuotaError};

use crate::rig::*;

#[test]
fn constructors_agree_and_are_const() {
    const NAMED: [Quota; 4] =
        [Quota::per_second(7), Quota::per_minute(7), Quota::per_hour(7), Quota::per_day(7)];
    assert_eq!(NAMED.map(Ok), [1, 60, 3600, 86_400].map(|period| Quota::new(7, secs(period))));
    assert_eq!(NAMED[0], NAMED[0].with_burst(7));
    assert_eq!(Quota::unlimited().with_burst(3), Quota::unlimited());
}

#[test]
fn the_limits_are_exact() {
    let longest = Duration::from_nanos(u64::MAX);
    assert_eq!(Quota::new(1, Duration::ZERO), Err(QuotaError::ZeroPeriod));
    assert!(Quota::new(1, longest).is_ok());
    assert_eq!(Quota::new(1, longest + Duration::from_nanos(1)), Err(QuotaError::PeriodTooLong));
    assert!(Quota::new(1 << 31, ms(500)).is_ok());
    assert_eq!(Quota::new((1 << 31) + 1, ms(500)), Err(QuotaError::RateTooHigh));
}

#[test]
fn text_parses_as_people_type_it() {
    for text in [
        "10/min burst 20",
        "10 per minute, burst 20",
        "  10 / MIN   Burst 20\r\n",
        "10/60s burst=20",
        "10/1m; burst: 20",
        "10 requests a minute with a burst of 20",
        "10 msgs every 60 seconds (burst 20)",
        "10/min. burst20",
        "\u{feff}10\u{a0}per\tmin,burst 020",
        "10/60,000 ms burst 2_0",
        "10/60000000\u{b5}s burst 20",
    ] {
        assert_eq!(text.parse(), Ok(Quota::per_minute(10).with_burst(20)), "{text:?}");
    }
    assert_eq!("2/day".parse(), Ok(Quota::per_day(2)));
    assert_eq!("100,000/hr".parse(), Ok(Quota::per_hour(100_000)));
    assert_eq!(" UnLimited ".parse(), Ok(Quota::unlimited()));
}

#[test]
fn every_unit_has_its_length() {
    let mut period = Duration::from_nanos(1);
    for (unit, times_the_last) in [
        ("ns", 1),
        ("us", 1000),
        ("ms", 1000),
        ("s", 1000),
        ("min", 60),
        ("h", 60),
        ("day", 24),
        ("week", 7),
    ] {
        period *= times_the_last;
        assert_eq!(format!("1/{unit}").parse(), Quota::new(1, period));
    }
}

#[test]
fn bad_text_gets_its_fault_and_an_example() {
    for (text, fault) in [
        (" ", "empty"),
        ("fast", "start with a count"),
        ("10", "\"per\" and a period"),
        ("10/", "unit"),
        ("10/month", "unit"),
        ("10/60", "unit"),
        ("-1/s", "negative"),
        ("1/s burst -1", "negative"),
        ("1.5/s", "whole"),
        ("1,5/s", "whole"),
        ("0,500/s", "whole"),
        ("1000,500/s", "whole"),
        ("1/0.5s", "whole"),
        ("4294967296/s", "count is over"),
        ("1/s burst 999999999999999999999999999999999999999999", "burst is over"),
        ("1/0s", "period is zero"),
        ("1/999999999999999999999999999999999999999999 days", "too long"),
        ("5/ns", "2^32"),
        ("1/s 20", "only \"burst\""),
        ("1/s burst", "followed by a number"),
        ("1/s (burst 2", "not closed"),
        ("1/s burst 2 burst 3", "nothing may follow the burst"),
        ("unlimited burst 3", "nothing may follow \"unlimited\""),
    ] {
        let message = text.parse::<Quota>().unwrap_err().to_string();
        assert!(
            message.contains(fault) && message.contains("10/min burst 20"),
            "{text:?}: {message}"
        );
    }
}

#[test]
fn display_is_the_shortest_form_and_parses_back() {
    for text in [
        "10/min burst 20",
        "2/day",
        "1/h",
        "3/week",
        "7/90s",
        "0/s burst 5",
        "5/200ms",
        "1/us",
        "4/ns",
        "unlimited",
    ] {
        assert_eq!(text.parse::<Quota>().unwrap().to_string(), text);
    }
    assert_eq!(format!("{:?}", Quota::new(10, secs(60)).unwrap()), "Quota(10/min)");
}
