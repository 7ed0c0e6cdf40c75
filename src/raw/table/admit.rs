//! Giving a slot to a key that has none: choose a victim, evict it, point the hand, occupy.

use super::hand::Pointing;
use super::shard::{HOMES, Shard};
use super::slot::{Step, raced_unless};
use super::tag::{KeyHash, Tag};
use super::victim::{NOTE, VACANT, Victim};
use crate::raw::mark::{Gauge, Mark};
use crate::raw::request::{Asks, Reader, Request};
use crate::raw::rule::{Rule, Visit};

/// The hand, and the tag of the slot that it points at. Both are loaded before a search (T5).
#[derive(Clone, Copy)]
pub(super) struct Entrance {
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
enum Room {
    /// The hand is open at a vacant slot.
    Made(Entrance),
    /// There is room for a bucket, but nothing is to be stored.
    Unused,
    /// Every slot has waiters. This is the shortest queue.
    Queued(Mark),
    /// Other threads are at work on every slot.
    Busy,
}

impl Shard {
    #[inline(always)]
    pub(super) fn entrance(&self) -> Entrance {
        let hand = self.hand.load();
        Entrance { hand, tag: self.slots()[hand.slot()].tag() }
    }

    /// Serves a key that a search has just missed.
    #[inline(always)]
    pub(super) fn admit(
        &self,
        key: KeyHash,
        entrance: Entrance,
        request: &mut Request<'_, impl Rule>,
        inherit: bool,
    ) -> Step<Visit> {
        // T4: loaded after the miss, the floor covers whatever debt this key left with.
        let floor = self.floor.load();
        let visit = Visit { stranger: true, ..request.judge(floor) };
        let need = match visit.after {
            None => Need::Nothing,
            Some(_) if visit.keeps_level() => Need::Note,
            Some(_) => Need::Bucket,
        };
        let is_open = entrance.hand.is_open(entrance.tag);
        let is_refused = matches!(request.asks, Asks::Whether(cost) if !visit.before.holds(cost));
        if need == Need::Nothing && (is_open || is_refused) {
            return raced_unless(self.hand.load() == entrance.hand).map(|()| visit);
        }

        let room = if is_open {
            Room::Made(entrance)
        } else {
            let newcomer = Newcomer { key, need, floor, gauge: visit.reading.gauge, inherit };
            self.make_room(newcomer, entrance.hand, &request.reader, &mut request.evicted_in_debt)?
        };
        match room {
            Room::Made(Entrance { hand, tag }) => {
                let slot = &self.slots()[hand.slot()];
                super::shard::store(slot, slot.occupy(tag, key)?, &visit).map(|()| visit)
            }
            Room::Unused => Ok(Visit { after: None, ..visit }),
            Room::Queued(mark) => {
                // Unless it is only our time that is out of date.
                let queue = request.reader.judge_afresh(mark, &|_, _| None);
                raced_unless(queue.before.level < 0).map(|()| queue.behind_a_queue())
            }
            Room::Busy => Ok(visit.without_room()),
        }
    }

    #[inline(always)]
    fn make_room(
        &self,
        newcomer: Newcomer,
        hand: Pointing,
        reader: &Reader<'_>,
        evicted_in_debt: &mut u32,
    ) -> Step<Room> {
        let Newcomer { key, need, gauge, .. } = newcomer;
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

        if victim.seen.is_live() {
            *evicted_in_debt += u32::from(self.evict(victim, newcomer, reader)? == Evicted::InDebt);
        }
        let hand = self.hand.point(hand, victim.index, victim.seen.tag, !is_spare)?;
        Ok(Room::Made(Entrance { hand, tag: victim.seen.tag }))
    }

    #[inline(always)]
    fn evict(&self, victim: Victim, newcomer: Newcomer, reader: &Reader<'_>) -> Step<Evicted> {
        let mark = victim.seen.mark();
        let mut evicted = Evicted::Refilled;
        if victim.seen.has_bucket() {
            let gauge = reader.gauge();
            let level = gauge.bucket(mark).level;
            if level < gauge.burst() {
                // A mark from after the gauge that chose it can have looked like the oldest (C4).
                raced_unless(level >= newcomer.gauge.bucket(mark).level)?;
                evicted = Evicted::InDebt;
            }
            if newcomer.inherit {
                // T4: the floor first.
                self.floor.raise(newcomer.floor, mark, gauge)?;
            }
        }
        self.slots()[victim.index].vacate(victim.seen).map(|()| evicted)
    }
}

/// A stranger that is looking for a slot.
#[derive(Clone, Copy)]
struct Newcomer {
    key: KeyHash,
    need: Need,
    /// The floor that it starts from, and the gauge by which that was judged.
    floor: Mark,
    gauge: Gauge,
    /// Whether an eviction raises the floor.
    inherit: bool,
}

#[derive(PartialEq, Eq)]
enum Evicted {
    Refilled,
    InDebt,
}
