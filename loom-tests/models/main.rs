//! Loom models of the shipped source, each named for the guarantee that it checks.
//!
//! A shard has two slots here. `LOOM_DEEPER=1` allows every model one more preemption.

mod allocation;
mod clocks;
mod eviction;
mod giving_back;
mod homing;
mod lock_freedom;
mod ordering;
mod queue;
mod retunes;
mod rig;
mod slot_reuse;
mod snapshots;
mod spills;
mod takes;
mod waiting;
