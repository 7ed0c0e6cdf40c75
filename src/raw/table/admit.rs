//! Giving a slot to a key that has none: choose a victim, evict it, point the hand, occupy.

use super::hand::Pointing;
use super::search::open_to;
use super::shard::{HOMES, Shard, WAYS};
use super::slot::Vacancy;
use super::tag::{KeyHash, Tag};
use super::victim::{NOTE, VACANT, Victim};
use crate::raw::counters::{Counters, Event};
use crate::raw::mark::{Gauge, Mark};
use crate::raw::request::GaugeSince;
use crate::raw::step::{Step, raced_unless};

/// The hand, and the tag of the slot that it points at. Both are loaded before a search (T5).
#[derive(Clone, Copy)]
pub(super) struct Entrance {
    pub(super) hand: Pointing,
    tag: Tag,
}

impl Entrance {
    #[inline]
    pub(super) fn is_open(self) -> bool {
        self.hand.is_open(self.tag)
    }
}

/// A key that a search has just missed.
pub(super) struct Newcomer<'a> {
    pub(super) key: KeyHash,
    pub(super) entrance: Entrance,
    pub(super) need: Need,
    /// The floor that it starts from, and the gauge by which that was judged.
    pub(super) floor: Mark,
    pub(super) gauge: Gauge,
    pub(super) gauge_since: &'a dyn GaugeSince,
    pub(super) evictions: Evictions<'a>,
}

/// What a stranger's visit leaves to be stored.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Need {
    Nothing,
    /// A first denial. It may have only a spare slot, so that it costs nobody a token (G2).
    Note,
    Bucket(Mark),
}

/// What an eviction leaves behind.
#[derive(Clone, Copy)]
pub(super) struct Evictions<'a> {
    /// Whether it raises the floor.
    pub(super) inherit: bool,
    pub(super) counters: &'a Counters,
}

pub(super) enum Admitted {
    Yes,
    /// There is room for a bucket, but nothing that is worth an eviction to store.
    NotWorthIt,
    /// Every slot has waiters. This is the shortest queue.
    Queued(Mark),
    /// Other threads are at work on every slot.
    Busy,
}

impl Shard {
    #[inline(always)]
    pub(super) fn entrance(&self) -> Entrance {
        let hand = self.hand.load();
        Entrance { hand, tag: self.slot(hand.slot()).tag() }
    }

    #[inline(never)]
    pub(super) fn admit(&self, newcomer: &Newcomer<'_>) -> Step<Admitted> {
        let vacancy = if newcomer.entrance.is_open() {
            self.use_open_hand(newcomer)?
        } else {
            match self.victim_for(newcomer)? {
                Ok(victim) => self.open_hand_at(victim, newcomer)?,
                Err(turned_away) => return Ok(turned_away),
            }
        };
        let (slot, seen) = vacancy.occupy(newcomer.key)?;
        let mark = if let Need::Bucket(mark) = newcomer.need { mark } else { Mark::NOTE };
        slot.fill(seen, mark).map(|()| Admitted::Yes)
    }

    /// Whoever opened the hand may have been stopped, so anybody may go in (G3).
    fn use_open_hand(&self, newcomer: &Newcomer<'_>) -> Step<Vacancy<'_>> {
        let (key, Entrance { hand, tag }) = (newcomer.key, newcomer.entrance);
        if open_to(hand, key) != hand {
            self.hand.point(hand, open_to(hand, key))?;
        }
        Ok(self.slot(hand.slot()).vacancy(tag))
    }

    fn victim_for(&self, newcomer: &Newcomer<'_>) -> Step<Result<Victim, Admitted>> {
        let &Newcomer { key, need, gauge, entrance: Entrance { hand, .. }, .. } = newcomer;
        let victim = if let Need::Bucket(_) = need {
            self.choose_victim(key, gauge, newcomer.floor, hand.is_lived_in())
        } else {
            let seeks_a_spare = need == Need::Note && !hand.is_lived_in();
            let enough = if seeks_a_spare { VACANT } else { gauge.age_holding(0) };
            self.search(key, gauge, enough, HOMES)
        };
        // This very key may have come in, and nobody should be evicted for it twice. A hand that
        // has not moved also shows that the victim's two words are of one generation.
        raced_unless(self.hand.load() == hand)?;
        Ok(match (victim, need) {
            (None, _) => Err(Admitted::Busy),
            (Some(victim), _) if victim.age < gauge.age_holding(0) => {
                Err(Admitted::Queued(victim.seen.mark()))
            }
            (Some(victim), Need::Bucket(_)) => Ok(victim),
            (Some(victim), Need::Note) if victim.age >= NOTE => Ok(victim),
            (Some(_), Need::Note | Need::Nothing) => Err(Admitted::NotWorthIt),
        })
    }

    fn open_hand_at(&self, victim: Victim, newcomer: &Newcomer<'_>) -> Step<Vacancy<'_>> {
        let &Newcomer { key, gauge, entrance: Entrance { hand, .. }, .. } = newcomer;
        let vacancy = if victim.seen.is_live() {
            self.evict(victim, newcomer)?
        } else {
            self.slot(victim.index).vacancy(victim.seen.tag)
        };
        let mut moved = hand.moved_to(victim.index, victim.seen.tag, victim.age < NOTE);
        // Not in an overload, when every home has spilled and the count would be wasted.
        let was_away = victim.seen.tag.home_of(HOMES) != victim.index / WAYS;
        if was_away && (gauge.full_age..NOTE).contains(&victim.age) {
            moved = self.recount_spills(moved, victim.index);
        }
        self.hand.point(hand, open_to(moved, key))?;
        Ok(vacancy)
    }

    fn evict(&self, victim: Victim, newcomer: &Newcomer<'_>) -> Step<Vacancy<'_>> {
        let (mark, mut in_debt) = (victim.seen.mark(), false);
        if victim.seen.has_bucket() {
            let gauge = newcomer.gauge_since.gauge()?;
            let level = gauge.bucket(mark).level;
            in_debt = level < gauge.burst();
            // A mark from after the gauge that chose it can have looked like the oldest (C4).
            raced_unless(!in_debt || level >= newcomer.gauge.bucket(mark).level)?;
            if newcomer.evictions.inherit {
                // T4: the floor first.
                self.floor.raise(newcomer.floor, mark, gauge)?;
            }
        }
        let vacancy = self.slot(victim.index).vacate(victim.seen)?;
        if in_debt {
            newcomer.evictions.counters.count(Event::EvictedInDebt);
        }
        Ok(vacancy)
    }
}
