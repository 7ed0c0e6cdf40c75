//! A lock-free, fixed-memory, per-key token-bucket rate limiter.
#![no_std]
#![deny(unsafe_code)]
#![cfg_attr(docsrs, feature(doc_cfg))]

extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

mod builder;
mod clock;
mod credit;
mod decision;
mod engine;
mod hasher;
mod limiter;
mod mark;
mod once;
mod quota;
mod request;
mod stack;
mod stats;
mod sync;
mod table;
mod wait;

pub use builder::{Allocate, BuildError, Builder, WhenFull};
#[cfg(feature = "quanta")]
pub use clock::CoarseClock;
#[cfg(target_has_atomic = "ptr")]
pub use clock::ManualClock;
#[cfg(feature = "tokio")]
pub use clock::TokioClock;
pub use clock::{Clock, DefaultClock};
pub use decision::Decision;
pub use hasher::DefaultHasher;
pub use limiter::Limiter;
pub use quota::{Quota, QuotaError};
pub use stack::{Claim, Refusal, try_take_all};
pub use stats::Stats;
pub use wait::{Reservation, Take, WaitError, WaitLimits};
