//! Back-pressure for each peer's inbound messages.

use std::convert::Infallible;
use std::fmt;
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
    limiter: Limiter<TokioClock>,
    config: Config,
    log: Box<dyn Fn(String) + Send + Sync>,
}

impl Gate {
    pub fn new(
        config: Config,
        log: impl Fn(String) + Send + Sync + 'static,
    ) -> Result<Self, BuildError> {
        let limiter = Limiter::builder(config.quota).clock(TokioClock::new()).build()?;
        Ok(Self { limiter, config, log: Box::new(log) })
    }

    /// Waits for the peer's turn, and returns how long that took. On an error, drop the message.
    ///
    /// Await it in the message's own task: in a shared dispatcher it would stall every peer.
    pub async fn wait(&self, peer: &Peer) -> Result<Duration, WaitError> {
        let waited = self.limiter.take(peer, 1, self.config.limits).await;
        waited.inspect_err(|reason| self.warn(peer, reason))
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
        let stats = self.limiter.stats();
        // `allow` has no queue, so to its refusals the queue is always full.
        let full = stats.queue_full + stats.denied;
        (self.log)(format!(
            "INFO passed_fast={} passed_slow={} dropped_full={full} dropped_timeout={}",
            stats.allowed, stats.delayed, stats.timed_out
        ));
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.log_counters();
    }
}
