//! The result of a step that another thread can get ahead of.

/// Another thread came first, or what was read is not enough to go on. The caller starts again.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Raced;

pub(super) type Try<T = ()> = Result<T, Raced>;

#[inline(always)]
pub(super) fn raced_unless(condition: bool) -> Try {
    if condition { Ok(()) } else { Err(Raced) }
}
