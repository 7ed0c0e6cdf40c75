//! A limiter's settings, and what can be wrong with them.

#[cfg(feature = "serde")]
mod serde;
mod unset;

use core::fmt;
use core::hash::BuildHasher;

use unset::Private;
pub use unset::{ClockSetting, HasherSetting, Unset};

use crate::clock::Clock;
use crate::limiter::Limiter;
use crate::quota::Quota;
use crate::raw::Engine;

pub(crate) const DEFAULT_CAPACITY: usize = 4096;
/// With more shards, the bits that choose one would overlap those in a tag.
const MAX_CAPACITY: usize = 1 << 28;

/// What becomes of a key's debt when the table is so crowded that the key is evicted.
///
/// [The recipes](crate::manual::recipes#open-or-closed-when-full) say when to choose which. With
/// the `serde` feature it is `"inherit"` or `"forgive"` in a config file, in any case.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum WhenFull {
    /// Newcomers to its shard inherit the debt, so a flood of keys resets nobody. The price is
    /// that strangers start short, or are refused, until the debt has refilled.
    #[default]
    Inherit,
    /// The debt is forgotten and newcomers start full. An evicted key can exceed its quota, but
    /// the most throttled keys are the last to go.
    Forgive,
}

/// When a limiter allocates its table.
///
/// With the `serde` feature it is `"up_front"` or `"on_first_use"` in a config file, in any case
/// and with any or no separators.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Allocate {
    /// All of it in `build`. No later call allocates.
    #[default]
    UpFront,
    /// Shard by shard as keys arrive, up to the same bound, and never given back. If an allocation
    /// fails, that take is refused. A take that allocates is only as lock-free as the allocator.
    OnFirstUse,
}

/// Why a limiter could not be built.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BuildError {
    /// The capacity is 0.
    ZeroCapacity,
    /// The capacity is over 2^28 keys.
    CapacityTooLarge,
    /// The allocator refused the table.
    OutOfMemory,
}

impl fmt::Display for BuildError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::ZeroCapacity => "the capacity is 0; a limiter needs room for at least 1 key",
            Self::CapacityTooLarge => "the capacity is over the limit of 268435456 (2^28) keys",
            Self::OutOfMemory => "not enough memory to allocate this capacity, at 34 bytes a key",
        })
    }
}

impl core::error::Error for BuildError {}

/// Settings for a [`Limiter`], from [`Limiter::builder`].
///
/// ```
/// use stormgate::{Allocate, Limiter, Quota};
///
/// let limiter = Limiter::builder(Quota::per_day(2))
///     .capacity(32_768)
///     .allocate(Allocate::OnFirstUse)
///     .build()?;
/// assert!(limiter.try_take(("chat", "requester")));
/// # Ok::<(), stormgate::BuildError>(())
/// ```
///
/// A function that builds any builder, whether or not its clock and hasher were set, names
/// [`ClockSetting`] and [`HasherSetting`]:
///
/// ```
/// use stormgate::{BuildError, Builder, ClockSetting, HasherSetting, Limiter, ManualClock, Quota};
///
/// fn for_peers<C: ClockSetting, S: HasherSetting>(
///     builder: Builder<C, S>,
/// ) -> Result<Limiter<C::Clock, S::Hasher>, BuildError> {
///     builder.capacity(1000).build()
/// }
///
/// let builder = Limiter::builder(Quota::per_day(2));
/// assert!(for_peers(builder.clone())?.try_take("peer"));
/// assert!(for_peers(builder.clock(ManualClock::new()))?.try_take("peer"));
/// # Ok::<(), BuildError>(())
/// ```
#[derive(Clone)]
#[must_use = "a builder does nothing until `build` is called"]
pub struct Builder<C = Unset, S = Unset> {
    settings: Settings,
    clock: C,
    hasher: S,
}

#[derive(Clone)]
struct Settings {
    quota: Quota,
    capacity: usize,
    when_full: WhenFull,
    allocate: Allocate,
}

impl Builder {
    pub(crate) fn new(quota: Quota) -> Self {
        let (when_full, allocate) = Default::default();
        Self {
            settings: Settings { quota, capacity: DEFAULT_CAPACITY, when_full, allocate },
            clock: Unset,
            hasher: Unset,
        }
    }
}

impl<C, S> Builder<C, S> {
    /// How many keys may be short of a full bucket at once: 1 to 2^28, and 4,096 by default.
    /// Keys that have refilled need no room.
    pub fn capacity(mut self, keys: usize) -> Self {
        self.settings.capacity = keys;
        self
    }

    /// What happens past the capacity. The default is [`WhenFull::Inherit`].
    pub fn when_full(mut self, policy: WhenFull) -> Self {
        self.settings.when_full = policy;
        self
    }

    /// When the table is allocated. The default is [`Allocate::UpFront`].
    pub fn allocate(mut self, when: Allocate) -> Self {
        self.settings.allocate = when;
        self
    }

    /// Uses your clock in place of [`DefaultClock`](crate::DefaultClock). `build` does not read it.
    pub fn clock<T: Clock>(self, clock: T) -> Builder<T, S> {
        Builder { settings: self.settings, clock, hasher: self.hasher }
    }

    /// Uses your hasher in place of [`DefaultHasher`](crate::DefaultHasher). Keys with one hash
    /// share one bucket, so give it a secret seed if strangers choose the keys.
    pub fn hasher<T: BuildHasher>(self, hasher: T) -> Builder<C, T> {
        Builder { settings: self.settings, clock: self.clock, hasher }
    }

    /// Builds the limiter.
    ///
    /// # Errors
    ///
    /// If the capacity is 0, is over 2^28, or cannot be allocated.
    pub fn build(self) -> Result<Limiter<C::Clock, S::Hasher>, BuildError>
    where
        C: ClockSetting,
        S: HasherSetting,
    {
        Ok(Limiter::from_parts(
            self.settings.engine()?,
            self.clock.into_clock(Private),
            self.hasher.into_hasher(Private),
        ))
    }
}

impl Settings {
    fn engine(&self) -> Result<Engine, BuildError> {
        if self.capacity == 0 {
            return Err(BuildError::ZeroCapacity);
        }
        if self.capacity > MAX_CAPACITY {
            return Err(BuildError::CapacityTooLarge);
        }
        let mut engine =
            Engine::new(self.quota, self.capacity, self.when_full == WhenFull::Inherit);
        if self.allocate == Allocate::UpFront {
            engine.allocate().ok_or(BuildError::OutOfMemory)?;
        }
        Ok(engine)
    }
}

impl<C, S> fmt::Debug for Builder<C, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("quota", &self.settings.quota)
            .field("capacity", &self.settings.capacity)
            .field("when_full", &self.settings.when_full)
            .field("allocate", &self.settings.allocate)
            .finish_non_exhaustive()
    }
}
