//! The styles of the RateLimit fields.

/// Which fields tell a client where it stands. `Retry-After` is sent in every style.
///
/// The examples are for `3/h`, after one request. On a grant, the drafts' time is the seconds
/// until the next token, and `X-RateLimit-Reset` those until the bucket is full. On a refusal,
/// each is that of `Retry-After`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum HeaderStyle {
    /// The IETF's drafts 10 and 11: `RateLimit-Policy: "default";q=3;w=3600` and
    /// `RateLimit: "default";r=2;t=1200`.
    #[default]
    Draft11,
    /// The IETF's draft 12: the same policy, and `RateLimit: "default";a=2;w=1200`. A redirect
    /// gets neither, and limits' names must differ by more than case.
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

impl HeaderStyle {
    #[inline]
    pub(crate) fn is_a_draft(self) -> bool {
        matches!(self, Self::Draft11 | Self::Draft12)
    }

    #[inline]
    pub(crate) fn times_a_grant(self) -> bool {
        !matches!(self, Self::TowerGovernor | Self::None)
    }

    /// Whether a client would take two names for the same policy.
    pub(crate) fn names_one_policy(self, one: &str, other: &str) -> bool {
        if self == Self::Draft12 { one.eq_ignore_ascii_case(other) } else { one == other }
    }
}
