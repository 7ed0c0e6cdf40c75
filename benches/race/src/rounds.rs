//! Alternates two rows in short slices, so that a noisy machine slows both alike.

use std::time::{Duration, Instant};

use crate::slice::{CALLS, Row};

/// A table's seed and its place in memory are worth a few percent, so a race uses several.
const TABLES: usize = 10;
const TIME_A_TABLE: Duration = Duration::from_millis(40);

pub struct Score {
    /// Each side's median time of a call.
    pub nanos: [f64; 2],
    /// The quartiles, over the rounds, of the first side's time over the second's.
    pub ratios: [f64; 3],
}

pub fn race(rows: [&Row; 2]) -> Score {
    let mut rounds = Vec::new();
    for table in 0..TABLES {
        // The sides take turns at being built and run first.
        let first = table % 2;
        let mut slices = [rows[first], rows[1 - first]].map(|row| (row.prepare)());
        // There and back, since whoever runs second finds the keys in the cache.
        let mut round = || {
            let [a, b, c, d] = [0, 1, 1, 0].map(|side| slices[side]().as_secs_f64());
            [(a + d) / 2.0, (b + c) / 2.0]
        };
        let _warm_up = round();
        let start = Instant::now();
        while start.elapsed() < TIME_A_TABLE {
            let times = round();
            rounds.push([times[first], times[1 - first]]);
        }
    }
    let median = |side: usize| quartiles(rounds.iter().map(|round| round[side]))[1];
    Score {
        nanos: [0, 1].map(|side| median(side) * 1e9 / CALLS as f64),
        ratios: quartiles(rounds.iter().map(|[first, second]| first / second)),
    }
}

fn quartiles(values: impl Iterator<Item = f64>) -> [f64; 3] {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    [1, 2, 3].map(|quarter| values[values.len() * quarter / 4])
}
