//! A log once it has been read: its events in time order, and its keys.

use jiff::Timestamp;

pub const SECOND: u64 = 1_000_000_000;
pub const MINUTE: u64 = 60 * SECOND;
pub const HOUR: u64 = 60 * MINUTE;
pub const DAY: u64 = 24 * HOUR;

/// One request. A log is held in memory as these, so each byte here is 5 MB in a large one.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    /// Nanoseconds since the Unix epoch.
    pub time: i64,
    /// An index into [`Log::keys`].
    pub key: u32,
    pub cost: u32,
}

const _: () = assert!(size_of::<Event>() == 16);

/// How much of the calendar a log's times state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Calendar {
    Dated,
    NoYear,
    NoDate,
    /// Numbers that count from a start that the log does not name.
    Elapsed,
}

pub struct Log {
    /// In time order, and never empty.
    pub events: Vec<Event>,
    pub keys: Vec<Box<[u8]>>,
    pub calendar: Calendar,
    /// A unit of which every time is a whole number, in nanoseconds.
    pub resolution: u64,
    pub has_costs: bool,
    /// Lines that held something, but no event.
    pub skipped: u64,
    /// What was passed over or looks damaged.
    pub warnings: Vec<String>,
    /// What was assumed.
    pub notes: Vec<String>,
}

impl Log {
    pub fn start(&self) -> i64 {
        self.events[0].time
    }

    pub fn end(&self) -> i64 {
        self.events[self.events.len() - 1].time
    }

    /// Nanoseconds from the first event to the last.
    pub fn span(&self) -> u64 {
        self.end().abs_diff(self.start())
    }

    /// Each event, with its time in nanoseconds since the first.
    pub fn timed(&self) -> impl Iterator<Item = (u64, &Event)> {
        let start = self.start();
        self.events.iter().map(move |event| (event.time.abs_diff(start), event))
    }
}

pub fn timestamp(nanos: i64) -> Timestamp {
    Timestamp::from_nanosecond(nanos.into()).expect("64 bits of nanoseconds are under 300 years")
}

/// Sorts by time. Events of one instant keep the order in which they were logged, which in a
/// newest-first export is from the bottom up.
pub fn sort(events: &mut [Event]) {
    let steps = events.windows(2).map(|pair| pair[1].time.cmp(&pair[0].time) as i64);
    if steps.sum::<i64>() < 0 {
        events.reverse();
    }
    events.sort_by_key(|event| event.time);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn sorted_costs(rows: &[(i64, u32)]) -> Vec<u32> {
        let mut events: Vec<_> =
            rows.iter().map(|&(time, cost)| Event { time, key: 0, cost }).collect();
        sort(&mut events);
        events.iter().map(|event| event.cost).collect()
    }

    #[test]
    fn ties_keep_the_order_of_logging() {
        assert_eq!(sorted_costs(&[(1, 1), (3, 4), (2, 2), (2, 3), (4, 5)]), [1, 2, 3, 4, 5]);
        assert_eq!(sorted_costs(&[(3, 4), (2, 3), (2, 2), (1, 1)]), [1, 2, 3, 4]);
    }
}
