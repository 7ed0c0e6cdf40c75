//! What stands between callers and the server. Nothing here does any I/O.

pub(crate) mod lanes;
pub(crate) mod local;
pub(crate) mod memory;

use std::sync::{Mutex, MutexGuard, PoisonError};

/// No caller's code runs under these locks, so a poisoned one still guards whole data.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
