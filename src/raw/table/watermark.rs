//! The eviction watermark: the deepest debt that a shard has evicted, from which every new key
//! starts (T4). It is stored as a bucket, so it refills as the evicted key would have. To **raise**
//! it is to raise that debt, which lowers its level.
//!
//! In a table of plans, one watermark would let a slow plan's debt of a day lock out the new keys of
//! a plan that fills in a second. So there is one for each **tier** of debt. A key cannot have been
//! evicted with more debt than its own plan allows, so it ignores the tiers above that.

use super::shard::{SIDE_WORDS, Shard};
use super::victim::Victim;
use crate::raw::gcra::View;
use crate::raw::plan::SHARED_BURST;
use crate::raw::race::{Try, raced_unless};
use crate::raw::reading::Reading;
use crate::raw::word::{Level, Word};
use crate::sync::{Acquire, Relaxed, Release};

pub(crate) const TIERS: usize = SIDE_WORDS;

/// The deepest debt of a tier: 0.27 s, 8.6 s, 4.6 min, 2.4 h, 3.3 days, 104 days, and any.
fn limit_of(tier: usize) -> Level {
    if tier == TIERS - 1 { SHARED_BURST } else { 1 << (32 + 5 * tier) }
}

fn tier_of(debt: Level) -> usize {
    let bits = (debt - 1).max(0).checked_ilog2().map_or(0, |highest| highest + 1);
    (bits.saturating_sub(32).div_ceil(5) as usize).min(TIERS - 1)
}

/// A shard's watermarks as they were loaded. Those that its table does not use are `NO_BUCKET`.
pub(super) struct Watermarks([Word; TIERS]);

impl Watermarks {
    pub(super) const NONE: Self = Self([Word::NO_BUCKET; TIERS]);

    /// The level at which a new key starts. The reading was made after they were loaded (C4).
    #[inline(never)]
    pub(super) fn level(&self, reading: &Reading) -> Level {
        if reading.base == 0 {
            return reading.bucket(self.0[0]).level;
        }
        let (mut level, mut tier) = (SHARED_BURST, 0);
        loop {
            level = level.min(reading.view.level(self.tier(tier, reading)));
            if reading.burst() <= limit_of(tier) {
                return (level - reading.base).max(0);
            }
            tier += 1;
        }
    }

    /// One that is deeper than its tier allows has been left alone for a whole wrap, and is void.
    #[inline(never)]
    pub(super) fn tier(&self, tier: usize, reading: &Reading) -> Word {
        let debt = reading.view.burst() - reading.view.level(self.0[tier]);
        let is_void = reading.has_plans() && debt > limit_of(tier) + 2 * reading.slack;
        if is_void { Word::NO_BUCKET } else { self.0[tier] }
    }

    #[cfg(feature = "snapshot")]
    pub(super) fn all<'a>(&'a self, reading: &'a Reading) -> impl Iterator<Item = Word> {
        (0..TIERS).map(|tier| self.tier(tier, reading))
    }
}

impl Shard {
    /// A `Limiter`'s one watermark.
    #[inline]
    pub(super) fn watermark(&self) -> Word {
        self.load_tier(0)
    }

    pub(super) fn watermarks(&self, has_plans: bool) -> Watermarks {
        let load =
            |tier| if tier == 0 || has_plans { self.load_tier(tier) } else { Word::NO_BUCKET };
        Watermarks(core::array::from_fn(load))
    }

    /// Makes a `Limiter`'s watermark, last seen as `seen`, at least as deep as `victim`.
    ///
    /// A refilled victim raises it too: to a thread with an earlier time, that key is still in debt.
    #[inline]
    pub(super) fn raise_watermark(&self, seen: Word, victim: Victim, view: View) -> Try {
        if view.age(seen) <= victim.rank {
            Ok(())
        } else {
            self.replace_tier(0, seen, victim.seen.word)
        }
    }

    /// The same in any table. The reading was made after `seen` and `victim` were loaded (C4).
    pub(super) fn raise_watermarks(&self, seen: &Watermarks, victim: Word, now: &Reading) -> Try {
        let debt = now.view.burst() - now.view.level(victim);
        let tier = if now.has_plans() { tier_of(debt - now.slack) } else { 0 };
        if now.view.age(seen.tier(tier, now)) <= now.view.age(victim) {
            return Ok(());
        }
        self.replace_tier(tier, seen.0[tier], victim)
    }

    /// For a debt under a plan that is not known, as when a restore has no slot for a held bucket.
    #[cfg(feature = "snapshot")]
    pub(super) fn raise_every_tier(&self, debt: Level, now: &Reading) -> Try {
        (0..TIERS).try_for_each(|tier| {
            let word = now.view.word(SHARED_BURST - debt.min(limit_of(tier)));
            self.raise_watermarks(&self.watermarks(true), word, now)
        })
    }

    #[inline]
    fn load_tier(&self, tier: usize) -> Word {
        // Acquire pairs with `replace_tier`: the quota and time behind this word are visible (C4).
        Word(self.side_words[tier].load(Acquire))
    }

    #[inline]
    pub(super) fn replace_tier(&self, tier: usize, old: Word, new: Word) -> Try {
        // Release pairs with `load_tier`.
        let swap = self.side_words[tier].compare_exchange(old.0, new.payload(), Release, Relaxed);
        raced_unless(swap.is_ok())
    }
}
