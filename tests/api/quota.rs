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
fn the_parts_read_back_as_they_were_given() {
    const fn parts(quota: Quota) -> (u32, Duration, u32, bool) {
        (quota.tokens(), quota.period(), quota.burst(), quota.is_unlimited())
    }
    let longest = Duration::from_nanos(u64::MAX);
    assert_eq!(parts(Quota::per_minute(60).with_burst(7)), (60, secs(60), 7, false));
    assert_eq!(parts(Quota::per_second(0)), (0, secs(1), 0, false));
    assert_eq!(parts(Quota::new(u32::MAX, longest).unwrap()), (u32::MAX, longest, u32::MAX, false));
    assert_eq!(parts(Quota::unlimited()), (0, Duration::ZERO, 0, true));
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
    assert_eq!("1/M".parse(), Ok(Quota::per_minute(1)));
}

#[test]
fn fractions_shorthands_and_other_tools_forms_are_exact() {
    for (texts, printed) in [
        (&["0.5/s", ".5/s", "0,5/s", "0.500 rps", "0.25/500ms"][..], "1/2s"),
        (&["2.5/s", "2,5 per second", "2.50 QPS"], "5/2s burst 3"),
        (&["0.1/s"], "1/10s"),
        (&["20.0/s", "20rps", "20 Hz", "rate: 20/s", "max 20 req/s.", "rate=20r/s;"], "20/s"),
        (&["60 rpm", "60RPM", "60 tpm", "60x a minute", "60 in a minute"], "60/min"),
        (&["60 rph", "60 requests hourly", "60 in an hour"], "60/h"),
        (&["10k/day", "10 K rpd", "10krpd", "10 000/day", "10'000 daily"], "10000/day"),
        (&["1.5k/h", "1.5 thousand calls an hour", "1\u{202f}500/h"], "1500/h"),
        (&["2 million/day", "2.000.000/day", "20,00,000/day", "2000k/d"], "2000000/day"),
        (&["1000/month", "1k/mo", "1,000 monthly"], "1000/30day"),
        (&["1000/year", "1000 per annum", "1000/1y"], "1000/365day"),
        (&["10/1m30s", "10/1.5min", "10 per 1 minute and 30 seconds", "10/0h1m30.0s"], "10/90s"),
        (&["1/0.5s", "1/.5s", "1/0,5 s"], "1/500ms"),
        (&["1/0.5ns"], "2/ns burst 1"),
        (&["rate=10r/s burst=20 nodelay", "10r/s nodelay burst=20;"], "10/s burst 20"),
        (&["burst 20, 10/min", "10 rpm, burst size 20.", "burst=20 rate=10r/m"], "10/min burst 20"),
        (&["1k/s burst 2.5k"], "1000/s burst 2500"),
        (&["900 requests per 15-minute window", "900 within a 15 min period"], "900/15min"),
        (&["0.0/s"], "0/s"),
        // These fit only in lowest terms.
        (&["4000000000.5/3day"], "888888889/16h burst 4000000001"),
        (&["1.5/400 years"], "1/8409600000s burst 2"),
    ] {
        let expected = printed.parse::<Quota>().unwrap();
        for text in texts {
            assert_eq!(text.parse(), Ok(expected), "{text:?}");
        }
        assert_eq!(expected.to_string().parse(), Ok(expected));
    }
}

#[test]
fn a_fractional_rate_refills_exactly() {
    let (limiter, clock) = drained("0.3/s burst 1000".parse().unwrap());
    clock.set(secs(1000) - ms(1));
    assert_eq!(limiter.available("k"), 299);
    clock.set(secs(1000));
    assert_eq!(limiter.available("k"), 300);
}

#[test]
fn bad_text_gets_its_fault_and_an_example() {
    for (text, fault) in [
        (" ", "empty"),
        ("fast", "start with a count"),
        ("10", "\"per\" and a period"),
        ("10/", "unit"),
        ("10/fortnight", "unit"),
        ("10/60", "unit"),
        ("-1/s", "negative"),
        ("1/s burst -1", "negative"),
        ("1/1m-30s", "negative"),
        ("1.000/h", "one or a thousand"),
        ("1/2.500s", "ambiguous"),
        ("1000,500/s", "ambiguous"),
        ("1.2.3/s", "misplaced"),
        ("1/s burst 2.5", "whole"),
        ("1M/day", "is a minute"),
        ("10kb/s", "\"per\" and a period"),
        ("100/day;10/hour", "two limits"),
        ("100/1d 10/1h", "stack them"),
        ("100/day burst 5 and 10 rpm", "two limits"),
        ("10/30s1m", "longest to shortest"),
        ("10/1m30", "only \"burst\""),
        ("10/min 30s", "only \"burst\""),
        ("rate=5r/s burst=12 delay=8", "waiting call"),
        ("0.33333333333/s", "too many digits"),
        ("0.001/year", "too long"),
        ("0.5/0s", "period is zero"),
        ("0/0.0s", "period is zero"),
        ("4294967295.5/day", "count is over"),
        ("5 billion/day", "count is over"),
        ("1/0.1ns", "2^32"),
        ("burst 2", "start with a count"),
        ("burst 2, 1/s burst 3", "nothing may follow the burst"),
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
        "3/30day",
        "3/365day",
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
