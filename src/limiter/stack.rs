//! Stacked limits: several limiters charged together, or not at all.

use core::fmt;
use core::hash::{BuildHasher, Hash};

use crate::clock::Clock;
use crate::limiter::Limiter;
use crate::limiter::decision::Decision;
use crate::raw::credit::Reading;
use crate::raw::engine::{Engine, take_or_deny};
use crate::raw::mark::{Gauge, Level, tokens};
use crate::raw::request::Visit;
use crate::raw::table::KeyHash;

/// Takes every claim or none, and names the first that was refused.
///
/// All the claims are checked before any is charged, so a request that one limit refuses does not
/// drain the others. If it passes, each limiter counts it as allowed. If not, only the one that
/// refused counts it, as denied.
///
/// # What other threads can see
///
/// The limiters are charged one after another, not atomically. If another thread takes the tokens
/// between the check and the charge, the earlier charges are undone. Until then they can cause a
/// refusal elsewhere, but never an extra grant. For that reason an undo leaves out whatever
/// refilled during this call, and does nothing if waiters have queued behind the charge or the
/// quota has changed twice.
///
/// A `refund` or `reset` of the same key in that moment finds the charge in place. The undo then
/// delivers the charged part of it late, possibly after the bucket was full and drained again.
///
/// # Errors
///
/// A [`Refusal`] if any limit is short.
///
/// ```
/// use stormgate::{Limiter, Quota, try_take_all};
///
/// let pairs = Limiter::new(Quota::per_day(2));
/// let groups = Limiter::new(Quota::per_day(1));
/// let resend = |group, asker| try_take_all([pairs.claim((group, asker), 1), groups.claim(group, 1)]);
///
/// assert!(resend("group", "first").is_ok());
/// assert_eq!(resend("group", "second").map_err(|refusal| refusal.index()), Err(1));
/// assert_eq!(pairs.available(("group", "second")), 2);
/// ```
pub fn try_take_all<const N: usize>(claims: [Claim<'_>; N]) -> Result<(), Refusal> {
    take_all(&claims, &mut [None; N])
}

/// What an undo must know of the moment when a claim was charged.
#[derive(Clone, Copy)]
struct Charge {
    gauge: Gauge,
    retunes: u64,
}

fn take_all(claims: &[Claim<'_>], charges: &mut [Option<Charge>]) -> Result<(), Refusal> {
    for (index, claim) in claims.iter().enumerate() {
        claim.check(index)?;
    }
    for (index, claim) in claims.iter().enumerate() {
        match claim.charge(index) {
            Ok(charge) => charges[index] = charge,
            Err(refusal) => {
                for (claim, charge) in claims.iter().zip(charges) {
                    charge.inspect(|charge| claim.undo(*charge));
                }
                return Err(refusal);
            }
        }
    }
    for (claim, _) in claims.iter().zip(charges).filter(|(_, charge)| charge.is_some()) {
        claim.engine.count_take(true);
    }
    Ok(())
}

impl<C: Clock, S: BuildHasher> Limiter<C, S> {
    /// A request for `n` of the key's tokens, to pass to [`try_take_all`].
    pub fn claim(&self, key: impl Hash, n: u32) -> Claim<'_> {
        Claim { engine: &self.engine, clock: &self.clock, key: self.hash(key), cost: tokens(n) }
    }
}

/// One limit's part in [`try_take_all`], from [`Limiter::claim`].
#[must_use = "a claim takes nothing until it is passed to `try_take_all`"]
pub struct Claim<'a> {
    engine: &'a Engine,
    clock: &'a dyn Clock,
    key: KeyHash,
    cost: Level,
}

impl Claim<'_> {
    /// Refuses as `decide` would, but takes nothing.
    fn check(&self, index: usize) -> Result<(), Refusal> {
        let visit = self.engine.visit_now(self.key, self.clock, &|reading, bucket| {
            take_or_deny(reading, bucket, self.cost).filter(|after| after.level == bucket.level)
        });
        self.pass_if(self.cost == 0 || visit.before.level >= self.cost, &visit, index)
    }

    /// `None` if the quota is unlimited.
    fn charge(&self, index: usize) -> Result<Option<Charge>, Refusal> {
        let retunes = self.engine.credit.retunes();
        let visit = self.engine.visit_now(self.key, self.clock, &|reading, bucket| {
            take_or_deny(reading, bucket, self.cost)
        });
        self.pass_if(self.cost == 0 || visit.takes_tokens(), &visit, index)?;
        Ok((!visit.reading.unlimited).then_some(Charge { gauge: visit.reading.gauge, retunes }))
    }

    /// Returns only what the clock cannot have replaced. The bucket may have been filled and
    /// drained again while this thread was stopped, and a whole refund would then be a bypass (G1).
    fn undo(&self, charge: Charge) {
        let unreplaced = |now: &Reading| {
            // A burst that was lowered and raised again leaves no trace in the gauges.
            if self.engine.credit.retunes() - charge.retunes > 1 {
                return 0;
            }
            self.cost - now.gauge.refilled_since(charge.gauge).min(self.cost as u64) as Level
        };
        self.engine.refund(self.key, self.clock, &unreplaced);
    }

    fn pass_if(&self, passes: bool, visit: &Visit, index: usize) -> Result<(), Refusal> {
        if passes || visit.reading.unlimited {
            return Ok(());
        }
        self.engine.count_take(false);
        Err(Refusal { index, decision: Decision::new(visit, self.cost) })
    }
}

impl fmt::Debug for Claim<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Claim").finish_non_exhaustive()
    }
}

/// Which limit refused a [`try_take_all`], and why.
#[derive(Clone, Copy, Debug)]
pub struct Refusal {
    index: usize,
    decision: Decision,
}

impl Refusal {
    /// The position of the refused claim, from 0.
    #[must_use]
    pub fn index(&self) -> usize {
        self.index
    }

    /// That limiter's decision on that claim alone. Later claims may have been short too, and an
    /// earlier one on the same key is not allowed for.
    pub fn decision(&self) -> Decision {
        self.decision
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "refused by the stacked limit at index {}", self.index)
    }
}

impl core::error::Error for Refusal {}
