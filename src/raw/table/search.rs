//! Finding a key in a shard, and keeping the spills that say where to look (T6).

use super::hand::Pointing;
use super::shard::{HOMES, Shard, WAYS, next_home};
use super::slot::{Seen, Slot};
use super::tag::KeyHash;
use crate::raw::layout::out_of_line;

impl Shard {
    /// Looks for the key's bucket at home, and then next door, where most that do not fit are.
    #[inline(always)]
    pub(super) fn find_near(&self, key: KeyHash) -> Option<(&Slot, Seen)> {
        let mut slot = likeliest(self.home(key), key);
        let mut tag = slot.tag();
        if !tag.names(key) {
            out_of_line();
            slot = likeliest(&self.homes[next_home(key.home_of(HOMES))], key);
            tag = Some(slot.tag()).filter(|tag| tag.names(key))?;
        }
        Some((slot, slot.read_bucket(tag)?))
    }

    /// Searches wherever the key can be under this hand.
    #[inline(always)]
    pub(super) fn find_under(&self, hand: Pointing, key: KeyHash) -> Option<(&Slot, Seen)> {
        let may_be_here = if hand.has_spilled(key.home_of(HOMES)) {
            self.may_be_anywhere(key)
        } else {
            any_may_name(self.home(key), key)
        };
        may_be_here.then(|| self.find(key))?
    }

    /// Most searches are for strangers, and this first pass takes three instructions a slot.
    #[inline(never)]
    fn may_be_anywhere(&self, key: KeyHash) -> bool {
        // Unrolled for a quarter of the shard, it is nearly as fast as for all, in far less code.
        let mut quarters = core::hint::black_box(self.slots()).chunks_exact(HOMES);
        quarters.any(|slots| any_may_name(slots, key))
    }

    /// Searches from the key's home onwards, past any dead slot that still names it.
    #[inline(never)]
    pub(super) fn find(&self, key: KeyHash) -> Option<(&Slot, Seen)> {
        let mut named =
            self.slots_from_home(key, HOMES).filter(|(_, slot)| slot.tag().may_name(key));
        named.find_map(|(_, slot)| Some((slot, slot.read(key)?)))
    }

    /// A closed hand with only the spills that remain once the key in slot `leaving` has gone.
    #[inline(never)]
    pub(super) fn recount_spills(&self, hand: Pointing, leaving: usize) -> Pointing {
        let slots = self.slots().iter().enumerate();
        slots.fold(hand.without_spills(), |hand, (index, slot)| {
            let home = slot.tag().home_of(HOMES);
            hand.with_spill(home, index / WAYS != home && index != leaving)
        })
    }
}

/// The hand as it must be before `key` may occupy the slot that it points at.
#[inline(always)]
pub(super) fn open_to(hand: Pointing, key: KeyHash) -> Pointing {
    let home = key.home_of(HOMES);
    hand.with_spill(home, hand.slot() / WAYS != home)
}

/// The slot that the key is in, if it is in any of these.
#[inline(always)]
fn likeliest(home: &[Slot; WAYS], key: KeyHash) -> &Slot {
    // Arithmetic, because a branch on which way holds the key could not be predicted, and in a
    // caller's loop the compiler turns a conditional move into one.
    let way = (1..WAYS).fold(0, |way, next| way | (next * usize::from(home[next].may_hold(key))));
    &home[way % WAYS]
}

#[inline(always)]
fn any_may_name(slots: &[Slot], key: KeyHash) -> bool {
    slots.iter().any(|slot| slot.tag().may_name(key))
}
