//! Bringing a key back to its home, where the hit path finds it.
//!
//! A key that came during a flood got whichever slot had the least debt. Nothing moves a bucket, but
//! a full one is the same as none: the key evicts itself, and comes in again as any stranger does.

use super::shard::Shard;
use super::slot::{Seen, Slot};
use super::tag::KeyHash;
use super::victim::one_in;
use crate::raw::request::Request;
use crate::raw::rule::Visit;
use crate::raw::step::{Raced, Step};
use crate::sync::size;

/// One grant in this many asks, since asking takes the full path.
const ASKS: u64 = size(32, 1) as u64;
/// A slot at home must have been idle so many times as long as the key, or two busy keys would take
/// turns in it.
const FAR_LONGER: u64 = 64;

/// Whether this visit to a key that is away should try to bring it home.
#[inline(always)]
pub(super) fn is_due(seen: Seen, visit: &Visit) -> bool {
    let is_full = visit.before.level == visit.reading.gauge.burst();
    one_in(ASKS, seen) && is_full && !visit.stranger && visit.left().level < visit.before.level
}

impl Shard {
    /// Gives the slot up if that costs no token and there is room at home. `Ok` if the key stays.
    #[inline(always)]
    pub(super) fn leave_for_home(
        &self,
        key: KeyHash,
        (slot, seen): (&Slot, Seen),
        request: &impl Request,
        inherit: bool,
    ) -> Step {
        let floor = self.floor.load();
        let mut look = Visit::default();
        request.look(floor, &mut look)?;
        let gauge = look.reading.gauge;
        let Some(idle) = gauge.age(seen.mark()).checked_sub(gauge.full_age) else { return Ok(()) };
        let enough = gauge.full_age.saturating_add(idle.saturating_mul(FAR_LONGER));
        let has_room = self.search(key, gauge, enough, 1).is_some_and(|near| near.age > enough);
        let is_free = gauge.age(floor) >= gauge.full_age && !seen.is_busy();
        if !(has_room && is_free && self.hand.load().is_lived_in()) {
            return Ok(());
        }
        if inherit {
            // T4: the floor first.
            self.floor.raise(floor, seen.mark(), gauge)?;
        }
        slot.vacate(seen).and(Err(Raced))
    }
}
