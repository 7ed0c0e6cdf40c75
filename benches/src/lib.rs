//! The contestants and the synthetic workloads that every benchmark shares.

pub mod contestants;
pub mod keys;
pub mod timing;
pub mod workloads;
