//! Waiting in the live queue.

use std::time::Duration;

use stormgate::{WaitError, WaitLimits, take_all};

use super::{Charge, Gate};
use crate::outcome::{Outcome, Standing, tightest};
use crate::refusal::Reason;

impl Gate {
    pub(super) async fn wait(&self, charges: &[Charge<'_>], limits: WaitLimits) -> Outcome {
        let local: Vec<_> = self.local(charges).collect();
        let waited = if let [(owed, limiter)] = local[..] {
            limiter.take(&owed.key, owed.cost, limits).await
        } else {
            let claims =
                local.iter().map(|(owed, limiter)| limiter.wait_claim(&owed.key, owed.cost));
            let claims: Vec<_> = claims.collect();
            take_all(claims, limits).await
        };
        match waited {
            Ok(_) => Outcome::Pass(tightest(
                local
                    .iter()
                    .map(|(owed, limiter)| self.standing(owed.limit, &limiter.peek(&owed.key, 0))),
            )),
            Err(error) => self.turned_away(charges, error),
        }
    }

    /// Blames the limit with the longest wait, and quotes the wait until its line has cleared.
    fn turned_away(&self, charges: &[Charge<'_>], error: WaitError) -> Outcome {
        let looks =
            self.local(charges).map(|(owed, limiter)| (owed, limiter.peek(&owed.key, owed.cost)));
        let (owed, look) = looks
            .max_by_key(|(_, look)| look.retry_after().unwrap_or(Duration::MAX))
            .expect("a wait is refused by one of its limits");
        let reason = match error {
            WaitError::QueueFull => Reason::QueueFull,
            WaitError::TimedOut => Reason::TimedOut,
            _ => Reason::OverQuota,
        };
        let standing = Standing { reset: look.retry_after(), ..self.standing(owed.limit, &look) };
        Outcome::refused(standing, reason, self.reporter.is_news((owed.limit, &owed.key)))
    }
}
