//! loom tries every old value that a load may return, and one reading of a quota is seven loads.
//! Unbounded, a take against a retune has millions of executions.

use std::cell::Cell;
use std::sync::atomic::Ordering;

// loom runs all of a model's threads on one real thread, so these are shared by them.
thread_local! {
    static ALLOWED: Cell<usize> = const { Cell::new(0) };
    static SEEN: Cell<usize> = const { Cell::new(0) };
}

loom::thread_local!(static HAS_WRITTEN_SEQ_CST: Cell<bool> = Cell::new(false));

/// Starts an execution in which every choice of up to `count` stale loads is explored. One with
/// more still runs to its end, but is not branched from. With 0, every access is made SeqCst.
pub fn allow_stale_loads(count: usize) {
    ALLOWED.set(count);
    SEEN.set(0);
}

fn is_sequential() -> bool {
    ALLOWED.get() == 0
}

fn effective(order: Ordering) -> Ordering {
    if is_sequential() { Ordering::SeqCst } else { order }
}

/// loom never lets a SeqCst load miss a SeqCst store that ran before it. The language does, if the
/// loading thread has done nothing SeqCst that puts it later, and only then do the fences matter.
pub(crate) fn for_load(order: Ordering) -> Ordering {
    let may_be_early = order == Ordering::SeqCst && !HAS_WRITTEN_SEQ_CST.with(Cell::get);
    effective(if may_be_early { Ordering::Acquire } else { order })
}

pub(crate) fn for_write(order: Ordering) -> Ordering {
    if order == Ordering::SeqCst {
        HAS_WRITTEN_SEQ_CST.with(|has| has.set(true));
    }
    effective(order)
}

/// What a thread wrote before a race is before all that is written in it.
pub(crate) fn start_racing() {
    HAS_WRITTEN_SEQ_CST.with(|has| has.set(false));
}

pub(crate) fn note_stale_load() {
    if SEEN.replace(SEEN.get() + 1) == ALLOWED.get() {
        loom::skip_branch();
    }
}
