//! The live queue, mostly on tokio's paused time.
#![cfg(feature = "tokio")]

mod cancels;
mod other_runtime;
mod pauses;
mod retunes;
mod rig;
mod simulation;
mod stacked;
mod stalls;
mod threads;
mod user_code;
