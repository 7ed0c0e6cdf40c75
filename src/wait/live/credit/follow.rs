//! Bringing a line up to date with its bucket, which other calls change without the lock.

use super::{CATCH_UP, Credit, KnownPause, OpenLine};
use crate::raw::Level;
use crate::wait::live::line::Waiters;
use crate::wait::live::slab::Id;
use crate::wait::live::tree::Node;

impl OpenLine<'_> {
    /// Takes in the time that has passed, and all that others have done to the bucket.
    pub(super) fn follow_bucket(&mut self) {
        if self.now().is_unlimited() {
            return;
        }
        let pause_end = self.follow_pause();
        let bucket_end = -self.look.visit.before.level;
        if self.waiters.booked().nodes == 0 {
            self.drop_gaps();
            self.credit_mut().refunded = 0;
            // The overflow is idleness, unless the last release was late.
            let is_late = self.table.is_late(self.limit.account.key());
            let start = if is_late { self.fresh(bucket_end) } else { bucket_end.max(self.full()) };
            self.set_start(start);
            self.credit_mut().end = self.credit().start;
            return;
        }

        let (mut start, mut end) = (self.start(), self.end());
        // Reservations are cancelled from the back.
        while bucket_end < end
            && let Some(gap) = self.gaps.last(self.waiters.line.gaps)
            && let (from, to) = self.gap(gap)
            && to >= end
        {
            self.drop_gap(gap);
            end = from;
        }
        if bucket_end < end && self.look.visit.before.pause.is_none() {
            // It was refunded, or filled by a retune.
            start = start.saturating_sub(end - bucket_end).max(start.min(self.full()));
        }
        start = self.fresh(start).max(pause_end);
        // Anything less than a token is the rounding of a paused bucket, which has a slot.
        let least_gap = if self.look.visit.is_new { 1 } else { self.limit.account.cost(1) };
        if bucket_end - end >= least_gap {
            start = self.add_gap(end, bucket_end).map_or(bucket_end.max(start), |()| start);
        }
        self.set_start(start);
        self.credit_mut().end = self.position(bucket_end.max(start.min(self.full())));
        self.skip_gaps(false);
    }

    /// A pause ends at a time, so a retune moves it in virtual time, and the line with it. Returns
    /// the offset of its end.
    fn follow_pause(&mut self) -> Level {
        let (known, time) = (self.known_pause(), self.now().time);
        let end = self.look.visit.before.pause.map(|pause| known.map_or(pause.end, |it| it.end));
        self.set_pause(end);
        let Some(end) = end.filter(|end| *end > time) else { return Level::MIN };
        let offset = -self.now().level_if_empty_at(end);
        let shift = known.map_or(0, |known| offset - self.offset(known.at));
        if shift != 0 {
            let Credit { start, end, .. } = self.credit_mut();
            (*start, *end) = (start.plus(shift), end.plus(shift));
            self.gaps.walk(self.waiters.line.gaps, &mut |_, gap| {
                gap.value = gap.value.plus(shift);
                true
            });
        }
        offset
    }

    pub(super) fn known_pause(&self) -> Option<KnownPause> {
        self.waiters.line.pause.map(|id| self.pauses[id])
    }

    /// With no memory for the record, the line still obeys the bucket's pause. But a retune then
    /// leaves its waiters no earlier than the old rate had them.
    #[inline]
    pub(super) fn set_pause(&mut self, end: Option<u64>) {
        self.waiters.line.pause.take().inspect(|id| self.pauses.remove(*id));
        if let Some(end) = end {
            let at = self.position(-self.now().level_if_empty_at(end));
            self.waiters.line.pause = self.pauses.insert(KnownPause { end, at });
        }
    }

    /// `None` if the allocator refuses.
    #[inline]
    fn add_gap(&mut self, from: Level, to: Level) -> Option<()> {
        // Only its recent part matters, and the whole could overflow a sum.
        let from = from.max(self.full() - self.now().refill(CATCH_UP).min(1 << 60)).min(to);
        let start = self.position(from);
        let Self { waiters: Waiters { line, nodes, .. }, gaps, .. } = self;
        let last_waiter = nodes.last(line.booked).map(|id| nodes[id].key);
        let key = last_waiter.max(gaps.last(line.gaps).map(|id| gaps[id].key))? + 1;
        let gap = gaps.insert(Node::new(key, to - from, start))?;
        gaps.link(&mut line.gaps, gap);
        Some(())
    }

    pub(super) fn drop_gaps(&mut self) {
        while let Some(gap) = self.waiters.line.gaps {
            self.drop_gap(gap);
        }
    }

    fn drop_gap(&mut self, gap: Id) {
        self.gaps.unlink(&mut self.waiters.line.gaps, gap);
        self.gaps.remove(gap);
    }

    /// Moves the start past each gap that has gone by, or that the front must come after. A front
    /// that holds its turn knows best what it needs, so only its own poll moves it.
    pub(super) fn skip_gaps(&mut self, moves_a_holder: bool) {
        while let Some(gap) = self.gaps.first(self.waiters.line.gaps) {
            let (start, (from, to)) = (self.start(), self.gap(gap));
            let is_in_the_way = self.waiters.front().is_some_and(|front| {
                (moves_a_holder || !front.value.holds)
                    && (front.key > self.gaps[gap].key || start + front.tokens > from)
            });
            if start < from && to <= 0 {
                // Tokens that have been issued are all alike, so it trades them for the oldest.
                self.set_start(start + to - from);
            } else if start >= from || is_in_the_way {
                self.set_start(start.max(to));
            } else {
                return;
            }
            self.drop_gap(gap);
        }
    }
}
