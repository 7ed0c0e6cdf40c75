//! The highest burst that was in force recently.
//!
//! Raising the burst fills the keys that were full. If "full" meant the burst in force, lowering it
//! to 0 and raising it again would fill everybody. So it means the highest recent burst.
//!
//! A burst of 100 that was lowered counts as 100 until 100 more tokens have been issued. By then every
//! idle key would be full under it too. Then it falls to 0 over the next 100.

use crate::raw::gcra::View;
use crate::raw::word::Level;
use crate::sync::{AtomicU64, Relaxed};

/// A burst that was lowered.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Lowered {
    pub(crate) burst: Level,
    /// The tokens still to be issued until it has faded to nothing: twice `burst` at most.
    pub(crate) left: Level,
}

impl Lowered {
    pub(crate) fn just_now(burst: Level) -> Self {
        Self { burst, left: 2 * burst }
    }

    fn height(self) -> Level {
        self.burst.min(self.left)
    }
}

/// Two records: the highest burst that was lowered, and all the others merged. With only one, each
/// retune between two low bursts would restart the high one's countdown.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct RecentBurst(pub(crate) [Lowered; 2]);

impl RecentBurst {
    /// The level from which a key counts as full, beside the burst in force.
    pub(crate) fn full_level(self, burst_in_force: Level) -> Level {
        self.0[0].height().max(self.0[1].height()).max(burst_in_force)
    }

    pub(crate) fn with(self, new: Lowered) -> Self {
        let Self([mut high, mut low]) = self;
        if high.height() < low.height() {
            (high, low) = (low, high);
        }
        let into = if new.height() >= high.height() { &mut high } else { &mut low };
        *into = Lowered { burst: into.height().max(new.height()), left: into.left.max(new.left) };
        Self([high, low])
    }
}

/// Only a retune writes these, before it announces a lower burst. Relaxed: the seqlock's sequence
/// number publishes them. Until then the old burst is in force, and covers a torn read.
#[derive(Default)]
pub(super) struct SharedRecentBurst([SharedLowered; 2]);

#[derive(Default)]
struct SharedLowered {
    burst: AtomicU64,
    /// In virtual time.
    faded_at: AtomicU64,
}

impl SharedRecentBurst {
    pub(super) fn load(&self, view: View) -> RecentBurst {
        RecentBurst(self.0.each_ref().map(|shared| {
            let burst = shared.burst.load(Relaxed) as Level;
            let left = shared.faded_at.load(Relaxed).wrapping_sub(view.now()) as Level;
            if (0..=2 * burst).contains(&left) {
                Lowered { burst, left }
            } else {
                Lowered::default()
            }
        }))
    }

    pub(super) fn store(&self, recent: RecentBurst, view: View) {
        for (shared, Lowered { burst, left }) in self.0.iter().zip(recent.0) {
            shared.burst.store(burst as u64, Relaxed);
            shared.faded_at.store(view.now().wrapping_add_signed(left), Relaxed);
        }
    }
}
