//! The outcome of an atomic step.

/// Another thread's step came first, or what was read is not enough to go on. Look again.
#[derive(Clone, Copy, Debug)]
pub(super) struct Raced;

/// A step that took effect, or did not.
pub(super) type Step<T = ()> = Result<T, Raced>;

#[inline(always)]
pub(super) fn raced_unless(held: bool) -> Step {
    if held { Ok(()) } else { Err(Raced) }
}
