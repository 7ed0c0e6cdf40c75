//! How far ahead of the credit the longest queue reaches. Nothing here is atomic.
//!
//! It shrinks as the credit grows. It is kept beside a time and not as a position, because a
//! position would come round again after the wrap.
//!
//! ```text
//!  63                 30 29                          0
//! | whole tokens (34)   | as of, in ticks of 17 s (30) |
//! ```

use crate::raw::mark::{Level, TOKEN};

const TIME_BITS: u32 = 30;
const TICK: u64 = 1 << (u64::BITS - TIME_BITS);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Reach(pub(super) u64);

impl Reach {
    pub(super) const NONE: Self = Self(0);

    /// Both are rounded up, so that it never shrinks faster than the queue.
    fn new(length: Level, time: u64) -> Self {
        Self(((length as u64).div_ceil(TOKEN as u64) << TIME_BITS) + time.div_ceil(TICK))
    }

    fn as_of(self) -> u64 {
        self.0 % (1 << TIME_BITS) * TICK
    }

    /// Its length when it was noted, which is the most that it can be now.
    #[inline]
    pub(super) fn longest(self) -> Level {
        (self.0 >> TIME_BITS) as Level * TOKEN
    }

    /// Its length at `time`, if the credit has kept `slope` since it was noted.
    #[inline]
    pub(super) fn length_at(self, time: u64, slope: u128) -> Level {
        if self == Self::NONE { 0 } else { self.shrunk(time, slope) }
    }

    #[inline]
    fn shrunk(self, time: u64, slope: u128) -> Level {
        let issued = slope.saturating_mul(time.saturating_sub(self.as_of()).into()) >> 64;
        (self.longest() as u64).saturating_sub(issued as u64) as Level
    }

    /// Reaches `length` at `time`, and shrinks no sooner than it would have.
    pub(super) fn widened(self, length: Level, time: u64) -> Self {
        Self::new(length, time.max(self.as_of()))
    }

    /// As it stands after a bend at `since`, so that only the new slope applies from then on.
    pub(super) fn bent(self, old_slope: u128, since: u64) -> Self {
        match self.length_at(since, old_slope) {
            0 => Self::NONE,
            length => self.widened(length, since),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::super::line::Line;
    use super::*;
    use crate::quota::Quota;
    use crate::raw::mark::{LONGEST_QUEUE, tokens};

    fn slope(tokens_a_tick: u32) -> u128 {
        Line::new(Quota::per_second(tokens_a_tick)).slope * 1_000_000_000 / u128::from(TICK) + 1
    }

    #[test]
    fn it_shrinks_with_the_credit_and_never_comes_round() {
        let reach = Reach::NONE.widened(tokens(100) - 1, 5 * TICK - 1);
        let at = |time| reach.length_at(time, slope(10));
        assert_eq!([0, 5 * TICK, 8 * TICK, 15 * TICK].map(at), [100, 100, 70, 0].map(tokens));
        let fastest = Line::new(Quota::per_second(u32::MAX)).slope;
        assert!((37..64).all(|power| reach.length_at(1 << power, fastest) == 0));
    }

    #[test]
    fn each_slope_counts_only_for_its_own_time() {
        let reach = Reach::NONE.widened(tokens(100), TICK).bent(slope(10), 4 * TICK);
        assert_eq!(reach.length_at(6 * TICK, slope(1)), tokens(68));
        assert_eq!(reach.bent(slope(1), 4 * TICK), reach);
        assert_eq!(reach.bent(slope(1), 80 * TICK), Reach::NONE);
    }

    #[test]
    fn the_longest_queue_fits_at_the_latest_time() {
        let end = super::super::timeline::END;
        assert_eq!(Reach::NONE.widened(LONGEST_QUEUE, end).length_at(end, slope(9)), LONGEST_QUEUE);
    }
}
