//! Any other log, read with the user's regular expression.

use anyhow::{Context, Result};
use regex::Regex;

use super::collect::{Collector, Columns, Remark};
use super::names;
use super::source::Source;
use crate::show;

/// The groups `time` and `key`, and `cost` if there is one, unless others were named.
pub fn columns(pattern: &Regex, named: Columns) -> Columns {
    let cost = pattern.capture_names().flatten().find(|name| name.eq_ignore_ascii_case("cost"));
    Columns { cost: named.cost.or(cost.map(Into::into)), ..named }.or("time", "key")
}

/// The number of each column's group.
pub fn groups(pattern: &Regex, columns: &Columns) -> Result<Vec<usize>> {
    let groups: Vec<_> = pattern.capture_names().map(Option::unwrap_or_default).collect();
    let numbers = columns.names().map(|name| names::find(name, &groups, "group"));
    numbers
        .collect::<Result<_>>()
        .context("--pattern needs the groups (?P<time>..) and (?P<key>..)")
}

pub fn read(source: Source, pattern: &Regex, groups: &[usize], log: &mut Collector) -> Result<()> {
    let mut places = pattern.capture_locations();
    let colours = Regex::new(r"\x1b\[[0-9;]*[mK]").expect("valid");
    source.for_each_line(|number, line| {
        // To a pattern, a byte that is not UTF-8 is no character, and would cut a key short.
        let line = show::text(line);
        // People write a pattern for the line as their terminal shows it.
        let line = &*colours.replace_all(&line, "");
        // A `$` should not be foiled by a space at the end, nor a pattern that ends in one.
        let trimmed = line.trim_ascii_end();
        if pattern.captures_read(&mut places, trimmed).is_none()
            && (trimmed == line || pattern.captures_read(&mut places, line).is_none())
        {
            log.remark(Remark::Skipped("that the pattern does not match"), number);
            return Ok(());
        }
        log.record(number, |index| {
            places.get(groups[index]).map_or(&[], |(from, to)| &line.as_bytes()[from..to])
        })
    })
}
