//! Back-pressure for each peer's inbound messages.

use std::convert::Infallible;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use stormgate::{BuildError, Limiter, TokioClock, WaitError};
use wacore_binary::{Jid, JidExt};

use crate::config::Config;

/// Who a budget belongs to: a sender, who has a separate one in each group.
#[derive(Clone, Hash)]
pub struct Peer {
    group: Option<Jid>,
    sender: Jid,
}

impl Peer {
    pub fn new(chat: Jid, sender: Jid) -> Self {
        Self { group: chat.is_group().then_some(chat), sender }
    }
}

/// Escaped, so that a peer cannot forge a line of the log.
impl fmt::Display for Peer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.sender.to_string())?;
        self.group.as_ref().map_or(Ok(()), |group| write!(f, " in {:?}", group.to_string()))
    }
}

pub struct Gate {
    /// On tokio's clock, so that it follows paused time. The default clock is quicker to read.
    limiter: Arc<Limiter<TokioClock>>,
    config: Config,
    log: Box<dyn Fn(String) + Send + Sync>,
}

impl Gate {
    pub fn new(
        config: Config,
        log: impl Fn(String) + Send + Sync + 'static,
    ) -> Result<Self, BuildError> {
        let limiter = Limiter::builder(config.quota).clock(TokioClock::new()).build()?;
        Ok(Self { limiter: Arc::new(limiter), config, log: Box::new(log) })
    }

    /// Gives a message its place in the peer's line, without blocking. Call it in the dispatcher,
    /// and await the result in the message's own task. On either error, drop the message.
    pub fn join(
        self: &Arc<Self>,
        peer: &Peer,
    ) -> Result<impl Future<Output = Result<Duration, WaitError>> + Send + use<>, WaitError> {
        let joined = self.limiter.take_owned(peer, 1, self.config.limits);
        let turn = joined.inspect_err(|reason| self.warn(peer, reason))?;
        let (gate, peer) = (self.clone(), peer.clone());
        Ok(async move { turn.await.inspect_err(|reason| gate.warn(&peer, reason)) })
    }

    /// Never waits. On `false`, drop the message.
    pub fn allow(&self, peer: &Peer) -> bool {
        let allowed = self.limiter.try_take(peer);
        if !allowed {
            self.warn(peer, "over the rate, and not allowed to wait");
        }
        allowed
    }

    pub async fn log_periodically(&self) -> Infallible {
        loop {
            tokio::time::sleep(self.config.log_interval).await;
            self.log_counters();
        }
    }

    fn warn(&self, peer: &Peer, reason: impl fmt::Display) {
        (self.log)(format!("WARN dropped a message from {peer}: {reason}"));
    }

    fn log_counters(&self) {
        let counts = self.limiter.counts();
        // `allow` has no queue, so to its refusals the queue is always full.
        let full = counts.queue_full + counts.denied;
        // A message that joined a line and left it unserved has not passed.
        let slow = counts.delayed.saturating_sub(counts.abandoned);
        let (fast, timeout) = (counts.allowed, counts.timed_out + counts.abandoned);
        (self.log)(format!(
            "INFO passed_fast={fast} passed_slow={slow} dropped_full={full} dropped_timeout={timeout}"
        ));
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.log_counters();
    }
}
