//! The RateLimit fields, in each style.

use std::time::Duration;

use http::{HeaderName, Response};

use super::policy::{Description, Policy};
use super::tightest::{keep_tightest, retries_sooner};
use crate::outcome::Standing;
use crate::style::HeaderStyle;

const RATELIMIT: HeaderName = HeaderName::from_static("ratelimit");
const POLICY: HeaderName = HeaderName::from_static("ratelimit-policy");
const X_REMAINING: HeaderName = HeaderName::from_static("x-ratelimit-remaining");
const X_LIMIT: HeaderName = HeaderName::from_static("x-ratelimit-limit");
const X_RESET: HeaderName = HeaderName::from_static("x-ratelimit-reset");
const X_AFTER: HeaderName = HeaderName::from_static("x-ratelimit-after");

/// One limit's fields, waiting for the reply.
pub(crate) struct Fields {
    style: HeaderStyle,
    remaining: u32,
    seconds: Option<u64>,
    /// `None` once it is written.
    policy: Option<Description>,
}

impl Fields {
    #[inline]
    pub(crate) fn new(
        style: HeaderStyle,
        policy: &Policy,
        standing: &Standing,
        refused: bool,
    ) -> Option<Self> {
        let Standing { quota, remaining, reset, .. } = *standing;
        if quota.is_unlimited() {
            return None;
        }
        let seconds = match style {
            HeaderStyle::None => return None,
            _ if refused => reset.map(retry_seconds),
            HeaderStyle::Draft11 | HeaderStyle::Draft12 => {
                standing.next_token_after().map(retry_seconds)
            }
            HeaderStyle::XRateLimit => reset.map(whole_seconds),
            HeaderStyle::TowerGovernor => None,
        };
        Some(Self { style, remaining, seconds, policy: Some(policy.describe(quota)) })
    }

    /// Writes the fields, unless the reply already tells of a tighter limit. A reply with no room
    /// for more headers goes without.
    pub(crate) fn write<B>(&mut self, response: &mut Response<B>) {
        match self.policy.take() {
            Some(policy) if self.style.is_a_draft() => self.write_items(policy, response),
            Some(policy) => self.write_numbers(policy, response),
            None => {}
        }
    }

    #[inline]
    fn write_items<B>(&self, policy: Description, response: &mut Response<B>) {
        let status = response.status();
        if !status.is_success() {
            // A client that is told of an empty bucket might not follow the redirect.
            let is_spared = self.style == HeaderStyle::Draft12 && status.is_redirection();
            if is_spared || self.seconds.is_some_and(|seconds| retries_sooner(response, seconds)) {
                return;
            }
        }
        let names = if self.style == HeaderStyle::Draft12 { *b"aw" } else { *b"rt" };
        let state = policy.with_parameters(names, self.remaining.into(), self.seconds);
        match response.headers_mut().try_append(RATELIMIT, state) {
            Ok(false) => {}
            Ok(true) if keep_tightest(response, RATELIMIT, self.remaining, None) => {}
            _ => return,
        }
        drop(response.headers_mut().try_insert(POLICY, policy.value));
    }

    #[inline]
    fn write_numbers<B>(&self, policy: Description, response: &mut Response<B>) {
        let time = || if self.style == HeaderStyle::XRateLimit { X_RESET } else { X_AFTER };
        match response.headers_mut().try_append(X_REMAINING, self.remaining.into()) {
            Ok(false) => {}
            Ok(true) if keep_tightest(response, X_REMAINING, self.remaining, Some(time())) => {}
            _ => return,
        }
        drop(response.headers_mut().try_insert(X_LIMIT, policy.value));
        if let Some(seconds) = self.seconds {
            drop(response.headers_mut().try_insert(time(), seconds.into()));
        }
    }
}

#[inline]
fn whole_seconds(time: Duration) -> u64 {
    time.as_secs().saturating_add((time.subsec_nanos() > 0).into())
}

/// Never 0, which would invite a retry at once.
#[inline]
pub(super) fn retry_seconds(wait: Duration) -> u64 {
    whole_seconds(wait).max(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wait_is_rounded_up_and_is_never_zero() {
        let waits = [0, 1, 1_000_000_000, 1_000_000_001].map(Duration::from_nanos);
        assert_eq!(waits.map(retry_seconds), [1, 1, 1, 2]);
        assert_eq!(retry_seconds(Duration::MAX), u64::MAX);
    }
}
