//! Times written as numbers.

use anyhow::{Context, Result, bail};

use crate::read::number::{Decimal, may_be_thousands};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// This many decimal places above a nanosecond.
    Decimal(i32),
    /// Days since 30 December 1899, as spreadsheets count.
    SpreadsheetDay,
}

impl Unit {
    pub const SECOND: Self = Self::Decimal(9);

    pub fn named(name: &str) -> Option<Self> {
        Some(match name.trim().to_lowercase().as_str() {
            "s" | "sec" | "seconds" => Self::SECOND,
            "ms" | "milliseconds" => Self::Decimal(6),
            "us" | "µs" | "microseconds" => Self::Decimal(3),
            "ns" | "nanoseconds" => Self::Decimal(0),
            "spreadsheet" | "excel" => Self::SpreadsheetDay,
            _ => return None,
        })
    }

    /// The unit that puts the number between 1989 and 2262. No two do. A smaller number is seconds.
    #[inline]
    pub fn fitting(number: Decimal, text: &[u8]) -> Result<Self> {
        const YEAR_2262: i64 = i64::MAX / 1_000_000_000;
        let whole = number.shifted(0).context("it is too large")?;
        if whole <= YEAR_2262 {
            if may_be_thousands(text, b',') {
                bail!("its comma is ambiguous: if it marks a fraction, give --time-format s");
            }
            return Ok(Self::SECOND);
        }
        let units = [(6, 1000), (3, 1_000_000), (0, 1_000_000_000)];
        let fits = |scale| (EARLIEST_EPOCH / 1_000_000_000..=YEAR_2262).contains(&(whole / scale));
        let unit = units.into_iter().find(|(_, scale)| fits(*scale));
        unit.map(|(places, _)| Self::Decimal(places)).context(
            "it is no recent time since the epoch: give --time-format s, ms, us or ns, \
             or a layout such as %Y%m%d%H%M%S",
        )
    }

    pub fn nanos(self, number: Decimal) -> Option<i64> {
        match self {
            Self::Decimal(places) => number.shifted(places),
            Self::SpreadsheetDay => {
                const EPOCH_DAY: i128 = 25_569;
                const PICO: i128 = 1_000_000_000_000;
                let picodays = i128::from(number.shifted(12)?) - EPOCH_DAY * PICO;
                // Rounded, since a spreadsheet keeps nothing finer than a millisecond.
                let millis = (picodays * 86_400_000 + PICO / 2).div_euclid(PICO);
                (millis * 1_000_000).try_into().ok()
            }
        }
    }
}

/// In January 1989. A time before it is taken to count from some start of the log's own.
pub const EARLIEST_EPOCH: i64 = 600_000_000 * 1_000_000_000;

/// Whether these seconds would be days from 1995 to 2064 in a spreadsheet.
pub fn may_be_spreadsheet_day(nanos: i64) -> bool {
    (35_000..60_000).contains(&(nanos / 1_000_000_000))
}
