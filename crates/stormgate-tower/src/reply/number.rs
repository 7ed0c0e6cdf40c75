//! Numbers as header values. Most are small, and for those nothing is allocated or shared.

use http::HeaderValue;

const WIDTH: usize = 4;
const SMALL: usize = 10_usize.pow(WIDTH as u32);

/// `0000`, `0001` and so on to `9999`, end to end.
static DIGITS: &str = {
    static BYTES: [u8; SMALL * WIDTH] = {
        let mut bytes = [0; SMALL * WIDTH];
        let mut at = 0;
        while at < bytes.len() {
            let place = 10_usize.pow((WIDTH - 1 - at % WIDTH) as u32);
            bytes[at] = b'0' + (at / WIDTH / place % 10) as u8;
            at += 1;
        }
        bytes
    };
    match str::from_utf8(&BYTES) {
        Ok(digits) => digits,
        Err(_) => unreachable!(),
    }
};

#[inline(always)]
pub(super) fn number(n: u64) -> HeaderValue {
    // With a constant length, the check of each digit needs no loop.
    let last = |length| {
        let end = (n as usize + 1) * WIDTH;
        &DIGITS[end - length..end]
    };
    match n {
        0..10 => HeaderValue::from_static(last(1)),
        10..100 => HeaderValue::from_static(last(2)),
        100..1_000 => HeaderValue::from_static(last(3)),
        1_000..10_000 => HeaderValue::from_static(last(4)),
        _ => HeaderValue::from(n),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn every_number_is_written_in_decimal() {
        for n in (0..11_000).chain([u64::MAX]) {
            assert_eq!(super::number(n), n.to_string());
        }
    }
}
