//! The live queue, mostly on tokio's paused time.
#![cfg(feature = "tokio")]

mod cancels;
mod pauses;
mod retunes;
mod rig;
mod stacked;
mod stalls;
