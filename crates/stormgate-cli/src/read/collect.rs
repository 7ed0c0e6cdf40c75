//! Where every format's reader puts its lines: each becomes an event, or is counted.

use std::collections::BTreeMap;

use anyhow::{Result, bail};

use super::keys::{self, Keys};
use super::number;
use super::time::Times;
use crate::log::{self, DAY, Event, HOUR, Log, MINUTE, SECOND};
use crate::show;

/// The names of the columns, JSON fields or groups that make an event.
pub struct Columns {
    pub time: Vec<String>,
    pub key: Vec<String>,
    pub cost: Option<String>,
}

impl Columns {
    /// In the order in which [`Collector::record`] numbers them.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.time.iter().chain(&self.key).chain(&self.cost).map(String::as_str)
    }

    /// With these names for the time and the key, unless others were given.
    pub fn or(self, time: &str, key: &str) -> Self {
        let or =
            |names: Vec<_>, name: &str| if names.is_empty() { vec![name.into()] } else { names };
        Self { time: or(self.time, time), key: or(self.key, key), cost: self.cost }
    }

    pub fn are_named(&self) -> bool {
        !self.time.is_empty() && !self.key.is_empty()
    }
}

/// What was seen on some lines, and the report must tell.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Remark {
    /// They hold no event, for this reason.
    Skipped(&'static str),
    /// They hold an event, but may not be what was logged.
    Odd(&'static str),
}

pub struct Collector {
    time_parts: usize,
    key_parts: usize,
    has_costs: bool,
    times: Times,
    keys: Keys,
    events: Vec<Event>,
    /// How many lines had each remark, and the first that did.
    remarks: BTreeMap<Remark, (u64, u64)>,
}

impl Collector {
    pub fn new(columns: &Columns, times: Times) -> Self {
        Self {
            time_parts: columns.time.len(),
            key_parts: columns.key.len(),
            has_costs: columns.cost.is_some(),
            times,
            keys: Keys::default(),
            events: Vec::new(),
            remarks: BTreeMap::new(),
        }
    }

    /// Records a line, whose `field(n)` is its value for the nth of [`Columns::names`].
    #[inline]
    pub fn record<'a>(&mut self, line: u64, field: impl Fn(usize) -> &'a [u8]) -> Result<()> {
        let field = |index| trim(field(index));
        let key_fields = self.time_parts..self.time_parts + self.key_parts;
        let (one, several);
        let key: &[_] = if self.key_parts == 1 {
            one = [field(key_fields.start)];
            &one
        } else {
            several = key_fields.clone().map(field).collect::<Vec<_>>();
            &several
        };
        if key.iter().all(|part| part.is_empty()) {
            self.remark(Remark::Skipped("with no key"), line);
            return Ok(());
        }
        let written = field(0);
        let time = if self.time_parts == 1 {
            self.times.read(written, line)?
        } else {
            let joined = (0..self.time_parts).map(field).collect::<Vec<_>>().join(&b' ');
            self.times.read(trim(&joined), line)?
        };
        let cost = if self.has_costs { number::cost(field(key_fields.end))? } else { 1 };
        if key.iter().any(|part| number::looks_rounded(part)) {
            let rounded = "with a key that a spreadsheet has rounded, so that keys may have merged";
            self.remark(Remark::Odd(rounded), line);
        }
        if number::looks_rounded(written) {
            self.remark(Remark::Odd("with a time that a spreadsheet has rounded"), line);
        }
        self.events.push(Event { time, key: 0, cost });
        self.keys.queue(key);
        if self.keys.has_a_batch() {
            self.keys.number(&mut self.events)?;
        }
        Ok(())
    }

    pub fn remark(&mut self, remark: Remark, line: u64) {
        self.remarks.entry(remark).or_insert((0, line)).0 += 1;
    }

    pub fn finish(mut self) -> Result<Log> {
        let (mut skipped, mut warnings, mut notes) = (0, Vec::new(), Vec::new());
        for (remark, (count, first)) in self.remarks {
            let (verb, what) = match remark {
                Remark::Skipped(why) => {
                    skipped += count;
                    ("Skipped", why)
                }
                Remark::Odd(what) => ("Counted", what),
            };
            let place = if count == 1 { "line" } else { "first at line" };
            warnings
                .push(format!("{verb} {} {what} ({place} {first}).", show::counted(count, "line")));
        }
        if self.events.is_empty() {
            bail!("the log has no events. {}", warnings.join(" "));
        }
        self.keys.number(&mut self.events)?;
        let calendar = self.times.settle(&mut self.events, &mut notes)?;
        let resolution = resolution(&self.events, &mut notes);
        log::sort(&mut self.events);
        let (events, keys) = (self.events, self.keys.into_list());
        if let count @ 1.. = keys::respellings(&keys) {
            warnings.push(format!(
                "Kept {} apart from another that differs only in letter case, Unicode form or a \
                 final dot, as a limiter would.",
                show::counted(count, "key")
            ));
        }
        let has_costs = self.has_costs;
        Ok(Log { events, keys, calendar, resolution, has_costs, skipped, warnings, notes })
    }
}

/// How coarse the times are, with a note of what that hides.
fn resolution(events: &[Event], notes: &mut Vec<String>) -> u64 {
    let units = [(DAY, "day"), (HOUR, "hour"), (MINUTE, "minute"), (SECOND, "second")];
    let whole = |unit| events.iter().all(|event| event.time % unit as i64 == 0);
    let Some((nanos, unit)) = units.into_iter().find(|(unit, _)| whole(*unit)) else { return 1 };
    notes.push(format!(
        "The times are whole {unit}s, so each {unit}'s requests arrive at once. A burst below one \
         {unit}'s refill refuses more here than it would live."
    ));
    nanos
}

/// Without the padding that exports leave: blanks, NULs and no-break spaces.
#[inline]
pub fn trim(field: &[u8]) -> &[u8] {
    match field {
        [b'!'..=b'~', .., b'!'..=b'~'] => field,
        _ => trim_slowly(field),
    }
}

fn trim_slowly(mut field: &[u8]) -> &[u8] {
    while let [0 | b'\t' | b'\n' | b' ', rest @ ..] | [0xc2, 0xa0, rest @ ..] = field {
        field = rest;
    }
    while let [rest @ .., 0 | b'\t' | b'\n' | b' '] | [rest @ .., 0xc2, 0xa0] = field {
        field = rest;
    }
    field
}
