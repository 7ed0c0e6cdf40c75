//! A builder's clock and hasher: the ones that it was given, or defaults that it has yet to make.

use core::hash::BuildHasher;

use crate::clock::Clock;

/// A [`Builder`](crate::Builder)'s clock or hasher that has not been set.
///
/// The default is made only in `build`, so a program with its own clock or seed never calibrates
/// a clock or asks the system for randomness.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Unset;

/// No other crate can name this, so none can implement the traits or call their methods.
#[derive(Debug)]
pub struct Private;

/// What a [`Builder`](crate::Builder) can make a clock from: any [`Clock`], or [`Unset`]. It is
/// for bounds, and cannot be implemented.
#[diagnostic::on_unimplemented(message = "call `.clock(..)`, or enable stormgate's `std` feature")]
pub trait ClockSetting {
    /// The limiter's clock.
    type Clock: Clock;

    #[doc(hidden)]
    fn into_clock(self, _: Private) -> Self::Clock;
}

impl<C: Clock> ClockSetting for C {
    type Clock = C;

    fn into_clock(self, _: Private) -> C {
        self
    }
}

#[cfg(feature = "std")]
impl ClockSetting for Unset {
    type Clock = crate::clock::DefaultClock;

    fn into_clock(self, _: Private) -> Self::Clock {
        Self::Clock::default()
    }
}

/// What a [`Builder`](crate::Builder) can make a hasher from: any [`BuildHasher`], or [`Unset`].
/// It is for bounds, and cannot be implemented.
#[diagnostic::on_unimplemented(
    message = "call `.hasher(..)`, or enable stormgate's `ahash` and `std` features"
)]
pub trait HasherSetting {
    /// The limiter's hasher.
    type Hasher: BuildHasher;

    #[doc(hidden)]
    fn into_hasher(self, _: Private) -> Self::Hasher;
}

impl<S: BuildHasher> HasherSetting for S {
    type Hasher = S;

    fn into_hasher(self, _: Private) -> S {
        self
    }
}

#[cfg(all(feature = "ahash", feature = "std"))]
impl HasherSetting for Unset {
    type Hasher = crate::DefaultHasher;

    fn into_hasher(self, _: Private) -> Self::Hasher {
        Self::Hasher::default()
    }
}
