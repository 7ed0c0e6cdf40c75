//! A program whose code size is measured with `KEY_TYPES` set to 0, 1 and 5 as it is built.

use std::hint::black_box;
use std::net::IpAddr;

use stormgate::{Limiter, Quota};

const KEY_TYPES: u8 = match option_env!("KEY_TYPES") {
    Some(digit) => digit.as_bytes()[0] - b'0',
    None => 0,
};

fn main() {
    let (text, number) = black_box(("key", 7));
    if KEY_TYPES != 0 {
        let limiter = Limiter::new(black_box(Quota::per_minute(number)));
        limiter.set_quota(black_box(Quota::per_hour(number)));
        black_box(limiter.try_take(text));
        if KEY_TYPES == 5 {
            black_box(limiter.try_take(u64::from(number)));
            black_box(limiter.try_take((text, text)));
            black_box(limiter.try_take(black_box(IpAddr::from([192, 0, 2, 1]))));
            black_box(limiter.try_take(text.as_bytes()));
        }
        black_box(limiter.stats());
    }
    println!("{text} {number}");
}
