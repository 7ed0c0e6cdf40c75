//! A file or standard input, unzipped and decoded, with every line ended by one `\n`.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Chain, Cursor, Read};
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use crate::progress::Progress;

pub const LONGEST_LINE: usize = 1 << 20;
pub const BUFFER: usize = 1 << 16;

const GZIP: &[u8] = b"\x1f\x8b";
const NOT_READ: [(&[u8], &str); 6] = [
    (b"PK\x03\x04", "a zip archive or a workbook: unpack it, or save it as CSV"),
    (b"\xd0\xcf\x11\xe0", "a workbook: save it as CSV"),
    (
        b"\x28\xb5\x2f\xfd",
        "compressed with zstd: pipe it in, as in `zstdcat LOG | stormgate replay -`",
    ),
    (b"\xfd7zXZ", "compressed with xz: pipe it in, as in `xzcat LOG | stormgate replay -`"),
    (b"BZh9", "compressed with bzip2: pipe it in, as in `bzcat LOG | stormgate replay -`"),
    (b"PAR1\x15", "a Parquet file: export it as CSV"),
];

/// A reader whose first bytes can be looked at before it is read.
type Peeked<R> = Chain<Cursor<Vec<u8>>, R>;

fn peek<R: Read>(mut reader: R, bytes: usize) -> io::Result<Peeked<R>> {
    let mut head = Vec::new();
    reader.by_ref().take(bytes as u64).read_to_end(&mut head)?;
    Ok(Cursor::new(head).chain(reader))
}

fn head<R>(peeked: &Peeked<R>) -> &[u8] {
    peeked.get_ref().0.get_ref()
}

pub struct Source(Peeked<Newlines<Box<dyn Read>>>);

impl Source {
    pub fn open(path: &Path, progress: &Progress) -> Result<Self> {
        let (inner, length): (Box<dyn Read>, _) = if path == Path::new("-") {
            (Box::new(io::stdin().lock()), None)
        } else {
            let file = File::open(path)?;
            let length = Some(file.metadata()?.len()).filter(|length| *length > 0);
            (Box::new(file), length)
        };
        progress.begin("Reading".into(), length);
        let raw = peek(Watched { inner, progress: progress.clone() }, 8)?;
        if let Some((_, what)) = NOT_READ.iter().find(|(magic, _)| head(&raw).starts_with(magic)) {
            bail!("it is {what}");
        }
        let bytes: Box<dyn Read> = if head(&raw).starts_with(GZIP) {
            Box::new(Gzip(MultiGzDecoder::new(raw)))
        } else {
            Box::new(raw)
        };
        let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
        let lines = Newlines { inner: Box::new(text) as Box<dyn Read>, last: b'\n' };
        Ok(Self(peek(lines, LONGEST_LINE + 1)?))
    }

    /// The first lines, for telling the format. The last of them may be cut short.
    pub fn first_lines(&self) -> Result<Vec<&[u8]>> {
        let lines: Vec<_> = head(&self.0).split(|byte| *byte == b'\n').take(200).collect();
        ensure_short(lines[0].len(), 1)?;
        Ok(lines)
    }

    /// Calls `each` with every line that is not blank, and its number.
    pub fn for_each_line(self, mut each: impl FnMut(u64, &[u8]) -> Result<()>) -> Result<()> {
        let mut reader = BufReader::with_capacity(BUFFER, self);
        let mut buffer = Vec::new();
        for number in 1.. {
            buffer.clear();
            if reader.by_ref().take(LONGEST_LINE as u64 + 1).read_until(b'\n', &mut buffer)? == 0 {
                break;
            }
            let line = buffer.strip_suffix(b"\n").unwrap_or(&buffer);
            ensure_short(line.len(), number)?;
            // Files that were joined keep their byte-order marks.
            let line = line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(line);
            if !line.trim_ascii().is_empty() {
                each(number, line).with_context(|| format!("line {number}"))?;
            }
        }
        Ok(())
    }
}

impl Read for Source {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

pub fn ensure_short(length: usize, line: u64) -> Result<()> {
    ensure!(length <= LONGEST_LINE, "line {line} is longer than the limit of 1 MiB");
    Ok(())
}

struct Watched {
    inner: Box<dyn Read>,
    progress: Progress,
}

impl Read for Watched {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.inner.read(buffer).inspect(|read| self.progress.advance(*read))
    }
}

/// Names gzip in its errors, which otherwise say only "unexpected end of file".
struct Gzip<R>(MultiGzDecoder<R>);

impl<R: Read> Read for Gzip<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| {
            io::Error::new(error.kind(), format!("the gzip data is damaged or cut short: {error}"))
        })
    }
}

/// Turns CRLF and CR into LF, and ends the last line, so that every reader counts lines alike.
struct Newlines<R> {
    inner: R,
    last: u8,
}

impl<R: Read> Read for Newlines<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut kept = 0;
        while kept == 0 && !buffer.is_empty() {
            let read = self.inner.read(buffer)?;
            if read == 0 {
                buffer[0] = b'\n';
                let ended = matches!(std::mem::replace(&mut self.last, b'\n'), b'\n' | b'\r');
                return Ok(usize::from(!ended));
            }
            if self.last != b'\r' && memchr::memchr(b'\r', &buffer[..read]).is_none() {
                self.last = buffer[read - 1];
                return Ok(read);
            }
            for index in 0..read {
                let byte = buffer[index];
                buffer[kept] = if byte == b'\r' { b'\n' } else { byte };
                kept += usize::from((self.last, byte) != (b'\r', b'\n'));
                self.last = byte;
            }
        }
        Ok(kept)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn line_ends_are_unified_wherever_a_read_stops() {
        let text = b"a\r\nb\rc\n\r\n\rd";
        for stop in 0..=text.len() {
            let mut lines = String::new();
            let inner = text[..stop].chain(&text[stop..]);
            Newlines { inner, last: b'\n' }.read_to_string(&mut lines).unwrap();
            assert_eq!(lines, "a\nb\nc\n\n\nd\n", "stopped at {stop}");
        }
    }
}
