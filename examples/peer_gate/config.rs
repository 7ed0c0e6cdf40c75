//! The gate's settings, from the environment. The first four variables and their defaults are
//! wuzapi's.

use std::ffi::OsString;
use std::time::Duration;

use stormgate::{Quota, WaitLimits};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Config {
    /// Unlimited if the gate is disabled.
    pub quota: Quota,
    pub limits: WaitLimits,
    pub log_interval: Duration,
}

impl Config {
    /// An unset or empty variable has its default. The error names the variable at fault.
    pub fn read(variable: impl Fn(&str) -> Option<OsString>) -> Result<Self, String> {
        let quota = setting(&variable, "RATE_LIMIT_PEER_MSG_PER_SEC", "20", quota)?;
        let enabled = setting(&variable, "RATE_LIMIT_PEER_ENABLED", "true", switch)?;
        let max_wait = setting(&variable, "RATE_LIMIT_PEER_MAX_WAIT_MS", "30000", whole)?;
        let max_waiters = setting(&variable, "RATE_LIMIT_PEER_MAX_WAITERS", "200", whole)?;
        let log_interval = setting(&variable, "RATE_LIMIT_PEER_LOG_SECS", "300", positive)?;
        Ok(Self {
            quota: if enabled { quota } else { Quota::unlimited() },
            limits: WaitLimits::new(Duration::from_millis(max_wait.into()), max_waiters),
            log_interval: Duration::from_secs(log_interval.into()),
        })
    }
}

/// The error says what was expected.
type Parsed<T> = Result<T, &'static str>;

fn setting<T>(
    variable: impl Fn(&str) -> Option<OsString>,
    name: &str,
    default: &str,
    parse: fn(&str) -> Parsed<T>,
) -> Result<T, String> {
    let typed = variable(name).unwrap_or_default();
    let text = typed.to_string_lossy().trim().to_lowercase();
    parse(if text.is_empty() { default } else { &text })
        .map_err(|expected| format!("{name} is {typed:?}, but must be {expected}"))
}

/// The burst is twice the rate, rounded up.
fn quota(text: &str) -> Parsed<Quota> {
    // A rate of 0 could mean "no limit" or "no messages".
    const EXPECTED: &str =
        "a number from 0.001 to 1000000; for no limit, set RATE_LIMIT_PEER_ENABLED=false";
    let rate: f64 = text.parse().ok().filter(|rate| (1e-3..=1e6).contains(rate)).ok_or(EXPECTED)?;
    let quota = if rate.fract() == 0.0 {
        Quota::per_second(rate as u32)
    } else {
        Quota::new((rate * 1e3).round() as u32, Duration::from_secs(1000)).or(Err(EXPECTED))?
    };
    Ok(quota.with_burst((rate * 2.0).ceil() as u32))
}

fn switch(text: &str) -> Parsed<bool> {
    match text {
        "true" | "t" | "1" | "on" | "yes" | "y" | "enabled" => Ok(true),
        "false" | "f" | "0" | "off" | "no" | "n" | "disabled" => Ok(false),
        _ => Err("true or false (or 1 or 0, on or off, yes or no)"),
    }
}

fn whole(text: &str) -> Parsed<u32> {
    text.parse().or(Err("a whole number from 0 to 4294967295, with no unit or separator"))
}

fn positive(text: &str) -> Parsed<u32> {
    let expected = "a whole number from 1 to 4294967295, with no unit or separator";
    text.parse().ok().filter(|number| *number > 0).ok_or(expected)
}
