//! Numbers, durations and users' text, as the reports and the messages write them.

use std::fmt::Write;

use indicatif::HumanCount;

use crate::log::{DAY, HOUR, MINUTE, SECOND};

/// The most characters of a key or a value that a table or a message shows.
const WIDEST: usize = 60;

/// "1 key", "1,200 keys".
pub fn counted(count: u64, noun: &str) -> String {
    format!("{} {noun}{}", HumanCount(count), if count == 1 { "" } else { "s" })
}

/// To one decimal, and 0% or 100% only when it is exactly that.
pub fn percent(part: u64, whole: u64) -> String {
    match part {
        0 => "0%".into(),
        _ if part == whole => "100%".into(),
        _ => match 100.0 * part as f64 / whole as f64 {
            ..0.1 => "<0.1%".into(),
            share if share > 99.9 => ">99.9%".into(),
            share => format!("{share:.1}%"),
        },
    }
}

/// From a minute up, in the two largest units. Below that, to two decimals at most.
pub fn duration(nanos: u64) -> String {
    let units =
        [(DAY, "d"), (HOUR, "h"), (MINUTE, "min"), (SECOND, "s"), (1_000_000, "ms"), (1000, "µs")];
    if let Some([(unit, name), (part, part_name)]) =
        units[..4].windows(2).find(|pair| nanos >= pair[0].0)
    {
        return match nanos % unit / part {
            0 => format!("{} {name}", nanos / unit),
            parts => format!("{} {name} {parts} {part_name}", nanos / unit),
        };
    }
    let smallest = if nanos == 0 { (SECOND, "s") } else { (1, "ns") };
    let (unit, name) = units.into_iter().find(|(unit, _)| nanos >= *unit).unwrap_or(smallest);
    format!("{} {name}", (nanos as f64 / unit as f64 * 100.0).round() / 100.0)
}

/// The text itself, with `\xNN` for each byte that is not UTF-8.
pub fn text(bytes: &[u8]) -> String {
    let mut text = String::new();
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        let _ = write!(text, "{}", chunk.invalid().escape_ascii());
    }
    text
}

/// Text that is short, and that can neither steer a terminal nor break an XML file.
pub fn inert(bytes: impl AsRef<[u8]>) -> String {
    let mut shown = String::new();
    for (index, c) in text(bytes.as_ref()).chars().enumerate() {
        let reorders = matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if index == WIDEST {
            return shown + "…";
        } else if c.is_control() || reorders || matches!(c, '\u{fffe}' | '\u{ffff}') {
            shown.extend(c.escape_default());
        } else {
            shown.push(c);
        }
    }
    shown
}

/// Names for a message: "a", "b", and 3 more.
pub fn list(names: impl IntoIterator<Item = impl AsRef<[u8]>>) -> String {
    let mut names = names.into_iter().map(|name| format!("\"{}\"", inert(name)));
    let shown = names.by_ref().take(100).collect::<Vec<_>>().join(", ");
    match names.count() {
        0 => shown,
        more => format!("{shown}, and {more} more"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_share_is_never_rounded_to_all_or_nothing() {
        let shown = [0, 1, 12_345, 99_999, 100_000].map(|part| percent(part, 100_000));
        assert_eq!(shown, ["0%", "<0.1%", "12.3%", ">99.9%", "100%"]);
    }

    #[test]
    fn durations_take_the_largest_unit() {
        let shown = [0, 7, 1_500_000, 90 * SECOND, 2 * DAY].map(duration);
        assert_eq!(shown, ["0 s", "7 ns", "1.5 ms", "1 min 30 s", "2 d"]);
    }

    #[test]
    fn inert_text_keeps_letters_and_escapes_the_rest() {
        assert_eq!(inert("Zoë 李 \u{1b}[2J\u{9b}\u{202e}\n"), r"Zoë 李 \u{1b}[2J\u{9b}\u{202e}\n");
        assert_eq!(inert(b"caf\xe9"), r"caf\xe9");
        assert_eq!(inert("é".repeat(61)), "é".repeat(60) + "…");
    }
}
