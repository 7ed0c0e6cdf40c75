//! The RateLimit fields, in each style.

use std::time::Duration;

use http::header::Entry;
use http::{HeaderMap, HeaderName, HeaderValue, Response, StatusCode};

use super::number::number;
use super::policy::Policy;
use crate::outcome::Standing;

const RATELIMIT: HeaderName = HeaderName::from_static("ratelimit");
const POLICY: HeaderName = HeaderName::from_static("ratelimit-policy");
const X_REMAINING: HeaderName = HeaderName::from_static("x-ratelimit-remaining");
const X_LIMIT: HeaderName = HeaderName::from_static("x-ratelimit-limit");
const X_RESET: HeaderName = HeaderName::from_static("x-ratelimit-reset");
const X_AFTER: HeaderName = HeaderName::from_static("x-ratelimit-after");

/// Which fields tell a client where it stands. `Retry-After` is sent in every style.
///
/// The examples are for `3/h`, after one request. The time is the seconds until the bucket is
/// full, or on a refusal those of `Retry-After`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum HeaderStyle {
    /// The IETF's drafts 10 and 11: `RateLimit-Policy: "default";q=3;w=3600` and
    /// `RateLimit: "default";r=2;t=1200`.
    #[default]
    Draft11,
    /// The IETF's draft 12: the same policy, and `RateLimit: "default";a=2;w=1200`.
    Draft12,
    /// `X-RateLimit-Limit: 3`, which is the burst, `X-RateLimit-Remaining: 2` and
    /// `X-RateLimit-Reset: 1200`.
    XRateLimit,
    /// What tower_governor sends with `use_headers`: `X-RateLimit-Limit`, `X-RateLimit-Remaining`,
    /// and on a refusal `X-RateLimit-After`.
    TowerGovernor,
    /// No fields.
    None,
}

/// One limit's fields, waiting for the reply.
pub(crate) struct Fields {
    style: HeaderStyle,
    remaining: u32,
    /// The value that holds `remaining`.
    state: HeaderValue,
    /// The value that describes the quota.
    quota: HeaderValue,
    /// The seconds of a style that gives them a field of their own.
    reset: Option<u64>,
}

impl Fields {
    #[inline]
    pub(crate) fn new(
        style: HeaderStyle,
        policy: &Policy,
        standing: &Standing,
        refused: bool,
    ) -> Option<Self> {
        let quota = standing.quota;
        if quota.is_unlimited() {
            return None;
        }
        // A retune may have come between the decision and the reading of the quota.
        let remaining = standing.remaining.min(quota.burst());
        let reset = standing.reset.map(if refused { retry_seconds } else { whole_seconds });
        let draft = |left, time| {
            let state = policy.item([(left, Some(remaining.into())), (time, reset)]);
            Self { style, remaining, state, quota: policy.describe(quota), reset: None }
        };
        let plain = |reset| {
            let (state, quota) = (number(remaining.into()), number(quota.burst().into()));
            Self { style, remaining, state, quota, reset }
        };
        Some(match style {
            HeaderStyle::Draft11 => draft(b'r', b't'),
            HeaderStyle::Draft12 => draft(b'a', b'w'),
            HeaderStyle::XRateLimit => plain(reset),
            HeaderStyle::TowerGovernor => plain(reset.filter(|_| refused)),
            HeaderStyle::None => return None,
        })
    }

    /// Writes the fields, unless the reply already tells of a tighter limit: that of a layer further
    /// in, or of a server behind this one. A reply with no room for more headers goes without.
    #[inline]
    pub(crate) fn write<B>(self, response: &mut Response<B>) {
        let (state, quota, reset) = match self.style {
            HeaderStyle::XRateLimit => (X_REMAINING, X_LIMIT, Some(X_RESET)),
            HeaderStyle::TowerGovernor => (X_REMAINING, X_LIMIT, Some(X_AFTER)),
            _ => (RATELIMIT, POLICY, None),
        };
        let refused_further_in = response.status() == StatusCode::TOO_MANY_REQUESTS;
        let headers: &mut HeaderMap = response.headers_mut();
        match headers.try_entry(state) {
            Ok(Entry::Vacant(entry)) => drop(entry.try_insert(self.state)),
            Ok(Entry::Occupied(mut entry)) => {
                let theirs = entry.iter().filter_map(least_remaining).min();
                if refused_further_in || theirs.is_some_and(|left| left <= self.remaining.into()) {
                    return;
                }
                entry.insert(self.state);
                reset.as_ref().map(|stale| headers.remove(stale));
            }
            Err(_) => return,
        }
        drop(headers.try_insert(quota, self.quota));
        if let (Some(name), Some(seconds)) = (reset, self.reset) {
            drop(headers.try_insert(name, number(seconds)));
        }
    }
}

/// The smallest remainder in a field of any style.
#[cold]
fn least_remaining(field: &HeaderValue) -> Option<u64> {
    let parts = field.to_str().ok()?.split([';', ',']).map(str::trim);
    let numbers =
        parts.map(|part| part.strip_prefix("r=").or(part.strip_prefix("a=")).unwrap_or(part));
    numbers.filter_map(|number| number.parse().ok()).min()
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

    #[test]
    fn the_remainder_is_found_in_any_style() {
        let left = |field| least_remaining(&HeaderValue::from_static(field));
        assert_eq!(left("7"), Some(7));
        assert_eq!(left(r#""a";r=9;t=1, "b"; r=7;t=2"#), Some(7));
        assert_eq!(left(r#""a";a=7;w=1"#), Some(7));
        assert_eq!(left("soon"), None);
    }
}
