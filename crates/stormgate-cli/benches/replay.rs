//! Times the whole command, from start to exit, against the `csv` crate only reading the file.
//!
//!     cargo bench -p stormgate-cli

use std::fs::File;
use std::io::{BufWriter, Write};
use std::path::Path;
use std::process::Command;
use std::time::Instant;

use anyhow::{Result, ensure};

const KEYS: usize = 50_000;
const ROUNDS: usize = 5;
const QUOTA: &str = "10/min burst 20";
/// What `QUOTA` refills one token in, and its whole burst.
const TOKEN_MILLIS: i64 = 6000;
const BURST_MILLIS: i64 = 20 * TOKEN_MILLIS;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Shape {
    Epoch,
    Rfc3339,
    /// RFC 3339, with each line up to five seconds out of order, as a server's are.
    Unordered,
}

fn main() -> Result<()> {
    // `cargo test --all-targets` runs this too, without the flag and without optimisation.
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("log.csv");
    println!(
        "{:<10} {:>9} {:>8} {:>8} {:>6} {:>7}",
        "times", "events", "csv", "replay", "ratio", "growth"
    );
    for shape in [Shape::Epoch, Shape::Rfc3339, Shape::Unordered] {
        let mut smaller = None;
        for events in [500_000, 5_000_000] {
            let refused = write_log(&path, events, shape)?;
            let (mut read, mut replayed) = (f64::MAX, f64::MAX);
            for _ in 0..ROUNDS {
                read = read.min(seconds(|| only_read(&path, events))?);
                replayed = replayed.min(seconds(|| replay(&path, events, refused))?);
            }
            let growth =
                smaller.replace(replayed).map(|smaller| format!("{:.1}", replayed / smaller));
            let (name, ratio) = (format!("{shape:?}"), replayed / read);
            let growth = growth.unwrap_or_default();
            println!(
                "{name:<10} {events:>9} {read:>7.3}s {replayed:>7.3}s {ratio:>6.1} {growth:>7}"
            );
        }
    }
    #[cfg(target_os = "linux")]
    {
        use nix::sys::resource::{UsageWho, getrusage};
        let megabytes = getrusage(UsageWho::RUSAGE_CHILDREN)?.max_rss() * 1024 / 1_000_000;
        println!("peak memory: {megabytes} MB");
        ensure!(megabytes <= 250, "over the promised 250 MB");
    }
    Ok(())
}

/// Writes synthetic traffic of 500 requests a second, a tenth of it from 20 keys. Returns how many
/// a plain bucket refuses.
fn write_log(path: &Path, events: u64, shape: Shape) -> Result<u64> {
    let mut random = fastrand::Rng::with_seed(1);
    let mut file = BufWriter::new(File::create(path)?);
    let (mut millis, mut full_at, mut refused) = (1_768_208_400_000, vec![0; KEYS], 0);
    let mut held = Vec::new();
    writeln!(file, "time,key")?;
    for left in (0..events).rev() {
        millis += random.i64(0..=4);
        let among = if random.u8(..10) == 0 { 20 } else { KEYS };
        let key = random.usize(..among);
        let charged = millis.max(full_at[key]) + TOKEN_MILLIS;
        if charged - millis > BURST_MILLIS {
            refused += 1;
        } else {
            full_at[key] = charged;
        }
        held.push((millis, key));
        if held.len() == 2500 || left == 0 {
            if shape == Shape::Unordered {
                random.shuffle(&mut held);
            }
            for (millis, key) in held.drain(..) {
                match shape {
                    Shape::Epoch => write!(file, "{millis}")?,
                    _ => write!(file, "{:.3}", jiff::Timestamp::from_millisecond(millis)?)?,
                }
                writeln!(file, ",10.0.{}.{}", key / 256, key % 256)?;
            }
        }
    }
    file.flush()?;
    Ok(refused)
}

fn seconds(run: impl Fn() -> Result<()>) -> Result<f64> {
    let start = Instant::now();
    run().map(|()| start.elapsed().as_secs_f64())
}

/// The crate's fastest way: one record of bytes, used again for every row.
fn only_read(path: &Path, events: u64) -> Result<()> {
    let (mut reader, mut row, mut rows) =
        (csv::Reader::from_path(path)?, csv::ByteRecord::new(), 0);
    while reader.read_byte_record(&mut row)? {
        rows += 1;
    }
    ensure!(rows == events);
    Ok(())
}

fn replay(path: &Path, events: u64, refused: u64) -> Result<()> {
    let options = ["--key", "key", "--time", "time", "--quota", QUOTA, "--json"];
    let mut command = Command::new(env!("CARGO_BIN_EXE_stormgate"));
    let output = command.arg("replay").arg(path).args(options).output()?;
    let report: serde_json::Value = serde_json::from_slice(&output.stdout)?;
    ensure!(report["events"] == events && report["quotas"][0]["refused"] == refused);
    Ok(())
}
