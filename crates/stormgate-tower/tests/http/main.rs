//! The layer in real servers on loopback, and alone where the order of polls matters.

mod client;
#[cfg(feature = "valkey")]
mod gateway;
mod grpc;
mod keys;
mod logs;
mod readiness;
mod replies;
mod rig;
mod settings;
#[cfg(feature = "valkey")]
mod shared;
mod stacks;
#[cfg(feature = "valkey")]
mod valkey_server;
mod waiting;
