//! Stacked waits beside plain ones, with timeouts, pauses, stalls and futures that are parked.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::task::Poll;

use fastrand::Rng;
use stormgate::take_all;
use tokio::task::{JoinSet, LocalSet};
use tokio::time::{advance, sleep, timeout};

use super::model::{Ceiling, rate};
use super::{for_each_seed, pick};
use crate::rig::*;

/// Which limiter, which key, and how many tokens.
type Claim = (usize, u32, u32);

#[derive(Clone)]
struct Run {
    limiters: [Shared; 2],
    log: Rc<RefCell<Log>>,
}

#[derive(Default)]
struct Log {
    buckets: HashMap<(usize, u32), (u64, Ceiling)>,
    last_served: HashMap<Vec<Claim>, u32>,
    served: [u64; 2],
}

#[test]
fn every_limit_of_a_stack_holds_and_everybody_is_served() {
    for_each_seed(150, |random| async { LocalSet::new().run_until(simulate(random)).await });
}

async fn simulate(mut random: Rng) {
    let quotas = ["2/s burst 2", "9/s burst 3", "40/s burst 2", "500/s burst 10"];
    let run =
        Run { limiters: [(); 2].map(|()| full(pick(&mut random, &quotas))), log: Rc::default() };
    let (parks, pace, mut waiters) =
        (random.bool(), pick(&mut random, &[5, 50, 400]), JoinSet::new());
    for id in 0..150 {
        let (recipient, account) = ((0, random.u32(..4), random.u32(1..=2)), (1, 0, 1));
        let claims = match random.u32(..30) {
            0 => {
                advance(ms(random.u64(..2000))).await;
                continue;
            }
            1 => {
                run.pause(pick(&mut random, &[recipient, account]), random.u64(..2000));
                continue;
            }
            2..6 => vec![recipient],
            6..10 => vec![account],
            _ => vec![recipient, account],
        };
        let patience = if random.bool() { random.u64(..3000) } else { u64::MAX };
        let parked = if parks && random.u32(..5) == 0 { random.u64(..3000) } else { 0 };
        waiters.spawn_local(run.clone().wait(claims, (!parks).then_some(id), parked, patience));
        sleep(ms(random.u64(..pace))).await;
    }
    timeout(ms(600_000), waiters.join_all()).await.expect("a waiter was never served");
    for (limiter, served) in run.limiters.iter().zip(run.log.borrow().served) {
        let counts = limiter.counts();
        assert_eq!(counts.allowed + counts.delayed - counts.abandoned, served, "G6");
    }
    // Nothing stays booked for those who gave up.
    sleep(ms(3100)).await;
    for (limiter, key) in
        run.limiters.iter().flat_map(|limiter| (0..4_u32).map(move |key| (limiter, key)))
    {
        assert_eq!(limiter.available(key), limiter.quota().burst());
    }
}

impl Run {
    /// With an `id`, it must be served after its equals with lower ones.
    async fn wait(self, claims: Vec<Claim>, id: Option<u32>, parked: u64, patience: u64) {
        let mut wait = Box::pin(async {
            if let [(limiter, key, n)] = claims[..] {
                return self.limiters[limiter].take(key, n, WIDE).await;
            }
            let claim = |&(limiter, key, n): &Claim| self.limiters[limiter].wait_claim(key, n);
            take_all(claims.iter().map(claim).collect::<Vec<_>>(), WIDE).await
        });
        let outcome = match poll(wait.as_mut()) {
            Poll::Ready(outcome) => Ok(outcome),
            Poll::Pending => {
                if parked > 0 {
                    sleep(ms(parked)).await;
                }
                timeout(ms(patience), calmly(wait)).await
            }
        };
        let Ok(outcome) = outcome else { return };
        let waited = outcome.unwrap();
        for &(limiter, key, n) in &claims {
            self.with_bucket(limiter, key, |most| {
                most.spend(n.into(), self.limiters[limiter].quota())
            });
            self.log.borrow_mut().served[limiter] += 1;
        }
        // A plain take that need not wait has not joined the line.
        if let Some(id) = id.filter(|_| claims.len() > 1 || !waited.is_zero()) {
            let last = self.log.borrow_mut().last_served.insert(claims.clone(), id);
            assert!(last < Some(id), "{id} was served after {last:?}: {claims:?}");
        }
    }

    fn pause(&self, (limiter, key, _): Claim, length: u64) {
        assert!(self.limiters[limiter].pause(key, ms(length)));
        let debt = length as f64 * rate(self.limiters[limiter].quota());
        self.with_bucket(limiter, key, |most| most.0 = most.0.min(-debt));
    }

    fn with_bucket(&self, index: usize, key: u32, change: impl FnOnce(&mut Ceiling)) {
        let (limiter, mut log) = (&self.limiters[index], self.log.borrow_mut());
        let (since, most) = log.buckets.entry((index, key)).or_insert((0, Ceiling(f64::MAX)));
        most.0 += (now(limiter) - *since) as f64 * rate(limiter.quota());
        *since = now(limiter);
        change(most);
    }
}
