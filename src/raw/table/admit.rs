//! Giving a slot to a key that has none: choose a victim, evict it, point the hand, occupy.

use super::hand::Pointing;
use super::homing;
use super::search::open_to;
use super::shard::{HOMES, Shard, WAYS, store};
use super::slot::Vacancy;
use super::tag::{KeyHash, Tag};
use super::victim::{NOTE, VACANT, Victim};
use crate::raw::counters::{Counters, Event};
use crate::raw::credit::Reading;
use crate::raw::mark::Mark;
use crate::raw::request::Request;
use crate::raw::rule::Visit;
use crate::raw::step::{Step, raced_unless};

/// What an eviction leaves behind.
#[derive(Clone, Copy)]
pub(super) struct Evictions<'a> {
    /// Whether it raises the floor.
    pub(super) inherit: bool,
    pub(super) counters: &'a Counters,
}

/// The hand, and the tag of the slot that it points at. Both are loaded before a search (T5).
#[derive(Clone, Copy)]
struct Entrance {
    hand: Pointing,
    tag: Tag,
}

/// What a stranger's visit leaves to be stored.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Need {
    Nothing,
    /// A first denial. It may have only a spare slot, so that it costs nobody a token (G2).
    Note,
    Bucket,
}

/// What the search for a slot came to.
enum Room<'a> {
    /// The hand is open at this slot.
    Made(Vacancy<'a>),
    /// There is room for a bucket, but nothing is to be stored.
    Unused,
    /// Every slot has waiters. This is the shortest queue.
    Queued(Mark),
    /// Other threads are at work on every slot.
    Busy,
}

/// A stranger that is looking for a slot.
#[derive(Clone, Copy)]
struct Newcomer<'a> {
    key: KeyHash,
    need: Need,
    /// The floor that it starts from, and the reading by which that was judged.
    floor: Mark,
    reading: &'a Reading,
    evictions: Evictions<'a>,
}

impl Shard {
    /// Tries once to apply a request to the key's bucket, giving the key a slot if that needs one.
    #[inline(always)]
    pub(super) fn attempt(
        &self,
        key: KeyHash,
        request: &impl Request,
        evictions: Evictions<'_>,
    ) -> Step<Visit> {
        let hand = self.hand.load();
        let entrance = Entrance { hand, tag: self.slots()[hand.slot()].tag() };
        let Some((slot, seen)) = self.find_under(hand, key) else {
            return self.admit(key, entrance, request, evictions);
        };
        let visit = self.judge(seen, request)?;
        if homing::is_due(seen, &visit)
            && !self.home(key).as_ptr_range().contains(&core::ptr::from_ref(slot))
        {
            self.leave_for_home(key, (slot, seen), request, evictions.inherit)?;
        }
        store(slot, seen, &visit).map(|()| visit)
    }

    /// Serves a key that a search has just missed.
    #[inline(always)]
    fn admit(
        &self,
        key: KeyHash,
        entrance: Entrance,
        request: &impl Request,
        evictions: Evictions<'_>,
    ) -> Step<Visit> {
        // T4: loaded after the miss, the floor covers whatever debt this key left with.
        let floor = self.floor.load();
        let visit = Visit { stranger: true, ..request.judge(floor)? };
        let need = match visit.after {
            None => Need::Nothing,
            Some(_) if visit.keeps_level() => Need::Note,
            Some(_) => Need::Bucket,
        };
        let is_open = entrance.hand.is_open(entrance.tag);
        if need == Need::Nothing && (is_open || !request.quotes_a_wait()) {
            return raced_unless(self.hand.load() == entrance.hand).map(|()| visit);
        }

        let room = if is_open {
            Room::Made(self.use_open_hand(key, entrance)?)
        } else {
            let newcomer = Newcomer { key, need, floor, reading: &visit.reading, evictions };
            self.make_room(newcomer, entrance.hand, request)?
        };
        match room {
            Room::Made(vacancy) => {
                let (slot, seen) = vacancy.occupy(key)?;
                store(slot, seen, &visit).map(|()| visit)
            }
            Room::Unused => Ok(Visit { after: None, ..visit }),
            Room::Queued(mark) => {
                // Unless it is only our time that is out of date.
                let queue = request.look(mark)?;
                raced_unless(queue.before.level < 0).map(|()| queue.behind_a_queue())
            }
            Room::Busy => Ok(visit.without_room()),
        }
    }

    /// Whoever opened the hand may have been stopped, so anybody may go in (G3).
    #[inline(always)]
    fn use_open_hand(&self, key: KeyHash, Entrance { hand, tag }: Entrance) -> Step<Vacancy<'_>> {
        if open_to(hand, key) != hand {
            self.hand.point(hand, open_to(hand, key))?;
        }
        Ok(self.slots()[hand.slot()].vacancy(tag))
    }

    #[inline(always)]
    fn make_room(
        &self,
        newcomer: Newcomer<'_>,
        hand: Pointing,
        request: &impl Request,
    ) -> Step<Room<'_>> {
        let (Newcomer { key, need, .. }, gauge) = (newcomer, newcomer.reading.gauge);
        let victim = match need {
            Need::Bucket => self.choose_victim(key, gauge, hand.is_lived_in()),
            Need::Note if !hand.is_lived_in() => self.search(key, gauge, VACANT, HOMES),
            Need::Note | Need::Nothing => self.search(key, gauge, gauge.age_holding(0), HOMES),
        };
        // This very key may have come in, and nobody should be evicted for it twice. A hand that
        // has not moved also shows that the victim's two words are of one generation.
        raced_unless(self.hand.load() == hand)?;
        let Some(victim) = victim else { return Ok(Room::Busy) };
        let is_spare = victim.age >= NOTE;
        if victim.age < gauge.age_holding(0) {
            return Ok(Room::Queued(victim.seen.mark()));
        }
        if need == Need::Nothing || (need == Need::Note && !is_spare) {
            return Ok(Room::Unused);
        }

        let vacancy = if victim.seen.is_live() {
            self.evict(victim, newcomer, request)?
        } else {
            self.slots()[victim.index].vacancy(victim.seen.tag)
        };
        let mut moved = hand.moved_to(victim.index, victim.seen.tag, !is_spare);
        // Not in an overload, when every home has spilled and the count would be wasted.
        let was_away = victim.seen.tag.home_of(HOMES) != victim.index / WAYS;
        if was_away && (gauge.full_age..NOTE).contains(&victim.age) {
            moved = self.recount_spills(moved, victim.index);
        }
        self.hand.point(hand, open_to(moved, key))?;
        Ok(Room::Made(vacancy))
    }

    #[inline(always)]
    fn evict(
        &self,
        victim: Victim,
        newcomer: Newcomer<'_>,
        request: &impl Request,
    ) -> Step<Vacancy<'_>> {
        let (mark, mut in_debt) = (victim.seen.mark(), false);
        if victim.seen.has_bucket() {
            let gauge = request.gauge_since(newcomer.reading)?;
            let level = gauge.bucket(mark).level;
            in_debt = level < gauge.burst();
            // A mark from after the gauge that chose it can have looked like the oldest (C4).
            raced_unless(!in_debt || level >= newcomer.reading.gauge.bucket(mark).level)?;
            if newcomer.evictions.inherit {
                // T4: the floor first.
                self.floor.raise(newcomer.floor, mark, gauge)?;
            }
        }
        let vacancy = self.slots()[victim.index].vacate(victim.seen)?;
        if in_debt {
            newcomer.evictions.counters.count(Event::EvictedInDebt);
        }
        Ok(vacancy)
    }
}
