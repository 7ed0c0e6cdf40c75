//! A quota's text form: parsing what people type, and printing what parses back.

use core::fmt;
use core::str::FromStr;

use super::Quota;
use super::decimal::{Decimal, ONE, TOO_PRECISE, greatest_common_divisor};
use super::error::{QuotaError, malformed};
use super::units::{self, UNITS};
use super::words::Words;

const NOUNS: &[&str] = &[
    "token", "tokens", "r", "req", "reqs", "request", "requests", "msg", "msgs", "message",
    "messages", "call", "calls", "time", "times", "x", "query", "queries", "op", "ops", "event",
    "events", "hit", "hits", "attempt", "attempts", "byte", "bytes",
];
const PER: &[&str] = &["/", "per", "every", "each", "a", "an", "in", "within"];
const PAUSES: &[&str] = &[",", ";", "."];

impl FromStr for Quota {
    type Err = QuotaError;

    fn from_str(text: &str) -> Result<Self, QuotaError> {
        let mut words = Words(text);
        if words.is_at_end() {
            return Err(malformed("the text is empty"));
        }
        if words.eat(&["unlimited"]) {
            return end(words, "nothing may follow \"unlimited\"").map(|()| Self::unlimited());
        }
        let leading_burst = burst(&mut words)?;
        let quota = rate(&mut words)?;
        skip_filler(&mut words);
        let burst = if leading_burst.is_some() { leading_burst } else { burst(&mut words)? };
        match burst {
            Some(burst) => {
                end(words, "nothing may follow the burst").map(|()| quota.with_burst(burst))
            }
            None => end(words, "only \"burst\" and a number may follow the period").map(|()| quota),
        }
    }
}

impl fmt::Display for Quota {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Some(unit) = units::to_print(self.period_nanos).filter(|_| !self.is_unlimited()) else {
            return f.write_str("unlimited");
        };
        write!(f, "{}/", self.tokens)?;
        if self.period_nanos != unit.nanos {
            write!(f, "{}", self.period_nanos / unit.nanos)?;
        }
        f.write_str(unit.names[0])?;
        if self.burst != self.tokens {
            write!(f, " burst {}", self.burst)?;
        }
        Ok(())
    }
}

impl fmt::Debug for Quota {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Quota({self})")
    }
}

fn rate(words: &mut Words<'_>) -> Result<Quota, QuotaError> {
    if words.eat(&["rate", "limit", "max"]) {
        words.eat(&["=", ":", "of"]);
    }
    let count = count(words)?.ok_or(malformed("it must start with a count of tokens"))?;
    let burst =
        count.div_ceil(ONE).try_into().or(Err(malformed("the count is over 4294967295")))?;
    let nanos = match UNITS.iter().find(|unit| words.eat(unit.rates)) {
        Some(unit) => ONE * u128::from(unit.nanos),
        None if words.eat(PER) => period(words)?,
        None => {
            return Err(malformed("the count must be followed by \"/\" or \"per\" and a period"));
        }
    };
    Ok(in_whole_numbers(count, nanos)?.with_burst(burst))
}

/// A number of tokens, such as "2.5", "10k" or "3 million requests".
fn count(words: &mut Words<'_>) -> Result<Option<Decimal>, QuotaError> {
    let Some(number) = words.number()? else { return Ok(None) };
    let scale = if words.eat_letter('k') || words.eat(&["thousand"]) {
        1000
    } else if words.eat(&["million"]) {
        1_000_000
    } else if words.eat(&["billion"]) {
        1_000_000_000
    } else if words.eat(&["m"]) {
        return Err(malformed("\"M\" is a minute; for a million write \"1 million\" or \"1000k\""));
    } else {
        1
    };
    words.eat(NOUNS);
    Ok(Some(number.saturating_mul(scale)))
}

/// In nanoseconds: "min", "90s", "1.5 min", "1m30s" or "a 15-minute window".
pub(super) fn period(words: &mut Words<'_>) -> Result<Decimal, QuotaError> {
    words.eat(&["a", "an"]);
    let number = words.number()?;
    let mut last_unit = unit(words, number.is_some()).ok_or(malformed(
        "the period's unit is missing or unknown (use ns, us, ms, s, min, h, day, week, month or year)",
    ))?;
    let mut nanos = number.unwrap_or(ONE).saturating_mul(last_unit);
    while number.is_some() {
        let mut ahead = *words;
        ahead.eat(&["and"]);
        let (Some(number), Some(unit)) = (ahead.number()?, unit(&mut ahead, true)) else { break };
        if unit >= last_unit {
            return Err(malformed("the parts of a period must run from longest to shortest"));
        }
        (*words, last_unit) = (ahead, unit);
        nanos = nanos.saturating_add(number.saturating_mul(unit));
    }
    words.eat(&["window", "period", "interval"]);
    Ok(nanos)
}

fn unit(words: &mut Words<'_>, after_number: bool) -> Option<u128> {
    if after_number {
        words.eat(&["-", "\u{2010}", "\u{2011}", "\u{2013}"]);
    }
    UNITS.iter().find(|unit| words.eat(unit.names)).map(|unit| unit.nanos.into())
}

/// The same rate over the shortest multiple of the period that leaves no fraction: 2.5/s is 5/2s.
fn in_whole_numbers(count: Decimal, nanos: Decimal) -> Result<Quota, QuotaError> {
    let longest = u128::from(u64::MAX);
    if nanos > longest * ONE || nanos.checked_div(count).is_some_and(|each| each > longest) {
        return Err(QuotaError::PeriodTooLong);
    }
    let common = greatest_common_divisor(count, nanos);
    // Lowest terms are the last resort, since they lose the period that was written.
    let fitting = [greatest_common_divisor(common, ONE), common].into_iter().find_map(|divisor| {
        let tokens = u32::try_from(count / divisor).ok()?;
        (nanos / divisor <= longest).then(|| Quota::checked(tokens, nanos / divisor))
    });
    fitting.unwrap_or(Err(TOO_PRECISE))
}

/// Reads "burst 20", "(burst: 20)" or "with a burst of 20", if one is next.
fn burst(words: &mut Words<'_>) -> Result<Option<u32>, QuotaError> {
    let mut ahead = *words;
    let bracketed = ahead.eat(&["("]);
    ahead.eat(&["with", "and"]);
    ahead.eat(&["a"]);
    if !ahead.eat(&["burst", "bursts"]) {
        return Ok(None);
    }
    *words = ahead;
    words.eat(&["size"]);
    words.eat(&["=", ":", "of"]);
    let burst = count(words)?.ok_or(malformed("\"burst\" must be followed by a number"))?;
    if bracketed && !words.eat(&[")"]) {
        return Err(malformed("the bracket around the burst is not closed"));
    }
    skip_filler(words);
    match u32::try_from(burst / ONE) {
        Ok(whole) if burst.is_multiple_of(ONE) => Ok(Some(whole)),
        Ok(_) => Err(malformed("the burst must be a whole number")),
        Err(_) => Err(malformed("the burst is over 4294967295")),
    }
}

/// nginx's "nodelay" asks for what a take does anyway: the burst passes at once.
fn skip_filler(words: &mut Words<'_>) {
    while words.eat(PAUSES) || words.eat(&["nodelay"]) {}
}

/// Says why anything that is left is wrong, or gives `fault`.
fn end(mut words: Words<'_>, fault: &'static str) -> Result<(), QuotaError> {
    if words.is_at_end() {
        return Ok(());
    }
    words.eat(&["and", "or", "&", "+", "|"]);
    Err(malformed(if words.eat(&["delay"]) {
        "a quota has no \"delay\": to make requests wait, use a waiting call and its limits"
    } else if rate(&mut words).is_ok() {
        "these are two limits: give each a limiter of its own, and stack them with try_take_all"
    } else {
        fault
    }))
}
