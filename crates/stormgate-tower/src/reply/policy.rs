//! The field that tells of a limit's quota. In the IETF's drafts it is a structured field (RFC 9651).

use bytes::Bytes;
use http::HeaderValue;
use stormgate::Quota;

use crate::error::Fault;
use crate::style::HeaderStyle;

const SECOND: u128 = 1_000_000_000;

/// The largest integer of a structured field.
const LARGEST: u64 = 999_999_999_999_999;

/// A limit's name, ready to be sent.
pub(crate) struct Policy {
    quoted: String,
    style: HeaderStyle,
    /// The quota that the layer was built with, if it has one, and its description.
    usual: Option<(Quota, Description)>,
}

/// The value of `RateLimit-Policy` in a draft, and of `X-RateLimit-Limit` in the other styles.
#[derive(Clone)]
pub(super) struct Description {
    pub(super) value: HeaderValue,
    /// A draft's value starts with the quoted name, so a reply that waits needs no other copy of that.
    name_length: usize,
}

impl Policy {
    pub(crate) fn new(name: &str, usual: Option<Quota>, style: HeaderStyle) -> Result<Self, Fault> {
        if name.is_empty() || !name.bytes().all(|byte| matches!(byte, b' '..=b'~')) {
            return Err(Fault::PolicyName(name.to_owned()));
        }
        let quoted = format!("\"{}\"", name.replace('\\', "\\\\").replace('"', "\\\""));
        let mut policy = Self { quoted, style, usual: None };
        policy.usual = usual.map(|quota| (quota, policy.describe(quota)));
        Ok(policy)
    }

    #[inline]
    pub(super) fn describe(&self, quota: Quota) -> Description {
        match &self.usual {
            Some((usual, description)) if *usual == quota => description.clone(),
            _ if !self.style.is_a_draft() => {
                Description { value: quota.burst().into(), name_length: 0 }
            }
            _ => {
                let (tokens, window) = in_whole_seconds(quota);
                let value = item(self.quoted.as_bytes(), *b"qw", tokens, window);
                Description { value, name_length: self.quoted.len() }
            }
        }
    }
}

impl Description {
    /// The same policy's name with other parameters, which is the value of `RateLimit`.
    #[inline]
    pub(super) fn with_parameters(
        &self,
        keys: [u8; 2],
        tokens: u64,
        seconds: Option<u64>,
    ) -> HeaderValue {
        item(&self.value.as_bytes()[..self.name_length], keys, tokens, seconds)
    }
}

/// A quoted name with a count and perhaps a time, as in `"default";r=2;t=1200`.
fn item(name: &[u8], keys: [u8; 2], tokens: u64, seconds: Option<u64>) -> HeaderValue {
    let (mut first, mut second) = (itoa::Buffer::new(), itoa::Buffer::new());
    let tokens = first.format(tokens);
    let seconds = seconds.map(|seconds| second.format(seconds.min(LARGEST)));
    // A vector with no room to spare becomes `Bytes` without a second allocation.
    let length = |number: &str| ";k=".len() + number.len();
    let mut text = Vec::with_capacity(name.len() + length(tokens) + seconds.map_or(0, length));
    text.extend_from_slice(name);
    for (key, number) in [(keys[0], Some(tokens)), (keys[1], seconds)] {
        if let Some(number) = number {
            text.extend_from_slice(&[b';', key, b'=']);
            text.extend_from_slice(number.as_bytes());
        }
    }
    HeaderValue::from_maybe_shared(Bytes::from(text)).expect("the name is printable")
}

/// A window has no fractions, so the period is rounded up and the count scaled to it, never above
/// the true rate. A fixed budget has no window.
fn in_whole_seconds(quota: Quota) -> (u64, Option<u64>) {
    if quota.tokens() == 0 {
        return (quota.burst().into(), None);
    }
    if quota.period().subsec_nanos() == 0 {
        return (quota.tokens().into(), Some(quota.period().as_secs()));
    }
    let period = quota.period().as_nanos();
    let window = period.div_ceil(SECOND);
    // At most 2^33: a rate is at most 2^32 a second, and a longer period grows by under half.
    let tokens = u128::from(quota.tokens()) * window * SECOND / period;
    (tokens as u64, Some(window as u64))
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_quota_is_described_in_whole_seconds() {
        let policy = Policy::new("p", Some(Quota::per_hour(3)), HeaderStyle::Draft11).unwrap();
        for (quota, description) in [
            ("3/h", "q=3;w=3600"),
            ("10/min burst 20", "q=10;w=60"),
            ("5/100ms", "q=50;w=1"),
            ("3/1500ms", "q=4;w=2"),
            ("1/2500ms", "q=1;w=3"),
            ("4/ns", "q=4000000000;w=1"),
            ("0/s burst 7", "q=7"),
        ] {
            assert_eq!(
                policy.describe(quota.parse().unwrap()).value,
                format!("\"p\";{description}")
            );
        }
        let slowest = Quota::new(u32::MAX, Duration::from_nanos(u64::MAX)).unwrap();
        assert_eq!(policy.describe(slowest).value, "\"p\";q=4294967295;w=18446744074");
    }

    #[test]
    fn a_name_is_escaped_or_refused() {
        let policy = Policy::new(r#"a";r=9, \b"#, None, HeaderStyle::Draft11).unwrap();
        let item = policy.describe(Quota::per_hour(3)).with_parameters(*b"rt", 0, Some(u64::MAX));
        assert_eq!(item, r#""a\";r=9, \\b";r=0;t=999999999999999"#);
        for name in ["", "é", "a\r\nb", "\t", "\x7f"] {
            assert!(Policy::new(name, None, HeaderStyle::Draft11).is_err(), "{name:?}");
        }
    }
}
