//! A quota's text form: parsing what people type, and printing what parses back.

use core::fmt;
use core::str::FromStr;

use super::{DAY, HOUR, MINUTE, Quota, QuotaError, SECOND};

/// Longest first. The first spelling of each is the one printed.
const UNITS: [(u64, &[&str]); 8] = [
    (7 * DAY, &["week", "weeks", "w", "wk", "wks"]),
    (DAY, &["day", "days", "d"]),
    (HOUR, &["h", "hr", "hrs", "hour", "hours"]),
    (MINUTE, &["min", "mins", "m", "minute", "minutes"]),
    (SECOND, &["s", "sec", "secs", "second", "seconds"]),
    (1_000_000, &["ms", "msec", "millis", "millisecond", "milliseconds"]),
    (1_000, &["us", "\u{b5}s", "\u{3bc}s", "usec", "micros", "microsecond", "microseconds"]),
    (1, &["ns", "nsec", "nanos", "nanosecond", "nanoseconds"]),
];
const NOUNS: &[&str] = &[
    "token", "tokens", "r", "req", "reqs", "request", "requests", "msg", "msgs", "message",
    "messages", "call", "calls", "times",
];
const PER: &[&str] = &["/", "per", "every", "each", "a", "an", "in"];

impl FromStr for Quota {
    type Err = QuotaError;

    fn from_str(text: &str) -> Result<Self, QuotaError> {
        let mut words = Words(text);
        if words.peek().is_empty() {
            return Err(malformed("the text is empty"));
        }
        if words.eat(&["unlimited"]) {
            words.end("nothing may follow \"unlimited\"")?;
            return Ok(Self::unlimited());
        }
        let quota = words.rate()?;
        words.eat(&[",", ";"]);
        if words.peek().is_empty() {
            return Ok(quota);
        }
        Ok(quota.with_burst(words.burst()?))
    }
}

impl fmt::Display for Quota {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let unit = UNITS.iter().find(|(nanos, _)| self.period_nanos.is_multiple_of(*nanos));
        let Some((nanos, names)) = unit.filter(|_| !self.is_unlimited()) else {
            return f.write_str("unlimited");
        };
        write!(f, "{}/", self.tokens)?;
        if self.period_nanos != *nanos {
            write!(f, "{}", self.period_nanos / nanos)?;
        }
        f.write_str(names[0])?;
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

const fn malformed(fault: &'static str) -> QuotaError {
    QuotaError::Malformed { fault }
}

/// The text still to read. A word is a number, a run of letters or one other character.
struct Words<'a>(&'a str);

impl<'a> Words<'a> {
    fn rate(&mut self) -> Result<Quota, QuotaError> {
        let tokens = self.number()?.ok_or(malformed("it must start with a count of tokens"))?;
        let tokens = tokens.try_into().or(Err(malformed("the count is over 4294967295")))?;
        self.eat(NOUNS);
        if !self.eat(PER) {
            return Err(malformed("the count must be followed by \"/\" or \"per\" and a period"));
        }
        let units = self.number()?.unwrap_or(1);
        let (nanos, _) = UNITS.iter().find(|(_, names)| self.eat(names)).ok_or(malformed(
            "the period's unit is missing or unknown (use ns, us, ms, s, min, h, day or week)",
        ))?;
        self.eat(&["."]);
        Quota::checked(tokens, units.saturating_mul(u128::from(*nanos)))
    }

    fn burst(&mut self) -> Result<u32, QuotaError> {
        let bracketed = self.eat(&["("]);
        self.eat(&["with"]);
        self.eat(&["a"]);
        if !self.eat(&["burst"]) {
            return Err(malformed("only \"burst\" and a number may follow the period"));
        }
        self.eat(&["=", ":", "of"]);
        let burst = self.number()?.ok_or(malformed("\"burst\" must be followed by a number"))?;
        if bracketed && !self.eat(&[")"]) {
            return Err(malformed("the bracket around the burst is not closed"));
        }
        self.end("nothing may follow the burst")?;
        burst.try_into().or(Err(malformed("the burst is over 4294967295")))
    }

    /// Reads a whole number if one is next. One too large for `u128` saturates.
    fn number(&mut self) -> Result<Option<u128>, QuotaError> {
        if self.eat(&["-", "\u{2212}"]) {
            return Err(malformed("a number cannot be negative"));
        }
        let word = self.peek();
        if !word.starts_with(|c: char| c.is_ascii_digit()) {
            return Ok(None);
        }
        // "1,000" is a thousand, but "1,5" and "0,500" are fractions to half the world.
        let mut groups = word.split(',');
        let leading =
            groups.next().is_some_and(|group| group.len() <= 3 && !group.starts_with('0'));
        if word.contains('.') || !groups.all(|group| leading && group.len() == 3) {
            return Err(malformed("a number must be whole, with no fraction (change the unit)"));
        }
        self.0 = &self.0[word.len()..];
        let digits = word.chars().filter_map(|c| c.to_digit(10));
        Ok(Some(
            digits.fold(0, |sum: u128, digit| sum.saturating_mul(10).saturating_add(digit.into())),
        ))
    }

    fn eat(&mut self, spellings: &[&str]) -> bool {
        let word = self.peek();
        let found = spellings.iter().any(|spelling| word.eq_ignore_ascii_case(spelling));
        if found {
            self.0 = &self.0[word.len()..];
        }
        found
    }

    fn end(&mut self, fault: &'static str) -> Result<(), QuotaError> {
        if self.peek().is_empty() { Ok(()) } else { Err(malformed(fault)) }
    }

    /// Skips blanks and returns the next word, which is empty at the end.
    fn peek(&mut self) -> &'a str {
        // A file saved on Windows may begin with a byte-order mark.
        self.0 = self.0.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        let rest = match self.0.chars().next() {
            Some('0'..='9') => {
                self.0.trim_start_matches(|c| matches!(c, '0'..='9' | '_' | ',' | '.'))
            }
            Some(c) if c.is_alphabetic() => self.0.trim_start_matches(char::is_alphabetic),
            Some(c) => &self.0[c.len_utf8()..],
            None => "",
        };
        &self.0[..self.0.len() - rest.len()]
    }
}
