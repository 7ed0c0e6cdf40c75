//! The Rust lines that put a quota to use.

use std::time::Duration;

use stormgate::Quota;

use crate::log::{DAY, HOUR, MINUTE, SECOND};
use crate::replay::waiting::Waiting;

/// What `Limiter::new` has room for.
const DEFAULT_CAPACITY: u64 = 4096;
const MAX_CAPACITY: u64 = 1 << 28;

/// `keys` is the capacity that the log needed. The lines give it at least twice that.
pub fn lines(quota: Quota, keys: u64, waiting: Option<Waiting>) -> String {
    let tokens = quota.tokens();
    let rate = match u64::try_from(quota.period().as_nanos()) {
        Ok(SECOND) => format!("per_second({tokens})"),
        Ok(MINUTE) => format!("per_minute({tokens})"),
        Ok(HOUR) => format!("per_hour({tokens})"),
        Ok(DAY) => format!("per_day({tokens})"),
        _ => format!("new({tokens}, {}).expect(\"a valid rate\")", duration(quota.period())),
    };
    let limiter = match (2 * keys).next_power_of_two().min(MAX_CAPACITY) {
        ..=DEFAULT_CAPACITY => "new(quota)".into(),
        capacity => {
            format!("builder(quota).capacity({capacity}).build().expect(\"enough memory\")")
        }
    };
    let limits = waiting.map(|Waiting { max_wait, max_waiters }| {
        let max_waiters = max_waiters.map_or("u32::MAX".into(), |most| most.to_string());
        format!("let limits = stormgate::WaitLimits::new({}, {max_waiters});\n", duration(max_wait))
    });
    format!(
        "let quota = stormgate::Quota::{rate}.with_burst({});\n\
         let limiter = stormgate::Limiter::{limiter};\n{}",
        quota.burst(),
        limits.unwrap_or_default()
    )
}

fn duration(duration: Duration) -> String {
    match duration.subsec_nanos() {
        0 => format!("std::time::Duration::from_secs({})", duration.as_secs()),
        nanos if nanos % 1_000_000 == 0 => {
            format!("std::time::Duration::from_millis({})", duration.as_millis())
        }
        nanos => format!("std::time::Duration::new({}, {nanos})", duration.as_secs()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Compiles and runs the statements, and checks that they are what is printed.
    macro_rules! prints {
        ($printed:expr; $($code:tt)*) => {
            $($code)*
            let squeezed = |text: &str| text.split_whitespace().collect::<String>();
            assert_eq!(squeezed(&$printed), squeezed(stringify!($($code)*)));
        };
    }

    #[test]
    fn the_lines_compile_and_give_the_quota() {
        let wanted = "10/min burst 20".parse().unwrap();
        prints! { lines(wanted, 2048, None);
            let quota = stormgate::Quota::per_minute(10).with_burst(20);
            let limiter = stormgate::Limiter::new(quota);
        }
        assert_eq!(limiter.quota(), wanted);
    }

    #[test]
    fn the_lines_cover_odd_periods_many_keys_and_waiting() {
        let wanted = "5/90s burst 5".parse().unwrap();
        let waiting = Waiting { max_wait: Duration::from_millis(1500), max_waiters: None };
        prints! { lines(wanted, 2049, Some(waiting));
            let quota = stormgate::Quota::new(5, std::time::Duration::from_secs(90)).expect("a valid rate").with_burst(5);
            let limiter = stormgate::Limiter::builder(quota).capacity(8192).build().expect("enough memory");
            let limits = stormgate::WaitLimits::new(std::time::Duration::from_millis(1500), u32::MAX);
        }
        assert_eq!(limiter.quota(), wanted);
        assert!(limiter.reserve("key", 1, limits).is_ok());
    }
}
