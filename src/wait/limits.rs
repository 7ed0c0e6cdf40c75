//! Which waits are accepted.

use core::fmt;
use core::time::Duration;

use crate::raw::credit::Reading;
use crate::raw::mark::{LONGEST_QUEUE, Level};

/// How much waiting a caller will put up with.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct WaitLimits {
    max_wait: Duration,
    max_waiters: u32,
}

impl WaitLimits {
    /// Waits for at most `max_wait`, as one of at most `max_waiters` on the key.
    ///
    /// The waiters ahead are counted as their tokens divided by this request's `n`, rounded up.
    /// With either limit at zero, a request passes only if it need not wait.
    #[must_use]
    pub const fn new(max_wait: Duration, max_waiters: u32) -> Self {
        Self { max_wait, max_waiters }
    }

    /// The delay for `cost` from a bucket at `level`, if these limits accept it.
    pub(super) fn delay(
        self,
        reading: &Reading,
        level: Level,
        cost: Level,
    ) -> Result<Duration, WaitError> {
        if level >= cost {
            return Ok(Duration::ZERO);
        }
        let wait = reading.wait_for(cost, level).ok_or(WaitError::Never)?;
        let waiters = level.min(0).unsigned_abs().div_ceil(cost as u64);
        if waiters >= self.max_waiters.into() || cost - level > LONGEST_QUEUE {
            return Err(WaitError::QueueFull);
        }
        Some(wait.duration()).filter(|delay| *delay <= self.max_wait).ok_or(WaitError::TimedOut)
    }
}

/// Why a wait was refused. It was refused at once, and took nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum WaitError {
    /// `max_waiters` are queued on the key already. This is reported if both limits are met.
    ///
    /// It also means that the limiter has no room for the waiter: about 2^34 tokens are queued on
    /// the key, every slot of its shard has a queue, or its shard could not be allocated.
    QueueFull,
    /// The wait would be longer than `max_wait`.
    TimedOut,
    /// The wait could never end: `n` is over the burst, or the rate is 0 and too few tokens remain.
    Never,
}

impl fmt::Display for WaitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::QueueFull => "too many requests are already waiting (max_waiters)",
            Self::TimedOut => "the wait would be too long (max_wait)",
            Self::Never => "the tokens will never come: more than the burst, or the rate is 0",
        })
    }
}

impl core::error::Error for WaitError {}
