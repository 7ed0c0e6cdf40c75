//! Memory that is allocated without aborting and installed by one CAS.
//!
//! It is `unsafe` because `std`'s `OnceLock` would make a second thread wait (G3), and a cell from
//! another crate would hide its atomics from loom.
#![allow(unsafe_code)]

use alloc::boxed::Box;
use core::alloc::Layout;
use core::marker::PhantomData;
use core::mem::MaybeUninit;
use core::ptr::{self, NonNull};

use crate::sync::{Acquire, AtomicPtr, Relaxed, Release};

/// `count` values, at least one, on the heap, or `None` if the allocator refuses. If `make` panics, they leak.
///
/// Stable Rust has no `Box::try_new`, and the way round through a `Vec` costs 2 KiB of code.
#[inline]
pub(crate) fn try_slice<T>(count: usize, mut make: impl FnMut() -> T) -> Option<Box<[T]>> {
    let layout = Layout::array::<T>(count).ok().filter(|layout| layout.size() != 0)?;
    // SAFETY: the layout's size is not zero.
    let first = NonNull::new(unsafe { alloc::alloc::alloc(layout) })?.cast::<T>();
    for index in 0..count {
        let value = make();
        // SAFETY: the memory has room for `count` values.
        unsafe { first.add(index).write(value) };
    }
    // SAFETY: it is the global allocator's, has the slice's layout, and is all written.
    Some(unsafe { Box::from_raw(ptr::slice_from_raw_parts_mut(first.as_ptr(), count)) })
}

fn try_box<T>(value: T) -> Option<Box<T>> {
    let memory = Box::into_raw(try_slice(1, MaybeUninit::<T>::uninit)?).cast::<T>();
    // SAFETY: a slice of one has `T`'s layout, and is written before it is a box again.
    unsafe {
        memory.write(value);
        Some(Box::from_raw(memory))
    }
}

/// Invariant: `boxed` is null, or came from `Box::into_raw` and does not change until the drop.
pub(crate) struct OnceBox<T> {
    boxed: AtomicPtr<T>,
    /// Any thread may make, share or drop the value, as with an `Arc`; the bounds are below.
    owns: PhantomData<*const T>,
}

// SAFETY: the cell owns its value, so moving the cell moves a `T`.
unsafe impl<T: Send> Send for OnceBox<T> {}
// SAFETY: a shared cell hands out `&T`, and takes in a `T` that another thread will drop.
unsafe impl<T: Send + Sync> Sync for OnceBox<T> {}

impl<T> OnceBox<T> {
    pub(crate) fn new() -> Self {
        Self { boxed: AtomicPtr::new(ptr::null_mut()), owns: PhantomData }
    }

    #[inline]
    pub(crate) fn get(&self) -> Option<&T> {
        // Acquire pairs with the Release in `install`: the value is initialised.
        let boxed = self.boxed.load(Acquire);
        // SAFETY: by the invariant it is null or lives as long as `self`, and nobody holds `&mut`.
        unsafe { boxed.as_ref() }
    }

    /// The value, made now if there is none. `None` if `make` or the allocator refuses.
    #[inline]
    pub(crate) fn get_or_try(&self, make: impl FnOnce() -> Option<T>) -> Option<&T> {
        self.get().or_else(|| self.install(make))
    }

    #[cold]
    fn install(&self, make: impl FnOnce() -> Option<T>) -> Option<&T> {
        let ours = Box::into_raw(try_box(make()?)?);
        // Release pairs with the Acquire in `get`, through which a loser reads the winner's too.
        if self.boxed.compare_exchange(ptr::null_mut(), ours, Release, Relaxed).is_err() {
            // SAFETY: `ours` came from `Box::into_raw` above, and was never shared.
            drop(unsafe { Box::from_raw(ours) });
        }
        self.get()
    }
}

impl<T> Drop for OnceBox<T> {
    fn drop(&mut self) {
        // Relaxed: `&mut self` already follows every other access.
        let boxed = self.boxed.load(Relaxed);
        if !boxed.is_null() {
            // SAFETY: by the invariant it came from `Box::into_raw`, and no borrow outlives `self`.
            drop(unsafe { Box::from_raw(boxed) });
        }
    }
}
