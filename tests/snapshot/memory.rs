//! Snapshots, seen through an allocator that counts this thread's requests and can refuse them.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use stormgate::{Allocate, RestoreError};

use crate::rig::*;

thread_local!(static GRANTS_LEFT: Cell<usize> = const { Cell::new(usize::MAX) });

#[global_allocator]
static RATIONED: Rationed = Rationed;
struct Rationed;

// SAFETY: each call goes to `System` unchanged, or reports failure with null.
unsafe impl GlobalAlloc for Rationed {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(left) = GRANTS_LEFT.get().checked_sub(1) else { return std::ptr::null_mut() };
        GRANTS_LEFT.set(left);
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn restore_with(grants: usize, limiter: &mut Life, bytes: &[u8]) -> Result<(), RestoreError> {
    GRANTS_LEFT.set(grants);
    let result = limiter.restore(bytes, NOON);
    GRANTS_LEFT.set(usize::MAX);
    result
}

#[test]
fn a_restore_allocates_nothing_up_front() {
    let before = crowd(start(FIXED), 0..4000);
    let mut after = start(FIXED);
    assert_eq!(restore_with(0, &mut after, &before.snapshot(NOON)), Ok(()));
    assert!(held(&after, 0..4000) == held(&before, 0..4000));
}

#[test]
fn a_restore_that_runs_out_of_memory_changes_no_bucket() {
    let before = crowd(start(FIXED), 0..4000);
    let bytes = before.snapshot(NOON);
    for grants in [0, 1, 2, 100] {
        let mut after = settings(FIXED, 4096).allocate(Allocate::OnFirstUse).build().unwrap();
        assert_eq!(restore_with(grants, &mut after, &bytes), Err(RestoreError::OutOfMemory));
        assert_eq!(held(&after, 0..4000), [10; 4000]);
        assert_eq!(restore_with(usize::MAX, &mut after, &bytes), Ok(()));
        assert!(held(&after, 0..4000) == held(&before, 0..4000));
    }
}
