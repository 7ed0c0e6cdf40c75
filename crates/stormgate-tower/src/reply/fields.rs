//! The RateLimit fields, in each style.

use std::time::Duration;

use http::{HeaderName, HeaderValue, Response, StatusCode};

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
pub(crate) enum Fields {
    /// The values of `RateLimit` and `RateLimit-Policy`, until they are written.
    Draft { remaining: u32, values: Option<[HeaderValue; 2]> },
    /// A field for each number. These are cheaper to carry as numbers.
    Plain { remaining: u32, burst: u32, reset: Option<u64>, style: HeaderStyle },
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
            Self::Draft { remaining, values: Some([state, policy.describe(quota)]) }
        };
        let plain = |reset| Self::Plain { remaining, burst: quota.burst(), reset, style };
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
    pub(crate) fn write<B>(&mut self, response: &mut Response<B>) {
        match *self {
            Self::Draft { remaining, ref mut values } => {
                let Some([state, policy]) = values.take() else { return };
                match response.headers_mut().try_append(RATELIMIT, state) {
                    Ok(false) => {}
                    Ok(true) if keep_tightest(response, RATELIMIT, remaining, None) => {}
                    _ => return,
                }
                drop(response.headers_mut().try_insert(POLICY, policy));
            }
            Self::Plain { remaining, burst, reset, style } => {
                let time = || if style == HeaderStyle::XRateLimit { X_RESET } else { X_AFTER };
                match response.headers_mut().try_append(X_REMAINING, number(remaining.into())) {
                    Ok(false) => {}
                    Ok(true) if keep_tightest(response, X_REMAINING, remaining, Some(time())) => {}
                    _ => return,
                }
                drop(response.headers_mut().try_insert(X_LIMIT, number(burst.into())));
                if let Some(seconds) = reset {
                    drop(response.headers_mut().try_insert(time(), number(seconds)));
                }
            }
        }
    }
}

/// Our value was appended to a field that the reply had. Keeps either it or the others, and says
/// whether it is ours. If so, their `time` field goes too.
#[cold]
fn keep_tightest<B>(
    response: &mut Response<B>,
    name: HeaderName,
    remaining: u32,
    time: Option<HeaderName>,
) -> bool {
    let refused_further_in = response.status() == StatusCode::TOO_MANY_REQUESTS;
    let headers = response.headers_mut();
    let mut theirs: Vec<_> = headers.get_all(&name).iter().cloned().collect();
    let ours = theirs.pop();
    let least = theirs.iter().filter_map(least_remaining).min();
    let yields = refused_further_in || least.is_some_and(|left| left <= remaining.into());
    headers.remove(&name);
    for value in if yields { theirs } else { Vec::from_iter(ours) } {
        drop(headers.try_append(&name, value));
    }
    if let (false, Some(stale)) = (yields, time) {
        headers.remove(stale);
    }
    !yields
}

/// The smallest remainder in a field of any style.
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
