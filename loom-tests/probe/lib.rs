//! loom's primitives under the names that stormgate's shim expects, with three additions:
//!
//! - `readers`: no race between a load and a write is overlooked.
//! - `staleness`: stale loads are bounded, as preemptions are, and a SeqCst load can be one.
//! - `stopping`: a test can stop a thread just before any of its atomic steps.

mod readers;
pub mod shim;
mod staleness;
mod stopping;

pub use loom::lazy_static;
pub use readers::{Racer, race_as};
pub use staleness::allow_stale_loads;
pub use stopping::{Step, stop_at};
