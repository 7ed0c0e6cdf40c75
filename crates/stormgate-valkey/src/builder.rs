//! A shared limiter's settings.

use std::fmt;
use std::sync::{Arc, RwLock};
use std::time::{Duration, Instant};

use stormgate::{Limiter, Quota, WhenFull};

use crate::bucket::tuning::Tuning;
use crate::counts::Counters;
use crate::engine::Engine;
use crate::error::Error;
use crate::front::lanes::Lanes;
use crate::front::local::{Local, WhenDown};
use crate::front::memory::Memory;
use crate::key::Secret;
use crate::limiter::SharedLimiter;
use crate::net::router::Router;
use crate::net::url::Target;

const DEADLINES: std::ops::RangeInclusive<Duration> =
    Duration::from_millis(1)..=Duration::from_secs(60);

/// Settings for a [`SharedLimiter`], from [`SharedLimiter::builder`].
#[derive(Clone)]
#[must_use = "a builder does nothing until `connect` is called"]
pub struct Builder {
    url: String,
    secret: Secret,
    settings: Settings,
    #[cfg(feature = "tls")]
    certificates: crate::net::tls::Certificates,
}

/// Those that are safe to print.
#[derive(Clone, Debug)]
struct Settings {
    quota: Quota,
    prefix: String,
    deadline: Duration,
    when_down: WhenDown,
    remember_for: Duration,
    capacity: usize,
    when_full: WhenFull,
}

impl SharedLimiter {
    /// Connects with the default settings: see [`Builder::connect`].
    ///
    /// # Errors
    ///
    /// If the URL is bad, or the server answers and will not have us.
    pub async fn connect(
        url: impl AsRef<str>,
        secret: impl Into<Secret>,
        quota: Quota,
    ) -> Result<Self, Error> {
        Self::builder(url, secret, quota).connect().await
    }

    /// Starts from the settings of [`connect`](Self::connect), for you to change.
    ///
    /// | Servers | URL |
    /// |---|---|
    /// | One | `redis://user:password@host:6379/0`, or `unix:///run/valkey.sock` |
    /// | A cluster | The same, with any of its nodes: `redis://:password@a:6379,b:6379` |
    /// | Sentinel | `redis+sentinel://:password@a:26379,b:26379/mymaster/0?sentinel_password=word` |
    ///
    /// Only the scheme and the host are needed, and the primary's name with Sentinel. `rediss`
    /// in place of `redis` is TLS, and `valkey` and `valkeys` mean the same as those.
    pub fn builder(url: impl AsRef<str>, secret: impl Into<Secret>, quota: Quota) -> Builder {
        Builder {
            url: url.as_ref().into(),
            secret: secret.into(),
            settings: Settings {
                quota,
                prefix: "stormgate:".into(),
                deadline: Duration::from_millis(200),
                when_down: WhenDown::default(),
                remember_for: Duration::from_millis(500),
                capacity: 65_536,
                when_full: WhenFull::default(),
            },
            #[cfg(feature = "tls")]
            certificates: Default::default(),
        }
    }
}

impl Builder {
    /// What every name on the server starts with: `stormgate:` by default. **Give each limit its
    /// own**, since limiters with one prefix and one secret share their buckets.
    pub fn prefix(mut self, prefix: impl Into<String>) -> Self {
        self.settings.prefix = prefix.into();
        self
    }

    /// How long a call may wait for the server: 1 ms to 60 s, and 200 ms by default. Allow at least
    /// two round trips, since a call may have to wait for the one before it on the same key.
    pub fn deadline(mut self, deadline: Duration) -> Self {
        self.settings.deadline = deadline;
        self
    }

    /// What decides while the server cannot. The default is [`WhenDown::LimitLocally`].
    pub fn when_down(mut self, policy: WhenDown) -> Self {
        self.settings.when_down = policy;
        self
    }

    /// How long a key that the server found short is refused without asking again: 500 ms by
    /// default. Its refill is counted meanwhile, but a refund or reset by another process goes
    /// unseen for this long. Zero always asks.
    pub fn remember_for(mut self, span: Duration) -> Self {
        self.settings.remember_for = span;
        self
    }

    /// How many keys short of a full bucket this process keeps track of: 1 to 2^28, and 65,536 by
    /// default. It sizes the local limiter and the memory of refusals. The server has no such limit.
    pub fn capacity(mut self, keys: usize) -> Self {
        self.settings.capacity = keys;
        self
    }

    /// What the local limiter does past its capacity, which shows only while the server is down.
    /// The default is [`WhenFull::Inherit`].
    pub fn when_full(mut self, policy: WhenFull) -> Self {
        self.settings.when_full = policy;
        self
    }

    /// Trusts the certificates in this PEM text, in place of the system's. Needs the `tls` feature.
    #[cfg(feature = "tls")]
    pub fn root_certificates(mut self, pem: impl Into<Vec<u8>>) -> Self {
        self.certificates.roots = Some(pem.into());
        self
    }

    /// Shows this certificate chain to the server. Both are PEM text. Needs the `tls` feature.
    #[cfg(feature = "tls")]
    pub fn client_certificate(
        mut self,
        chain: impl Into<Vec<u8>>,
        private_key: impl Into<Vec<u8>>,
    ) -> Self {
        let (client_cert, client_key) = (chain.into(), private_key.into());
        self.certificates.client = Some(redis::ClientTlsConfig { client_cert, client_key });
        self
    }

    /// Builds the limiter, and tries the server once. A server that is down is no error: the
    /// limiter starts under its [`WhenDown`] policy, after about 2 s if the server is silent.
    ///
    /// Its connections are kept by tasks on the current tokio runtime, which must have I/O and time
    /// enabled, and must outlive the limiter. They end when its last clone is dropped.
    ///
    /// # Errors
    ///
    /// If a setting is bad, or the server answers and will not have us: it refuses the password or
    /// the certificate, or cannot run the script. Should that happen later, it is logged as an
    /// error through `tracing`, and shows in [`SharedLimiter::status`] and in each decision.
    pub async fn connect(self) -> Result<SharedLimiter, Error> {
        let Settings { quota, prefix, deadline, capacity, .. } = self.settings;
        let runtime = tokio::runtime::Handle::try_current()
            .map_err(|_| Error::setting("a shared limiter must be built on a tokio runtime"))?;
        if !DEADLINES.contains(&deadline) {
            return Err(Error::setting("the deadline must be from 1 ms to 60 s"));
        }
        #[cfg_attr(not(feature = "tls"), expect(unused_mut))]
        let mut target = Target::parse(&self.url)?;
        #[cfg(feature = "tls")]
        self.certificates.apply(&mut target)?;
        let local = Limiter::builder(quota).capacity(capacity).when_full(self.settings.when_full);
        let limiter = local.build().map_err(Error::setting)?;

        let router = Router::start(target, &prefix, deadline).await;
        if let Some(error) = router.status().err().filter(Error::is_lasting) {
            return Err(error);
        }
        let engine = Engine {
            secret: self.secret,
            prefix,
            deadline,
            tuning: RwLock::new(Arc::new(Tuning::new(quota, Instant::now()))),
            memory: Memory::new(capacity, self.settings.remember_for),
            lanes: Lanes::new(),
            local: Local { limiter, policy: self.settings.when_down },
            router,
            runtime,
            counters: Counters::default(),
        };
        Ok(SharedLimiter { engine: Arc::new(engine) })
    }
}

impl fmt::Debug for Builder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder").field("settings", &self.settings).finish_non_exhaustive()
    }
}
