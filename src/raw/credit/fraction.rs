//! What a snapshot needs of the credit clock: its quota, and the credit too fine for a mark.

use super::{CreditClock, Reading};
use crate::clock::Clock;
use crate::quota::Quota;
use crate::raw::mark::STEP;

impl Reading {
    /// In 2^-64 step.
    pub(crate) fn fraction_of_step(&self) -> u64 {
        (self.pace.fraction / STEP as u128) as u64
    }
}

impl CreditClock {
    /// A reading, and the quota that it was made under (G5).
    pub(crate) fn read_with_quota(&self, clock: &dyn Clock) -> (Quota, Reading) {
        loop {
            let version = self.version();
            let both = (self.quota(), self.read(clock));
            if self.is_still(version) {
                return both;
            }
        }
    }

    /// Shifts the line by less than a step, so that `reading` would have had this fraction and the
    /// same gauge. Otherwise each restart would round every bucket, up or down.
    pub(crate) fn set_fraction_of_step(&mut self, reading: &Reading, fraction: u64) {
        let mut line = self.steady.load();
        let fraction = u128::from(fraction) * STEP as u128;
        line.base = line.base.wrapping_sub(reading.pace.fraction).wrapping_add(fraction);
        self.steady.store(line, self.steady.quota());
    }
}
