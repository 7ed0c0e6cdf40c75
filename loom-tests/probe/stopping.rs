use std::cell::{Cell, RefCell};

// loom runs all of a model's threads on one real thread, so these are shared by them.
thread_local! {
    static STEPS_TO_GO: Cell<usize> = const { Cell::new(0) };
    static MEANWHILE: RefCell<Option<Box<dyn FnOnce()>>> = const { RefCell::new(None) };
}

/// Runs `work`, and stops it before its atomic step number `step` until `meanwhile` has finished
/// on another thread. If `work` has fewer steps than that, `meanwhile` does not run.
pub fn stop_at(step: usize, work: impl FnOnce(), meanwhile: impl FnOnce() + 'static) {
    STEPS_TO_GO.set(step);
    MEANWHILE.set(Some(Box::new(meanwhile)));
    work();
    MEANWHILE.set(None);
}

pub(crate) fn before_step() {
    let due = STEPS_TO_GO.replace(STEPS_TO_GO.get().saturating_sub(1)) == 0;
    if let Some(meanwhile) = due.then(|| MEANWHILE.take()).flatten() {
        loom::thread::spawn(meanwhile).join().unwrap();
    }
}
