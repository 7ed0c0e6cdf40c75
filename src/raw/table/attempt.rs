//! One attempt at a request: find the key, judge its mark, and store what comes of it.
//!
//! Only this is compiled for each kind of request. The steps under it are shared.

use super::admit::{Admitted, Entrance, Evictions, Need, Newcomer};
use super::homing;
use super::shard::{Shard, store};
use super::tag::KeyHash;
use crate::raw::mark::Mark;
use crate::raw::request::Request;
use crate::raw::rule::Visit;
use crate::raw::step::{Step, raced_unless};

impl Shard {
    /// Gives the key a slot, if the request needs one.
    #[inline(always)]
    pub(super) fn attempt(
        &self,
        key: KeyHash,
        request: &impl Request,
        evictions: Evictions<'_>,
        visit: &mut Visit,
    ) -> Step {
        let entrance = self.entrance();
        let found = self.find_under(entrance.hand, key);
        let own = found.map_or(Mark::NONE, |(_, seen)| seen.mark());
        // Until its slot has a bucket, a key is as good as a stranger.
        let stranger = own.is_fresh();
        // T4: loaded after the search, the floor covers whatever debt this key left with.
        let mark = if stranger { self.floor.load().with_denied(own.is_denied()) } else { own };
        request.judge(mark, visit)?;
        visit.stranger = stranger;

        match found {
            Some((slot, seen)) => {
                if homing::is_due(seen, visit) && !self.is_at_home(key, slot) {
                    self.leave_for_home(key, (slot, seen), request, evictions.inherit)?;
                }
                store(slot, seen, visit)
            }
            None => self.serve_stranger(key, entrance, mark, visit, request, evictions),
        }
    }

    /// Changes the visit if the stranger cannot have the slot that it needs.
    #[inline(always)]
    fn serve_stranger(
        &self,
        key: KeyHash,
        entrance: Entrance,
        floor: Mark,
        visit: &mut Visit,
        request: &impl Request,
        evictions: Evictions<'_>,
    ) -> Step {
        let (gauge, basis) = (visit.reading.gauge, visit.reading.basis);
        let need = match visit.after {
            None => Need::Nothing,
            Some(_) if visit.keeps_level() => Need::Note,
            Some(after) => Need::Bucket(gauge.mark(after)),
        };
        if need == Need::Nothing && (entrance.is_open() || !request.quotes_a_wait()) {
            return raced_unless(self.hand.load() == entrance.hand);
        }
        let gauge_since = &request.gauge_since(gauge, basis);
        match self.admit(&Newcomer { key, entrance, need, floor, gauge, gauge_since, evictions })? {
            Admitted::Yes => {}
            Admitted::NotWorthIt => visit.after = None,
            Admitted::Queued(shortest) => {
                // Unless it is only our time that is out of date.
                request.look(shortest, visit)?;
                raced_unless(visit.before.level < 0)?;
                visit.put_behind_a_queue();
            }
            Admitted::Busy => visit.leave_without_room(),
        }
        Ok(())
    }
}
