//! Bringing a key back to its home set, where the hit path finds it.
//!
//! A key that came during a flood got whichever slot had the least debt. No step moves a bucket,
//! but a full one is the same as none. So the key evicts itself, and comes in again as a new key.

use super::general::Request;
use super::shard::Shard;
use super::slot::{Seen, Slot};
use super::victim::{Held, one_in};
use crate::raw::race::{Raced, Try, raced_unless};
use crate::raw::visit::Visit;
use crate::sync::size;

/// Only one grant in this many tries, because trying takes the general path.
const TRIES: u64 = size(32, 1) as u64;
/// A slot at home must have been idle this many times as long as the key, or two busy keys would
/// take turns in it.
const FAR_LONGER: u64 = 64;

/// Whether this visit is a grant from a full bucket, and one of those that try.
#[inline(always)]
pub(super) fn is_due(seen: Seen, visit: &Visit) -> bool {
    let is_full = visit.before.level == visit.reading.burst();
    one_in(TRIES, seen.word) && is_full && visit.left().level < visit.before.level
}

impl Shard {
    /// Gives the slot up if that costs no token and there is room at home. It is `Ok` if the key
    /// stays. Otherwise the caller starts again, and finds the key missing.
    pub(super) fn try_to_rehome(&self, slot: &Slot, seen: Seen, request: &Request<'_>) -> Try {
        let is_at_home = self.home(request.key).as_ptr_range().contains(&core::ptr::from_ref(slot));
        if is_at_home || seen.is_busy() || !seen.word.is_plain() {
            return Ok(());
        }
        let watermarks = self.watermarks(request.table.policy.has_plans);
        let reading = request.read();
        let view = reading.view;
        let Some(idle) = view.age(seen.word).checked_sub(view.full_age) else { return Ok(()) };
        let enough = view.full_age.saturating_add(idle.saturating_mul(FAR_LONGER));
        // Any rank is enough, so the search stops after the home set.
        let has_room = self.search(request.key, view, 0, Held::Skip).rank > enough;
        let would_start_full = watermarks.level(&reading) == reading.burst();
        if !has_room || !would_start_full || self.cursor.load().may_have_free_slots() {
            return Ok(());
        }
        if request.table.policy.inherits {
            // A raised burst must not have topped this bucket up before the watermarks were loaded.
            raced_unless(slot.is_unchanged(seen))?;
            // T4: the watermark rises before the key leaves.
            self.raise_watermarks(&watermarks, seen.word, &reading)?;
        }
        slot.vacate(seen).and(Err(Raced))
    }
}
