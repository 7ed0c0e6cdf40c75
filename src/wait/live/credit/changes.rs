//! A refund, a reset or a pause of a key that has a line.

use core::time::Duration;

use super::{Credit, OpenLine};
use crate::raw::{Bucket, Reading};
use crate::wait::live::line::NEAR_THE_FRONT;
use crate::wait::live::ticket::nanos;
use crate::wait::queue::Change;

impl OpenLine<'_> {
    pub(in crate::wait::live) fn apply(&mut self, change: Change) -> bool {
        let (booked, burst) = (self.waiters.booked().tokens, self.now().burst());
        if booked == 0 || self.now().is_unlimited() {
            return change.apply_to_bucket(self.limit);
        }
        match change {
            // Credit that starts in the future is behind a pause or a reservation, which stand.
            Change::Refund(_) if self.start() > 0 => {}
            Change::Refund(amount) => {
                let amount = amount.min(burst - self.credit().refunded).max(0);
                self.credit_mut().refunded += amount;
                self.set_start(self.start() - amount);
            }
            Change::Reset => {
                let refill = |now: &Reading, _| {
                    Some(Bucket { level: now.burst() - booked, denied: false, pause: None })
                };
                let now = self.limit.account.update(self.limit.clock, &refill).reading;
                self.drop_gaps();
                let (start, end) = (now.position(now.burst()), now.position(now.burst() - booked));
                *self.credit_mut() = Credit { start, end, refunded: 0 };
                self.set_pause(None);
                self.look_again();
            }
            Change::Pause(length) => return self.pause(length),
        }
        self.close_up(NEAR_THE_FRONT);
        true
    }

    /// Timers that now go off early need no waking.
    fn pause(&mut self, length: Duration) -> bool {
        if !self.limit.account.pause(length, self.limit.clock) {
            return false;
        }
        self.credit_mut().refunded = 0;
        // A bucket rounds its pause up to a millisecond, and adds any backlog that it cannot store.
        let latest = self.now().time.saturating_add(nanos(length)).saturating_add(2_000_000);
        let as_a_debt = self.position(self.now().refill(length));
        self.look.refresh();
        if let Some(pause) = self.look.visit.before.pause {
            self.set_pause(Some(
                pause.end.min(latest).max(self.known_pause().map_or(0, |it| it.end)),
            ));
        } else {
            self.set_start(self.start().max(self.offset(as_a_debt)));
        }
        self.follow_bucket();
        self.settle();
        true
    }
}
