use tokio::time::Instant;

use super::{Clock, saturating_nanos};

/// A clock that follows tokio's, so that a limiter works under paused time.
///
/// Make it and use it inside the runtime whose time it should follow.
#[derive(Clone, Debug)]
pub struct TokioClock {
    origin: Instant,
}

impl TokioClock {
    /// A clock that reads zero now.
    #[must_use]
    pub fn new() -> Self {
        Self { origin: Instant::now() }
    }
}

impl Default for TokioClock {
    fn default() -> Self {
        Self::new()
    }
}

impl Clock for TokioClock {
    fn now_nanos(&self) -> u64 {
        saturating_nanos(self.origin.elapsed())
    }
}
