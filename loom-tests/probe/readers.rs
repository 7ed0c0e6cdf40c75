//! Makes loom see every race between a load and a write.
//!
//! loom 0.7 compares a write only with the *last* access to its atomic. A thread that loads and
//! then writes hides another thread's earlier load behind its own, so loom never tries the other
//! order, and a take against a retune would be checked in one schedule only.
//!
//! So each atomic carries a marker for each racing thread. A load touches its own thread's marker
//! and a write touches the others'. Markers are Relaxed and never read: they order nothing.

use std::cell::Cell;
use std::sync::atomic::Ordering::Relaxed;

use loom::sync::atomic::AtomicBool;

#[derive(Clone, Copy)]
pub enum Racer {
    First,
    Second,
    Third,
}

loom::thread_local!(static RACER: Cell<Option<Racer>> = Cell::new(None));

pub fn race_as<T>(racer: Racer, work: impl FnOnce() -> T) -> T {
    RACER.with(|current| current.set(Some(racer)));
    crate::staleness::start_racing();
    let result = work();
    RACER.with(|current| current.set(None));
    result
}

#[derive(Debug, Default)]
pub(crate) struct Readers([AtomicBool; 3]);

impl Readers {
    pub(crate) fn loaded(&self) {
        self.touch(|marker, racer| marker == racer);
    }

    pub(crate) fn written(&self) {
        self.touch(|marker, racer| marker != racer);
    }

    fn touch(&self, chosen: impl Fn(usize, usize) -> bool) {
        let Some(racer) = RACER.with(Cell::get) else { return };
        // No preemption here: loom moves one that it wants to the real access just before.
        loom::stop_exploring();
        for (_, marker) in
            self.0.iter().enumerate().filter(|(marker, _)| chosen(*marker, racer as usize))
        {
            marker.store(true, Relaxed);
        }
        loom::explore();
    }
}
