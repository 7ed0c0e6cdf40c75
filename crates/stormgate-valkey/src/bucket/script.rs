//! The script's arguments and its reply. `bucket.lua` gives the layouts.

use std::time::Instant;

use super::level::Level;
use super::tuning::Tuning;

pub(crate) const SOURCE: &str = include_str!("bucket.lua");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operation {
    /// Of no tokens, it only looks.
    Take(u32),
    Refund(u32),
    Reset,
    /// Fails if a take would.
    Probe,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Outcome {
    Refused,
    Done,
    /// It reached the server after its deadline, and changed nothing.
    Late,
}

/// A reading of the server's clock, which was made at some instant between `asked` and `answered`.
#[derive(Clone, Copy)]
pub(crate) struct ServerTime {
    pub(crate) micros: f64,
    pub(crate) asked: Instant,
    pub(crate) answered: Instant,
}

impl ServerTime {
    fn earliest(&self, at: Instant) -> f64 {
        self.micros + micros_between(self.answered, at)
    }

    fn latest(&self, at: Instant) -> f64 {
        self.micros + micros_between(self.asked, at)
    }
}

fn micros_between(from: Instant, to: Instant) -> f64 {
    let micros = |from, to: Instant| to.saturating_duration_since(from).as_micros() as f64;
    micros(from, to) - micros(to, from)
}

/// One run of the script.
pub(crate) struct Call<'a> {
    pub(crate) key: &'a str,
    pub(crate) tuning: &'a Tuning,
    /// Each with its deadline.
    pub(crate) operations: &'a [(Operation, Instant)],
}

impl Call<'_> {
    pub(crate) fn arguments(&self, time: &ServerTime) -> [Vec<u8>; 2] {
        let mut quota = Vec::with_capacity(4 + 16 * self.tuning.rates.len());
        quota.extend(self.tuning.quota.burst().to_le_bytes());
        for (rate, began) in &self.tuning.rates {
            quota.extend(rate.for_script().to_le_bytes());
            // Erring early, so that no time after a write under one rate refills at an older one.
            quota.extend(time.earliest(*began).to_le_bytes());
        }
        let mut operations = Vec::with_capacity(13 * self.operations.len());
        for (operation, deadline) in self.operations {
            let (kind, n) = match *operation {
                Operation::Take(n) => (0, n),
                Operation::Refund(n) => (1, n),
                Operation::Reset => (2, 0),
                Operation::Probe => (3, 0),
            };
            operations.push(kind);
            operations.extend(n.to_le_bytes());
            operations.extend(time.latest(*deadline).to_le_bytes());
        }
        [quota, operations]
    }

    /// What came of each operation, and the level that it left. `None` if it is no such reply.
    pub(crate) fn read(&self, reply: &[u8]) -> Option<Vec<(Outcome, Level)>> {
        let (records, rest) = reply.as_chunks::<13>();
        if records.len() != self.operations.len() || !rest.is_empty() {
            return None;
        }
        let read = |&[outcome, a, b, c, d, ref part @ ..]: &[u8; 13]| {
            let outcomes = [Outcome::Refused, Outcome::Done, Outcome::Late];
            let (whole, part) = (u32::from_le_bytes([a, b, c, d]), f64::from_le_bytes(*part));
            Some((*outcomes.get(usize::from(outcome))?, Level { whole, part }))
        };
        records.iter().map(read).collect()
    }
}
