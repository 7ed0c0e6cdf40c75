//! Turns in a key's queue. A turn is a take that may push its mark ahead of the credit.

#[cfg(feature = "std")]
mod account;
mod booking;
#[cfg(feature = "std")]
mod now;
mod pause;
mod position;

pub(crate) use booking::{Patience, Turn, Unbooked};
pub(crate) use pause::Pauses;
#[cfg(feature = "std")]
pub(crate) use {
    account::{Account, Quote},
    now::Now,
    position::Position,
};
