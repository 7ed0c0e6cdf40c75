use core::fmt;

/// Why a [`Quota`](crate::Quota) could not be made or parsed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum QuotaError {
    /// The period is zero.
    ZeroPeriod,
    /// The period is past `u64::MAX` nanoseconds.
    PeriodTooLong,
    /// The rate is over 2^32 tokens a second.
    RateTooHigh,
    /// The text is not a quota.
    #[non_exhaustive]
    Malformed {
        /// What is wrong with it, for people to read. The wording may change.
        fault: &'static str,
    },
}

pub(super) const fn malformed(fault: &'static str) -> QuotaError {
    QuotaError::Malformed { fault }
}

impl fmt::Display for QuotaError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let fault = match self {
            Self::ZeroPeriod => "the period is zero",
            Self::PeriodTooLong => "the period is too long (over 584 years)",
            Self::RateTooHigh => "the rate is over 2^32 tokens a second",
            Self::Malformed { fault } => fault,
        };
        write!(f, "invalid quota: {fault}; write it like \"10/min burst 20\" or \"unlimited\"")
    }
}

impl core::error::Error for QuotaError {}
