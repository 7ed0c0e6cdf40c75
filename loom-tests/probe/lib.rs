//! loom's primitives under the names that stormgate's shim expects, with two additions: a test can
//! stop a thread just before any of its atomic steps, and no load-against-write race is overlooked.

mod readers;

use std::cell::{Cell, RefCell};

pub use loom::lazy_static;
pub use readers::{Racer, race_as};

std::thread_local! {
    // loom runs all of a model's threads on one real thread.
    static STEPS_TO_GO: Cell<usize> = const { Cell::new(0) };
    static MEANWHILE: RefCell<Option<Box<dyn FnOnce()>>> = const { RefCell::new(None) };
}

/// Runs `work`, and stops it before its atomic step number `step` until `meanwhile` has finished
/// on another thread. Returns `false` if `work` has fewer steps than that.
pub fn stop_at(step: usize, work: impl FnOnce(), meanwhile: impl FnOnce() + 'static) -> bool {
    STEPS_TO_GO.set(step);
    MEANWHILE.set(Some(Box::new(meanwhile)));
    work();
    MEANWHILE.take().is_none()
}

fn step() {
    if STEPS_TO_GO.replace(STEPS_TO_GO.get().saturating_sub(1)) == 0 {
        if let Some(meanwhile) = MEANWHILE.take() {
            loom::thread::spawn(meanwhile).join().unwrap();
        }
    }
}

pub mod shim {
    use std::sync::atomic::Ordering;

    pub use loom::sync::atomic::fence;

    pub use crate::leaked_thread_local as thread_local;

    macro_rules! stoppable {
        ($name:ident $(<$t:ident>)?, $value:ty, $($change:ident)*) => {
            #[derive(Debug, Default)]
            pub struct $name $(<$t>)? (loom::sync::atomic::$name $(<$t>)?, crate::readers::Readers);

            impl $(<$t>)? $name $(<$t>)? {
                pub fn new(value: $value) -> Self {
                    Self(loom::sync::atomic::$name::new(value), Default::default())
                }

                #[track_caller]
                pub fn load(&self, order: Ordering) -> $value {
                    crate::step();
                    self.1.loaded(self.0.load(order))
                }

                #[track_caller]
                pub fn store(&self, value: $value, order: Ordering) {
                    crate::step();
                    self.0.store(value, order);
                    self.1.written(());
                }

                #[track_caller]
                pub fn compare_exchange(
                    &self,
                    old: $value,
                    new: $value,
                    success: Ordering,
                    failure: Ordering,
                ) -> Result<$value, $value> {
                    crate::step();
                    self.1.written(self.0.compare_exchange(old, new, success, failure))
                }

                $(#[track_caller]
                pub fn $change(&self, value: $value, order: Ordering) -> $value {
                    crate::step();
                    self.1.written(self.0.$change(value, order))
                })*
            }
        };
    }

    stoppable!(AtomicU64, u64, swap fetch_add fetch_sub fetch_max);
    stoppable!(AtomicBool, bool,);
    stoppable!(AtomicPtr<T>, *mut T,);

    #[derive(Default)]
    pub struct Backoff;

    impl Backoff {
        pub fn new() -> Self {
            Self
        }

        pub fn snooze(&self) {
            loom::thread::yield_now();
        }
    }
}

/// A thread-local whose address is never reused. loom cannot see the ordering that reusing memory
/// gives, and needs every run to be repeatable.
pub struct LeakedLocal<T: 'static>(pub &'static loom::thread::LocalKey<&'static T>);

impl<T> LeakedLocal<T> {
    pub fn try_with<R>(&self, work: impl FnOnce(&T) -> R) -> Result<R, loom::thread::AccessError> {
        self.0.try_with(|value| work(value))
    }
}

#[doc(hidden)]
pub use loom::thread_local as loom_thread_local;

#[macro_export]
macro_rules! leaked_thread_local {
    ($(#[$doc:meta])* static $name:ident: $type:ty = const { $start:expr };) => {
        static $name: $crate::LeakedLocal<$type> = {
            $crate::loom_thread_local!(static KEY: &'static $type = std::boxed::Box::leak(std::boxed::Box::new($start)));
            $crate::LeakedLocal(&KEY)
        };
    };
}
