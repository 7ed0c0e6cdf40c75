//! Each limiter in its best honest set-up, behind one trait.

use std::collections::HashMap;
use std::hash::{BuildHasher, Hasher};
use std::hint::black_box;
use std::num::NonZeroU32;
use std::sync::Mutex;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use std::time::{Duration, Instant};

use governor::clock::{Clock, QuantaClock, QuantaUpkeepClock};
use governor::middleware::NoOpMiddleware;
use governor::state::keyed::DashMapStateStore;
use stormgate::{CoarseClock, DefaultClock, Limiter};

use crate::keys::Key;

const COARSE_INTERVAL: Duration = Duration::from_millis(1);

#[derive(Clone, Copy)]
pub struct Setup {
    pub capacity: usize,
    pub burst: u32,
    /// The time that one token takes to refill.
    pub interval: Duration,
    /// Whether the timed calls should pass.
    pub granted: bool,
}

impl Setup {
    pub fn granting(capacity: usize) -> Self {
        Self { capacity, burst: 1_000_000_000, interval: Duration::from_nanos(1), granted: true }
    }

    pub fn quota(self) -> stormgate::Quota {
        stormgate::Quota::new(1, self.interval).unwrap().with_burst(self.burst)
    }

    fn governor_quota(self) -> governor::Quota {
        governor::Quota::with_period(self.interval)
            .unwrap()
            .allow_burst(NonZeroU32::new(self.burst).unwrap())
    }
}

pub trait Contestant<K>: Sync + 'static {
    const NAME: &'static str;

    fn new(setup: Setup) -> Self;

    fn take(&self, key: &K) -> bool;

    /// Drops the keys that have refilled, if that is the caller's job. It is never timed.
    fn sweep(&self) {}

    /// A take with its explanation. The rivals' plain calls return theirs already.
    #[inline(always)]
    fn decide(&self, key: &K) -> bool {
        self.take(key)
    }

    /// Only stormgate has a call for this. The others loop.
    #[inline(always)]
    fn batch(&self, keys: &[&K], allowed: &mut [bool]) -> usize {
        let mut passed = 0;
        for (key, allowed) in keys.iter().zip(allowed) {
            *allowed = self.take(key);
            passed += usize::from(*allowed);
        }
        passed
    }
}

pub struct Stormgate<C = DefaultClock>(pub Limiter<C>);

pub trait StormgateClock: stormgate::Clock + Sync + 'static {
    fn start() -> Self;
}

impl StormgateClock for DefaultClock {
    fn start() -> Self {
        Self::default()
    }
}

impl StormgateClock for CoarseClock {
    fn start() -> Self {
        CoarseClock::start(COARSE_INTERVAL).unwrap()
    }
}

/// The default clock, made to gain a further millisecond at each reading.
#[derive(Default)]
pub struct HurriedClock {
    real: DefaultClock,
    /// Relaxed: one thread uses it.
    gained: AtomicU64,
}

impl stormgate::Clock for HurriedClock {
    #[inline]
    fn now_nanos(&self) -> u64 {
        let gained = self.gained.load(Relaxed) + 1_000_000;
        self.gained.store(gained, Relaxed);
        self.real.now_nanos() + gained
    }
}

impl StormgateClock for HurriedClock {
    fn start() -> Self {
        Self::default()
    }
}

impl<K: Key, C: StormgateClock> Contestant<K> for Stormgate<C> {
    const NAME: &'static str = "stormgate";

    fn new(setup: Setup) -> Self {
        Self(
            Limiter::builder(setup.quota())
                .capacity(setup.capacity)
                .clock(C::start())
                .build()
                .unwrap(),
        )
    }

    #[inline(always)]
    fn take(&self, key: &K) -> bool {
        self.0.try_take(key)
    }

    #[inline(always)]
    fn decide(&self, key: &K) -> bool {
        // By reference: every field must be worked out, but no caller pays for a copy.
        black_box(&self.0.decide(key, 1)).is_allowed()
    }

    #[inline(always)]
    fn batch(&self, keys: &[&K], allowed: &mut [bool]) -> usize {
        self.0.try_take_batch(keys, allowed)
    }
}

/// governor as it comes.
pub struct Governor<K: Key>(governor::DefaultKeyedRateLimiter<K>);

impl<K: Key> Contestant<K> for Governor<K> {
    const NAME: &'static str = "governor";

    fn new(setup: Setup) -> Self {
        Self(governor::RateLimiter::keyed(setup.governor_quota()))
    }

    #[inline(always)]
    fn take(&self, key: &K) -> bool {
        self.0.check_key(key).is_ok()
    }

    fn sweep(&self) {
        self.0.retain_recent();
        self.0.shrink_to_fit();
    }
}

type AhashMap<K> = DashMapStateStore<K, ahash::RandomState>;

/// governor with ahash, and its map sized in advance.
pub struct GovernorAhash<K: Key, C: Clock = QuantaClock>(
    governor::RateLimiter<K, AhashMap<K>, C, NoOpMiddleware<C::Instant>>,
);

pub trait GovernorClock: Clock + Sync + 'static {
    fn start() -> Self;
}

impl GovernorClock for QuantaClock {
    fn start() -> Self {
        Self::default()
    }
}

impl GovernorClock for QuantaUpkeepClock {
    fn start() -> Self {
        Self::from_interval(COARSE_INTERVAL).unwrap()
    }
}

impl<K: Key, C: GovernorClock> Contestant<K> for GovernorAhash<K, C> {
    const NAME: &'static str = "governor + ahash";

    fn new(setup: Setup) -> Self {
        let map = AhashMap::with_capacity_and_hasher(setup.capacity, ahash::RandomState::new());
        Self(governor::RateLimiter::new(setup.governor_quota(), map, C::start()))
    }

    #[inline(always)]
    fn take(&self, key: &K) -> bool {
        self.0.check_key(key).is_ok()
    }

    fn sweep(&self) {
        self.0.retain_recent();
        self.0.shrink_to_fit();
    }
}

pub struct RateNet(rate_net::RateLimiter);

impl<K: Key> Contestant<K> for RateNet {
    const NAME: &'static str = "rate-net";

    fn new(setup: Setup) -> Self {
        // It splits its cap evenly over its shards, so it needs headroom to keep every key.
        // By default it refuses much of a flood. Forgetting debts lets it grant like the others.
        let eviction = rate_net::Eviction::capacity(setup.capacity * 2)
            .with_overflow(rate_net::Overflow::Forget);
        let builder =
            rate_net::RateLimiter::builder().quota(setup.burst, setup.interval * setup.burst);
        Self(builder.eviction(eviction).build())
    }

    #[inline(always)]
    fn take(&self, key: &K) -> bool {
        key.ask(&self.0).is_allow()
    }
}

/// Approximate: it counts fixed windows in a sketch, where keys share counters.
pub struct Pingora {
    counts: pingora_limits::rate::Rate,
    limit: isize,
}

impl<K: Key> Contestant<K> for Pingora {
    const NAME: &'static str = "pingora-limits";

    fn new(setup: Setup) -> Self {
        // Its sketch overcounts, so a run that should pass is given no limit to trip over.
        let limit = if setup.granted { isize::MAX } else { setup.burst as isize };
        Self { counts: pingora_limits::rate::Rate::new(Duration::from_secs(3600)), limit }
    }

    #[inline(always)]
    fn take(&self, key: &K) -> bool {
        black_box(self.counts.observe(key, 1)) <= self.limit
    }
}

/// What clients write for themselves.
pub struct MutexMap<K> {
    buckets: Mutex<HashMap<K, (f64, Instant)>>,
    burst: f64,
    per_second: f64,
}

impl<K: Key> Contestant<K> for MutexMap<K> {
    const NAME: &'static str = "mutex + map";

    fn new(setup: Setup) -> Self {
        Self {
            buckets: Mutex::new(HashMap::with_capacity(setup.capacity)),
            burst: setup.burst.into(),
            per_second: setup.interval.as_secs_f64().recip(),
        }
    }

    #[inline(always)]
    fn take(&self, key: &K) -> bool {
        let mut buckets = self.buckets.lock().unwrap();
        let now = Instant::now();
        let Some((tokens, then)) = buckets.get_mut(key) else {
            buckets.insert(key.clone(), (self.burst - 1.0, now));
            return true;
        };
        *tokens = self.burst.min(*tokens + (now - *then).as_secs_f64() * self.per_second);
        *then = now;
        let allowed = *tokens >= 1.0;
        *tokens -= f64::from(u8::from(allowed));
        allowed
    }

    fn sweep(&self) {
        let mut buckets = self.buckets.lock().unwrap();
        buckets.retain(|_, (tokens, then)| {
            *tokens + then.elapsed().as_secs_f64() * self.per_second < self.burst
        });
        buckets.shrink_to_fit();
    }
}

/// Not a limiter, but the least that an exact one does: hash the key, read the clock, and CAS one
/// word of a flat array. For a refusal it only loads the word.
pub struct Bare {
    hasher: ahash::RandomState,
    clock: quanta::Clock,
    words: Vec<AtomicU64>,
}

impl<K: Key> Contestant<K> for Bare {
    const NAME: &'static str = "bare";

    fn new(setup: Setup) -> Self {
        let word = if setup.granted { 0 } else { u64::MAX };
        let words = (0..setup.capacity).map(|_| AtomicU64::new(word)).collect();
        Self { hasher: ahash::RandomState::new(), clock: quanta::Clock::new(), words }
    }

    #[inline(always)]
    #[expect(clippy::manual_hash_one, reason = "the same calls as stormgate makes")]
    fn take(&self, key: &K) -> bool {
        let mut hasher = self.hasher.build_hasher();
        key.hash(&mut hasher);
        let word =
            &self.words[(((hasher.finish() >> 32) * self.words.len() as u64) >> 32) as usize];
        let now = self.clock.raw();
        word.fetch_update(AcqRel, Acquire, |old| (old != u64::MAX).then_some(now)).is_ok()
    }
}
