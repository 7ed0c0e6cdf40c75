//! Sends each call to the primary that has its key.

use std::sync::{Arc, Once};
use std::time::{Duration, Instant};

use super::address::Address;
use super::dial::CONNECT_TIMEOUT;
use super::failure::{Failure, explain, not_a_server, timed_out};
use super::map::Map;
use super::node::Settings;
use super::url::Target;
use super::wait::{Background, until, within};
use crate::bucket::level::Level;
use crate::bucket::script::{Call, Outcome};
use crate::error::{Error, ErrorKind};

/// Enough for a slot that has moved, and is moving again.
const MOST_REDIRECTS: usize = 3;

pub(crate) struct Router {
    map: Arc<Map>,
    deadline: Duration,
    unknown_format: Once,
    _discovery: Background,
}

impl Router {
    /// Returns once every primary has been tried, or that has taken too long.
    pub(crate) async fn start(target: Target, prefix: &str, deadline: Duration) -> Self {
        let settings = Settings {
            dialer: target.dialer.clone(),
            deadline,
            probe_key: format!("{prefix}probe"),
        };
        let (map, _discovery) = Map::discover(target, settings).await;
        let first_attempts = async {
            for node in map.primaries().unwrap_or_default() {
                let _ = node.link().await;
            }
        };
        within(2 * CONNECT_TIMEOUT, first_attempts).await;
        Self { map, deadline, unknown_format: Once::new(), _discovery }
    }

    pub(crate) fn status(&self) -> Result<(), Error> {
        self.map.status()
    }

    /// Why a call on this key would fail at once, if it would.
    pub(crate) fn fault(&self, key: &str) -> Option<Error> {
        self.map.owner(key).map_or_else(Some, |node| node.fault())
    }

    pub(crate) async fn run(&self, call: &Call<'_>) -> Result<Vec<(Outcome, Level)>, Error> {
        let deadline = Instant::now() + self.deadline;
        let (mut node, mut asking) = (self.map.owner(call.key)?, false);
        for _ in 0..=MOST_REDIRECTS {
            let address = &node.address;
            let mut link =
                until(deadline, node.link()).await.ok_or_else(|| timed_out(address))??;
            let error = match until(deadline, link.run(call, asking)).await {
                None => timed_out(address),
                Some(Ok(reply)) => match read(call, &reply, address) {
                    Ok(outcomes) => return Ok(outcomes),
                    Err(error) => error,
                },
                Some(Err(error)) => match Failure::of(&error, address) {
                    Failure::Server(error) => error,
                    Failure::Key(error) => return Err(self.report(error)),
                    Failure::Redirect { to, asking: once } => {
                        if !once {
                            self.map.doubt();
                        }
                        (node, asking) = (self.map.node(to), once);
                        continue;
                    }
                },
            };
            return Err(node.fail(&link, error));
        }
        Err(Error::new(ErrorKind::Unavailable, "the cluster's nodes disagree on who has a key"))
    }

    pub(crate) async fn ping(&self) -> Result<(), Error> {
        let deadline = Instant::now() + self.deadline;
        for node in self.map.primaries()? {
            let ping = async {
                let mut connection = node.link().await?.connection;
                let reply = redis::cmd("PING").exec_async(&mut connection).await;
                reply.map_err(|error| explain(&error, &node.address))
            };
            until(deadline, ping).await.ok_or_else(|| timed_out(&node.address))??;
        }
        Ok(())
    }

    fn report(&self, error: Error) -> Error {
        if error.kind() == ErrorKind::UnknownFormat {
            self.unknown_format.call_once(|| {
                tracing::error!(%error, "the rate limiter cannot read a value under its prefix");
            });
        }
        error
    }
}

fn read(call: &Call<'_>, reply: &[u8], from: &Address) -> Result<Vec<(Outcome, Level)>, Error> {
    let outcomes = call.read(reply).ok_or_else(|| not_a_server(from))?;
    let mut each = outcomes.iter().zip(call.operations);
    if each.all(|((outcome, _), (_, due))| *outcome == Outcome::Late && Instant::now() < *due) {
        // Nothing was late by our clock. The next connection reads the server's afresh.
        return Err(Error::new(ErrorKind::Unavailable, format_args!("the clock of {from} jumped")));
    }
    Ok(outcomes)
}
