use std::cell::{Cell, RefCell};

/// An atomic step of the work that is to be stopped.
#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    /// Counted from 0.
    Number(usize),
    /// The first call of this method, on any thread.
    First(&'static str),
}

// loom runs all of a model's threads on one real thread, so these are shared by them.
thread_local! {
    static STOP: Cell<Step> = const { Cell::new(Step::Number(0)) };
    static MEANWHILE: RefCell<Option<Box<dyn FnOnce()>>> = const { RefCell::new(None) };
}

/// Runs `work`, and stops it before `step` until `meanwhile` has finished on another thread. If
/// `work` has no such step, `meanwhile` does not run, and the result is `false`.
#[must_use = "a model whose step is never reached checks nothing"]
pub fn stop_at(step: Step, work: impl FnOnce(), meanwhile: impl FnOnce() + 'static) -> bool {
    STOP.set(step);
    MEANWHILE.set(Some(Box::new(meanwhile)));
    work();
    MEANWHILE.take().is_none()
}

pub(crate) fn before_step(method: &'static str) {
    match STOP.get() {
        Step::Number(to_go @ 1..) => STOP.set(Step::Number(to_go - 1)),
        Step::First(wanted) if wanted != method => {}
        _ => {
            if let Some(meanwhile) = MEANWHILE.take() {
                loom::thread::spawn(meanwhile).join().unwrap();
            }
        }
    }
}
