//! Random arrivals, weights, timeouts, retunes, pauses, stalls and fixed appointments on one key.

use std::cell::{RefCell, RefMut};
use std::rc::Rc;
use std::task::Poll;

use fastrand::Rng;
use stormgate::{Quota, WaitLimits};
use tokio::task::{JoinSet, LocalSet};
use tokio::time::{advance, sleep, timeout};

use super::model::Model;
use super::{for_each_seed, pick};
use crate::rig::*;

const QUOTAS: &[&str] = &[
    "3/s burst 1",
    "7/s burst 5",
    "20/s burst 40",
    "50/s burst 3",
    "300/s burst 8",
    "3000/s burst 4",
];

#[derive(Clone)]
struct Run {
    limiter: Shared,
    model: Rc<RefCell<Model>>,
}

#[test]
fn the_live_queue_agrees_with_a_plain_one() {
    for_each_seed(200, |random| async { LocalSet::new().run_until(simulate(random)).await });
}

async fn simulate(mut random: Rng) {
    let limiter = full(pick(&mut random, QUOTAS));
    let run = Run { model: Rc::new(Model::new(limiter.quota()).into()), limiter };
    let mut waiters = JoinSet::new();
    // Each run leaves some kinds of event out, so that the rest meet in long lines.
    let kinds: Vec<_> = (0..5).filter(|_| random.bool()).collect();
    let pace = pick(&mut random, &[3, 30, 200]);
    for _ in 0..200 {
        match Some(random.u32(..30)).filter(|kind| kinds.contains(kind)) {
            Some(0) => run.retune(&mut random),
            Some(1) => {
                let length = random.u64(..10 * pace);
                run.model().pause(length, run.limiter.pause("k", ms(length)));
            }
            Some(2) => {
                let length = random.u64(..20 * pace);
                run.model().stall(length);
                advance(ms(length)).await;
            }
            Some(3) => run.reserve(random.u32(1..=2)),
            Some(_) => match run.limiter.try_take("k") {
                true => run.model().pass(1),
                false => run.model().counts.denied += 1,
            },
            None => (0..pick(&mut random, &[1, 1, 1, 2, 20]))
                .for_each(|_| run.arrive(&mut random, &mut waiters)),
        }
        sleep(ms(random.u64(1..=pace))).await;
    }
    timeout(ms(60_000), waiters.join_all()).await.expect("a waiter was never woken");
    assert_eq!(run.limiter.counts(), run.model().counts, "G6");
}

impl Run {
    fn model(&self) -> RefMut<'_, Model> {
        RefMut::map(self.model.borrow_mut(), |model| model.at(now(&self.limiter)))
    }

    fn retune(&self, random: &mut Rng) {
        let quota = match random.u32(..8) {
            0 => Quota::unlimited(),
            1 => Quota::per_second(0).with_burst(5),
            _ => quota(pick(random, QUOTAS)),
        };
        self.model().retune(quota);
        self.limiter.set_quota(quota);
    }

    fn reserve(&self, n: u32) {
        match self.limiter.reserve("k", n, WIDE).map(|turn| turn.delay()) {
            Ok(delay) if delay.is_zero() => self.model().pass(n),
            Ok(delay) => self.model().appoint(n, delay.as_secs_f64() * 1000.0),
            Err(error) => self.model().refuse(n, WIDE, error),
        }
    }

    fn arrive(&self, random: &mut Rng, waiters: &mut JoinSet<()>) {
        let n = pick(random, &[1, 1, 1, 2, 3, 5]);
        let limits =
            WaitLimits::new(ms(pick(random, &[300, 3000, 30_000])), pick(random, &[5, 80, 999]));
        let longest = pick(random, &[100, 2000, 60_000]);
        let patience = ms(random.u64(1..=longest));
        let (limiter, is_owned) = (self.limiter.clone(), random.bool());
        let mut wait = Box::pin(async move {
            if is_owned {
                limiter.take_owned("k", n, limits)?.await
            } else {
                limiter.take("k", n, limits).await
            }
        });
        match poll(wait.as_mut()) {
            Poll::Ready(Ok(_)) => self.model().pass(n),
            Poll::Ready(Err(error)) => self.model().refuse(n, limits, error),
            Poll::Pending => {
                let (run, id, since) =
                    (self.clone(), self.model().join(n, limits), now(&self.limiter));
                waiters.spawn_local(async move {
                    match timeout(patience, calmly(wait)).await {
                        Ok(Ok(waited)) => {
                            assert_eq!(waited, ms(now(&run.limiter) - since));
                            run.model().release(id);
                        }
                        failed => run.model().abandon(id, failed.ok().and_then(Result::err)),
                    }
                });
            }
        }
    }
}
