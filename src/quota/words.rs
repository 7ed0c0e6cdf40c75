//! A quota's text, read word by word.

use super::decimal::{self, Decimal};
use super::error::{QuotaError, malformed};

/// The text still to read. A word is a number, a run of letters or one other character. Copy it
/// to look ahead.
#[derive(Clone, Copy)]
pub(super) struct Words<'a>(pub(super) &'a str);

impl<'a> Words<'a> {
    pub(super) fn is_at_end(mut self) -> bool {
        self.peek().is_empty()
    }

    /// Reads the next word if it is one of these, in any case.
    pub(super) fn eat(&mut self, spellings: &[&str]) -> bool {
        let word = self.peek();
        let found = spellings.iter().any(|spelling| word.eq_ignore_ascii_case(spelling));
        if found {
            self.0 = &self.0[word.len()..];
        }
        found
    }

    /// Reads the next letter if it is this one, even from the front of a word, as in "10krps".
    pub(super) fn eat_letter(&mut self, letter: char) -> bool {
        self.peek();
        let rest = self.0.strip_prefix([letter, letter.to_ascii_uppercase()]);
        self.0 = rest.unwrap_or(self.0);
        rest.is_some()
    }

    /// Reads a number if one is next.
    pub(super) fn number(&mut self) -> Result<Option<Decimal>, QuotaError> {
        if self.eat(&["-", "\u{2212}"]) {
            return Err(malformed("a number cannot be negative"));
        }
        let word = self.peek();
        if !starts_with_number(word) {
            return Ok(None);
        }
        self.0 = &self.0[word.len()..];
        decimal::read(word).map(Some)
    }

    /// Skips blanks and returns the next word, which is empty at the end.
    fn peek(&mut self) -> &'a str {
        // A file saved on Windows may begin with a byte-order mark.
        self.0 = self.0.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        let rest = match self.0.chars().next() {
            _ if starts_with_number(self.0) => after_number(self.0),
            Some(c) if c.is_alphabetic() => self.0.trim_start_matches(char::is_alphabetic),
            Some(c) => &self.0[c.len_utf8()..],
            None => "",
        };
        &self.0[..self.0.len() - rest.len()]
    }
}

fn starts_with_number(text: &str) -> bool {
    text.strip_prefix('.').unwrap_or(text).starts_with(|c: char| c.is_ascii_digit())
}

fn after_number(text: &str) -> &str {
    let mut rest = after_digits(text);
    // Thousands may be set off by a blank or an apostrophe: "10 000", "10'000".
    if (1..=3).contains(&(text.len() - rest.len())) && !text.starts_with('0') {
        while let Some(group) = after_thousands(rest) {
            rest = group;
        }
    }
    let rest = rest.trim_start_matches(|c| matches!(c, '0'..='9' | '_' | ',' | '.'));
    // A mark at its end is the sentence's: "burst 20, nodelay".
    &text[text[..text.len() - rest.len()].trim_end_matches([',', '.']).len()..]
}

fn after_thousands(text: &str) -> Option<&str> {
    let group = text.strip_prefix(['\'', '\u{2019}']).unwrap_or(text.trim_start());
    Some(after_digits(group)).filter(|rest| group.len() - rest.len() == 3)
}

fn after_digits(text: &str) -> &str {
    text.trim_start_matches(|c: char| c.is_ascii_digit())
}
