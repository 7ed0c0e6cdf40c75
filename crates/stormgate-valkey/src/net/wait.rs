//! Deadlines, and tasks that end with their owner.

use std::pin::pin;
use std::task::Poll;
use std::time::{Duration, Instant};

use tokio::task::AbortHandle;

/// `None` if the work is not done by the deadline.
pub(crate) async fn until<T>(deadline: Instant, work: impl Future<Output = T>) -> Option<T> {
    let mut work = pin!(work);
    if let Ok(done) = tokio::time::timeout_at(deadline.into(), &mut work).await {
        return Some(done);
    }
    // If it was this process that stalled, the answer is in a socket, and only needs its turn.
    tokio::task::yield_now().await;
    match std::future::poll_fn(|context| Poll::Ready(work.as_mut().poll(context))).await {
        Poll::Ready(done) => Some(done),
        Poll::Pending => None,
    }
}

pub(super) async fn within<T>(limit: Duration, work: impl Future<Output = T>) -> Option<T> {
    until(Instant::now() + limit, work).await
}

pub(super) struct Background(AbortHandle);

impl Background {
    pub(super) fn spawn(task: impl Future<Output = ()> + Send + 'static) -> Self {
        Self(tokio::spawn(task).abort_handle())
    }
}

impl Drop for Background {
    fn drop(&mut self) {
        self.0.abort();
    }
}
