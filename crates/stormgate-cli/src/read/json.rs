//! JSON Lines. Values stay as they were written, so that no number loses a digit.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Result, bail, ensure};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::collect::{Collector, Columns, Remark};
use super::source::Source;
use crate::show;

/// How many fields are remembered for the message about an unknown one, and how deep.
const MOST_PATHS: usize = 200;
const DEEPEST: usize = 8;

/// A string, borrowed from the line unless it has escapes.
#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

type Object<'a> = BTreeMap<Text<'a>, &'a RawValue>;

fn object(line: &[u8]) -> Option<Object<'_>> {
    serde_json::from_slice(line).ok()
}

/// An array is an object whose names are 0, 1, 2 and so on.
fn members(value: &RawValue) -> Option<Object<'_>> {
    match value.get().as_bytes() {
        text @ [b'{', ..] => object(text),
        text @ [b'[', ..] => {
            let items: Vec<&RawValue> = serde_json::from_slice(text).ok()?;
            Some((0..).map(|index: usize| Text(index.to_string().into())).zip(items).collect())
        }
        _ => None,
    }
}

/// Whether the lines are JSON Lines. JSON that is laid out in another way is an error.
pub fn is_json(lines: &[&[u8]]) -> Result<bool> {
    let mut filled = lines.iter().map(|line| line.trim_ascii()).filter(|line| !line.is_empty());
    match (filled.next(), filled.next()) {
        (Some([b'[']), Some([b'{', ..])) | (Some([b'[', b'{', ..] | [b'[', b' ', b'{', ..]), _) => {
            bail!("it is one JSON array, not an object on each line: pipe it through `jq -c '.[]'`")
        }
        (Some([b'{']), _) => {
            bail!("its JSON objects span several lines: pipe it through `jq -c .`")
        }
        _ => Ok(lines.iter().any(|line| object(line).is_some())),
    }
}

/// The value at a dotted path. A dot may also be part of a name, as in `{"client.ip": ..}`.
fn find<'a>(object: &Object<'a>, path: &str) -> Option<&'a RawValue> {
    let exact = |a: &str, b: &str| a == b;
    let any_case = |a: &str, b: &str| {
        a.eq_ignore_ascii_case(b) || !b.is_ascii() && a.to_lowercase() == b.to_lowercase()
    };
    let by = |same: &dyn Fn(&str, &str) -> bool| {
        object.iter().find_map(|(Text(name), value)| {
            let (first, rest) = path.split_at_checked(name.len())?;
            match rest.strip_prefix('.') {
                _ if !same(name, first) => None,
                Some(rest) => find(&members(value)?, rest),
                None => rest.is_empty().then_some(*value),
            }
        })
    };
    by(&exact).or_else(|| by(&any_case))
}

fn add_paths(object: &Object, prefix: &str, depth: usize, paths: &mut BTreeSet<String>) {
    for (Text(name), value) in object {
        match members(value).filter(|_| depth < DEEPEST) {
            _ if paths.len() >= MOST_PATHS => return,
            Some(inner) => add_paths(&inner, &format!("{prefix}{name}."), depth + 1, paths),
            None => drop(paths.insert(format!("{prefix}{name}"))),
        }
    }
}

/// The fields of these lines, for a message.
pub fn fields(lines: &[&[u8]]) -> String {
    let mut paths = BTreeSet::new();
    lines
        .iter()
        .filter_map(|line| object(line))
        .for_each(|line| add_paths(&line, "", 0, &mut paths));
    show::list(paths)
}

fn text<'a>(value: Option<&'a RawValue>) -> Cow<'a, str> {
    match value.map_or("null", RawValue::get) {
        "null" => "".into(),
        // Anything but a string stands as it was written.
        raw if !raw.starts_with('"') => raw.into(),
        raw => serde_json::from_str(raw).map_or(raw.into(), |Text(text)| text),
    }
}

pub fn read(source: Source, columns: &Columns, log: &mut Collector) -> Result<()> {
    let known = fields(&source.first_lines()?);
    let paths: Vec<_> = columns.names().map(str::trim).collect();
    let mut seen = vec![false; paths.len()];
    let unknown = |seen: &[bool]| {
        let (path, _) = paths.iter().zip(seen).find(|(_, seen)| !**seen)?;
        Some(format!("there is no field \"{}\". The fields are {known}", show::inert(path)))
    };
    let key_fields = columns.time.len()..columns.time.len() + columns.key.len();
    source.for_each_line(|number, line| {
        let Some(object) = object(line) else {
            log.remark(Remark::Skipped("without a whole JSON object"), number);
            return Ok(());
        };
        let values = paths.iter().zip(&mut seen).map(|(path, seen)| {
            let value = find(&object, path);
            *seen |= value.is_some();
            text(value)
        });
        let values: Vec<_> = values.collect();
        log.record(number, |index| values[index].as_bytes()).map_err(|error| {
            // A part of the key may yet turn up, but this line needed its time and its cost.
            let needed = (0..seen.len()).map(|index| seen[index] || key_fields.contains(&index));
            unknown(&needed.collect::<Vec<_>>()).map_or(error, anyhow::Error::msg)
        })
    })?;
    let message = unknown(&seen);
    ensure!(message.is_none(), message.unwrap_or_default());
    Ok(())
}
