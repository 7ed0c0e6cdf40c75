//! CSV and TSV.

use std::io::{self, Read};

use anyhow::{Context, Result, bail, ensure};
use csv::{ByteRecord, ReaderBuilder};

use super::collect::{Collector, Columns, Remark, trim};
use super::names;
use super::source::{BUFFER, LONGEST_LINE, Source, ensure_short};
use crate::show;

const DELIMITERS: [u8; 4] = *b",\t;|";

fn dialect(delimiter: u8) -> ReaderBuilder {
    let mut builder = ReaderBuilder::new();
    builder.delimiter(delimiter).has_headers(false).flexible(true);
    builder
}

/// Also without the quotes of a field that follows a space, which the parser takes for text.
#[inline]
fn unpadded(field: &[u8]) -> &[u8] {
    match (field.first(), trim(field)) {
        (Some(b' '), [b'"', inside @ .., b'"']) => inside,
        (_, trimmed) => trimmed,
    }
}

pub struct Header {
    /// How many lines stand above it.
    above: usize,
    delimiter: u8,
    pub names: Vec<String>,
    /// How many of the wanted columns it has.
    pub found: usize,
}

impl Header {
    /// The line and delimiter that give the most of the wanted columns, and then the most columns.
    pub fn find(lines: &[&[u8]], columns: &Columns) -> Option<Self> {
        let mut best: Option<Self> = None;
        for (above, line) in lines.iter().enumerate() {
            for delimiter in DELIMITERS.into_iter().filter(|delimiter| line.contains(delimiter)) {
                let mut reader = dialect(delimiter).from_reader(*line);
                let Some(Ok(row)) = reader.byte_records().next() else { continue };
                let names: Vec<_> = row.iter().map(|name| show::text(unpadded(name))).collect();
                let is_there = |wanted: &&str| !names::matches(wanted, &names).is_empty();
                let found = columns.names().filter(is_there).count();
                let header = Self { above, delimiter, names, found };
                if best.as_ref().is_none_or(|best| header.rank() > best.rank()) {
                    best = Some(header);
                }
            }
            if best.as_ref().is_some_and(|best| best.found == columns.names().count().max(2)) {
                break;
            }
        }
        best.filter(|header| header.rank().1 > 1)
    }

    fn rank(&self) -> (usize, usize) {
        (self.found, self.names.iter().filter(|name| !name.is_empty()).count())
    }

    /// Without the empty columns at the end.
    fn width(&self) -> usize {
        self.names.iter().rposition(|name| !name.is_empty()).map_or(0, |last| last + 1)
    }

    /// Whether the row is this header again, as where two exports were joined.
    fn is(&self, row: &ByteRecord) -> bool {
        let same =
            |(name, field): (&String, _)| names::loose(name) == names::loose(&show::text(field));
        row.len() >= self.width() && self.names.iter().zip(row).all(same)
    }
}

/// The source, which ends early once a row has run past the longest line. Without that, a quote
/// that is never closed would draw the whole file into one row.
struct Rationed {
    source: io::Take<Source>,
    ended: bool,
}

impl Read for Rationed {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.source.read(buffer).inspect(|read| self.ended = *read == 0)
    }
}

pub fn read(
    mut source: Source,
    header: &Header,
    columns: &Columns,
    log: &mut Collector,
) -> Result<()> {
    let indexes = columns.names().map(|name| names::find(name, &header.names, "column"));
    let indexes = indexes.collect::<Result<Vec<_>>>()?;

    let lines = source.first_lines()?;
    let is_blank = |line: &[u8]| trim(line).iter().all(|byte| *byte == header.delimiter);
    for (_, number) in lines[..header.above].iter().zip(1..).filter(|(line, _)| !is_blank(line)) {
        log.remark(Remark::Skipped("above the header"), number);
    }
    let before_rows: usize = lines[..=header.above].iter().map(|line| line.len() + 1).sum();
    io::copy(&mut source.by_ref().take(before_rows as u64), &mut io::sink())?;

    let rationed = Rationed { source: source.take(0), ended: false };
    let mut reader = dialect(header.delimiter).buffer_capacity(BUFFER).from_reader(rationed);
    let (mut row, width) = (ByteRecord::new(), header.width());
    loop {
        reader.get_mut().source.set_limit((LONGEST_LINE + BUFFER) as u64);
        let before = reader.position().line();
        let has_row = reader.read_byte_record(&mut row)?;
        let after = reader.position().line();
        // Every line has its end, so a whole row is known before the source runs out.
        let is_whole = !reader.get_ref().ended;
        if !has_row {
            if reader.get_ref().source.limit() == 0 {
                bail!(
                    "line {}: over 1 MiB of empty lines begins here",
                    header.above as u64 + 1 + before
                );
            }
            return Ok(());
        }
        let breaks = if after - before == 1 && is_whole { 0 } else { breaks(&row) };
        let line = header.above as u64 + after - breaks + u64::from(!is_whole);
        ensure!(
            is_whole || breaks == 0,
            "line {line}: a quote opens here, and is not closed within 1 MiB"
        );
        ensure_short(row.as_slice().len() + row.len() - 1, line)?;
        ensure!(is_whole, "line {line} is longer than the limit of 1 MiB");

        if row.iter().all(|field| unpadded(field).is_empty()) {
            continue;
        }
        let field = |index: usize| row.get(indexes[index]).map_or(&[][..], unpadded);
        if row.len() < width && indexes.iter().any(|index| *index >= row.len()) {
            log.remark(Remark::Skipped("with too few columns"), line);
            continue;
        }
        if row.len() > header.names.len() {
            ensure!(
                row.iter().skip(header.names.len()).all(|field| unpadded(field).is_empty()),
                "line {line} has {} columns, but the header has {}: put quotes around a value \
                 that holds the separator, or read the lines with --pattern",
                row.len(),
                header.names.len()
            );
        }
        match log.record(line, field) {
            Err(_) if header.is(&row) => log.remark(Remark::Skipped("repeating the header"), line),
            Err(error) => return Err(error).context(format!("line {line}")),
            Ok(()) if breaks > 0 => {
                log.remark(Remark::Odd("with a quote that runs on into the next"), line)
            }
            Ok(()) if row.len() < width => {
                log.remark(Remark::Odd("with fewer columns than the header"), line)
            }
            Ok(()) => {}
        }
    }
}

fn breaks(row: &ByteRecord) -> u64 {
    memchr::memchr_iter(b'\n', row.as_slice()).count() as u64
}
