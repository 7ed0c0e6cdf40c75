//! Hints on how to lay code out. They change no result.

/// Puts the calling branch out of the way.
#[cold]
#[inline]
pub(super) fn out_of_line() {}

/// Keeps a cold loop from being unrolled, which would cost every program hundreds of bytes.
#[inline]
pub(super) fn rolled<T>(items: &[T]) -> impl Iterator<Item = &T> {
    core::hint::black_box(items).iter().map(core::hint::black_box)
}
