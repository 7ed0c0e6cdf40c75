//! Snapshots through the public API. These also run on the minimum compiler and on other targets.
#![cfg(feature = "snapshot")]

mod bad_input;
mod capacity;
#[cfg(feature = "std")]
mod files;
mod golden;
mod hostile;
mod layout;
mod live;
mod memory;
mod quotas;
mod rig;
mod time;
mod twin;
mod used;
