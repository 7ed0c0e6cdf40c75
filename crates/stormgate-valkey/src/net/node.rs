//! One server that holds buckets, and the task that keeps a connection to it (N2).

use std::sync::Arc;
use std::time::{Duration, Instant};

use stormgate::Quota;
use tokio::sync::watch;

use super::address::Address;
use super::dial::{CONNECT_TIMEOUT, Dialer};
use super::failure::{Failure, explain, timed_out};
use super::health::Health;
use super::link::Link;
use super::wait::{Background, within};
use crate::bucket::script::{Call, Operation};
use crate::bucket::tuning::Tuning;
use crate::error::Error;

/// The least time between two attempts to connect.
const RETRY: Duration = Duration::from_millis(250);
/// So that a server that restarts while nobody calls is found again before somebody does.
const HEARTBEAT: Duration = Duration::from_secs(1);

/// `None` until the first attempt to connect has ended.
type State = Option<Result<Link, Error>>;

pub(super) struct Settings {
    pub(super) dialer: Dialer,
    pub(super) deadline: Duration,
    /// Under the prefix, and never the name of a key.
    pub(super) probe_key: String,
}

pub(super) struct Node {
    pub(super) address: Address,
    state: watch::Sender<State>,
    _keeper: Background,
}

impl Node {
    pub(super) fn start(address: Address, settings: Arc<Settings>) -> Self {
        let state = watch::Sender::new(None);
        let keeper = Keeper { address: address.clone(), settings, state: state.clone() };
        Self { address, state, _keeper: Background::spawn(keeper.run()) }
    }

    /// Why it is down, if it is.
    pub(super) fn fault(&self) -> Option<Error> {
        self.state.borrow().as_ref()?.as_ref().err().cloned()
    }

    /// Waits only for the first attempt to connect.
    pub(super) async fn link(&self) -> Result<Link, Error> {
        if let Some(known) = self.state.borrow().clone() {
            return known;
        }
        let _ = self.state.subscribe().wait_for(Option::is_some).await;
        self.state.borrow().clone().unwrap_or_else(|| Err(timed_out(&self.address)))
    }

    /// Stops all calls until there is a new connection, unless `link` has already been replaced.
    pub(super) fn fail(&self, link: &Link, error: Error) -> Error {
        replace(&self.state, link.serial, Err(error.clone()));
        error
    }
}

fn replace(state: &watch::Sender<State>, serial: u64, next: Result<Link, Error>) {
    state.send_if_modified(|state| {
        let current = matches!(state, Some(Ok(link)) if link.serial == serial);
        if current {
            *state = Some(next);
        }
        current
    });
}

struct Keeper {
    address: Address,
    settings: Arc<Settings>,
    state: watch::Sender<State>,
}

/// A limiter may outlive its runtime. Its calls must then fail at once, and not wait for nobody.
impl Drop for Keeper {
    fn drop(&mut self) {
        let error = "the tokio runtime on which the rate limiter was built has shut down";
        self.state.send_replace(Some(Err(Error::setting(error))));
    }
}

impl Keeper {
    async fn run(self) {
        let mut health = Health::default();
        for serial in 0.. {
            let next_attempt = tokio::time::Instant::now() + RETRY;
            let attempt = self.connect(serial).await;
            self.state.send_replace(Some(attempt.clone()));
            let error = match attempt {
                Ok(link) => {
                    health.recovered(&self.address);
                    self.watch(link).await
                }
                Err(error) => error,
            };
            health.failed(&error);
            tokio::time::sleep_until(next_attempt).await;
        }
    }

    /// A server is up once it has run the script, with a write, as quickly as a call needs.
    async fn connect(&self, serial: u64) -> Result<Link, Error> {
        let Self { address, settings, .. } = self;
        let connection = settings.dialer.dial(address).await?;
        let limit = settings.deadline.min(CONNECT_TIMEOUT);
        let link = within(limit, Link::sync(serial, connection)).await;
        let mut link = link.ok_or_else(|| timed_out(address))?.map_err(|e| explain(&e, address))?;
        let probe = Call {
            key: &settings.probe_key,
            tuning: &Tuning::new(Quota::per_second(1), Instant::now()),
            operations: &[(Operation::Probe, Instant::now() + limit)],
        };
        let reply =
            within(limit, link.run(&probe, false)).await.ok_or_else(|| timed_out(address))?;
        match reply.map_err(|error| Failure::of(&error, address)) {
            Err(Failure::Server(error)) => Err(error),
            // In a cluster, only one node has the probe's key.
            _ => Ok(link),
        }
    }

    /// Returns when a call or a heartbeat has failed.
    async fn watch(&self, Link { serial, connection, .. }: Link) -> Error {
        let mut changes = self.state.subscribe();
        loop {
            let down = changes.wait_for(|state| matches!(state, Some(Err(_))));
            if let Ok(Ok(state)) = tokio::time::timeout(HEARTBEAT, down).await
                && let Some(Err(error)) = &*state
            {
                return error.clone();
            }
            let next = match within(CONNECT_TIMEOUT, Link::sync(serial, connection.clone())).await {
                Some(reply) => reply.map_err(|error| explain(&error, &self.address)),
                None => Err(timed_out(&self.address)),
            };
            replace(&self.state, serial, next);
        }
    }
}
