//! The limiter once its key is hashed.

pub(crate) mod counters;
pub(crate) mod credit;
pub(crate) mod engine;
pub(crate) mod mark;
pub(crate) mod once;
pub(crate) mod request;
pub(crate) mod table;
