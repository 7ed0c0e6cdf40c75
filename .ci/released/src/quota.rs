//! Quotas, and what their texts mean and print as.

use std::time::Duration;

use stormgate::{Quota, QuotaError};

const RESENDS: Quota = Quota::per_minute(10).with_burst(20);
const OTHERS: [Quota; 4] =
    [Quota::per_second(1), Quota::per_hour(2), Quota::per_day(3), Quota::unlimited()];
const MONTHLY: Result<Quota, QuotaError> = Quota::new(1000, Duration::from_secs(30 * 86_400));

pub fn check() {
    assert_eq!(OTHERS.map(|quota| quota.to_string()), ["1/s", "2/h", "3/day", "unlimited"]);
    assert_eq!(MONTHLY.unwrap().to_string(), "1000/30day");
    assert_eq!(serde_json::to_string(&RESENDS).unwrap(), r#""10/min burst 20""#);
    assert_eq!(serde_json::from_str::<Quota>(r#""10/min burst 20""#).unwrap(), RESENDS);

    for (text, printed) in [
        ("10 requests a minute, with a burst of 20", "10/min burst 20"),
        ("10r/M. (burst=20)", "10/min burst 20"),
        ("1,500/60,000 ms; burst: 2_0", "1500/min burst 20"),
        ("3 times in 365 days", "3/365day"),
        ("7 each 210d", "7/30week"),
        ("0 calls every 90 SECS burst 5", "0/90s burst 5"),
    ] {
        assert_eq!(text.parse::<Quota>().unwrap().to_string(), printed);
    }

    let error = |text: &str| text.parse::<Quota>().unwrap_err();
    assert_eq!(
        ["1/0s", "1/99999 weeks", "5/ns"].map(error),
        [QuotaError::ZeroPeriod, QuotaError::PeriodTooLong, QuotaError::RateTooHigh]
    );
    assert!(matches!(error("fast"), QuotaError::Malformed { fault, .. } if !fault.is_empty()));
}
