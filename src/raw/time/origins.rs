//! Telling idle time from a clock that has gone back to an earlier origin. Nothing here is atomic.
//!
//! A clock's **origin** is what it counts from. It changes when a device restarts its timer, or
//! when a thread moves between cores whose counters disagree. A step back to a lower origin is
//! easy to see, and gives no tokens. A **leap** ahead is harder: it is normally idle time, which
//! must refill the buckets, but it may be a return to a higher origin, which must not. Otherwise a
//! clock that goes to and fro would fill every bucket on each trip (G1).
//!
//! So the highest origin that was left is remembered, and there are two rules:
//!
//! 1. A leap that lands near or past what that origin would read is a return. It gains only the time
//!    beyond that reading.
//! 2. While the clock is known to alternate, every leap gains only the time beyond that reading.
//!    This covers a clock that climbs back through other origins on the way.
//!
//! A clock is known to alternate once it has made a return, or has stepped back twice with two to
//! eight leaps in between. More than eight leaps in a row are just a caller who is seldom there,
//! and end that.

const SECOND: u64 = 1_000_000_000;
/// The least step back that counts as a new origin. After a shorter one, refill waits for the clock.
pub(super) const STEP_BACK: u64 = 60 * SECOND;
/// The least gap between readings that counts as a leap. It is 52.5 s, because a return from the
/// least step back may fall an eighth short.
pub(super) const LEAP: u64 = STEP_BACK - STEP_BACK / 8;
/// A round lasts from one step back to the next.
const MOST_LEAPS_A_ROUND: u64 = 8;

/// A reading of the clock that is far from the last one.
#[derive(Clone, Copy)]
pub(super) struct Jump {
    /// The limiter's latest time.
    pub(super) latest: u64,
    /// What must be added to the present origin's readings to give the limiter's time.
    pub(super) offset: u64,
    pub(super) reading: u64,
}

impl Jump {
    /// What the present origin would read, had no time passed.
    fn expected(self) -> u64 {
        self.latest.wrapping_sub(self.offset)
    }

    /// The same for a higher origin. One that is stuck near `u64::MAX` must not wrap to a low reading.
    fn expected_of(self, higher_offset: u64) -> u64 {
        self.expected().saturating_add(self.offset.wrapping_sub(higher_offset))
    }

    pub(super) fn is_step_back(self) -> bool {
        self.reading < self.expected()
    }
}

/// All that is remembered of a clock's past. It fits one word, so that one CAS changes it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Origins {
    /// The offset of the highest origin that was left, which is the one with the largest readings and
    /// so the smallest offset. Its low five bits are lost in the word.
    offset_of_highest: u64,
    alternates: bool,
    /// Since the last step back. The count stops once it is over `MOST_LEAPS_A_ROUND`.
    leaps: u64,
}

impl Origins {
    pub(super) const NEW: Self =
        Self { offset_of_highest: 0, alternates: false, leaps: MOST_LEAPS_A_ROUND + 1 };

    pub(super) fn from_word(word: u64) -> Self {
        Self { offset_of_highest: word & !31, alternates: word & 16 != 0, leaps: word & 15 }
    }

    pub(super) fn word(self) -> u64 {
        (self.offset_of_highest & !31) + 16 * u64::from(self.alternates) + self.leaps
    }

    /// Applying this twice changes nothing more, so threads that see one step together agree.
    pub(super) fn after_step_back(self, jump: Jump) -> Self {
        // A higher origin is kept if the clock alternates, or has not leapt since it left that origin.
        // Otherwise it is probably gone for good. With the readings 9000, 0, 500, 0, 500 in seconds,
        // the second 0 forgets 9000 and remembers 500, so that the next 500 counts as a return.
        let keeps_highest = (self.alternates || self.leaps == 0)
            && jump.expected_of(self.offset_of_highest) > jump.expected();
        Self {
            offset_of_highest: if keeps_highest { self.offset_of_highest } else { jump.offset },
            alternates: self.alternates || (2..=MOST_LEAPS_A_ROUND).contains(&self.leaps),
            leaps: 0,
        }
    }

    /// Also gives how much of the leap is time that has passed, which `limit` may lessen.
    pub(super) fn after_leap(self, jump: Jump, limit: impl Fn(u64) -> u64) -> (Self, u64) {
        let (from, highest) = (jump.expected(), jump.expected_of(self.offset_of_highest));
        let distance = highest.saturating_sub(from);
        // A return may fall a little short, since origins run at slightly different paces, and a
        // wild reading does not run at all.
        let is_return = distance >= LEAP && jump.reading >= highest - (distance / 8).min(STEP_BACK);
        let leaps = (self.leaps + 1).min(MOST_LEAPS_A_ROUND + 1);
        let alternates = is_return || (self.alternates && leaps <= MOST_LEAPS_A_ROUND);
        let start = if alternates && distance >= LEAP { highest } else { from };
        let gain = limit(jump.reading.saturating_sub(start));
        // The remembered origin is never below the present one.
        let offset = (jump.latest + gain).wrapping_sub(jump.reading);
        let offset_of_highest =
            if jump.reading >= highest { offset } else { self.offset_of_highest };
        (Self { offset_of_highest, alternates, leaps }, gain)
    }
}

#[cfg(test)]
mod tests {
    use alloc::vec::Vec;

    use super::*;

    const DAY: u64 = 86_400;

    /// The seconds that each of these readings is believed to have added.
    fn gains(readings: &[u64]) -> Vec<u64> {
        let (mut origins, mut latest, mut offset) = (Origins::NEW, 0, 0);
        let gain = |reading: &u64| {
            let jump = Jump { latest, offset, reading: reading * SECOND };
            let mut gain = jump.reading.saturating_sub(jump.expected());
            if jump.is_step_back() {
                origins = origins.after_step_back(jump);
                assert_eq!(origins.after_step_back(jump), origins);
            } else if gain >= LEAP {
                (origins, gain) = origins.after_leap(jump, |gain| gain);
            }
            origins = Origins::from_word(origins.word());
            latest += gain;
            offset = latest.wrapping_sub(jump.reading);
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
        assert_eq!(gains(&[3600, 7200, 10_800, 0, 3600, 7200])[3..], [0, 3600, 3600]);
    }

    #[test]
    fn idle_time_after_a_wild_reading_counts() {
        assert_eq!(gains(&[60, 120, DAY, 180, 240, 300])[3..], [0, 60, 60]);
    }

    #[test]
    fn a_wild_reading_hides_no_later_return() {
        assert_eq!(gains(&[400 * DAY, 0, DAY, 1, DAY + 2, 3, DAY + 4])[3..], [0, 2, 0, 2]);
    }

    #[test]
    fn a_round_of_origins_is_paid_twice_and_no_more() {
        let readings: Vec<_> = (0..20).map(|second| second % 5 * DAY + second).collect();
        assert_eq!(gains(&readings)[10..], [0, 0, 0, 0, 5, 0, 0, 0, 0, 5]);
    }

    #[test]
    fn origins_in_any_order_soon_gain_only_true_time() {
        for (seed, origins) in (0..200).zip((2..=8).cycle()) {
            let mut random = fastrand::Rng::with_seed(seed);
            let readings: Vec<_> = (0..1000).map(|_| random.u64(..origins) * DAY).collect();
            assert_eq!(gains(&readings)[200..].iter().sum::<u64>(), 0, "seed {seed}");
        }
    }

    #[test]
    fn a_clock_that_stops_alternating_is_believed_again() {
        let minutes = (0..=12).map(|minute| minute * 60);
        let readings: Vec<_> = [DAY, 0, DAY].into_iter().chain(minutes).collect();
        assert_eq!(gains(&readings)[11..], [0, 60, 60, 60, 60]);
    }
}
