//! What `src/sync.rs` re-exports under loom.

use std::sync::atomic::Ordering;

pub use loom::sync::atomic::fence;
pub use loom::sync::{Mutex, MutexGuard};

pub use crate::leaked_thread_local as thread_local;
use crate::readers::Readers;
use crate::staleness::{for_load, for_write, note_stale_load};
use crate::stopping::before_step;

macro_rules! watched {
    ($name:ident $(<$t:ident>)?, $value:ty, $($change:ident => $result:expr),*) => {
        #[derive(Debug)]
        pub struct $name $(<$t>)? {
            atomic: loom::sync::atomic::$name $(<$t>)?,
            readers: Readers,
            /// The last value written, unseen by loom.
            latest: std::sync::Mutex<u64>,
        }

        impl $(<$t>)? $name $(<$t>)? {
            pub fn new(value: $value) -> Self {
                let atomic = loom::sync::atomic::$name::new(value);
                // loom lets a SeqCst load skip only the stores that were SeqCst too.
                atomic.store(value, Ordering::SeqCst);
                Self { atomic, readers: Readers::default(), latest: std::sync::Mutex::new(value as u64) }
            }

            pub fn load(&self, order: Ordering) -> $value {
                before_step("load");
                let value = self.atomic.load(for_load(order));
                if value as u64 != *self.latest.lock().unwrap() {
                    note_stale_load();
                }
                self.readers.loaded();
                value
            }

            pub fn store(&self, value: $value, order: Ordering) {
                before_step("store");
                self.atomic.store(value, for_write(order));
                self.wrote(value);
            }

            pub fn compare_exchange(&self, old: $value, new: $value, success: Ordering, failure: Ordering) -> Result<$value, $value> {
                before_step("compare_exchange");
                let result = self.atomic.compare_exchange(old, new, for_write(success), for_load(failure));
                if result.is_ok() { self.wrote(new) } else { self.readers.loaded() }
                result
            }

            $(pub fn $change(&self, value: $value, order: Ordering) -> $value {
                before_step(stringify!($change));
                let old = self.atomic.$change(value, for_write(order));
                self.wrote($result(old, value));
                old
            })*

            fn wrote(&self, value: $value) {
                *self.latest.lock().unwrap() = value as u64;
                self.readers.written();
            }
        }
    };
}

watched!(AtomicBool, bool,);
watched!(AtomicPtr<T>, *mut T,);
watched!(
    AtomicU64, u64,
    swap => |_, new| new, fetch_add => u64::wrapping_add, fetch_sub => u64::wrapping_sub, fetch_max => u64::max
);

impl Default for AtomicBool {
    fn default() -> Self {
        Self::new(false)
    }
}

impl Default for AtomicU64 {
    fn default() -> Self {
        Self::new(0)
    }
}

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
        static $name: $crate::shim::LeakedLocal<$type> = {
            $crate::shim::loom_thread_local!(
                static KEY: &'static $type = std::boxed::Box::leak(std::boxed::Box::new($start))
            );
            $crate::shim::LeakedLocal(&KEY)
        };
    };
}
