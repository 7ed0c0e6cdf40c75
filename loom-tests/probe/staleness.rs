//! loom tries every old value that a load may return, and one reading of a quota is seven loads.
//! Unbounded, a take against a retune has millions of executions.

use std::cell::Cell;
use std::sync::atomic::Ordering;

// loom runs all of a model's threads on one real thread, so these are shared by them.
thread_local! {
    static ALLOWED: Cell<usize> = const { Cell::new(0) };
    static SEEN: Cell<usize> = const { Cell::new(0) };
}

/// Starts an execution in which every choice of up to `count` stale loads is explored. One with
/// more still runs to its end, but is not branched from. With 0, every access is made SeqCst.
pub fn allow_stale_loads(count: usize) {
    ALLOWED.set(count);
    SEEN.set(0);
}

fn is_sequential() -> bool {
    ALLOWED.get() == 0
}

pub(crate) fn effective(order: Ordering) -> Ordering {
    if is_sequential() { Ordering::SeqCst } else { order }
}

pub(crate) fn note_stale_load() {
    if SEEN.replace(SEEN.get() + 1) == ALLOWED.get() {
        loom::skip_branch();
    }
}
