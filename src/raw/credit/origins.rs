//! What to make of a clock that jumps. Nothing here is atomic.
//!
//! An **origin** is known by its offset: what must be added to its readings to give the limiter's
//! time. A step back starts a new origin. A leap ahead is idle time, unless it is a return to an
//! origin that was left, for which no token is due.

use crate::raw::layout::rolled;

const SECOND: u64 = 1_000_000_000;
/// The least step back that starts a new origin.
pub(super) const STEP_BACK: u64 = 60 * SECOND;
/// The least gap between readings that may be a return. It allows for `is_reached`.
pub(super) const LEAP: u64 = STEP_BACK - STEP_BACK / 8;

/// How many origins are remembered.
pub(super) const REMEMBERED: usize = 3;
pub(super) const NO_ORIGIN: u64 = 1 << 63;
/// More leaps in a row than this are a sparse caller, not a round of origins.
const LONGEST_ROUND: u64 = 8;
/// A trail keeps times in units of 4.3 s.
const UNIT_BITS: u32 = 32;

/// A reading that is far from the last.
#[derive(Clone, Copy)]
pub(super) struct Jump {
    pub(super) high_water: u64,
    pub(super) offset: u64,
    pub(super) reading: u64,
}

impl Jump {
    /// What an origin would read if no time had passed.
    fn stood(self, offset: u64) -> u64 {
        if offset == NO_ORIGIN { 0 } else { self.high_water.wrapping_sub(offset) }
    }

    fn from(self) -> u64 {
        self.high_water.wrapping_sub(self.offset)
    }

    /// Origins run at slightly different paces, and a wild reading does not run at all.
    fn is_reached(self, origin: u64) -> bool {
        let distance = origin.saturating_sub(self.from());
        distance >= LEAP && self.reading >= origin - (distance / 8).min(STEP_BACK)
    }
}

/// The leaps since the last step back. They show a clock that climbs through several origins and
/// starts again, which no memory of single origins would notice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Trail {
    /// Whether the clock has gone such a round, so that only its highest origin is followed.
    alternating: bool,
    leaps: u64,
    least_leap: u64,
    /// The reading that the last leap started from.
    last_start: u64,
}

impl Trail {
    const MOST_UNITS: u64 = (1 << 27) - 1;
    pub(super) const NEW: Self =
        Self { alternating: false, leaps: 0, least_leap: Self::MOST_UNITS, last_start: 0 };

    pub(super) fn from_word(word: u64) -> Self {
        Self {
            alternating: word & 1 != 0,
            leaps: (word >> 1) & 15,
            least_leap: (word >> 5) & Self::MOST_UNITS,
            last_start: word >> 32,
        }
    }

    pub(super) fn word(self) -> u64 {
        u64::from(self.alternating)
            + (self.leaps << 1)
            + (self.least_leap << 5)
            + (self.last_start << 32)
    }

    #[inline(always)]
    fn after_leap(self, jump: Jump) -> Self {
        if self.leaps >= LONGEST_ROUND {
            return Self { leaps: LONGEST_ROUND + 1, ..Self::NEW };
        }
        let size = (jump.reading - jump.from()) >> UNIT_BITS;
        Self {
            // A leap shorter than any of the round's is idle time after all.
            alternating: self.alternating && size + (LEAP >> UNIT_BITS) >= self.least_leap,
            leaps: self.leaps + 1,
            least_leap: self.least_leap.min(size),
            last_start: jump.from() >> UNIT_BITS,
        }
    }

    fn after_step_back(self, jump: Jump, is_restart: bool) -> Self {
        // Back to where the last leap began is only the end of a wild reading.
        let undoes_several = jump.reading.saturating_add(LEAP) >> UNIT_BITS < self.last_start;
        let ends_a_round =
            (2..=LONGEST_ROUND).contains(&self.leaps) && undoes_several && !is_restart;
        Self { alternating: self.alternating || ends_a_round, leaps: 0, ..self }
    }
}

/// All that is remembered of a clock's past.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Origins {
    /// The offsets of origins that were left by a step back.
    pub(super) left: [u64; REMEMBERED],
    pub(super) trail: Trail,
    /// The sum of the leaps since the last restart. No origin that was seen lies further below.
    pub(super) climb: u64,
}

impl Origins {
    pub(super) const NEW: Self =
        Self { left: [NO_ORIGIN; REMEMBERED], trail: Trail::NEW, climb: 0 };

    /// Remembers the origin that is left, in place of its own older entry or of the lowest.
    /// Threads that see one step together come to the same result.
    pub(super) fn after_step_back(self, jump: Jump) -> Self {
        let is_restart = (jump.from() - jump.reading).saturating_sub(LEAP) > self.climb;
        let trail = self.trail.after_step_back(jump, is_restart);
        // The round was paid as idle time, which has put every entry out by as much.
        let is_outdated = trail.alternating && !self.trail.alternating;
        let mut left = if is_outdated { Self::NEW.left } else { self.left };
        let (mut least, mut entry) = (u64::MAX, 0);
        for (index, offset) in rolled(&left).enumerate() {
            let stood = jump.stood(*offset);
            let worth = if stood.abs_diff(jump.from()) < LEAP { 0 } else { stood | 1 };
            if worth < least {
                (least, entry) = (worth, index);
            }
        }
        left[entry.min(REMEMBERED - 1)] = jump.offset;
        Self { left, trail, climb: if is_restart { 0 } else { self.climb } }
    }

    /// Also gives how much of the leap is time that has passed.
    #[inline(always)]
    pub(super) fn after_leap(self, jump: Jump) -> (Self, u64) {
        let trail = self.trail.after_leap(jump);
        let mut base = jump.from();
        for origin in rolled(&self.left).map(|offset| jump.stood(*offset)) {
            if trail.alternating || jump.is_reached(origin) {
                base = base.max(origin);
            }
        }
        let climb = self.climb.saturating_add(jump.reading - jump.from());
        (Self { trail, climb, ..self }, jump.reading.saturating_sub(base))
    }
}

#[cfg(test)]
mod tests {
    use alloc::vec::Vec;

    use super::*;

    const DAY: u64 = 86_400;

    /// The seconds that each of these readings is believed to have added.
    fn gains(readings: &[u64]) -> Vec<u64> {
        let (mut origins, mut high_water, mut offset) = (Origins::NEW, 0, 0);
        let gain = |reading: &u64| {
            let jump = Jump { high_water, offset, reading: reading * SECOND };
            let mut gain = jump.reading.saturating_sub(jump.from());
            if jump.reading < jump.from() {
                origins = origins.after_step_back(jump);
            } else if gain >= LEAP {
                (origins, gain) = origins.after_leap(jump);
            }
            assert_eq!(Trail::from_word(origins.trail.word()), origins.trail);
            high_water += gain;
            offset = high_water.wrapping_sub(jump.reading);
            gain / SECOND
        };
        readings.iter().map(gain).collect()
    }

    #[test]
    fn a_return_gains_only_the_time_spent_away() {
        assert_eq!(gains(&[DAY, 1, 3, DAY + 5, 6, DAY + 7]), [DAY, 0, 2, 3, 0, 2]);
    }

    #[test]
    fn idle_time_after_a_restart_counts() {
        assert_eq!(gains(&[DAY, 0, 60, 3660]), [DAY, 0, 60, 3600]);
        assert_eq!(gains(&[DAY, 7 * DAY, 0, 60, 120]), [DAY, 6 * DAY, 0, 60, 60]);
    }

    #[test]
    fn a_restart_after_a_few_quiet_minutes_is_no_round() {
        let life = [50, 100, 150, 250, 300, 400, 500];
        let readings: Vec<_> = life.into_iter().chain([0, 100, 200]).collect();
        assert_eq!(gains(&readings)[7..], [0, 100, 100]);
    }

    #[test]
    fn idle_time_after_a_wild_reading_counts() {
        assert_eq!(gains(&[60, 120, DAY, 180, 240, 300])[3..], [0, 60, 60]);
    }

    #[test]
    fn a_round_of_origins_is_paid_once() {
        let readings: Vec<_> = (0..15).map(|second| second % 5 * DAY + second).collect();
        assert_eq!(gains(&readings)[5..], [0, 0, 0, 0, 5, 0, 0, 0, 0, 5]);
    }

    #[test]
    fn a_clock_that_stops_alternating_is_believed_again() {
        let minutes = (0..=12).map(|minute| minute * 60);
        let readings: Vec<_> = [60, 120, DAY].into_iter().chain(minutes).collect();
        assert_eq!(gains(&readings)[11..], [0, 60, 60, 60, 60]);
    }
}
