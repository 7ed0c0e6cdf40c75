//! A place on the credit clock.

use crate::raw::credit::Reading;
use crate::raw::mark::Level;

/// Where a turn starts or ends. Positions wrap, so only a reading can put two in order.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Position(pub(super) u64);

impl Position {
    /// Where the mark of a bucket at `level` stands.
    pub(super) fn of(reading: &Reading, level: Level) -> Self {
        Self(reading.gauge.position(level))
    }

    #[cfg(feature = "std")]
    pub(crate) fn plus(self, amount: Level) -> Self {
        Self(self.0.wrapping_add_signed(amount))
    }

    /// The credit still to be issued before it is reached, or less than zero after that.
    pub(super) fn distance(self, reading: &Reading) -> Level {
        // No queue is this long, so such a position has been passed by most of a wrap.
        const FARTHEST: Level = 1 << 57;
        const LONG_AGO: Level = -1 << 60;
        let distance = reading.gauge.level_at(self.0).wrapping_neg();
        if distance > FARTHEST { LONG_AGO } else { distance.max(LONG_AGO) }
    }
}
