//! The token bucket on the server: its script, and the pure logic on our side of it.

#[cfg(all(test, unix))]
mod agreement;
pub(crate) mod level;
pub(crate) mod script;
pub(crate) mod tuning;
