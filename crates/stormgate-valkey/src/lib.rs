#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod bucket;
mod builder;
mod counts;
mod decision;
mod engine;
mod error;
mod front;
mod key;
mod limiter;
mod net;

#[doc = include_str!("../manual.md")]
pub mod manual {}

pub use builder::Builder;
pub use counts::Counts;
pub use decision::{Decision, Source};
pub use error::{Error, ErrorKind};
pub use front::local::WhenDown;
pub use key::Secret;
pub use limiter::SharedLimiter;
pub use stormgate::{Quota, WhenFull};
