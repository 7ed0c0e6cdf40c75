//! The snapshot tests that a target's word size or compiler could break: the stored files, and the
//! reader's checks of lengths.
#![expect(dead_code, reason = "the other snapshot tests use the rest of the rig")]

#[path = "../../../tests/snapshot/bad_input.rs"]
mod bad_input;
#[path = "../../../tests/snapshot/golden.rs"]
mod golden;
#[path = "../../../tests/snapshot/hostile.rs"]
mod hostile;
#[path = "../../../tests/snapshot/layout.rs"]
mod layout;
#[path = "../../../tests/snapshot/rig.rs"]
mod rig;
