//! The units of a period, and how people spell them.

use super::{DAY, HOUR, MINUTE, SECOND};

pub(super) struct Unit {
    pub(super) nanos: u64,
    /// The first is the one printed.
    pub(super) names: &'static [&'static str],
    /// Words that mean "per" and this unit in one.
    pub(super) rates: &'static [&'static str],
}

/// Longest first.
pub(super) const UNITS: &[Unit] = &[
    unit(365 * DAY, &["year", "years", "y", "yr", "yrs", "annum"], &["yearly", "annually"]),
    unit(30 * DAY, &["month", "months", "mo", "mos", "mon", "mth", "mths"], &["monthly"]),
    unit(7 * DAY, &["week", "weeks", "w", "wk", "wks"], &["weekly", "rpw"]),
    unit(DAY, &["day", "days", "d"], &["daily", "rpd", "qpd", "tpd", "mpd"]),
    unit(HOUR, &["h", "hr", "hrs", "hour", "hours"], &["hourly", "rph", "qph", "tph", "mph"]),
    unit(MINUTE, &["min", "mins", "m", "minute", "minutes"], &["rpm", "qpm", "tpm", "mpm"]),
    unit(SECOND, &["s", "sec", "secs", "second", "seconds"], &["rps", "qps", "tps", "mps", "hz"]),
    unit(1_000_000, &["ms", "msec", "millis", "millisecond", "milliseconds"], &[]),
    unit(
        1_000,
        &["us", "\u{b5}s", "\u{3bc}s", "usec", "micros", "microsecond", "microseconds"],
        &[],
    ),
    unit(1, &["ns", "nsec", "nanos", "nanosecond", "nanoseconds"], &[]),
];

/// The longest unit that divides a period. Never a month or a year, whose lengths a reader could
/// only guess.
pub(super) fn to_print(period_nanos: u64) -> Option<&'static Unit> {
    UNITS.iter().find(|unit| unit.nanos <= 7 * DAY && period_nanos.is_multiple_of(unit.nanos))
}

const fn unit(nanos: u64, names: &'static [&'static str], rates: &'static [&'static str]) -> Unit {
    Unit { nanos, names, rates }
}
