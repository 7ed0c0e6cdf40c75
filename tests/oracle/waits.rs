//! What reservations and cancels may do.

use super::*;

impl Run<'_> {
    pub(super) fn reserve(&mut self, key: u8, n: u32, max_wait: Duration, max_waiters: u32) {
        let outcome = self.limiter.reserve(key, n, WaitLimits::new(max_wait, max_waiters));
        self.allow_for_evictions(key);
        let delay = outcome.as_ref().map(Reservation::delay).map_err(|error| *error);
        let bounds = self.bounds(key);
        let Some((least, most)) = bounds.clone().filter(|_| n > 0) else {
            self.counts[0] += u64::from(bounds.is_some());
            return assert_eq!(delay, Ok(Duration::ZERO));
        };
        let (terms, cost) = (self.model.terms.unwrap(), self.model.tokens(n));
        let fills_queue = |held: &BigInt| max_waiters == 0 || -held > &cost * (max_waiters - 1);
        let counter = match delay {
            Ok(Duration::ZERO) => {
                assert!(most >= cost, "G1: a reservation passed at once without its tokens");
                0
            }
            Ok(delay) => {
                assert!(
                    n <= terms.burst && delay <= max_wait && !fills_queue(&most),
                    "a wait passed its limits"
                );
                self.check_wait(key, n, delay);
                1
            }
            Err(WaitError::Never) => {
                assert!(n > terms.burst || terms.tokens == 0, "later is not never");
                2
            }
            Err(WaitError::QueueFull) => {
                let near_the_band = &cost - &least > self.model.tokens((1_u64 << 34) - (1 << 20));
                assert!(fills_queue(&least) || near_the_band, "the queue was not full");
                3
            }
            Err(WaitError::TimedOut) => {
                assert!(
                    self.refill_during(max_wait) + &least < &cost + self.model.rounding()
                        || self.clock.behind() > 0,
                    "no timeout was due"
                );
                4
            }
            Err(other) => panic!("unknown error {other}"),
        };
        assert!(counter == 0 || least < cost, "G2: a key that held the tokens was made to wait");
        self.counts[counter] += 1;
        if let Ok(reservation) = outcome {
            self.pay(key, n, &least);
            self.model.visit(key).line.push(self.serial);
            self.tickets.push(Ticket { reservation, key, n, serial: self.serial });
        }
    }

    /// Only the last in line gets its tokens back. Were any other to, a later waiter's delay would
    /// be too short for `check_wait`: it would share a token.
    pub(super) fn cancel(&mut self, back: u8) {
        let Some(index) = self.tickets.len().checked_sub(usize::from(back) + 1) else { return };
        let Ticket { reservation, key, n, serial } = self.tickets.remove(index);
        reservation.cancel();
        self.catch_up();
        let bucket = self.model.visit(key);
        let is_last = bucket.line.pop_if(|last| *last == serial).is_some();
        let may = is_last || bucket.given_back;
        // After a retune, tokens that had refilled already may not be there to give back.
        let must =
            is_last && !bucket.given_back && !bucket.may_be_evicted && serial > self.retuned_at;
        let [most, least] =
            [may, must].map(|returned| self.model.tokens(if returned { n } else { 0 }));
        self.model.add(key, &most, &least);
    }

    /// The tokens must be there after `wait`, and not a nanosecond sooner.
    pub(super) fn check_wait(&mut self, key: u8, n: u32, wait: Duration) {
        let (least, most) = self.bounds(key).unwrap();
        let (cost, rounding) = (self.model.tokens(n), self.model.rounding());
        let refill = self.refill_during(wait);
        // Waits can outlast the clock's whole range, over which the rate is rounded up by 2^-20 token.
        let rounding = &rounding + (&rounding >> 5) * (wait.as_nanos() >> 64);
        assert!(
            wait == Duration::MAX || most + (&refill).max(&BigInt::ZERO) + &rounding >= cost,
            "G1: due before its tokens"
        );
        assert!(least + refill - &self.model.rate - rounding < cost, "waits longer than it must");
    }

    fn refill_during(&self, wait: Duration) -> BigInt {
        &self.model.rate * (BigInt::from(self.clock.now()) + wait.as_nanos() - self.clock.latest())
    }
}
