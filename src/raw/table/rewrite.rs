//! Changing words in place, beside live takes: for a retune, a cancel, or a hold that has lapsed.
//!
//! A glance at a slot is enough here. The pin that `top_up` takes shows that its two words were of
//! one generation (T3).

use super::shard::Shard;
use super::slot::{Seen, Slot};
use super::tag::KeyHash;
use crate::clock::Clock;
use crate::raw::gcra::{Bucket, View};
use crate::raw::reading::Reading;
use crate::raw::time::VirtualClock;
use crate::raw::word::{Level, STEP, Word};

/// 2^38 tokens, which is a minute at the quickest rate: how far virtual time may go on during a walk.
const FURTHEST_AHEAD: u64 = 1 << 58;

impl Shard {
    /// Makes each held bucket whose hold has lapsed a plain one, with the same tokens.
    #[cold]
    pub(in crate::raw) fn release_lapsed_holds(&self, time: &VirtualClock, clock: &dyn Clock) {
        for slot in self.slots() {
            while let Some(seen) = Some(slot.glance()).filter(|seen| seen.word.is_held()) {
                let now = time.read(clock);
                let Some(bucket) = now.lapsed(seen.word) else { break };
                make_plain(slot, seen, bucket, &now, time);
            }
        }
    }

    /// Gives `burst` tokens to each bucket that holds `full`, and likewise to the watermark.
    ///
    /// It runs before the higher burst is announced. Until then these buckets still read as full
    /// under the old one, so no take can tell how far the walk has got.
    pub(in crate::raw) fn top_up_full(
        &self,
        view: View,
        full: Level,
        burst: Level,
        inherits: bool,
    ) {
        let (full_age, topped) = (view.age_holding(full), view.word(burst));
        let due = full_age..view.age_holding(burst);
        let is_due = |seen: &Seen| seen.word.is_plain() && due.contains(&view.age(seen.word));
        for slot in self.slots() {
            while let Some(seen) = Some(slot.glance()).filter(is_due)
                && slot.top_up(seen, topped.with_denied(seen.word.is_denied())).is_err()
            {
            }
        }

        // An evictor may have loaded a full victim before the walk topped it up. If it then set the
        // watermark to that old word, new keys would start with only the old burst. Its CAS expects
        // the watermark that it loaded earlier, so always writing a different value makes it fail.
        while let Some(seen) = inherits.then(|| self.watermark()) {
            let new = if seen == topped { view.word(burst + STEP) } else { topped };
            // One that was raised after `view` was read lies ahead of it, so its age has wrapped.
            let is_later = !seen.is_special() && view.age(seen) > u64::MAX - FURTHEST_AHEAD;
            if view.age(seen) < full_age || is_later || self.replace_tier(0, seen, new).is_ok() {
                break;
            }
        }
    }

    /// Replaces the key's bucket with `earlier` if it is still `word`, and says whether it did.
    pub(in crate::raw) fn undo(&self, key: KeyHash, word: Word, earlier: Word) -> bool {
        while let Some((slot, seen)) = self.find(key) {
            let is_last = seen.word.with_denied(false) == word.with_denied(false);
            if !is_last || slot.top_up(seen, earlier.with_denied(seen.word.is_denied())).is_ok() {
                return is_last;
            }
        }
        false
    }
}

/// Tries once to replace a held word with the plain `bucket`. The caller then looks again.
pub(super) fn make_plain(
    slot: &Slot,
    seen: Seen,
    bucket: Bucket,
    now: &Reading,
    time: &VirtualClock,
) {
    if time.prepare_to_write(now, bucket) {
        _ = slot.top_up(seen, now.word(bucket));
    }
}
