//! Tokens offered and granted over time, in steps of a round length.

use crate::log::{DAY, HOUR, MINUTE, SECOND};

/// As many as a terminal's chart has characters across.
pub const MOST_STEPS: usize = 60;

pub struct Timeline {
    pub step: u64,
    /// How long before the log's first event the first step begins.
    pub lead: u64,
    pub offered: Vec<u64>,
    pub granted: Vec<u64>,
}

impl Timeline {
    /// No step is finer than the times' `resolution`, which would draw gaps that the traffic lacked.
    pub fn new(start: i64, span: u64, resolution: u64) -> Self {
        let lead = |step: u64| i128::from(start).rem_euclid(step.into()) as u64;
        let steps = |step| (span.saturating_add(lead(step)) / step) as usize + 1;
        let fits = |step: &u64| *step >= resolution && steps(*step) <= MOST_STEPS;
        let step = round_lengths().find(fits).unwrap_or(u64::MAX);
        // A log of one instant is still drawn in steps of a second.
        let step = if span == 0 { SECOND } else { step };
        let zeros = vec![0; steps(step)];
        Self { step, lead: lead(step), offered: zeros.clone(), granted: zeros }
    }

    /// `time` counts from the log's first event.
    pub fn offer(&mut self, time: u64, tokens: u32) {
        let index = self.index(time);
        self.offered[index] += u64::from(tokens);
    }

    /// A grant that waits past the last step is off the chart.
    pub fn grant(&mut self, time: u64, tokens: u32) {
        let index = self.index(time);
        if let Some(granted) = self.granted.get_mut(index) {
            *granted += u64::from(tokens);
        }
    }

    fn index(&self, time: u64) -> usize {
        (time.saturating_add(self.lead) / self.step).try_into().unwrap_or(usize::MAX)
    }

    pub fn highest(&self) -> u64 {
        self.offered.iter().chain(&self.granted).copied().max().unwrap_or(0).max(1)
    }
}

/// Lengths of time that people count in, shortest first.
pub fn round_lengths() -> impl Iterator<Item = u64> {
    let multiples: [(u64, &[u64]); 5] = [
        (SECOND / 1000, &[1, 2, 5, 10, 20, 50, 100, 200, 500]),
        (SECOND, &[1, 2, 5, 10, 15, 30]),
        (MINUTE, &[1, 2, 5, 10, 15, 30]),
        (HOUR, &[1, 2, 3, 6, 12]),
        (DAY, &[1, 2, 7, 14, 28, 84, 364, 3640, 36_400]),
    ];
    multiples.into_iter().flat_map(|(unit, counts)| counts.iter().map(move |count| count * unit))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn steps_are_round_and_cover_any_log() {
        let timeline = Timeline::new(90 * SECOND as i64, 59 * MINUTE, 1);
        assert_eq!(
            (timeline.step, timeline.lead, timeline.offered.len()),
            (MINUTE, 30 * SECOND, 60)
        );
        for (start, span) in [(0, 0), (-1, 1), (i64::MIN, u64::MAX), (i64::MAX, 0)] {
            let mut timeline = Timeline::new(start, span, 1);
            timeline.offer(span, 7);
            assert_eq!(timeline.offered.last(), Some(&7));
        }
    }
}
