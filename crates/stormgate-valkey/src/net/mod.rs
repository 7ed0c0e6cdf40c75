//! Connections, and which server holds which key.
//!
//! The `redis` crate gives one multiplexed connection to each server. Its cluster client is not
//! used, since that sends a call again when a connection drops, which could charge twice. With its
//! retries off, it follows no redirect either.
//!
//! - **N1.** A call is sent again only after a reply that says it did not run: `NOSCRIPT`, `MOVED`
//!   or `ASK`.
//! - **N2.** Connections are made by background tasks. A call to a server that is known to be down
//!   fails at once.

mod address;
mod dial;
mod discover;
mod failure;
mod health;
mod link;
mod map;
mod node;
pub(crate) mod router;
mod slots;
#[cfg(feature = "tls")]
pub(crate) mod tls;
pub(crate) mod url;
pub(crate) mod wait;
