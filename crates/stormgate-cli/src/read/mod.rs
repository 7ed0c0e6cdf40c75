//! From a file to a [`Log`]: tells the format, and hands over to its reader.

mod access;
mod collect;
mod json;
mod keys;
mod names;
mod number;
mod pattern;
mod source;
mod table;
mod time;

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use jiff::tz::TimeZone;
use regex::Regex;

use crate::log::Log;
use crate::progress::Progress;
use collect::{Collector, Columns, trim};
use source::Source;
use table::Header;
use time::{TimeFormat, Times};

#[derive(clap::Args)]
#[command(next_help_heading = "Reading the log")]
pub struct Input {
    /// An access log, CSV, TSV, JSON Lines or any text, gzipped or not; - for standard input
    #[arg(help_heading = None)]
    pub log: PathBuf,
    /// The key's column, or dotted path in JSON. Repeat it, or use commas, for a key of several
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    key: Vec<String>,
    /// The time's column, or the date's and the time's with a comma between
    #[arg(long, value_name = "COLUMN", value_delimiter = ',')]
    time: Vec<String>,
    /// The column of each request's cost in tokens [default: each costs 1]
    #[arg(long, value_name = "COLUMN")]
    cost: Option<String>,
    /// For any other text: a regular expression with the groups (?P<time>..) and (?P<key>..)
    #[arg(long, value_name = "REGEX", allow_hyphen_values = true)]
    pattern: Option<Regex>,
    /// For times that are ambiguous or unusual: s, ms, us, ns, spreadsheet, day-first,
    /// month-first, or a strftime layout such as "%d/%m/%y %H:%M:%S"
    #[arg(long, value_name = "FORMAT")]
    time_format: Option<TimeFormat>,
    /// The zone of times that name none, such as Europe/Berlin or +01:00 [default: UTC]
    #[arg(long, value_parser = zone, allow_hyphen_values = true)]
    zone: Option<TimeZone>,
}

fn zone(text: &str) -> Result<TimeZone, jiff::Error> {
    jiff::fmt::temporal::DateTimeParser::new().parse_time_zone(text.trim())
}

enum Format<'a> {
    Pattern(&'a Regex, Vec<usize>),
    Json,
    Table(Header),
    Access,
}

impl Input {
    pub fn read(&self, progress: &Progress) -> Result<Log> {
        let named =
            Columns { time: self.time.clone(), key: self.key.clone(), cost: self.cost.clone() };
        let source = Source::open(&self.log, progress)?;
        let (format, columns) = match &self.pattern {
            Some(regex) => {
                let columns = pattern::columns(regex, named);
                (Format::Pattern(regex, pattern::groups(regex, &columns)?), columns)
            }
            None => recognise(&source.first_lines()?, named)?,
        };
        let times = Times::new(self.time_format.clone(), self.zone.clone());
        let mut log = Collector::new(&columns, times);
        match format {
            Format::Pattern(regex, groups) => pattern::read(source, regex, &groups, &mut log),
            Format::Json => json::read(source, &columns, &mut log),
            Format::Table(header) => table::read(source, &header, &columns, &mut log),
            Format::Access => access::read(source, &columns, &mut log),
        }?;
        log.finish()
    }
}

/// By what the lines hold, since a pipe has no file name and a name can be wrong.
fn recognise(lines: &[&[u8]], named: Columns) -> Result<(Format<'static>, Columns)> {
    const NAME_THEM: &str = "name the key and the time with --key and --time";
    const OTHER_TEXT: &str =
        "other text needs --pattern, with the groups (?P<time>..) and (?P<key>..)";

    ensure!(lines.iter().any(|line| !trim(line).is_empty()), "the log has no events: it is empty");
    let is_access_log = access::is_access_log(lines);
    if json::is_json(lines)? && (named.are_named() || !is_access_log) {
        ensure!(named.are_named(), "{NAME_THEM}. The fields are {}", json::fields(lines));
        return Ok((Format::Json, named));
    }
    match Header::find(lines, &named) {
        Some(header) if named.are_named() && header.found >= 2 => {
            Ok((Format::Table(header), named))
        }
        _ if is_access_log => Ok((Format::Access, named.or("time", "address"))),
        _ if lines[0].contains(&0) => {
            bail!("it is not text, or is UTF-16 with no byte-order mark: save it as UTF-8")
        }
        Some(header) if named.are_named() => Ok((Format::Table(header), named)),
        Some(header) => bail!(
            "{NAME_THEM}. The columns are {}. If those are no header, {OTHER_TEXT}",
            names::listed(&header.names)
        ),
        None => bail!("it is not an access log, JSON Lines, or CSV with a header: {OTHER_TEXT}"),
    }
}
