//! Numbers as people type them, held exactly.

use super::error::{QuotaError, malformed};

/// A number in fixed point, with 18 decimal places. It saturates far above any count or period.
pub(super) type Decimal = u128;

const PLACES: usize = 18;
pub(super) const ONE: Decimal = 10_u128.pow(PLACES as u32);

pub(super) const TOO_PRECISE: QuotaError =
    malformed("the rate has too many digits to hold exactly (a third a second is \"1/3s\")");

/// Reads digits with their separators, any of which may be blanks, `_`, `'`, `,` or `.`.
pub(super) fn read(word: &str) -> Result<Decimal, QuotaError> {
    let (whole, fraction) = split_at_point(word)?;
    let fraction = fraction.trim_end_matches(['0', '_']);
    let places = digits(fraction).count();
    if places > PLACES {
        return Err(TOO_PRECISE);
    }
    let all = digits(whole).chain(digits(fraction)).chain(core::iter::repeat_n(0, PLACES - places));
    Ok(all.fold(0, |sum: Decimal, digit| sum.saturating_mul(10).saturating_add(digit.into())))
}

pub(super) fn greatest_common_divisor(a: u128, b: u128) -> u128 {
    if b == 0 { a } else { greatest_common_divisor(b, a % b) }
}

/// Half the world writes 1,000.5 and half 1.000,5, so a mark's meaning comes from its place.
fn split_at_point(word: &str) -> Result<(&str, &str), QuotaError> {
    let Some((before, after)) = word.rsplit_once([',', '.']) else {
        return Ok((word, ""));
    };
    let (last, other) = if word[before.len()..].starts_with(',') { (',', '.') } else { ('.', ',') };
    let repeated = before.contains(last);
    if is_grouped(word, last) && (last == ',' || repeated) {
        Ok((word, ""))
    } else if is_grouped(word, last) || (last == ',' && could_be_thousands(before, after)) {
        Err(malformed(
            "a number is ambiguous: \"1.000\" could be one or a thousand (write 1, 1.0 or 1000)",
        ))
    } else if !repeated && (!before.contains(other) || is_grouped(before, other)) {
        Ok((before, after))
    } else {
        Err(malformed("a number's separators are misplaced"))
    }
}

/// Whether `mark` sets off thousands, as in 1,000,000 or India's 10,00,000, and no other is used.
fn is_grouped(word: &str, mark: char) -> bool {
    let Some((first, rest)) = word.split_once(mark) else { return false };
    let mut groups = rest.rsplit(mark);
    (1..=3).contains(&first.len())
        && !first.starts_with('0')
        && word.chars().all(|c| c == mark || !matches!(c, ',' | '.'))
        && groups.next().is_some_and(|last| last.len() == 3)
        && (groups.clone().all(|group| group.len() == 3) || groups.all(|group| group.len() == 2))
}

/// "1000,500" is as likely a million that lacks a comma as it is a fraction.
fn could_be_thousands(before: &str, after: &str) -> bool {
    after.len() == 3 && !before.starts_with('0') && !before.contains(['.', ','])
}

fn digits(text: &str) -> impl Iterator<Item = u32> {
    text.chars().filter_map(|c| c.to_digit(10))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_marks_place_gives_its_meaning() {
        for (word, thousandths) in [
            ("7", 7000),
            ("0.5", 500),
            (".5", 500),
            ("0,5", 500),
            ("0.125", 125),
            ("0,125", 125),
            ("1.50", 1500),
            ("1.5000000000000000000000000", 1500),
            ("1,500", 1_500_000),
            ("1000.500", 1_000_500),
            ("1,000.5", 1_000_500),
            ("1.000,500", 1_000_500),
            ("1.000.000", 1_000_000_000),
            ("10,00,000", 1_000_000_000),
        ] {
            assert_eq!(read(word), Ok(thousandths * ONE / 1000), "{word}");
        }
    }

    #[test]
    fn what_could_be_read_two_ways_or_none_is_refused() {
        for word in ["1.000", "12.345", "1000,500", "1.2.3", "1,2,3", "1,00.5", "1..5", "1,.5"] {
            assert!(read(word).is_err(), "{word}");
        }
        assert_eq!(read("0.000000000000000001"), Ok(1));
        assert_eq!(read("0.0000000000000000001"), Err(TOO_PRECISE));
    }
}
