//! Asks where the primaries are: of sentinels, of a cluster's nodes, or of a single server.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use redis::aio::MultiplexedConnection;
use tokio::task::JoinSet;

use super::address::Address;
use super::dial::CONNECT_TIMEOUT;
use super::failure::{explain, timed_out};
use super::slots::{self, Layout};
use super::url::Target;
use super::wait::until;
use crate::error::{Error, ErrorKind};

/// Asked at once, so that neither a hung one nor one with old news decides.
const WITNESSES: usize = 5;
/// How long the others have after the first answer.
const GRACE: Duration = Duration::from_millis(100);

pub(super) struct Discovery {
    target: Arc<Target>,
    /// The URL's hosts, and a cluster's primaries, which may outlive those.
    candidates: Vec<Address>,
    rounds: usize,
    /// Only sentinels are asked often enough to be worth a connection each.
    open: HashMap<Address, MultiplexedConnection>,
}

impl Discovery {
    pub(super) fn new(target: Target) -> Self {
        let candidates = target.seeds.clone();
        Self { target: Arc::new(target), candidates, rounds: 0, open: HashMap::new() }
    }

    pub(super) fn seed(&self) -> &Address {
        &self.target.seeds[0]
    }

    /// A primary that Sentinel has replaced goes on taking writes for a while, and does not say so.
    pub(super) fn must_poll(&self) -> bool {
        self.target.sentinel.is_some()
    }

    /// The layout that most of those asked agree on.
    pub(super) async fn round(&mut self) -> Result<Layout, Error> {
        let mut questions = JoinSet::new();
        let first = self.rounds.wrapping_mul(WITNESSES) % self.candidates.len();
        self.rounds = self.rounds.wrapping_add(1);
        let witnesses = self.candidates.iter().cycle().skip(first);
        for address in witnesses.take(WITNESSES.min(self.candidates.len())).cloned() {
            let (target, open) = (self.target.clone(), self.open.remove(&address));
            questions.spawn(async move { (ask(&target, &address, open).await, address) });
        }

        let (mut layouts, mut errors) = (Vec::new(), Vec::new());
        let mut deadline = Instant::now() + CONNECT_TIMEOUT;
        while let Some(Some(Ok((answer, address)))) = until(deadline, questions.join_next()).await {
            match answer {
                Ok((layout, connection)) => {
                    deadline = deadline.min(Instant::now() + GRACE);
                    layouts.push(layout);
                    if self.must_poll() {
                        self.open.insert(address, connection);
                    }
                }
                Err(error) => errors.push(error),
            }
        }

        let votes = |layout: &&Layout| layouts.iter().filter(|other| other == layout).count();
        let Some(layout) = layouts.iter().max_by_key(votes) else {
            let worst = errors.into_iter().max_by_key(Error::is_lasting);
            let silence = || self.target.dialer.with_hint(timed_out(&self.candidates[first]));
            return Err(worst.unwrap_or_else(silence));
        };
        if !self.must_poll() {
            let primaries = layout.iter().map(|(_, address)| address);
            self.candidates = self.target.seeds.iter().chain(primaries).cloned().collect();
            self.candidates.sort();
            self.candidates.dedup();
        }
        Ok(layout.clone())
    }
}

async fn ask(
    target: &Target,
    address: &Address,
    open: Option<MultiplexedConnection>,
) -> Result<(Layout, MultiplexedConnection), Error> {
    let dialer = target.sentinel.as_ref().map_or(&target.dialer, |sentinel| &sentinel.dialer);
    let mut connection = match open {
        Some(connection) => connection,
        None => dialer.dial(address).await?,
    };
    let layout = match &target.sentinel {
        Some(sentinel) => ask_sentinel(&mut connection, address, &sentinel.service).await?,
        None => ask_server(&mut connection, address, target.seeds.len()).await?,
    };
    Ok((layout, connection))
}

async fn ask_sentinel(
    connection: &mut MultiplexedConnection,
    address: &Address,
    service: &str,
) -> Result<Layout, Error> {
    let mut question = redis::cmd("SENTINEL");
    question.arg("GET-MASTER-ADDR-BY-NAME").arg(service);
    let primary: Option<(String, u16)> =
        question.query_async(connection).await.map_err(|error| explain(&error, address))?;
    let (host, port) = primary.ok_or_else(|| {
        Error::setting(format_args!("the sentinel {address} watches no primary of that name"))
    })?;
    Ok(slots::all_on(address.announced(&host, port)))
}

async fn ask_server(
    connection: &mut MultiplexedConnection,
    address: &Address,
    seeds: usize,
) -> Result<Layout, Error> {
    match redis::cmd("CLUSTER").arg("SLOTS").query_async::<Vec<_>>(connection).await {
        Ok(ranges) if ranges.is_empty() => Err(Error::new(
            ErrorKind::Unavailable,
            format_args!("{address} is in a cluster that has assigned no slots"),
        )),
        Ok(ranges) => Ok(slots::read(&ranges, address)),
        Err(reply) => {
            let error = explain(&reply, address);
            let no_cluster = error.is_lasting() && matches!(reply.code(), Some("ERR" | "NOPERM"));
            match seeds {
                1 if no_cluster => Ok(slots::all_on(address.clone())),
                _ if no_cluster => Err(Error::setting(format_args!(
                    "several hosts must be a cluster, or sentinels under redis+sentinel://: {error}"
                ))),
                _ => Err(error),
            }
        }
    }
}
