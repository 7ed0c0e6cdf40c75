//! A request's way, once its key is hashed: the memory, the key's lane, the server, and failing
//! that the local limiter.

use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard};
use std::time::{Duration, Instant};

use stormgate::Quota;
use tokio::runtime::Handle;
use tokio::sync::oneshot;

use crate::bucket::script::{Call, Operation, Outcome};
use crate::bucket::tuning::Tuning;
use crate::counts::Counters;
use crate::decision::{Decision, Source};
use crate::error::{Error, ErrorKind};
use crate::front::lanes::Lanes;
use crate::front::local::Local;
use crate::front::memory::{Memory, Sighting};
use crate::key::{KeyId, Secret};
use crate::net::router::Router;
use crate::net::wait::until;

pub(crate) struct Request {
    operation: Operation,
    deadline: Instant,
    answer: oneshot::Sender<Result<Decision, Error>>,
}

pub(crate) struct Engine {
    pub(crate) secret: Secret,
    pub(crate) prefix: String,
    pub(crate) deadline: Duration,
    pub(crate) tuning: RwLock<Arc<Tuning>>,
    pub(crate) memory: Memory,
    pub(crate) lanes: Lanes<Request>,
    pub(crate) local: Local,
    pub(crate) router: Router,
    pub(crate) runtime: Handle,
    pub(crate) counters: Counters,
}

impl Engine {
    pub(crate) fn quota(&self) -> Quota {
        self.tuning().quota
    }

    pub(crate) fn set_quota(&self, quota: Quota) {
        let mut tuning = self.tuning.write().unwrap_or_else(PoisonError::into_inner);
        if tuning.quota != quota {
            *tuning = Arc::new(tuning.retuned(quota, Instant::now()));
            self.local.limiter.set_quota(quota);
        }
    }

    pub(crate) async fn decide(self: &Arc<Self>, key: KeyId, n: u32) -> Decision {
        // Many answers need no wait. A loop of them must still let the connections' tasks run.
        tokio::task::coop::consume_budget().await;
        if let Some(decision) = self.decide_at_once(key, Operation::Take(n), &self.tuning()) {
            return decision;
        }
        // Boxed, so that a refusal from memory does not build and move this large future.
        let answer = Box::pin(self.ask(key, Operation::Take(n))).await;
        answer.unwrap_or_else(|error| self.local.decide(key, n, self.quota(), error.kind()))
    }

    /// A refund or a reset. The local limiter has had it already.
    pub(crate) async fn give(
        self: &Arc<Self>,
        key: KeyId,
        operation: Operation,
    ) -> Result<(), Error> {
        tokio::task::coop::consume_budget().await;
        self.memory.doubt(key);
        if self.quota().is_unlimited() {
            return Ok(());
        }
        self.ask(key, operation).await.map(drop)
    }

    fn tuning(&self) -> RwLockReadGuard<'_, Arc<Tuning>> {
        self.tuning.read().unwrap_or_else(PoisonError::into_inner)
    }

    #[inline]
    fn decide_at_once(
        &self,
        key: KeyId,
        operation: Operation,
        tuning: &Tuning,
    ) -> Option<Decision> {
        match operation {
            _ if tuning.quota.is_unlimited() => {
                Some(Decision::free(tuning.quota, Source::Unlimited))
            }
            Operation::Take(n) => self.memory.refuse(key, n, tuning, Instant::now()),
            _ => None,
        }
    }

    async fn ask(self: &Arc<Self>, key: KeyId, operation: Operation) -> Result<Decision, Error> {
        let name = key.name(&self.prefix);
        if let Some(fault) = self.router.fault(&name) {
            return Err(fault);
        }
        let deadline = Instant::now() + self.deadline;
        let (answer, answered) = oneshot::channel();
        if self.lanes.join(key, Request { operation, deadline, answer }) {
            // In a task of its own, so that no caller holds up the rest by being dropped or parked.
            self.runtime.spawn(self.clone().serve_lane(key, name));
        }
        until(deadline, answered).await.and_then(Result::ok).unwrap_or_else(|| Err(too_late()))
    }

    async fn serve_lane(self: Arc<Self>, key: KeyId, name: String) {
        while let Some(batch) = self.lanes.next_batch(key) {
            // Read before the tuning, so that what is seen under an old quota is older than the new.
            let asked = Instant::now();
            let tuning = self.tuning().clone();
            let batch: Vec<_> = batch
                .into_iter()
                .filter_map(|request| self.still_open(key, request, &tuning))
                .collect();
            if batch.is_empty() {
                continue;
            }
            let operations: Vec<_> = batch.iter().map(|r| (r.operation, r.deadline)).collect();
            let call = Call { key: &name, tuning: &tuning, operations: &operations };
            let reply = self.router.run(&call).await;
            let answered = Instant::now();
            for (index, request) in batch.into_iter().enumerate() {
                let answer = match reply.as_ref().map(|outcomes| outcomes[index]) {
                    Ok((Outcome::Late, _)) => Err(too_late()),
                    Ok((outcome, level)) => {
                        let seen = Sighting { level, asked, answered };
                        Ok(self.learn(key, &request, outcome, seen, &tuning))
                    }
                    Err(error) => Err(error.clone()),
                };
                let _ = request.answer.send(answer);
            }
        }
    }

    /// The request, if it still needs the server. The last run's answer may have settled it.
    fn still_open(&self, key: KeyId, request: Request, tuning: &Tuning) -> Option<Request> {
        if matches!(request.operation, Operation::Take(_)) && request.answer.is_closed() {
            return None;
        }
        let Some(decision) = self.decide_at_once(key, request.operation, tuning) else {
            return Some(request);
        };
        let _ = request.answer.send(Ok(decision));
        None
    }

    /// Passes one of the server's answers on to the memory and the local limiter.
    fn learn(
        &self,
        key: KeyId,
        request: &Request,
        outcome: Outcome,
        seen: Sighting,
        tuning: &Tuning,
    ) -> Decision {
        let n = if let Operation::Take(n) = request.operation { n } else { 0 };
        let refused = (outcome == Outcome::Refused).then_some(n);
        let decision = seen.level.explain(refused, tuning.quota, tuning.rate());
        // A caller who has left took nothing, or took from the local limiter already.
        let granted = if decision.allowed && !request.answer.is_closed() { n } else { 0 };
        self.local.follow(key, granted, decision.remaining);
        Decision { first_denial: self.memory.note(key, n, &decision, seen), ..decision }
    }
}

fn too_late() -> Error {
    Error::new(ErrorKind::TimedOut, "the server did not answer in time")
}
