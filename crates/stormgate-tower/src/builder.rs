//! A layer's settings, and their checks.

use std::fmt;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use http::Response;
use http::request::Parts;

use crate::client::{Clients, Proxies, RequestHead};
use crate::config::Config;
use crate::drain::Drain;
use crate::error::{BuildError, Fault};
use crate::gate::{Applications, Gate, Mode, Reporter};
use crate::layer::RateLimitLayer;
use crate::limit::Limit;
use crate::refusal::Refusal;
use crate::reply::{Policy, Reply, StandardReply};
use crate::style::HeaderStyle;

impl RateLimitLayer {
    /// A layer with one [`Limit`], or a limiter or quota to make it from. It trusts no proxy,
    /// refuses with 429, and sends the IETF's RateLimit fields.
    ///
    /// # Panics
    ///
    /// If it is given a `Limit` with a bad setting. [`Builder::build`] returns that error.
    #[must_use]
    #[track_caller]
    pub fn new(limit: impl Into<Limit>) -> Self {
        match Self::builder(limit).build() {
            Ok(layer) => layer,
            Err(error) => panic!("{error}"),
        }
    }

    /// Starts from the settings of `new`, for you to change.
    pub fn builder(limit: impl Into<Limit>) -> Builder {
        let gate = Gate {
            limits: vec![limit.into()],
            exemptions: Vec::new(),
            clients: Clients { peer: None, proxies: None, ipv6_prefix: 64 },
            mode: Mode::default(),
            style: HeaderStyle::default(),
            reporter: Reporter::new(),
            applications: Applications::default(),
            direct: None,
        };
        let drain = Drain::default();
        Builder { gate, trusted: Vec::new(), forwarded_header: None, drain, reply: StandardReply }
    }
}

/// The settings of a [`RateLimitLayer`], from [`RateLimitLayer::builder`].
#[must_use = "call `build` to get the layer"]
pub struct Builder<R = StandardReply> {
    gate: Gate,
    trusted: Vec<String>,
    forwarded_header: Option<String>,
    drain: Drain,
    reply: R,
}

impl<R> Builder<R> {
    /// Adds a limit. A request is charged to every limit or to none, and its reply tells of the
    /// tightest.
    pub fn stack(mut self, limit: impl Into<Limit>) -> Self {
        self.gate.limits.push(limit.into());
        self
    }

    /// Believes the forwarded address in requests from these proxies. Each is a CIDR range or an
    /// address, or several between commas or spaces. Each call adds to the list.
    pub fn trust(mut self, proxies: impl IntoIterator<Item: ToString>) -> Self {
        self.trusted.extend(proxies.into_iter().map(|range| range.to_string()));
        self
    }

    /// Names the one header that your proxies write, in place of `X-Forwarded-For`: `Forwarded`,
    /// `X-Real-IP` or `CF-Connecting-IP`, say. No other is read, since a client could send it.
    pub fn forwarded_header(mut self, name: impl AsRef<str>) -> Self {
        self.forwarded_header = Some(name.as_ref().to_owned());
        self
    }

    /// Sets how many leading bits of an IPv6 address make one client. The default is 64.
    pub fn ipv6_prefix(mut self, bits: u8) -> Self {
        self.gate.clients.ipv6_prefix = bits;
        self
    }

    /// Finds the address of the socket's peer, for a server that keeps it in a type of its own.
    /// Behind a proxy on a Unix socket, return `127.0.0.1` and [`trust`](Self::trust) that.
    pub fn peer_address(
        mut self,
        peer: impl Fn(&Parts) -> Option<IpAddr> + Send + Sync + 'static,
    ) -> Self {
        self.gate.clients.peer = Some(Box::new(peer));
        self
    }

    /// Leaves out of all limits the requests for which `exempt` is true. Their replies get no
    /// RateLimit fields. Each call adds an exemption.
    pub fn exempt(
        mut self,
        exempt: impl Fn(&RequestHead<'_>) -> bool + Send + Sync + 'static,
    ) -> Self {
        self.gate.exemptions.push(Box::new(exempt));
        self
    }

    /// Sets whether a request over its quota is refused, waits, or is only reported.
    pub fn mode(mut self, mode: Mode) -> Self {
        self.gate.mode = mode;
        self
    }

    /// Sets the style of the RateLimit fields.
    pub fn headers(mut self, style: HeaderStyle) -> Self {
        self.gate.style = style;
        self
    }

    /// Sets how much of a refused HTTP/1 request's body is read and discarded, and for how long.
    /// The default is 16 MiB and 5 seconds, and 0 for either turns it off.
    ///
    /// The reply does not wait for it. Without it, a client that is still sending may see a broken
    /// pipe, and a proxy may take this server for dead. It runs in a task, and needs tokio's timer.
    pub fn drain(mut self, max_bytes: u64, max_time: Duration) -> Self {
        self.drain = Drain { max_bytes, max_time };
        self
    }

    /// Calls `listener` for every refusal, and in [`Mode::Shadow`] for every request that would
    /// have been refused. Each call adds a listener.
    pub fn on_refusal(mut self, listener: impl Fn(&Refusal<'_>) + Send + Sync + 'static) -> Self {
        self.gate.reporter.listeners.push(Box::new(listener));
        self
    }

    /// Replaces the reply to a refused request, status and all.
    ///
    /// The layer adds `Retry-After` and the RateLimit fields, unless the reply has them. A gRPC
    /// call gets this reply only if it has a `grpc-status`, and otherwise the standard one.
    pub fn reply<B, F: Fn(&Refusal<'_>) -> Response<B>>(self, reply: F) -> Builder<F> {
        self.reply_with(reply)
    }

    /// As [`reply`](Self::reply), for a type of your own.
    pub fn reply_with<B, T: Reply<B>>(self, reply: T) -> Builder<T> {
        let Self { gate, trusted, forwarded_header, drain, .. } = self;
        Builder { gate, trusted, forwarded_header, drain, reply }
    }

    /// Checks the settings, and makes the layer.
    ///
    /// # Errors
    ///
    /// If a proxy's range, a header's name, the IPv6 prefix or a limit's name is malformed; two
    /// limits have one name; a forwarded header is named with no proxy to trust; or a limit has a
    /// `PlanLimiter` and no [`quota`](Limit::quota), or a `quota` and a plain `Limiter`.
    pub fn build(self) -> Result<RateLimitLayer<R>, BuildError> {
        self.checked().map(|config| RateLimitLayer { config: Arc::new(config) })
    }

    fn checked(self) -> Result<Config<R>, BuildError> {
        let Self { mut gate, trusted, forwarded_header, drain, reply } = self;
        if gate.clients.ipv6_prefix > 128 {
            return Err(Fault::Ipv6Prefix(gate.clients.ipv6_prefix).into());
        }
        gate.clients.proxies = Proxies::new(&trusted, forwarded_header.as_deref())?;
        if gate.mode == Mode::Shadow {
            gate.style = HeaderStyle::None;
        }
        let policies = name_limits(&mut gate)?;
        gate.direct = gate.direct_limiter();
        Ok(Config { gate: Arc::new(gate), policies, drain, reply })
    }
}

/// Gives each limit a name of its own, and reports any bad setting that a limit kept.
fn name_limits(gate: &mut Gate) -> Result<Vec<Policy>, Fault> {
    let (mut names, mut policies) = (Vec::<String>::new(), Vec::new());
    for (limit, place) in gate.limits.iter_mut().zip(1..) {
        limit.fault.take().map_or(Ok(()), Err)?;
        let unnamed = || if place == 1 { "default".to_owned() } else { format!("limit-{place}") };
        let name = limit.name.get_or_insert_with(unnamed).clone();
        limit.check_quota(&name)?;
        if names.iter().any(|taken| gate.style.names_one_policy(taken, &name)) {
            return Err(Fault::SameName(name));
        }
        policies.push(Policy::new(&name, limit.backend.quota(), gate.style)?);
        #[cfg(feature = "metrics")]
        gate.reporter.count_for(&name);
        names.push(name);
    }
    Ok(policies)
}

impl<R> fmt::Debug for Builder<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("limits", &self.gate.limits).finish_non_exhaustive()
    }
}
