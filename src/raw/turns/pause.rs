//! A pause is debt: the key's mark, pushed ahead to where the pause ends.

use core::time::Duration;

use super::position::Position;
use crate::clock::Clock;
use crate::raw::engine::Engine;
use crate::raw::mark::{Bucket, LONGEST_QUEUE, STEP};
use crate::raw::table::KeyHash;
use crate::sync::{AtomicU64, Relaxed};

/// Counts the pauses that ended inside a longer queue, and so left no trace in their key's mark.
/// A fixed appointment that is older than one of them is not handed back: that could cut the pause
/// short. Relaxed: it guards no other data.
#[derive(Default)]
pub(crate) struct Pauses(AtomicU64);

impl Pauses {
    pub(crate) fn hidden(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

/// What it took to hold a key until a position.
#[derive(PartialEq)]
enum Hold {
    Pushed,
    HeldAlready,
}

impl Engine {
    /// Where the pause ends. `None`, and no change, if it cannot be recorded.
    pub(crate) fn pause(
        &self,
        key: KeyHash,
        length: Duration,
        pauses: &Pauses,
        clock: &dyn Clock,
    ) -> Option<Position> {
        let now = self.read(clock);
        // At rate 0 no amount of credit stands for a time.
        if now.unlimited || now.refill(Duration::from_secs(1)) == 0 {
            return None;
        }
        // Rounded down, so that the first token after it is not a step late.
        let debt = (now.refill(length) - STEP).max(0);
        let end = (debt <= LONGEST_QUEUE).then(|| Position::of(&now, -debt))?;
        if self.hold(key, end, clock)? == Hold::HeldAlready {
            pauses.0.fetch_add(1, Relaxed);
            // An appointment may have been handed back before it was counted.
            self.hold(key, end, clock);
        }
        Some(end)
    }

    /// Brings the key's mark up to `end`. `None` if it has no slot, and cannot be given one.
    fn hold(&self, key: KeyHash, end: Position, clock: &dyn Clock) -> Option<Hold> {
        let visit = self.visit_now(key, clock, &|now, bucket| {
            let level = -end.distance(now);
            (level < bucket.level).then_some(Bucket { level, ..bucket })
        });
        let is_held = -end.distance(&visit.reading) >= visit.before.level;
        // What a key with no slot is shown may be another key's queue.
        let is_its_own = !visit.stranger || visit.before.level > 0;
        visit.after.map(|_| Hold::Pushed).or((is_held && is_its_own).then_some(Hold::HeldAlready))
    }

    #[cfg(feature = "std")]
    pub(super) fn hold_until(&self, key: KeyHash, end: Position, clock: &dyn Clock) {
        self.hold(key, end, clock);
    }
}
